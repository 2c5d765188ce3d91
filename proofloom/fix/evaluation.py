"""Run the repair search on held-out examples, with any sets of learned parts."""

from collections.abc import Iterable, Sequence
from functools import partial

from proofloom.core.errors import LeanRequestError
from proofloom.core.progress import track_progress
from proofloom.fix.learned_parts import Configuration, build_search_arguments
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module
from proofloom.ml.evaluation import Attempt
from proofloom.ml.lemmas.scopes import Example
from proofloom.repair.anonymization import ProofAnonymizer
from proofloom.repair.judge import ExampleFile
from proofloom.repair.search.mend import mend
from proofloom.repair.search.records import RepairResult


def search_examples(
    examples: Sequence[Example],
    shards: Iterable[tuple[LeanPool, list[ExampleFile]]],
    seconds: float,
    configurations: Sequence[Configuration],
) -> tuple[list[list[Attempt]], list[float]]:
    """Return each configuration's unjudged attempts at `examples`, and each search's duration.

    `shards` is the result of `iter_example_files`, and `seconds` is the budget per search.
    """
    missing_file = RepairResult(None, "No registered file holds this example's proof")
    attempts = [[_build_attempt(item, missing_file) for item in examples] for _ in configurations]
    durations = []
    for pool, files in shards:
        jobs = [
            (index, module, anonymizer)
            for module, anonymizers in files
            for index, anonymizer in anonymizers.items()
        ]
        results = pool.map(partial(_search_example, pool, examples, seconds, configurations), jobs)
        results = track_progress(results, "Searching for repairs", len(jobs))
        for (index, _, anonymizer), example_results in zip(jobs, results, strict=True):
            for rows, result in zip(attempts, example_results, strict=True):
                rows[index] = _build_attempt(examples[index], result, anonymizer)
                durations.append(result.seconds)
    return attempts, durations


def _search_example(
    pool: LeanPool,
    examples: Sequence[Example],
    seconds: float,
    configurations: Sequence[Configuration],
    job: tuple[int, Module, ProofAnonymizer],
) -> list[RepairResult]:
    """Return the result of each of `configurations` on the example of `job`.

    They run back to back, so that they share the machine's load. The first finds the worker's
    caches cold, so the order rotates from one example to the next.
    """
    index, module, anonymizer = job
    stored, count = anonymizer.proof, len(configurations)
    broken_text = anonymizer.restore_name(examples[index]["incorrect_proof"])

    def run_search(parts: Configuration) -> RepairResult:
        try:
            proofs = pool.proofs(module, through_offset=stored.span.start)
            arguments = build_search_arguments(parts, module, proofs)
            return mend(pool, module, stored, text=broken_text, seconds=seconds, **arguments)
        except LeanRequestError as error:
            return RepairResult(None, str(error))

    order = [(index + step) % count for step in range(count)]
    results = {position: run_search(configurations[position]) for position in order}
    return [results[position] for position in range(count)]


def _build_attempt(
    example: Example, result: RepairResult, anonymizer: ProofAnonymizer | None = None
) -> Attempt:
    message = anonymizer.anonymize_message(result.explanation) if anonymizer else result.explanation
    proof = anonymizer.anonymize_version(result.text).text if anonymizer and result.text else None
    return {
        "example_id": example["example_id"],
        "kind": example["kind"],
        "proof": proof,
        "explanation": message if result.repaired else None,
        "repaired": False,
        "reason": None if result.repaired else message,
    }
