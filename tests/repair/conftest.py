import pytest

from proofloom.lean_env.project import Module
from proofloom.repair.proofs import StoredProof, build_proof_row

SAMPLE = Module("Sample", "Sample.lean")


@pytest.fixture(scope="session")
def proof_parser(lean_pool):
    """Return a function that parses Lean source into `StoredProof` objects, keyed by name."""

    def parse_proofs(text):
        proofs = lean_pool.proofs(SAMPLE, source=text.encode())
        assert [proof.errors for proof in proofs if not proof.compiles] == []
        return {
            proof.name: StoredProof.from_row(build_proof_row("sample", SAMPLE, proof))
            for proof in proofs
        }

    return parse_proofs
