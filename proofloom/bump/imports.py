"""Replace the imports of modules that were removed, or that remain only as a deprecation shim."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

from proofloom.bump.libraries import LibraryHistory
from proofloom.bump.records import Migration, MigrationKind
from proofloom.fix.commands import split_commands
from proofloom.lean_env.import_syntax import MODULE_KEYWORD, is_exported_import, iter_imports
from proofloom.lean_env.module_names import get_module_path
from proofloom.lean_env.project import Project
from proofloom.lean_env.syntax import mask_comments
from proofloom.repair.edits import Edit, apply_edits

_SHIM_KEYWORDS = {"", "module", "prelude", "import", "deprecated_module", "section", "set_option"}


def _is_deprecated(text: str) -> bool:
    commands = split_commands(text) if "deprecated_module" in text else ()
    return any(command.keyword == "deprecated_module" for command in commands)


def _is_shim(text: str) -> bool:
    """Return whether `text` is a deprecated module that declares nothing."""
    return _is_deprecated(text) and {c.keyword for c in split_commands(text)} <= _SHIM_KEYWORDS


def list_imports(text: str) -> list[str]:
    return [match["module"] for match in iter_imports(text)]


class ImportMigrator:
    def __init__(self, project: Project, histories: Sequence[LibraryHistory]) -> None:
        self._project = project
        self._histories = histories
        self._read_module = cache(self._read_module_uncached)
        self._find_successors = cache(self._find_successors_uncached)

    def _read_module_uncached(self, module: str) -> str:
        library = self._project.find_library(module)
        directory = (library or self._project.toolchain).source_directory
        path = get_module_path(directory, module)
        return path.read_text("utf-8", "replace") if path.is_file() else ""

    def _find_successors_uncached(self, module: str) -> tuple[list[str], str] | None:
        """Return the direct successors of `module` and their source, or None if it has none."""
        if self._project.can_import(module):
            text = self._read_module(module)
            is_own = self._project.get_package(module) == self._project.package
            return (list_imports(text), "is deprecated") if _is_shim(text) and not is_own else None
        for history in self._histories:
            if removed := history.find_removed_module(module):
                successors = removed.destinations or list_imports(removed.text)
                return successors, f"was removed in commit {removed.commit[:9]}"
        return None

    def _resolve_module(self, module: str) -> list[str]:
        """Return the current modules that replace `module`, none of which imports another."""
        resolved, pending = [], [module]
        for name in pending:
            if successors := self._find_successors(name):
                pending += [other for other in successors[0] if other not in pending]
            elif self._project.can_import(name):
                resolved.append(name)
        if len(resolved) < 2:
            return resolved
        # Every module imports `Init`.
        implied = {"Init", *self._collect_exported_imports(["Init", *resolved])}
        return [name for name in resolved if name not in implied]

    def _collect_exported_imports(self, modules: Iterable[str]) -> set[str]:
        """Return the modules that an import of `modules` makes visible too."""
        implied, pending = set(), list(modules)
        while pending:
            for match in iter_imports(self._read_module(pending.pop())):
                if is_exported_import(match) and match["module"] not in implied:
                    implied.add(match["module"])
                    pending.append(match["module"])
        return implied

    def _find_replacement(self, module: str, others: Sequence[str]) -> tuple[list[str], str] | None:
        """Return the modules to import instead of `module`, beside `others`, and the reason."""
        if successors := self._find_successors(module):
            resolved = self._resolve_module(module)
            listed = ", ".join(f"`{name}`" for name in resolved) or "nothing"
            return resolved, f"`{module}` {successors[1]}, and is replaced by {listed}."
        is_deprecated = _is_deprecated(self._read_module(module))
        if is_deprecated and module in self._collect_exported_imports(others):
            return [], f"`{module}` is deprecated, and another import already provides it."
        return None

    def migrate_imports(self, file: str, text: str) -> tuple[str, list[Migration]]:
        """Return `text` with its imports migrated, and the migrations. `file` labels them."""
        matches = list(iter_imports(text))
        present = {(*match["keywords"].split(), match["module"]) for match in matches}
        edits, migrations = [], []
        for match in matches:
            module, keywords = match["module"], match["keywords"]
            others = [
                other["module"]
                for other in matches
                if other["keywords"].split() == keywords.split()
                and "all" not in keywords
                and not self._find_successors(other["module"])
            ]
            if not (replacement := self._find_replacement(module, others)):
                continue
            resolved, explanation = replacement
            new_modules = [name for name in resolved if (*keywords.split(), name) not in present]
            present.update((*keywords.split(), name) for name in new_modules)
            start, stop = match.start("keywords"), match.end()
            after = get_line_ending(text).join(keywords + name for name in new_modules)
            line_end = re.compile(r"[ \t]*\r?\n").match(text, stop)
            edits.append(Edit(start, line_end.end() if line_end and not after else stop, after))
            line, before = text.count("\n", 0, start) + 1, text[start:stop]
            migrations.append(
                Migration(file, line, None, MigrationKind.IMPORT, explanation, before, after)
            )
        return apply_edits(text, edits), migrations


def get_line_ending(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def build_import_edit(text: str, module: str, keywords: str | None = None) -> Edit:
    """Return the edit that adds an import of `module` on the line after the header of `text`.

    By default, `keywords` are those that export the import.
    """
    code = mask_comments(text)
    keyword = re.match(r"(?:\s*(?:module|prelude)\b)*", code)
    header_end = max([keyword.end() if keyword else 0, *(m.end() for m in iter_imports(text))])
    offset = text.find("\n", header_end) + 1 if header_end else 0
    keywords = keywords or ("public import" if MODULE_KEYWORD.match(code) else "import")
    return Edit(offset, offset, f"{keywords} {module}{get_line_ending(text)}")
