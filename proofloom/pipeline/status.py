"""The state of each asset's partitions, for `proofloom status`, the sensors and the UI."""

from proofloom.corpora.edits import CorpusEdits, find_corpus_edits
from proofloom.home import Home
from proofloom.pipeline.planner import Plan, StepState
from proofloom.pipeline.selection import Selection
from proofloom.pipeline.stage import Stage
from proofloom.pipeline.stages import STAGES
from proofloom.warehouse.corpus_registry import read_corpora

STATUS_COLUMNS = ("asset", "partitioned_by", *map(str, StepState), "rows")


def find_unregistered_edits(home: Home) -> list[CorpusEdits]:
    """Return the edits that were made to local corpora since their newest revisions."""
    revisions = (history[-1] for history in read_corpora(home.storage).values())
    return find_corpus_edits(home.storage, revisions)


def create_status_plan(home: Home) -> Plan:
    """Return the plan of all assets, in which shards with unregistered edits are stale."""
    shards = {shard for edits in find_unregistered_edits(home) for shard in edits.shards}
    return Plan(home, Selection(), edited_shards=shards)


def get_status(home: Home) -> list[dict[str, object]]:
    return summarize_plan(create_status_plan(home))


def group_partitions_by_state(plan: Plan) -> dict[Stage, dict[StepState, list[str]]]:
    """Return the sorted partitions of each stage in each state."""
    # Damaged partitions of earlier revisions and training runs are counted too.
    states = plan.states | dict.fromkeys(plan.damaged_steps, StepState.DAMAGED)
    groups: dict[Stage, dict[StepState, list[str]]] = {
        stage: {state: [] for state in StepState} for stage in STAGES
    }
    for step in sorted(states, key=lambda step: step.partition):
        groups[step.stage][states[step]].append(step.partition)
    return groups


def summarize_plan(plan: Plan) -> list[dict[str, object]]:
    """Return a row of `STATUS_COLUMNS` and `damaged_partitions` for each asset."""
    catalog = plan.catalog
    rows: list[dict[str, object]] = []
    for stage, partitions in group_partitions_by_state(plan).items():
        damaged = partitions[StepState.DAMAGED]
        for asset in stage.assets:
            records = (
                catalog.get_record(asset.name, ref.partition)
                for ref in catalog.list_current_partitions(asset.name)
            )
            row_count = sum(record.rows for record in records if record) if asset.table else None
            values = (
                asset.name,
                stage.scope.value,
                *map(len, partitions.values()),
                row_count,
            )
            rows.append(
                dict(zip(STATUS_COLUMNS, values, strict=True)) | {"damaged_partitions": damaged}
            )
    return rows
