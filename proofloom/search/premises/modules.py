"""The import graph of the indexed modules."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class ModuleImports(NamedTuple):
    names: Sequence[str]
    exported_names: Sequence[str]
    """The imports that a `module` file receives by importing this module."""
    is_module_file: bool


class ModuleGraph:
    """A mask that a method returns is over `names`. Modules that are not indexed are ignored."""

    def __init__(self, imports: Mapping[str, ModuleImports]) -> None:
        self.imports = {name: ModuleImports(*imports[name]) for name in sorted(imports)}
        self.names = list(self.imports)
        self.indices = {name: index for index, name in enumerate(self.names)}
        self._importers: dict[str, list[str]] = {name: [] for name in self.names}
        for name, module in self.imports.items():
            for imported in module.names:
                self._importers.setdefault(imported, []).append(name)

    def find_visible_modules(
        self, imports: Iterable[str], is_module_file: bool
    ) -> NDArray[np.bool_]:
        """Return the mask of the modules that are visible in a file with `imports`."""
        if is_module_file:
            return self._find_reachable(imports, lambda name: self.imports[name].exported_names)
        return self._find_reachable(imports, lambda name: self.imports[name].names)

    def find_dependent_modules(self, name: str) -> NDArray[np.bool_]:
        """Return the mask of the module `name` and of the modules that import it transitively."""
        return self._find_reachable([name], self._importers.__getitem__)

    def _find_reachable(
        self, sources: Iterable[str], get_successors: Callable[[str], Sequence[str]]
    ) -> NDArray[np.bool_]:
        reached: set[str] = set()
        frontier = self.indices.keys() & sources
        while frontier:
            reached |= frontier
            frontier = self.indices.keys() & (set().union(*map(get_successors, frontier)) - reached)
        return np.fromiter(map(reached.__contains__, self.names), bool, len(self.names))
