"""After each kind of change, the asset graph in a browser agrees with `proofloom status`."""

import re
import shutil
from pathlib import Path

import dagster as dg
import pytest

import proofloom
from harness.ui import open_browser_page, read_freshness_checks, start_ui, wait_until
from proofloom.corpora.add import add_lean
from proofloom.home import Home
from proofloom.papers.add import add_papers
from proofloom.pipeline.materialise import materialise
from proofloom.pipeline.stages import ASSETS, STAGES
from proofloom.pipeline.update import select_update
from proofloom.repair.prompts import ANNOTATION
from proofloom.resources.instance import open_instance
from tests.support.cli import run_cli_json
from tests.support.papers import TWO_RESULTS, write_paper
from tests.support.projects import write_files, write_project

pytestmark = [pytest.mark.operations, pytest.mark.timeout(3600)]

MODULE = "theorem chain (p q : Prop) (f : p → q) (h : p) : q := by\n  apply f\n  exact h\n"
SETTINGS = """
[search]
representations = []
[repair]
mutants_per_proof = 2
evaluation_seconds = 1
[llm.models]
annotations = "openai/scripted"
"""
#: `update_all` does not start a first training by default.
UNTRAINED_ASSETS = {
    "checkpoints",
    "evaluations",
    "attempts",
    "promotions",
    "explained_evaluations",
    "explained_attempts",
    "gain_evaluations",
    "gain_attempts",
}


def read_graph_warnings(address):
    """Return the assets whose nodes on the global asset graph have a check that does not pass."""
    groups = {f"global@global:{stage.group}" for stage in STAGES}
    # The graph zooms to fit the width, shows checks only if zoomed in, and omits offscreen nodes.
    with open_browser_page(address, width=8000, height=20000, scale=0.25) as page:
        page.goto(f"/asset-groups?expanded={','.join(groups)}")
        warned_assets = set()
        for name in ASSETS:
            link = page.locator(f'a[href="/assets/{name}?view=checks"]')
            passed_count, total = re.findall(r"\d+", link.inner_text())
            if passed_count != total and link.get_by_label("warning_outline").count():
                warned_assets.add(name)
        return warned_assets


def wait_for_status_in_ui(address):
    """Return the rows of `proofloom status` by asset, once the UI's checks have the same counts."""
    rows = {row["asset"]: row for row in run_cli_json("status")}
    wait_until(
        lambda: all(
            check and (check["stale"], check["missing"]) == (rows[n]["stale"], rows[n]["missing"])
            for n, check in read_freshness_checks(address).items()
        )
    )
    return rows


def launch_update(address, instance):
    updates = dg.RunsFilter(job_name="update_all")
    previous_count = instance.get_runs_count(updates)
    with open_browser_page(address) as page:
        page.goto("/locations/proofloom.definitions/jobs/update_all/playground")
        page.get_by_role("button", name="Launch Run").click()
        page.wait_for_url("**/runs/*")
    assert instance.get_runs_count(updates) == previous_count + 1
    wait_until(lambda: instance.get_runs(updates)[0].is_finished)
    assert instance.get_runs(updates)[0].is_success


def test_ui_and_status_agree_after_each_change(home, tmp_path, scripted_llm, monkeypatch):
    # The UI runs a copy of the package, whose prompt the test edits.
    package = Path(proofloom.__file__).parent
    package_copy = shutil.copytree(package, tmp_path / "code" / "proofloom")
    monkeypatch.setenv("PYTHONPATH", str(package_copy.parent))
    monkeypatch.chdir(package_copy.parent)
    monkeypatch.delenv("PROOFLOOM_LLM__MODEL")
    scripted_llm.reply = lambda prompt: '{"explanation": "It fails.", "fix_suggestion": "Fix it."}'
    (home.directory / "proofloom.toml").write_text(SETTINGS)
    project = write_project(tmp_path / "project", {"Lib/A.lean": MODULE})
    add_lean(home, "lib", str(project))
    add_papers(home, [write_paper(tmp_path / "paper")], "2024-01")

    update = select_update(Home.open(), STAGES, download=False, train=False)
    assert materialise(Home.open(), update.selection) == []

    def replace_paper():
        paper = write_paper(tmp_path / "paper", TWO_RESULTS.replace("bounded", "finite"))
        add_papers(home, [paper], "2024-01")

    def edit_module():
        write_files(project, {"Lib/A.lean": MODULE.replace("chain", "modus_ponens")})

    def edit_prompt():
        prompt = package_copy / ANNOTATION.path.relative_to(package)
        prompt.write_text(f"Be brief. {prompt.read_text()}")

    with start_ui() as address, open_instance(home) as instance:
        for change, expected_stale, expected_fresh in (
            (replace_paper, {"papers", "statements", "search_index"}, {"proofs", "corpus_index"}),
            (edit_module, {"declarations", "proofs", "search_index"}, {"papers", "month_index"}),
            (edit_prompt, {"annotations", "repair_examples"}, {"diagnostics", "search_index"}),
        ):
            change()
            rows = wait_for_status_in_ui(address)
            stale_assets = {name for name, row in rows.items() if row["stale"]}
            assert read_graph_warnings(address) == stale_assets | UNTRAINED_ASSETS
            assert expected_stale <= stale_assets
            assert expected_fresh.isdisjoint(stale_assets)
            launch_update(address, instance)
            assert not any(row["stale"] for row in wait_for_status_in_ui(address).values())
        assert read_graph_warnings(address) == UNTRAINED_ASSETS
    assert any(prompt.startswith("Be brief.") for prompt in scripted_llm.prompts)
