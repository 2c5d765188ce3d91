"""A release, from a tag in a git remote to a promoted checkpoint, under the Dagster daemon."""

import signal

import dagster as dg
import pytest

from harness.ui import open_browser_page, start_ui, wait_until
from proofloom.home import Home
from proofloom.ml.checkpoints import TRAINED_ON_FILE
from proofloom.resources.instance import open_instance
from tests.support.cli import run_cli_json
from tests.support.papers import query_rows
from tests.support.releases import (
    REAL_EXAMPLE_COUNT_QUERY,
    SECOND_RELEASE_FILES,
    create_first_release,
    create_tag,
    install_fake_elan,
)

pytestmark = [pytest.mark.operations, pytest.mark.timeout(3600)]

SETTINGS = """
[releases]
corpus = "demo"
remote = "../remote"
[sensors]
poll_minutes = 0
[search]
representations = []
[training]
max_steps = 2
batch_size = 2
lora_layers = 1
val_examples = 1
test_examples = 2
max_reply_tokens = 4
"""


def get_skip_reason(instance):
    """Return the latest skip reason of the sensor `new_releases`."""
    for state in instance.all_instigator_state():
        if state.instigator_name == "new_releases":
            ticks = instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=2)
            assert [tick.error for tick in ticks if tick.error] == []
            return next((tick.skip_reason for tick in ticks if tick.skip_reason), "")
    return ""


def test_new_tag_produces_checkpoint_trained_on_its_breakages(home, tmp_path, monkeypatch):
    (home.directory / "proofloom.toml").write_text(SETTINGS)
    home, remote = Home.open(), create_first_release(tmp_path / "remote")
    elan_log = install_fake_elan(tmp_path, monkeypatch)
    with open_instance(home) as instance:

        def get_runs(status):
            return instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus[status]]))

        with start_ui(signal.SIGKILL) as address:
            with open_browser_page(address) as page:
                page.goto("/locations/proofloom.definitions/sensors/new_releases")
                page.locator("label:has(input[type=checkbox]:enabled)").first.click()
                wait_until(
                    lambda: page.wait_for_timeout(1) or "v1.9.0" in get_skip_reason(instance)
                )
            assert instance.get_runs() == []
            create_tag(remote, "v1.10.0-rc1")
            commit = create_tag(
                remote, "v1.10.0", SECOND_RELEASE_FILES | {"lean-toolchain": "lean4:v4.99.0\n"}
            )
            wait_until(
                lambda: [run for run in get_runs("STARTED") if run.job_name == "corpus_shard"]
            )

        interrupted = get_runs("STARTED") + get_runs("STARTING")
        with start_ui():
            wait_until(lambda: "The latest is v1.10.0." in get_skip_reason(instance))
        assert len(get_runs("FAILURE")) == len(interrupted) > 0
        assert len(instance.get_runs(dg.RunsFilter(job_name="release"))) == 1

    assert "run --install -- lean4:v4.99.0" in elan_log.read_text()
    [(checkpoint_id, directory)] = query_rows(home, "SELECT checkpoint_id, path FROM checkpoints")
    evaluations_sql = "SELECT checkpoint_id FROM evaluations WHERE kind = 'all' AND attempted > 0"
    assert set(query_rows(home, evaluations_sql)) == {(None,), (checkpoint_id,)}
    assert query_rows(home, "SELECT checkpoint_id FROM promotions") == [(checkpoint_id,)]
    breakages_sql = (
        "SELECT DISTINCT incorrect_proof, statement_hash FROM repair_examples WHERE kind = 'real'"
    )
    [(proof, statement)] = query_rows(home, f"{breakages_sql} AND split = 'train'")
    assert "rw [twice_eq]" in proof
    assert statement in home.storage.read_json(
        f"{home.storage.get_key(directory)}/{TRAINED_ON_FILE}"
    )
    _, _, examples, revision = run_cli_json("trace", checkpoint_id)
    [(real_count,)] = query_rows(home, REAL_EXAMPLE_COUNT_QUERY)
    assert (examples["train"]["real"], revision["commit"]) == (real_count, commit)
