"""A 12-month backfill, launched in a browser and completed by the Dagster daemon."""

import dagster as dg
import pytest

from harness.ui import is_backfill_complete, launch_backfill, start_ui, wait_until
from proofloom.resources.instance import open_instance
from tests.support.months import (
    YEAR,
    add_months,
    build_months_in_reverse,
    read_month_rows,
)

pytestmark = [pytest.mark.operations, pytest.mark.timeout(3600)]


def test_backfill_rows_equal_sequential_build_in_reverse_order(home, tmp_path):
    add_months(home, tmp_path / "papers")
    with open_instance(home) as instance, start_ui() as address:
        launch_backfill(address, YEAR)

        def is_built():
            assert instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE])) == []
            return is_backfill_complete(home, instance)

        wait_until(is_built)
        launched = [run.tags.get("dagster/partition") for run in instance.get_runs()]
        assert sorted(key for key in launched if key in YEAR) == YEAR

    rows = read_month_rows(home)
    assert len(rows["papers"]) == 12
    assert sum(edge[0][:4] != edge[1][:4] for edge in rows["informal_edges"]) == 12
    assert {edge[3] for edge in rows["bridge_edges"]} == {"author", "embedding"}
    assert rows == build_months_in_reverse(tmp_path / "reverse")
