"""Runs the search on a training run's real failures, with several sets of learned parts."""

from collections.abc import Sequence

from proofloom.fix.evaluation import search_examples
from proofloom.fix.learned_parts import Configuration
from proofloom.ml.evaluation import Attempt, judge_attempts
from proofloom.ml.gains import PairedOutcome
from proofloom.ml.lemmas.scopes import Example
from proofloom.ml.recipe import Recipe
from proofloom.ml.sampling import select_real_failures
from proofloom.pipeline.stage_context import StageContext
from proofloom.repair.judge import iter_example_files

NO_FAILURES_HINT = "Register failures with `proofloom add attempts` or `add lean --history`"


def select_failures(
    context: StageContext, split: str, excluded_hashes: Sequence[str] = ()
) -> list[Example]:
    max_count = Recipe.from_settings(context.settings).test_examples
    return select_real_failures(context.inputs, split, max_count, excluded_hashes)


def run_searches(
    context: StageContext, examples: Sequence[Example], configurations: Sequence[Configuration]
) -> list[list[Attempt]]:
    """Return the judged attempts of each of `configurations`, in the order of `examples`."""
    home, create_pool = context.home, context.services.create_pool
    attempts, _ = search_examples(
        examples,
        iter_example_files(home, examples, create_pool),
        context.settings.repair.failure_seconds,
        configurations,
    )
    judge_attempts(home, [row for rows in attempts for row in rows], examples, create_pool)
    return attempts


def pair_outcomes(
    examples: Sequence[Example], rows: Sequence[Attempt], rival_rows: Sequence[Attempt]
) -> list[PairedOutcome]:
    return [
        PairedOutcome(example["canonical_hash"], row["repaired"], rival_row["repaired"])
        for example, row, rival_row in zip(examples, rows, rival_rows, strict=True)
    ]
