"""Invalidates the partitions that contain items on which an LLM failed."""

from collections import Counter

from proofloom.home import Home
from proofloom.llm.client import FAILURE_REASON_PATTERN
from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.planner import Plan, Step
from proofloom.pipeline.selection import Selection
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.warehouse.materialization_records import read_record, write_record

#: The tables that record a failure in the item's own row, and the SQL expression for its reason.
_REASON_EXPRESSIONS = {"attempts": "reason", "formalizations": "concat(error, reason)"}


def invalidate_failed_steps(home: Home, selection: Selection) -> int:
    """Mark as stale each step of `selection` with failed LLM items, and return the item count.

    Rebuilding such a step sends only the failed prompts, because the other replies are cached.
    """
    steps = [step for step in Plan(home, selection).states if "llm" in step.stage.resources]
    failure_counts = _count_failures(home, steps)
    for stage, partition in filter(failure_counts.get, steps):
        with home.storage.hold_lock(f"{stage.name}/{partition}"):
            if record := read_record(home.storage, stage.name, partition):
                write_record(home.storage, stage.name, partition, record._replace(inputs=None))
    return sum(failure_counts[step] for step in steps)


def _count_failures(home: Home, steps: list[Step]) -> Counter[Step]:
    tables = {asset.table for step in steps for asset in step.stage.assets}
    expressions = {"rejects": "reason"} | {
        table: expression for table, expression in _REASON_EXPRESSIONS.items() if table in tables
    }
    counts: Counter[Step] = Counter()
    with open_warehouse(home) as warehouse:
        for table, expression in expressions.items():
            # The history lists a shard once for each revision that contains it.
            query = f"""
                SELECT DISTINCT asset, "partition", count(*) FROM history.{table}
                WHERE regexp_matches({expression}, ?) GROUP BY asset, "partition", corpus, revision
            """
            rows = warehouse.execute(query, FAILURE_REASON_PATTERN).fetchall()
            for asset, partition, failure_count in rows:
                counts[Step(STAGE_BY_ASSET[asset], partition)] += failure_count
    return counts
