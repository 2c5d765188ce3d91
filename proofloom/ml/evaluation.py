"""Single-shot evaluation: one attempt by a model at each held-out example, judged by Lean."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from proofloom.core.storage import Storage
from proofloom.home import Home
from proofloom.lean_env.pool import LeanPool, PoolFactory
from proofloom.ml.base_model import locate_base_model
from proofloom.ml.checkpoints import Checkpoint
from proofloom.ml.lemmas.scopes import Example, ScopeLoader
from proofloom.ml.problem import Problem, Proposal
from proofloom.ml.recipe import Recipe
from proofloom.repair.judge import judge_repairs
from proofloom.settings.training import TrainingSettings

#: A row of `attempts`, without the columns `model`, `checkpoint_id` and `protocol`.
Attempt = dict[str, Any]


def build_attempts(examples: Sequence[Example], proposals: Sequence[Proposal]) -> list[Attempt]:
    """Return an unjudged row of `attempts` for each of `examples` and its proposal."""
    return [
        {
            "example_id": example["example_id"],
            "kind": example["kind"],
            "reply": proposal.reply,
            "reply_tokens": proposal.tokens,
            "proof": proposal.repair and proposal.repair.proof,
            "explanation": proposal.explanation or None,
            "repaired": False,
            "reason": proposal.failure,
        }
        for example, proposal in zip(examples, proposals, strict=True)
    ]


def generate_attempts(
    storage: Storage,
    settings: TrainingSettings,
    scope_loader: ScopeLoader,
    checkpoint: Checkpoint,
    examples: Sequence[Example],
) -> list[Attempt]:
    if not examples:
        return []
    annotated_examples = scope_loader.attach_lemmas(examples, checkpoint.lemmas)
    problems = list(map(Problem.from_example, annotated_examples))
    repairer = checkpoint.load_repairer(storage, settings.device)
    return build_attempts(examples, repairer.propose_repairs(problems, settings.max_prompt_tokens))


def generate_base_and_tuned_attempts(
    storage: Storage, recipe: Recipe, adapter: Path, examples: Sequence[Example], *, use_vllm: bool
) -> tuple[list[Attempt], list[Attempt]]:
    """Return the attempts of the base model without `adapter` and with it, loading it once.

    `examples` must already have their candidate lemmas.
    """
    from proofloom.ml.repairer import Repairer
    from proofloom.ml.vllm_engine import VllmEngine

    problems = list(map(Problem.from_example, examples))
    base_directory = locate_base_model(storage, recipe.base_model, adapter)
    engine = VllmEngine(base_directory, recipe) if use_vllm else None
    repairer = Repairer(base_directory, recipe.chat, recipe.device, recipe.max_reply_tokens, engine)
    base_proposals = repairer.propose_repairs(problems, recipe.max_prompt_tokens)
    repairer.load_adapter(adapter)
    tuned_proposals = repairer.propose_repairs(problems, recipe.max_prompt_tokens)
    return build_attempts(examples, base_proposals), build_attempts(examples, tuned_proposals)


def judge_attempts(
    home: Home,
    attempts: Sequence[Attempt],
    examples: Sequence[Example],
    create_pool: PoolFactory = LeanPool,
) -> None:
    """Set `repaired` and `reason` on `attempts`, in one batch so that each file is opened once."""
    by_id = {example["example_id"]: example for example in examples}
    if parsed_attempts := [row for row in attempts if row["proof"] is not None]:
        matching_examples = [by_id[row["example_id"]] for row in parsed_attempts]
        repairs = [row["proof"] for row in parsed_attempts]
        verdicts = judge_repairs(home, matching_examples, repairs, create_pool)
        for row, (repaired, reason) in zip(parsed_attempts, verdicts, strict=True):
            row.update(repaired=repaired, reason=None if repaired else reason)
