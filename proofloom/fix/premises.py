"""The premise retriever of a home, as a source of theorems for the repair search."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

from proofloom.home import Home
from proofloom.lean_env.project import Module
from proofloom.lean_env.records import Proof
from proofloom.lean_env.syntax import find_statement_end
from proofloom.repair.search.records import PremiseFinder

if TYPE_CHECKING:
    from proofloom.search.premises.retriever import PremiseRetriever
    from proofloom.search.premises.scope import Scope

PREMISE_COUNT = 12


class PremiseSource:
    """Loads the retriever when a search first needs it. It is thread-safe."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._lock = threading.Lock()

    @cached_property
    def _retriever(self) -> "PremiseRetriever | None":
        from proofloom.search.premises.retriever import load_retriever

        return load_retriever(self._home)

    def create_finder(self, module: Module, earlier_proofs: Sequence[Proof]) -> PremiseFinder:
        """Return a finder over the imports of `module`, and its theorems `earlier_proofs`."""

        @cache
        def get_scope(retriever: "PremiseRetriever") -> "Scope":
            theorems = [(p.name, _get_signature(p)) for p in earlier_proofs if p.kind == "theorem"]
            # For a module of `Init`, importing `Init` would offer the very theorem being repaired.
            scope = retriever.create_scope(
                module.imports, theorems, is_prelude="Init" not in module.imports
            )
            if module.name not in retriever.library.modules.indices:
                return scope
            # The indexed module may hold the repaired proof, which would inflate a measured gain.
            unseen = retriever.create_module_scope(module.name, 0)
            return replace(scope, evidence=unseen.evidence, user_counts=unseen.user_counts)

        @cache
        def find_premises(goal: str) -> list[str]:
            with self._lock:
                retriever = self._retriever
            if retriever is None:
                return []
            premises = retriever.rank_premises(goal, get_scope(retriever), PREMISE_COUNT)
            return [premise.name for premise in premises]

        return find_premises


def _get_signature(proof: Proof) -> str:
    start = proof.name_spans[0].end - proof.span.start if proof.name_spans else 0
    text = proof.text.encode()[start:].decode()
    return text[: find_statement_end(text)]
