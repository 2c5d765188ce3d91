"""Convert a user's proof to the anonymised form that models are trained on."""

from dataclasses import replace

from proofloom.lean_env.project import Module
from proofloom.lean_env.records import Diagnostic, Proof
from proofloom.repair.anonymization import ProofAnonymizer
from proofloom.repair.diagnostics import classify_error
from proofloom.repair.failures import FailedProof, build_breakage_failure
from proofloom.repair.proofs import StoredProof, build_proof_row


def create_anonymizer(proof: Proof, repair: str | None = None) -> ProofAnonymizer:
    """Return an anonymizer for `proof`, with `repair` as the correct proof if it is given.

    With `repair`, only the name occurrence in the declaration's header keeps a valid position.
    """
    stored = StoredProof.from_row(build_proof_row("", Module("", ""), proof))
    return ProofAnonymizer(
        replace(stored, text=repair, own_names=stored.own_names[:1]) if repair else stored
    )


def build_failed_proof(
    anonymizer: ProofAnonymizer, text: str, diagnostic: Diagnostic
) -> FailedProof:
    row = {
        "incorrect_proof": text,
        "error": diagnostic.error,
        "error_class": classify_error(diagnostic.error),
        "line": diagnostic.line,
        "col": diagnostic.column,
        "state_at_error": diagnostic.goal,
    }
    return build_breakage_failure(anonymizer, row)
