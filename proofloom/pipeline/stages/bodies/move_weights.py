"""The body of the stage that fits the order of moves."""

from proofloom.fix.learned_parts import LearnedPart
from proofloom.pipeline.stage_context import StageContext
from proofloom.pipeline.stages.bodies.search_comparison import run_searches, select_failures
from proofloom.repair.search.move_ranking import AttemptOutcome, MoveRanker
from proofloom.repair.search.move_training import train_move_ranker


def build_move_weights(context: StageContext) -> None:
    """Search the real failures of the train split in the hand-set order, and fit to the trials."""
    # An attempt with a verified repair is also a row of `repair_examples`.
    examples = {row["incorrect_proof"]: row for row in select_failures(context, "train")}
    searches: list[list[AttemptOutcome]] = []
    arguments = {"on_outcomes": lambda outcomes: searches.append(list(outcomes))}
    recorder = LearnedPart("trial_recorder", "", lambda *_: arguments)
    run_searches(context, [*examples.values()], [(recorder,)])
    # The searches finish in any order.
    weights = train_move_ranker(sorted(searches)).weights
    context.outputs["move_weights"].add_rows(
        {"feature": feature, "weight": weight} for feature, weight in weights.items()
    )
    context.add_metadata("move_weights", searches=len(searches), trials=sum(map(len, searches)))


def read_move_ranker(context: StageContext) -> MoveRanker:
    rows = context.inputs.rows("SELECT feature, weight FROM move_weights")
    return MoveRanker({row["feature"]: row["weight"] for row in rows})
