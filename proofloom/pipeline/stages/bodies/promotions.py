"""The bodies of the stages that make a learned part the default of `fix` if it repairs more."""

from proofloom.fix.default_order import read_promoted_order, write_default_order
from proofloom.fix.default_rules import read_promoted_rules, write_default_rules
from proofloom.fix.learned_parts import (
    Configuration,
    LearnedPart,
    create_order_parts,
    create_retriever_parts,
    create_rule_parts,
    load_checkpoint_part,
    load_default_parts,
)
from proofloom.ml.checkpoints import (
    Checkpoint,
    PromotionResult,
    get_default_checkpoint,
    list_added_checkpoints,
    read_trained_checkpoint,
)
from proofloom.ml.gains import PairedOutcome
from proofloom.ml.promotion import build_promotion_result, promote_if_better
from proofloom.ml.retriever_promotion import set_promoted_retriever
from proofloom.pipeline.stage_context import StageContext
from proofloom.pipeline.stages.bodies.edit_rules import read_edit_rules
from proofloom.pipeline.stages.bodies.model_evaluation import report_warning
from proofloom.pipeline.stages.bodies.move_weights import read_move_ranker
from proofloom.pipeline.stages.bodies.search_comparison import (
    NO_FAILURES_HINT,
    pair_outcomes,
    run_searches,
    select_failures,
)


def build_promotions(context: StageContext) -> None:
    storage = context.home.storage

    def compare_checkpoints(
        candidate: Checkpoint, rival: Checkpoint | None, excluded_hashes: list[str]
    ) -> list[PairedOutcome]:
        if not (examples := select_failures(context, "val", excluded_hashes)):
            return []
        defaults = load_default_parts(context.home)
        configurations = [
            (*defaults, load_checkpoint_part(context.home, checkpoint)) if checkpoint else defaults
            for checkpoint in (candidate, rival)
        ]
        return pair_outcomes(examples, *run_searches(context, examples, configurations))

    trained_checkpoint = read_trained_checkpoint(storage, context.partition)
    for candidate in filter(None, (*list_added_checkpoints(storage), trained_checkpoint)):
        result = promote_if_better(storage, candidate, compare_checkpoints)
        context.outputs["promotions"].add_row(result.model_dump() | {"learned_part": "checkpoint"})
        if not result.attempted:
            report_warning(
                context,
                "promotions",
                f"The validation split has no real failure that is new to both {candidate.name} "
                f"and the default, so the default stays. {NO_FAILURES_HINT}, or see "
                "`proofloom checkpoint use`.",
            )
    default = get_default_checkpoint(storage)
    context.add_metadata("promotions", default=default.checkpoint_id if default else "none")


def build_retriever_promotions(context: StageContext) -> None:
    """Enable the home's retriever in `fix` if the search repairs more with it, else disable it."""
    home = context.home
    for part in create_retriever_parts(home):
        defaults = tuple(other for other in load_default_parts(home) if other.name != part.name)
        if result := _compare_with_defaults(context, "retriever_promotions", part, defaults):
            set_promoted_retriever(home.storage, part.part_id if result.promoted else None)


def build_rule_promotions(context: StageContext) -> None:
    storage, rules = context.home.storage, read_edit_rules(context)
    rivals = create_rule_parts(read_promoted_rules(storage))
    if _beats_rivals(context, "rule_promotions", create_rule_parts(rules), rivals):
        write_default_rules(storage, rules)


def build_order_promotions(context: StageContext) -> None:
    storage, ranker = context.home.storage, read_move_ranker(context)
    rivals = create_order_parts(read_promoted_order(storage))
    if _beats_rivals(context, "order_promotions", create_order_parts(ranker), rivals):
        write_default_order(storage, ranker)


def _beats_rivals(
    context: StageContext, asset: str, parts: Configuration, rivals: Configuration
) -> bool:
    """Return whether one of `parts` beats the stored `rivals`, even if a setting disables those."""
    defaults = *load_default_parts(context.home), *rivals
    results = (_compare_with_defaults(context, asset, part, defaults) for part in parts)
    return any(result and result.promoted for result in results)


def _compare_with_defaults(
    context: StageContext, asset: str, part: LearnedPart, defaults: Configuration
) -> PromotionResult | None:
    """Compare `defaults` with and without `part`, and write the result as the row of `asset`.

    `part` replaces the default of its name. If it is that default, no search runs. Return None if
    the validation split has no real failure.
    """
    if not (examples := select_failures(context, "val")):
        warning = f"The validation split has no real failure. {NO_FAILURES_HINT}."
        context.add_metadata(asset, warning=warning)
        return None
    rival_id = {other.name: other.part_id for other in defaults}.get(part.name)
    outcomes = []
    if rival_id != part.part_id:
        attempts = run_searches(context, examples, [(*defaults, part), defaults])
        outcomes = pair_outcomes(examples, *attempts)
    result = build_promotion_result(part.part_id, rival_id, outcomes)
    context.outputs[asset].add_row(result.model_dump() | {"learned_part": part.name})
    return result
