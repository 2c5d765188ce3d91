"""The premise retriever of a home."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from scipy.special import expit

from proofloom.core.errors import InvalidInputError
from proofloom.home import Home
from proofloom.search.premises.candidates import find_candidates
from proofloom.search.premises.features import build_field_matrix, extract_features
from proofloom.search.premises.library import PremiseLibrary
from proofloom.search.premises.scope import (
    Scope,
    add_indexed_premises,
    create_module_scope,
    create_scope,
    find_earlier_theorems,
)
from proofloom.search.premises.statements import parse_goal
from proofloom.warehouse.catalog import fetch_current_artefacts

if TYPE_CHECKING:
    import lightgbm

ASSET = "premise_retriever"
MISSING_RETRIEVER_MESSAGE = (
    f"There is no premise retriever yet. `proofloom run {ASSET}` trains it on the corpora of "
    "`proofloom add lean`."
)
_RANKER_FILE = "ranker.txt"


class RankedPremise(NamedTuple):
    name: str
    score: float
    """From 0 to 1. It orders the premises of one goal, and is not a calibrated probability."""
    signature: str
    id: str | None = None
    """The id of its declaration. None for a premise that was passed as text."""
    module: str | None = None


class PremiseRetriever:
    """Ranks theorems for a goal. It is thread-safe; reuse it, and a `Scope`, for many goals."""

    def __init__(self, library: PremiseLibrary, ranker: "lightgbm.Booster | None") -> None:
        self.library = library
        self._ranker = ranker

    @classmethod
    def load(cls, directory: Path) -> Self:
        import lightgbm

        file = directory / _RANKER_FILE
        ranker = lightgbm.Booster(model_file=file) if file.exists() else None
        return cls(PremiseLibrary.load(directory), ranker)

    def save(self, directory: Path) -> None:
        self.library.save(directory)
        if self._ranker:
            self._ranker.save_model(directory / _RANKER_FILE)

    def create_scope(
        self,
        imports: Iterable[str] | None = None,
        local_premises: Sequence[tuple[str, str]] = (),
        *,
        is_module_file: bool = False,
        is_prelude: bool = False,
    ) -> Scope:
        """Return the scope of a file that has `imports`, after it has declared `local_premises`.

        `imports` are module names; their own imports are added, and `Init` as in Lean. One that is
        not indexed contributes nothing. None selects every module. `local_premises` are pairs of a
        full name and a signature, in source order. If `is_module_file`, the file starts with
        `module`, and so sees only the public imports of `imports`. If `is_prelude`, `Init` is not
        added.
        """
        library = self.library
        implicit_imports = [] if is_prelude else ["Init"]
        imports = library.modules.names if imports is None else [*implicit_imports, *imports]
        visible = library.modules.find_visible_modules(imports, is_module_file)
        imported = visible[library.columns["module_index"]]
        return create_scope(library, imported, local_premises, is_ordered=True)

    def create_module_scope(self, module: str, line: int) -> Scope:
        """Return the scope at `line` of the indexed `module`: its imports and earlier theorems."""
        earlier = find_earlier_theorems(self.library, self.get_module_index(module), line)
        return add_indexed_premises(create_module_scope(self.library, module), earlier)

    def get_module_index(self, module: str) -> int:
        if module not in self.library.modules.indices:
            raise InvalidInputError(
                f"The premise retriever has no module named {module!r}. Register its project with "
                f"`proofloom add lean`, then run `proofloom run {ASSET}`."
            )
        return self.library.modules.indices[module]

    def rank_premises(self, goal: str, scope: Scope, limit: int = 32) -> list[RankedPremise]:
        """Return up to `limit` theorems of `scope` for `goal`, best first.

        `goal` is a goal as Lean prints it, with or without notation, or a signature or proposition.
        """
        candidates = find_candidates(
            scope, build_field_matrix([extract_features(parse_goal(goal))])
        )
        log_odds = candidates.compute_base_scores()
        if self._ranker and len(log_odds):
            log_odds += self._ranker.predict(
                candidates.stack_signals(), raw_score=True, num_threads=1
            )
        rows = self.library.theorems.select(["name", "signature", "id", "module"])
        premises: dict[str, RankedPremise] = {}
        for index in np.argsort(-log_odds, kind="stable"):
            if len(premises) >= limit:
                break
            if index < len(candidates.imported):
                [row] = rows.slice(candidates.imported[index], 1).to_pylist()
            else:
                local_index = candidates.local[index - len(candidates.imported)]
                row = scope.local_premises[local_index]._asdict()
            score = float(expit(log_odds[index]))
            premises.setdefault(row["name"], RankedPremise(score=score, **row))
        return list(premises.values())


def load_retriever(home: Home) -> PremiseRetriever | None:
    """Return the retriever that `proofloom run premise_retriever` built last, or None."""
    directory = next(iter(fetch_current_artefacts(home, ASSET).values()), None)
    return None if directory is None else PremiseRetriever.load(directory)
