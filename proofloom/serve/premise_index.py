"""The home's current premise retriever, and the numbers by which clients name its contents."""

import threading
from functools import cached_property

import numpy as np

from proofloom.core.storage import Storage
from proofloom.home import Home
from proofloom.search.premises.library import Mask
from proofloom.search.premises.retriever import (
    ASSET,
    MISSING_RETRIEVER_MESSAGE,
    PremiseRetriever,
    load_retriever,
)
from proofloom.serve.errors import IndexUnavailableError
from proofloom.warehouse.catalog import Catalog


class NameNumbering:
    """Numbers `names` by their positions in a list at `key` in `storage`, which only grows.

    A client keeps the numbers while its file is open, so retraining must not change them.
    """

    def __init__(self, storage: Storage, key: str, names: list[str]) -> None:
        storage.update_json(key, lambda stored: list(dict.fromkeys([*(stored or ()), *names])))
        self._numbers = {name: number for number, name in enumerate(storage.read_json(key))}
        self._current_numbers = np.array([self._numbers[name] for name in names], np.intp)
        current_names = set(names)
        self.listing = [name if name in current_names else "" for name in self._numbers]
        """The name of each number. It is empty if the name is no longer indexed."""

    def select_names(self, references: list[int | str]) -> Mask:
        """Return the mask of `names` that `references` select. Unknown references are ignored."""
        numbers = (self._numbers.get(r, -1) if isinstance(r, str) else r for r in references)
        is_selected = np.zeros(len(self.listing), bool)
        is_selected[[number for number in numbers if 0 <= number < len(is_selected)]] = True
        return is_selected[self._current_numbers]


class PremiseIndex:
    def __init__(self, retriever: PremiseRetriever, numbering_storage: Storage) -> None:
        self.retriever = retriever
        self._storage = numbering_storage

    @cached_property
    def modules(self) -> NameNumbering:
        return NameNumbering(self._storage, "modules", self.retriever.library.modules.names)

    @cached_property
    def premises(self) -> NameNumbering:
        names = self.retriever.library.theorems["name"].to_pylist()
        return NameNumbering(self._storage, "premises", names)


class PremiseIndexLoader:
    """Loads the retriever of `home` on first use, and again after it is retrained. Thread-safe."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._lock = threading.Lock()
        self._artefact_key: str | None = None
        self._index: PremiseIndex | None = None

    def get_index(self) -> PremiseIndex:
        catalog = Catalog(self._home)
        refs = catalog.list_current_partitions(ASSET)
        record = catalog.get_record(ASSET, refs[0].partition) if refs else None
        artefact_key = record.artefact if record else None
        with self._lock:
            if artefact_key != self._artefact_key:
                retriever = load_retriever(self._home)
                storage = Storage(str(self._home.directory / "premise_numbers"))
                self._index = PremiseIndex(retriever, storage) if retriever else None
                self._artefact_key = artefact_key
            if self._index is None:
                raise IndexUnavailableError(MISSING_RETRIEVER_MESSAGE)
            return self._index
