"""A Lean corpus is registered, built and read by three homes that share only an object store."""

import json
import shutil

import pytest

from proofloom.home import Home
from tests.support.cli import run_cli, run_cli_json
from tests.support.object_store import SECRET
from tests.support.projects import commit_files, write_project

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(3000)]

PROOF = "by\n  apply g\n  apply f\n  exact h\n"
FILES = {
    "Demo.lean": "import Demo.A\nimport Demo.C\n",
    "Demo/A.lean": f"theorem held_out (f : p → q) (g : q → 0 = 1) (h : p) : 0 = 1 := {PROOF}",
    "Demo/C.lean": f"theorem seen (h : p) (f : p → q) (g : q → False) : False := {PROOF}",
}
ROW = {
    "id": "row",
    "text": f"import Demo.A\ntheorem row (f : p → q) (g : q → 1 < 2) (h : p) : 1 < 2 := {PROOF}",
}
TRAINING = {"max_steps": 1, "batch_size": 1, "lora_layers": 1, "max_reply_tokens": 2}


def test_corpus_on_object_store_is_trained_and_searched_from_other_homes(
    s3_home, tmp_path, monkeypatch
):
    def switch_home(home_name):
        shutil.rmtree(Home.open().directory)
        monkeypatch.setenv("PROOFLOOM_HOME", str(tmp_path / home_name))

    monkeypatch.setenv("PROOFLOOM_TRAINING", json.dumps(TRAINING | {"test_examples": 1}))
    project = write_project(tmp_path / "demo", FILES)
    commit_files(project)
    (tmp_path / "rows.jsonl").write_text(json.dumps(ROW))
    run_cli("add", "lean", "demo", project.as_uri())
    run_cli("add", "lean", "rows", tmp_path / "rows.jsonl", "--project", "demo")

    switch_home("builder")
    run_cli("run", "evaluations", "search")

    switch_home("reader")
    assert "Up to date" in run_cli("run", "evaluations", "search").stderr
    [response] = run_cli_json("search", "held out", "--limit", 1)
    assert [result["name"] for result in response["results"]] == ["held_out"]
    query = "SELECT DISTINCT corpus FROM history.diagnostics ORDER BY 1"
    assert run_cli_json("sql", query) == [{"corpus": "demo"}, {"corpus": "rows"}]
    [row] = run_cli_json("sql", "SELECT path FROM checkpoints")
    storage = Home.open().storage
    assert row["path"].startswith("s3://")
    assert (storage.fetch(storage.get_key(row["path"])) / "adapter_model.safetensors").exists()
    assert storage.list_relative_keys("cache/verdicts") and not storage.list_relative_keys(
        "unfinished"
    )
    assert not [
        entry.key for entry in storage.list_entries() if SECRET.encode() in storage.read(entry.key)
    ]
