"""Training time and pass@1 on the CPU: our default recipe beside the paper's in a stock trainer.

    python -m benchmarks.training [--examples 400] [--test 300] [--split test] [--keep F] [ARM...]

Every arm makes one pass over the same examples of the home's `repair_examples`, and is judged on
the same held-out mutants, which are those of `evaluations`. `[training]` changes our arms. Times
are CPU time, from the rows to the saved adapter.
"""

import argparse
import json
import logging
import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path

from benchmarks.stock_recipe import BATCH_SIZE, create_stock_trainer
from proofloom.core.hashing import digest_values
from proofloom.home import Home
from proofloom.ml.encoding import encode_examples
from proofloom.ml.evaluation import build_attempts, judge_attempts
from proofloom.ml.job import TrainingJob
from proofloom.ml.lemmas.scopes import Example, ScopeLoader
from proofloom.ml.models import load_model, load_tokenizer
from proofloom.ml.problem import Problem, Proposal, Repair
from proofloom.ml.recipe import Recipe
from proofloom.ml.repairer import Repairer
from proofloom.ml.scores import compute_scores
from proofloom.ml.trainer import ProgressCallback, train_adapter
from proofloom.pipeline.catalog import open_warehouse

logger = logging.getLogger(__name__)

logger = logging.getLogger(__name__)

#: Without explanations, which is the paper's better and cheaper variant.
WHOLE_FORMAT_OPTIONS = {"format": "whole", "lemmas": 0, "max_tokens": 2048, "max_reply_tokens": 512}
#: `whole` is the paper's format under our hyperparameters, and `base` the same with no training.
#: `lemma` asks no model, and swaps the first candidate lemma in.
ARMS: dict[str, dict[str, object]] = {
    "default": {},
    "stock": WHOLE_FORMAT_OPTIONS,
    "whole": WHOLE_FORMAT_OPTIONS,
    "base": WHOLE_FORMAT_OPTIONS,
    "lemma": {},
}


def train_with_proofloom(
    job: TrainingJob, recipe: Recipe, scope_loader: ScopeLoader, examples: list[Example]
) -> int:
    job.write_inputs(recipe, train=scope_loader.attach_lemmas(examples, recipe.lemmas), val=[])
    train_adapter(job, logger.info)
    encoded = encode_examples(
        job.iter_examples("train"), recipe, load_tokenizer(recipe.base_model), []
    )
    return sum(len(row["input_ids"]) for row in encoded)


def train_with_stock_trainer(
    job: TrainingJob, recipe: Recipe, scope_loader: ScopeLoader, examples: list[Example]
) -> int:
    chat = recipe.chat
    rows = [
        {
            "prompt": chat.render_prompt(Problem.from_example(example)),
            "completion": [
                {
                    "role": "assistant",
                    "content": chat.format_reply(
                        Problem.from_example(example), Repair.from_example(example)
                    ),
                }
            ],
        }
        for example in examples
    ]
    model, tokenizer = load_model(recipe.base_model, "cpu"), load_tokenizer(recipe.base_model)
    # The weights use the same dtype as ours, and activation checkpointing and padding are off.
    trainer = create_stock_trainer(
        model,
        tokenizer,
        rows,
        job.trainer_directory,
        use_cpu=True,
        bf16=False,
        activation_checkpointing=False,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=BATCH_SIZE,
    )
    trainer.add_callback(ProgressCallback(logger.info))
    trainer.train()
    trainer.model.save_pretrained(job.adapter_directory)
    return sum(map(len, trainer.train_dataset["input_ids"]))


def train_arm(
    directory: Path, arm: str, recipe: Recipe, scope_loader: ScopeLoader, examples: list[Example]
) -> dict[str, int]:
    """Train `arm` into `directory`, unless its result is there already, and return its cost."""
    if not (cost_path := directory / "cost.json").exists():
        directory.mkdir(parents=True, exist_ok=True)
        start = time.process_time()
        tokens = (train_with_stock_trainer if arm == "stock" else train_with_proofloom)(
            TrainingJob(directory), recipe, scope_loader, examples
        )
        seconds = time.process_time() - start
        cost = {"seconds": seconds, "tokens": tokens, "tokens_a_second": tokens / seconds}
        cost_path.write_text(json.dumps({name: round(value) for name, value in cost.items()}))
    return dict(json.loads(cost_path.read_text()))


def propose_first_lemma(recipe: Recipe, problem: Problem) -> Proposal:
    reply = "".join(f"- {first.old}\n+ {first.new}" for first in problem.lemmas[:1])
    return recipe.chat.parse_proposal(problem, reply)


def measure_arm(
    home: Home, arm: str, examples: list[Example], test_examples: list[Example], adapter_root: Path
) -> dict[str, object]:
    overrides = {"max_epochs": 1, "max_steps": len(examples), "val_examples": 0} | ARMS[arm]
    recipe, scope_loader = (
        Recipe.from_settings(home.settings).model_copy(update=overrides),
        ScopeLoader(home),
    )
    metrics: dict[str, object] = {"arm": arm}
    if arm != "lemma":
        repairer = Repairer(recipe.base_model, recipe.chat, "cpu", recipe.max_reply_tokens)
    if arm not in ("base", "lemma"):
        directory = adapter_root / f"{arm}.{digest_values([recipe.model_dump(), examples])}"
        logger.info(metrics := metrics | train_arm(directory, arm, recipe, scope_loader, examples))
        repairer.load_adapter(TrainingJob(directory).adapter_directory)
    start = time.process_time()
    problems = list(
        map(Problem.from_example, scope_loader.attach_lemmas(test_examples, recipe.lemmas))
    )
    if arm == "lemma":
        attempts = build_attempts(
            test_examples, [propose_first_lemma(recipe, problem) for problem in problems]
        )
    else:
        attempts = build_attempts(test_examples, repairer.propose_repairs(problems))
    metrics["reply_seconds"] = round(time.process_time() - start)
    judge_attempts(home, attempts, test_examples)
    unchanged = (row["proof"] == p.proof.strip() for row, p in zip(attempts, problems, strict=True))
    return metrics | {
        **next(compute_scores(attempts)),
        "by_kind": Counter(row["kind"] for row in attempts if row["repaired"]),
        "unchanged": sum(unchanged),
        "unreadable": sum(row["proof"] is None for row in attempts),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arms", nargs="*", metavar="ARM", help=", ".join(ARMS))
    parser.add_argument("--examples", type=int, default=400)
    parser.add_argument("--test", type=int, default=300)
    parser.add_argument("--split", choices=("val", "test"), default="test", help="Tune on val")
    parser.add_argument("--keep", type=Path, help="Keep the adapters here, and use them again")
    arguments = parser.parse_args()
    if unknown := set(arguments.arms) - set(ARMS):
        parser.error(f"Unknown arm {unknown.pop()}")
    home = Home.open()
    query = """
        FROM repair_examples WHERE split = ? AND shard IS NOT NULL AND kind <> 'real'
        ORDER BY example_id
    """
    with open_warehouse(home) as warehouse:
        examples = list(islice(warehouse.rows(query, "train"), arguments.examples))
        test_examples = list(islice(warehouse.rows(query, arguments.split), arguments.test))
    with tempfile.TemporaryDirectory() as scratch:
        for arm in arguments.arms or ("default", "stock"):
            metrics = measure_arm(
                home, arm, examples, test_examples, arguments.keep or Path(scratch)
            )
            print(json.dumps(metrics), flush=True)


if __name__ == "__main__":
    main()
