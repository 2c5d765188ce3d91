"""The body of the stage that measures the gain of each learned part."""

from collections.abc import Iterator, Sequence
from typing import Any

from proofloom.fix.learned_parts import (
    Configuration,
    create_order_parts,
    create_retriever_parts,
    create_rule_parts,
    load_checkpoint_part,
)
from proofloom.ml.checkpoints import read_trained_checkpoint
from proofloom.ml.evaluation import Attempt
from proofloom.ml.gains import compute_gain
from proofloom.ml.lemmas.scopes import Example
from proofloom.ml.scores import compute_pass_rate
from proofloom.pipeline.stage_context import StageContext
from proofloom.pipeline.stages.bodies.edit_rules import read_edit_rules
from proofloom.pipeline.stages.bodies.move_weights import read_move_ranker
from proofloom.pipeline.stages.bodies.search_comparison import (
    NO_FAILURES_HINT,
    pair_outcomes,
    run_searches,
    select_failures,
)
from proofloom.repair.search.move_ranking import load_default_move_ranker
from proofloom.warehouse.tables.attempts import REAL_FAILURE_KINDS

#: The `kind` of the total over real breakages and attempts.
TOTAL_KIND = "all_real"


def build_gain_evaluations(context: StageContext) -> None:
    """Score the search with every learned part, without each part in turn, and with none."""
    if not (examples := select_failures(context, "test")):
        warning = f"The test split has no real failure. {NO_FAILURES_HINT}."
        context.add_metadata("gain_evaluations", warning=warning)
        return
    home = context.home
    ranker = read_move_ranker(context)
    parts: Configuration = (
        *create_order_parts(ranker if ranker.weights else load_default_move_ranker()),
        *create_rule_parts(read_edit_rules(context)),
        *create_retriever_parts(home),
    )
    if checkpoint := read_trained_checkpoint(home.storage, context.partition):
        parts += (load_checkpoint_part(home, checkpoint),)
    ablations = {part.name: tuple(other for other in parts if other is not part) for part in parts}
    ablations["all"] = ()
    with_parts, *without_parts = run_searches(context, examples, [parts, *ablations.values()])
    for name, without_part in zip(ablations, without_parts, strict=True):
        for protocol, rows in (("search_with", with_parts), ("search_without", without_part)):
            columns = {
                "model": "search",
                "checkpoint_id": checkpoint and checkpoint.checkpoint_id,
                "protocol": protocol,
                "learned_part": name,
            }
            rival_rows = without_part if rows is with_parts else None
            context.outputs["gain_attempts"].add_rows(columns | row for row in rows)
            context.outputs["gain_evaluations"].add_rows(
                columns | score for score in _iter_scores(examples, rows, rival_rows)
            )
        gain = compute_gain(pair_outcomes(examples, with_parts, without_part))
        summary = "{gain:+.1%} (95% interval {gain_low:+.1%} to {gain_high:+.1%})".format(**gain)
        context.add_metadata("gain_evaluations", **{f"gain of {name}": summary})


def _iter_scores(
    examples: Sequence[Example], rows: Sequence[Attempt], rival_rows: Sequence[Attempt] | None
) -> Iterator[dict[str, Any]]:
    """Yield the score of `rows` for each kind, with the gain over `rival_rows` if given."""
    outcomes = pair_outcomes(examples, rows, rival_rows or rows)
    for kind in (TOTAL_KIND, *REAL_FAILURE_KINDS):
        pairs = zip(rows, outcomes, strict=True)
        if selected := [outcome for row, outcome in pairs if kind in (TOTAL_KIND, row["kind"])]:
            score = compute_pass_rate(kind, [outcome.repaired for outcome in selected])
            yield score | (compute_gain(selected) if rival_rows else {})
