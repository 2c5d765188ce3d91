"""Track the declarations that were renamed after a name clash, across a project's files."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from proofloom.bump.name_clashes import ClashRename
from proofloom.fix.commands import PROOF_KEYWORDS, compile_component_pattern
from proofloom.fix.workspace import SourceFile


class ProjectRenames:
    def __init__(self, source_files: Sequence[SourceFile], imports: Mapping[str, set[str]]) -> None:
        """`imports` has the transitive imports of the module of each of `source_files`."""
        self._source_files = source_files
        self._imports = imports
        self._renames: dict[str, list[ClashRename]] = {}
        """The exported renames of each module whose migration is complete."""

    def add_migrated_module(self, module: str, renames: Sequence[ClashRename]) -> None:
        self._renames[module] = [
            item for item in renames if not item.declaration.has_modifier("private")
        ]

    @property
    def has_exported_definitions(self) -> bool:
        renames = chain.from_iterable(list(self._renames.values()))
        return any(item.declaration.keyword not in PROOF_KEYWORDS for item in renames)

    def list_imported_renames(self, module: str) -> list[ClashRename]:
        imports = sorted(self._imports.get(module, ()))
        return [rename for name in imports for rename in self._renames.get(name, ())]

    def iter_outdated_uses(self) -> Iterator[tuple[SourceFile, int, ClashRename]]:
        """Yield the first line of each unmigrated file that may use a renamed definition.

        Once the rename is written, that line would silently use the library's definition.
        """
        for source_file in self._source_files:
            module = source_file.module.name
            for rename in () if module in self._renames else self.list_imported_renames(module):
                text = source_file.target.data.decode(errors="replace")
                match = compile_component_pattern(rename.old_name).search(text)
                if match and rename.declaration.keyword not in PROOF_KEYWORDS:
                    yield source_file, text.count("\n", 0, match.start()) + 1, rename
