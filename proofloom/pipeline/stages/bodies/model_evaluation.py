"""The bodies of the stages that score repair models, or the repair search, on held-out examples."""

import logging
import re
from collections.abc import Sequence
from functools import cache, partial
from statistics import median

from proofloom.fix.default_order import get_builtin_order
from proofloom.fix.evaluation import search_examples
from proofloom.fix.learned_parts import create_order_parts
from proofloom.llm.client import FAILURE_REASON_PATTERN
from proofloom.ml.checkpoints import Checkpoint, list_added_checkpoints, read_trained_checkpoint
from proofloom.ml.evaluation import (
    Attempt,
    generate_attempts,
    generate_base_and_tuned_attempts,
    judge_attempts,
)
from proofloom.ml.lemmas.scopes import Example, ScopeLoader
from proofloom.ml.llm_evaluation import request_attempts, request_explained_attempts
from proofloom.ml.recipe import Recipe
from proofloom.ml.sampling import STATEMENT_HASH_COLUMNS, select_held_out_examples
from proofloom.ml.scores import compute_scores
from proofloom.pipeline.stage_context import StageContext
from proofloom.repair.judge import iter_example_files
from proofloom.warehouse.tables.attempts import REAL_FAILURE_KINDS
from proofloom.warehouse.training_runs import get_training_run

logger = logging.getLogger(__name__)

#: Rows of `attempts`, keyed by their `model`, `checkpoint_id` and `protocol`.
AttemptsBySource = dict[tuple[str, str | None, str], list[Attempt]]

_EXPLANATIONS_QUERY = """
    SELECT checkpoint_id, map(list(example_id), list(explanation)) AS explanations
    FROM attempts GROUP BY ALL ORDER BY checkpoint_id
"""


def build_evaluations(context: StageContext) -> None:
    recipe = Recipe.from_settings(context.settings)
    checkpoint = read_trained_checkpoint(context.home.storage, context.partition)
    assert checkpoint
    if examples := _select_test_examples(context):
        scope_loader = _create_scope_loader(context, checkpoint.uses_retriever)
        base_attempts, tuned_attempts = generate_base_and_tuned_attempts(
            context.home.storage,
            recipe,
            context.fetch_artefacts("checkpoints")[context.partition],
            list(scope_loader.attach_lemmas(examples, recipe.lemmas)),
            use_vllm=context.settings.evaluation.engine == "vllm",
        )
    else:
        base_attempts, tuned_attempts = [], []
        warning = "The test split is empty, so no model was scored. Raise repair.test_share."
        report_warning(context, "evaluations", warning)
    attempts: AttemptsBySource = {
        (recipe.base_model, None, "single_shot"): base_attempts,
        (recipe.base_model, checkpoint.checkpoint_id, "single_shot"): tuned_attempts,
    }
    _write_evaluation(context, attempts, examples)


def build_other_evaluations(context: StageContext) -> None:
    """Score the added checkpoints and the litellm models in `evaluation.models`."""
    settings = context.settings.evaluation
    checkpoints = list_added_checkpoints(context.home.storage)
    examples = _select_test_examples(context) if checkpoints or settings.models else []
    attempts: AttemptsBySource = {}
    for model in settings.models:
        attempts[model, None, "single_shot"] = request_attempts(
            context.services.create_llm_client(context.home, model),
            examples,
            settings.max_reply_tokens,
        )
    get_scope_loader = cache(partial(_create_scope_loader, context))
    for checkpoint in checkpoints:
        scope_loader = get_scope_loader(checkpoint.uses_retriever)
        unseen = _exclude_trained_statements(context, checkpoint, examples)
        attempts[checkpoint.model, checkpoint.checkpoint_id, "single_shot"] = generate_attempts(
            context.home.storage, context.settings.training, scope_loader, checkpoint, unseen
        )
    _write_evaluation(context, attempts, examples)


def _exclude_trained_statements(
    context: StageContext, checkpoint: Checkpoint, examples: Sequence[Example]
) -> list[Example]:
    """Return the `examples` whose statement `checkpoint` was not trained on, and reject the rest.

    The run that trained it may have had other corpora, revisions or split shares.
    """
    trained_hashes = set(checkpoint.read_statement_hashes(context.home.storage))
    reason = f"not scored: the checkpoint {checkpoint.name} was trained on its statement"
    unseen = []
    for example in examples:
        if trained_hashes.isdisjoint(example[column] for column in STATEMENT_HASH_COLUMNS):
            unseen.append(example)
        else:
            context.reject(example["example_id"], reason)
    if seen_count := len(examples) - len(unseen):
        logger.warning(
            f"The checkpoint {checkpoint.name} was trained on the statements of {seen_count} of "
            f"the {len(examples)} test examples, so it is scored only on the others."
        )
    return unseen


def build_explained_evaluations(context: StageContext) -> None:
    """Score the models in `evaluation.models`, given the base or the tuned model's explanations."""
    settings = context.settings.evaluation
    models = settings.models if Recipe.from_settings(context.settings).explanations else ()
    examples = _select_test_examples(context) if models else []
    attempts: AttemptsBySource = {}
    for row in context.inputs.rows(_EXPLANATIONS_QUERY):
        for model in models:
            client = context.services.create_llm_client(context.home, model)
            attempts[model, row["checkpoint_id"], "from_explanation"] = request_explained_attempts(
                client, examples, row["explanations"], settings.max_reply_tokens
            )
    _write_evaluation(context, attempts, examples)


def build_search_evaluations(context: StageContext) -> None:
    examples = _select_test_examples(context)
    [attempts], durations = search_examples(
        examples,
        iter_example_files(context.home, examples, context.services.create_pool),
        context.settings.repair.evaluation_seconds,
        [create_order_parts(get_builtin_order(context.home))],
    )
    # The search has verified its repairs, but they are judged again in the same way as a model's.
    _write_evaluation(context, {("search", None, "search"): attempts}, examples)
    if durations:
        context.add_metadata("search_evaluations", median_seconds=round(median(durations), 2))


def _create_scope_loader(context: StageContext, uses_retriever: bool) -> ScopeLoader:
    revisions = get_training_run(context.home.storage, context.partition).revisions
    return ScopeLoader(context.home, uses_retriever, revisions)


def _select_test_examples(context: StageContext) -> list[Example]:
    max_count = Recipe.from_settings(context.settings).test_examples
    return select_held_out_examples(context.inputs, "test", max_count)


def _write_evaluation(
    context: StageContext, attempts: AttemptsBySource, examples: Sequence[Example]
) -> None:
    """Judge `attempts`, and write their scores and the attempts to the stage's two assets."""
    all_attempts = [row for rows in attempts.values() for row in rows]
    judge_attempts(context.home, all_attempts, examples, context.services.create_pool)
    (score_asset, score_writer), (_, attempt_writer) = context.outputs.items()
    for source, rows in attempts.items():
        columns = dict(zip(("model", "checkpoint_id", "protocol"), source, strict=True))
        scores = [columns | score for score in compute_scores(rows)]
        attempt_writer.add_rows(columns | row for row in rows)
        score_writer.add_rows(scores)
        if rows:
            label = f"pass@1 of {' '.join(filter(None, source))}"
            rates = {
                label if score["kind"] == "all" else f"{label}, {score['kind']}": score["pass_rate"]
                for score in scores
                if score["attempted"] and score["kind"] in ("all", *REAL_FAILURE_KINDS)
            }
            context.add_metadata(score_asset, **rates)
    reasons = (row["reason"] or "" for row in all_attempts if row["proof"] is None)
    if failure_count := sum(bool(re.search(FAILURE_REASON_PATTERN, text)) for text in reasons):
        warning = (
            f"{failure_count} of {len(all_attempts)} attempts got no complete reply from the LLM, "
            "and count as not repaired. `--retry-llm` sends their prompts again."
        )
        report_warning(context, score_asset, warning)


def report_warning(context: StageContext, asset: str, warning: str) -> None:
    logger.warning(warning)
    context.add_metadata(asset, warning=warning)
