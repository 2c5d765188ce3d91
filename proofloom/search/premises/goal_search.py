"""Premise selection with the options and the result type of `proofloom search`."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from proofloom.core.errors import InvalidInputError
from proofloom.search.engine import MAX_LIMIT, SearchResult
from proofloom.search.premises.retriever import PremiseRetriever


class GoalSearch:
    """Searches the theorems that `imports` provide, or those in scope at `position`, or else all.

    `position` is `MODULE:LINE`. `corpora` restricts the imported theorems to those corpora.
    """

    def __init__(
        self,
        retriever: PremiseRetriever,
        imports: Sequence[str],
        position: str | None,
        corpora: Sequence[str],
    ) -> None:
        self._retriever = retriever
        if position is None:
            for module in imports:
                retriever.get_module_index(module)
            self._scope = retriever.create_scope(imports or None)
        elif match := re.fullmatch(r"(.+):([0-9]{1,9})", position):
            self._scope = retriever.create_module_scope(match[1], int(match[2]))
        else:
            raise InvalidInputError(f"--at must have the form MODULE:LINE, got {position!r}")
        if corpora:
            theorem_corpora = retriever.library.theorems["corpus"].to_numpy()
            if unknown := set(corpora).difference(theorem_corpora):
                raise InvalidInputError(
                    f"The premise retriever has no theorem of the corpus {min(unknown)!r}"
                )
            imported = self._scope.imported & np.isin(theorem_corpora, corpora)
            self._scope = replace(self._scope, imported=imported)

    def search(self, goal: str, limit: int) -> list[SearchResult]:
        if not 1 <= limit <= MAX_LIMIT:
            raise InvalidInputError(f"limit must be between 1 and {MAX_LIMIT}, got {limit}")
        return [
            SearchResult(
                id=premise.id or "",
                name=premise.name,
                score=premise.score,
                kind="theorem",
                formality="formal",
                source=premise.module or "",
                text=premise.signature,
                tagline="",
                similarity=None,
            )
            for premise in self._retriever.rank_premises(goal, self._scope, limit)
        ]
