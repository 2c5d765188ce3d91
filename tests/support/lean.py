import pytest

from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module, get_core_project
from proofloom.lean_env.records import Candidate
from proofloom.lean_env.settings import LeanSettings


@pytest.fixture(scope="session")
def lean_pool():
    """Yield a one-worker pool on the core library. Files with equal imports reuse its process."""
    with LeanPool(get_core_project(), LeanSettings(workers=1)) as pool:
        yield pool


class InMemoryModule:
    """A Lean module whose source is passed to the pool as bytes."""

    module = Module("Scratch", "Scratch.lean")

    def __init__(self, pool, text, **options):
        self.pool = pool
        self.options = {"source": text.encode() if isinstance(text, str) else text, **options}
        self.proofs = {proof.name: proof for proof in pool.proofs(self.module, **self.options)}

    def check_candidates(self, name, *texts, **options):
        candidates = [Candidate(self.proofs[name].span, text) for text in texts]
        return self.pool.check(self.module, candidates, **self.options, **options)

    def get_text(self, span):
        return self.options["source"][span.start : span.end].decode()
