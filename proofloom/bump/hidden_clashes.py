"""Find the name clashes with a library module that only the declaring file's importers import.

Lean reports such a clash at the importer's header, when the declaring file is already finished.
"""

from collections.abc import Callable, Iterable, Mapping

from proofloom.bump.migrations.candidates import KnowledgeBase
from proofloom.bump.name_clashes import list_duplicate_names
from proofloom.fix.commands import split_commands
from proofloom.fix.compiler import CompileText
from proofloom.lean_env.import_syntax import MODULE_KEYWORD
from proofloom.lean_env.syntax import mask_comments


def _list_public_names(text: str) -> set[str]:
    commands = split_commands(text)
    is_public_by_default = not MODULE_KEYWORD.match(mask_comments(text)) or any(
        command.keyword == "section" and command.has_modifier("public") for command in commands
    )
    return {
        command.name
        for command in commands
        if command.name and not command.has_modifier("private")
        if is_public_by_default or command.has_modifier("public")
    }


class HiddenClashFinder:
    def __init__(self, imports: Mapping[str, set[str]], knowledge: KnowledgeBase) -> None:
        """`imports` has what each of the project's modules imports, also through the others."""
        self._imports = imports
        self._knowledge = knowledge
        self._declared_names: dict[frozenset[str], set[str]] = {}

    def _collect_library_imports(self, modules: Iterable[str]) -> set[str]:
        return {name for module in modules for name in self._imports[module]} - self._imports.keys()

    def _list_declared_names(self, modules: frozenset[str], compile_text: CompileText) -> set[str]:
        """Return the project's names that Lean rejects as duplicates after importing `modules`."""
        if modules not in self._declared_names:
            imports = (f"import {module}\n" for module in sorted(modules))
            axioms = (f"axiom {name} : True\n" for name in self._knowledge.project_full_names)
            diagnostics = compile_text("".join([*imports, *axioms]))
            self._declared_names[modules] = list_duplicate_names(diagnostics)
        return self._declared_names[modules]

    def map_clashes(
        self, module: str, text: str, compile_text: CompileText, is_built: Callable[[str], bool]
    ) -> dict[str, str]:
        """Return the library module of each name of `text` that clashes in an importer of `module`.

        The result can include the clashes that Lean reports in `text` itself.
        """
        importers = (name for name, imports in self._imports.items() if module in imports)
        other_imports = self._collect_library_imports(importers)
        if other_imports <= self._imports[module]:
            return {}
        names = _list_public_names(text)
        # The first check serves every file, and mostly rules out the need for the second.
        for imports in (self._collect_library_imports(self._imports), other_imports):
            if names:
                names &= self._list_declared_names(
                    frozenset(filter(is_built, imports)), compile_text
                )
        return {
            command.name: library_module
            for library_module, command in self._knowledge.sources.iter_declarations(sorted(names))
            if command.name and is_built(library_module) and not command.has_modifier("private")
        }
