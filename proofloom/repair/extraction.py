"""Extraction of `proofs` rows from the modules of a shard."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from proofloom.core.errors import LeanRequestError
from proofloom.core.progress import track_progress
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module
from proofloom.lean_env.records import Proof
from proofloom.repair.field_notation import read_field_uses
from proofloom.repair.proofs import StoredProof, build_proof_row

#: The `proofs` rows of a module, and the item and reason of each reject.
_ModuleResult = tuple[list[dict[str, Any]], list[tuple[str, str]]]


def extract_proof_rows(
    pool: LeanPool,
    corpus: str,
    modules: Sequence[Module],
    reject: Callable[[str, str], None],
    prefetch: Callable[[Module, list[StoredProof]], object] | None = None,
) -> Iterator[dict[str, Any]]:
    """Yield a `proofs` row for each theorem in `modules` that compiles.

    `reject` receives the name and the reason of every other theorem and of each unreadable module.
    A dataset row's theorem is rejected too if a command before it has an error. `prefetch` is
    called with a module's proofs while a worker still has the file open.
    """

    def read_module(module: Module) -> _ModuleResult:
        try:
            rows, rejects = _read_module(pool, corpus, module)
        except LeanRequestError as error:
            return [], [(module.name, str(error))]
        if prefetch:
            # The stage that needs the result repeats the request, and reports its failure.
            with suppress(LeanRequestError):
                prefetch(module, list(map(StoredProof.from_row, rows)))
        return rows, rejects

    results = pool.map(read_module, modules)
    for rows, rejects in track_progress(results, "Reading modules", len(modules)):
        for item, reason in rejects:
            reject(item, reason)
        yield from rows


def _read_module(pool: LeanPool, corpus: str, module: Module) -> _ModuleResult:
    # A library module has been built, so it has no error.
    commands = pool.proofs(module, include_non_theorems=not module.trusted)
    proofs = [command for command in commands if command.kind == "theorem"]
    if not proofs and not module.trusted:
        return [], [(module.name, "It holds no theorem that Lean can read")]
    first_failure = next((proof for proof in commands if proof.errors), None)
    field_uses = read_field_uses(pool.project, module) if proofs else []
    rows, rejects = [], []
    for proof in proofs:
        item = f"{module.name}:{proof.name}"
        if not module.trusted and first_failure and first_failure.span < proof.span:
            cause = _describe_error(pool, module, first_failure)
            rejects.append((item, f"The text before it does not compile: {cause}"))
        elif proof.compiles:
            rows.append(build_proof_row(corpus, module, proof, field_uses))
        else:
            cause = proof.errors[0].error if proof.errors else "it rests on `sorry` or an axiom"
            rejects.append((item, f"Not proved: {cause}"))
    return rows, rejects


def _describe_error(pool: LeanPool, module: Module, command: Proof) -> str:
    """Return the first error of `command`, with its line in the file."""
    source = (pool.project.root / module.path).read_bytes()
    line = source.count(b"\n", 0, command.span.start) + command.errors[0].line
    return f"line {line}: {command.errors[0].error}"
