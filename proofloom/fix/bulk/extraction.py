"""Extraction of `failed_attempts` rows from the modules of a shard of attempts."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from proofloom.core.errors import LeanRequestError
from proofloom.core.progress import track_progress
from proofloom.fix.bulk.row_repair import describe_broken_proof
from proofloom.fix.records import Outcome
from proofloom.fix.targets import Target
from proofloom.fix.workspace import SourceFile
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module
from proofloom.repair.anonymization import ProofAnonymizer
from proofloom.repair.diagnostics import build_diagnostic_columns
from proofloom.repair.examples import compute_example_hashes
from proofloom.repair.proofs import StoredProof, build_proof_row
from proofloom.repair.splits import assign_attempt_split
from proofloom.settings.repair import RepairSettings


def extract_attempt_rows(
    pool: LeanPool,
    corpus: str,
    modules: Sequence[Module],
    settings: RepairSettings,
    reject: Callable[[str, str], None],
) -> Iterator[dict[str, Any]]:
    """Yield a row for each of `modules` whose first error is in the proof of its last theorem.

    `reject` receives the name of every other module, and the reason.
    """

    def read_module(module: Module) -> dict[str, Any] | str:
        try:
            return _read_attempt(pool, corpus, module, settings)
        except LeanRequestError as error:
            return str(error)

    results = track_progress(pool.map(read_module, modules), "Checking attempts", len(modules))
    for module, result in zip(modules, results, strict=True):
        if isinstance(result, str):
            reject(module.name, result)
        else:
            yield result


def _read_attempt(
    pool: LeanPool, corpus: str, module: Module, settings: RepairSettings
) -> dict[str, Any] | str:
    """Return the row of `module`, or the reason why it has none."""
    path = pool.project.root / module.path
    source = path.read_bytes()
    commands = pool.proofs(module, source=source, include_non_theorems=True)
    if not (theorems := [command for command in commands if command.kind == "theorem"]):
        return "It holds no theorem that Lean can read"
    proof = next((command for command in commands if not command.compiles), None)
    if proof is None:
        return "It compiles, so it is not a failed attempt"
    if proof.errors and proof is not theorems[-1]:
        return f"Its first error is outside its last theorem: {proof.errors[0].error}"
    source_file = SourceFile(module, Target(path, module.name, source, trusted=False), True, True)
    if (finding := describe_broken_proof(pool, source_file, proof)).status is Outcome.OUTSIDE:
        return f"{finding.explanation} {finding.error}"
    if not proof.errors:
        return f"{proof.name} has a `sorry` and no error"
    row = build_proof_row(corpus, module, proof)
    stored = StoredProof.from_row(row)
    anonymized_text = ProofAnonymizer(stored).correct_proof.text
    hashes = compute_example_hashes("", anonymized_text, stored.statement)
    statement = stored.text[stored.own_names[0][1] : stored.body_start]
    return {
        **row,
        **build_diagnostic_columns(proof.text, proof.errors[0]),
        "example_id": hashes["example_id"],
        "statement_hash": hashes["statement_hash"],
        "split": assign_attempt_split(statement, settings),
    }
