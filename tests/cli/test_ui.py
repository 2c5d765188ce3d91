import dagster as dg
import pytest

from harness.ui import open_browser_page, read_freshness_checks, start_ui, wait_until
from proofloom.papers.add import add_papers
from proofloom.pipeline.stages import STAGES
from proofloom.resources.instance import open_instance
from tests.support.papers import query_rows, write_paper

TIMEOUT_SECONDS = 480


@pytest.mark.operations
def test_materialize_all_builds_only_months_with_papers(home, tmp_path, monkeypatch):
    """Drive the real UI and daemon. `start_ui` also asserts that no process survives."""
    monkeypatch.setenv("PROOFLOOM_SEARCH__REPRESENTATIONS", "[]")
    add_papers(home, [write_paper(tmp_path / "paper")], "2024-01")
    with start_ui() as address, open_instance(home) as instance:
        with open_browser_page(address) as page:
            page.goto("/asset-groups")
            for group in {stage.group for stage in STAGES}:
                page.get_by_text(group, exact=True).first.wait_for()
            page.get_by_role("button", name="Materialize all").click()
            page.get_by_role("button", name="Launch backfill").click()
            page.get_by_role("dialog").wait_for(state="hidden")

        def are_all_checks_passed():
            checks = read_freshness_checks(address).values()
            return all(check and check["passed"] for check in checks)

        updates = dg.RunsFilter(job_name="update_all")
        wait_until(lambda: any(r.is_finished for r in instance.get_runs(updates)), TIMEOUT_SECONDS)
        assert [run.is_success for run in instance.get_runs(updates)] == [True]
        wait_until(are_all_checks_passed, TIMEOUT_SECONDS)
        assert sum(run.is_success for run in instance.get_runs()) < 20
    assert query_rows(home, "SELECT month FROM papers") == [("2024-01",)]
