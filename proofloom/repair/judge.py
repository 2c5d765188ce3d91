"""Verification of proposed repairs in the context of each proof's source file."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from proofloom.core.progress import track_progress
from proofloom.corpora.shards import get_proof_table, open_shard
from proofloom.home import Home
from proofloom.lean_env.pool import LeanPool, PoolFactory
from proofloom.lean_env.project import Module
from proofloom.lean_env.records import Candidate, Verdict
from proofloom.repair.anonymization import ProofAnonymizer
from proofloom.repair.preamble import split_reply
from proofloom.repair.proofs import StoredProof
from proofloom.warehouse.catalog import Catalog
from proofloom.warehouse.corpus_registry import find_revision

#: A module, and the anonymiser of each of its examples, keyed by the example's index.
ExampleFile = tuple[Module, dict[int, ProofAnonymizer]]


class Judgement(NamedTuple):
    repaired: bool
    """Whether the strict verdict accepts the repair."""
    reason: str = ""
    """If not repaired: Lean's first error, anonymised, or else the reason for the rejection."""


def judge_repairs(
    home: Home,
    examples: Sequence[Mapping[str, Any]],
    repairs: Sequence[str],
    create_pool: PoolFactory = LeanPool,
) -> list[Judgement]:
    """Check each of `repairs` against its row of `examples`, and return the judgements.

    `examples` are rows of `repair_examples`. Each repair is a complete declaration named
    `lean_problem`, optionally preceded by a file preamble. It is checked under the imports of the
    proof's source file. If Lean cannot process that file, `LeanRequestError` is raised, because
    the failure says nothing about the repair.
    """
    judgements = [Judgement(False, "No registered file holds this example's proof")] * len(examples)
    for pool, files in iter_example_files(home, examples, create_pool):
        for file_judgements in pool.map(partial(_judge_file, pool, repairs), files):
            for index, judgement in file_judgements.items():
                judgements[index] = judgement
    return judgements


def iter_example_files(
    home: Home, examples: Sequence[Mapping[str, Any]], create_pool: PoolFactory = LeanPool
) -> Iterator[tuple[LeanPool, list[ExampleFile]]]:
    """Yield an open Lean pool and the example files of each shard that `examples` use."""
    shards: dict[str, dict[int, str]] = defaultdict(dict)
    for index, example in enumerate(examples):
        if example["shard"]:
            shards[example["shard"]][index] = example["proof_id"]
    for shard, proof_ids in track_progress(
        shards.items(), "Checking examples, by shard", len(shards)
    ):
        table = get_proof_table(find_revision(home.storage, shard))
        query = f'FROM history.{table} WHERE "partition" = ? AND proof_id IN ?'
        with Catalog(home).open_views() as warehouse:
            rows = warehouse.rows(query, shard, list(proof_ids.values()))
            anonymizers = {
                row["proof_id"]: ProofAnonymizer(StoredProof.from_row(row)) for row in rows
            }
        by_module: dict[str, dict[int, ProofAnonymizer]] = defaultdict(dict)
        for index, proof_id in proof_ids.items():
            if anonymizer := anonymizers.get(proof_id):
                by_module[anonymizer.proof.module][index] = anonymizer
        project, modules = open_shard(home.storage, shard)
        files = [(module, by_module[module.name]) for module in modules if module.name in by_module]
        with create_pool(project, home.settings.lean, home.storage) as pool:
            yield pool, files


def _judge_file(pool: LeanPool, repairs: Sequence[str], file: ExampleFile) -> dict[int, Judgement]:
    module, anonymizers = file
    candidates = [
        (index, Candidate(anonymizer.proof.span, text))
        for index, anonymizer in anonymizers.items()
        for text in _list_candidate_texts(anonymizer, repairs[index])
    ]
    verdicts = pool.check(module, [candidate for _, candidate in candidates])
    judgements: dict[int, Judgement] = {}
    for (index, _), verdict in zip(candidates, verdicts, strict=True):
        if verdict.accepted or index not in judgements:
            judgements[index] = _build_judgement(anonymizers[index], verdict)
    return judgements


def _list_candidate_texts(anonymizer: ProofAnonymizer, repair: str) -> list[str]:
    """Return the declaration of `repair` without, and then with, its preamble's scope commands.

    A proof may need those `open` and `set_option` commands, but a model may also open namespaces
    that do not exist in the proof's file.
    """
    scope_commands, declaration = split_reply(repair)
    restored = anonymizer.restore_name(declaration)
    prefix = "".join(f"{command} in\n" for command in scope_commands)
    return [restored, prefix + restored] if prefix else [restored]


def _build_judgement(anonymizer: ProofAnonymizer, verdict: Verdict) -> Judgement:
    return Judgement(verdict.accepted, anonymizer.anonymize_message(verdict.cause))
