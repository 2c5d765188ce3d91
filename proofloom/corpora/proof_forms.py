"""Decide with Lean whether a dataset row's bare proof is a tactic sequence or a term."""

from collections.abc import Iterable, Iterator

from proofloom.core.errors import LeanRequestError
from proofloom.corpora.dataset_files import RejectedRow
from proofloom.corpora.layouts import DatasetEntry
from proofloom.corpora.row_checks import apply_lean_check
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module, Project
from proofloom.lean_env.records import Proof
from proofloom.lean_env.settings import LeanSettings


def select_proof_forms(
    project: Project, settings: LeanSettings, entries: Iterable[DatasetEntry | RejectedRow]
) -> Iterator[DatasetEntry | RejectedRow]:
    """Yield `entries`, with `text` replaced by `term_text` where the proof is a term."""
    return apply_lean_check(
        project,
        settings,
        entries,
        lambda entry: bool(entry.term_text),
        select_proof_form,
        "Checking bare proofs",
    )


def select_proof_form(pool: LeanPool, entry: DatasetEntry, module: Module) -> DatasetEntry:
    """Return `entry` in the form that compiles as `module`, preferring the tactic form."""

    def check_last_proof(text: bytes) -> Proof | None:
        try:
            return next(reversed(pool.proofs(module, source=text)), None)
        except LeanRequestError:
            # The stage `proofs` reports the error.
            return None

    tactic_proof = check_last_proof(entry.text)
    if not tactic_proof or tactic_proof.compiles:
        return entry
    # If the term is wrong too, its error is the informative one.
    is_unknown_tactic = any(
        diagnostic.error.startswith("unknown tactic") and diagnostic.column <= 3
        for diagnostic in tactic_proof.errors
    )
    if is_unknown_tactic or ((proof := check_last_proof(entry.term_text)) and proof.compiles):
        return entry._replace(text=entry.term_text)
    return entry
