"""Search the git history of the libraries that a project imports."""

import os
import re
import threading
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from proofloom.bump.deprecations import Deprecation, iter_deprecations
from proofloom.bump.instances import can_provide, list_index_keys
from proofloom.bump.translation import NameTranslator, parse_translator
from proofloom.core.hashing import digest_values
from proofloom.core.machine import get_cache_directory
from proofloom.core.storage import Storage
from proofloom.corpora.git import query_git
from proofloom.fix.commands import (
    DECLARATION_KEYWORDS,
    NAME,
    Command,
    get_last_component,
    split_commands,
)
from proofloom.lean_env.module_names import get_module_path, join_module_name
from proofloom.lean_env.syntax import NAME_PATTERN

#: Lean and Mathlib keep a deprecation for six months or more, so one of these snapshots has it.
SNAPSHOT_MONTHS = (1, 5, 9)
MAX_HISTORY_YEARS = 4
MAX_CACHED_FILES = 256
DECLARED_NAME = re.compile(rf"\b(?:{'|'.join(DECLARATION_KEYWORDS)})\s+({NAME_PATTERN})")
#: Part of the key of each cached index. Increment it when an index's content changes.
INDEX_VERSION = 4
_UNIMPORTED_PATHS = ".lake/**", "test/**", "tests/**", "examples/**", "scripts/**", "lakefile.lean"
_DEFINITION_KEYWORDS = "def", "abbrev", "opaque", "alias", "structure", "class", "inductive"
#: The rest of an `attribute` command, or of an attribute that can name a generated declaration.
_ATTRIBUTE_TAIL = re.compile(r"\Aattribute .*\](.*)|deprecated.*\)\)(.*)")
_EXPORT = re.compile(rf"\s*export ({NAME_PATTERN}) \((?P<names>[^()]*)\)")

_Index = dict[str, list[str]]
_ListNames = Callable[[str], Iterator[tuple[str, str]]]


class RemovedModule(NamedTuple):
    text: str
    """Its last version."""
    commit: str
    """The commit that deleted it."""
    destinations: list[str]
    """The modules to which that commit moved its declarations."""


def to_git_argument(text: str) -> str:
    """Return the argument that reaches git as the UTF-8 bytes of `text`, in any locale."""
    return os.fsdecode(text.partition("\0")[0].encode(errors="surrogateescape"))


def build_pathspec(prefix: str) -> list[str]:
    """Return git's arguments for the Lean files under `prefix` that a project can import."""
    exclusions = (f":(exclude,glob){prefix}**/{pattern}" for pattern in _UNIMPORTED_PATHS)
    return ["--", f"{prefix}*.lean", *exclusions]


def to_module_name(path: str) -> str:
    return join_module_name(path.removesuffix(".lean").split("/"))


class LibraryHistory:
    """The git history of the library whose sources are in `directory`. Thread-safe."""

    def __init__(self, directory: Path) -> None:
        top_level = query_git(directory, "rev-parse", "--show-toplevel").strip()
        self._directory = Path(top_level or directory)
        self._prefix = query_git(directory, "rev-parse", "--show-prefix").strip()
        # Lean's own repository keeps its modules in `src`.
        if not self._prefix and query_git(directory, "ls-tree", "HEAD", "src/Init.lean"):
            self._prefix = "src/"
        self._pathspec = build_pathspec(self._prefix)
        self._lock = threading.Lock()
        self._indexes: dict[str, _Index] = {}
        self._read_commands = lru_cache(MAX_CACHED_FILES)(self._read_commands_uncached)

    @cached_property
    def _snapshots(self) -> list[str]:
        """HEAD, and the last commit before each of `SNAPSHOT_MONTHS`, newest first.

        The dates are fixed, so that the cached indexes serve later bumps.
        """
        log = query_git(self._directory, "rev-list", "--first-parent", "--timestamp", "HEAD")
        commits = [line.split() for line in log.splitlines()]
        by_period: dict[tuple[int, int], str] = {}
        for timestamp, commit in commits:
            date = datetime.fromtimestamp(int(timestamp), UTC)
            period = date.year, sum(month <= date.month for month in SNAPSHOT_MONTHS)
            by_period.setdefault(period, commit)
        return list(by_period.values())[: MAX_HISTORY_YEARS * len(SNAPSHOT_MONTHS)]

    @cached_property
    def _yearly_snapshots(self) -> list[str]:
        """One snapshot per year, and the oldest too if the history is shorter than a year."""
        return self._snapshots[:: min(len(SNAPSHOT_MONTHS), max(len(self._snapshots) - 1, 1))]

    @cached_property
    def _translators(self) -> list[NameTranslator]:
        arguments = "grep", "-z", "-l", "-F", "def nameDict", "HEAD", "--", "*/To*.lean"
        matches = query_git(self._directory, *arguments).split("\0")[:-1]
        paths = (match.removeprefix("HEAD:") for match in matches)
        return [parse_translator(path, self._read_file("HEAD", path)) for path in paths]

    def _list_indexed_paths(self, commit: str, name: str, list_names: _ListNames) -> list[str]:
        """Return the path of each file in which `list_names(commit)` finds `name`.

        `list_names` yields paths and names. Its result is cached, keyed by last component.
        """
        storage = Storage(str(get_cache_directory("deprecations")))
        key = digest_values(INDEX_VERSION, list_names.__name__, commit, self._prefix)
        with self._lock:
            if key not in self._indexes:
                if (index := storage.read_json(key)) is None:
                    index = {}
                    for path, found in dict.fromkeys(list_names(commit)):
                        index.setdefault(get_last_component(found), []).append(path)
                    storage.write_json(key, index)
                self._indexes[key] = index
        return list(dict.fromkeys(self._indexes[key].get(get_last_component(name), ())))

    def _iter_indexed_commands(
        self, commit: str, name: str, list_names: _ListNames
    ) -> Iterator[Command]:
        for path in self._list_indexed_paths(commit, name, list_names):
            yield from self._read_commands(commit, path)

    def _iter_matching_lines(self, commit: str, *options: str) -> Iterator[tuple[str, str]]:
        output = query_git(self._directory, "grep", "-zIF", *options, commit, *self._pathspec)
        for line in output.split("\n"):
            path, _, text = line.removeprefix(f"{commit}:").partition("\0")
            yield path, text

    def _iter_deprecated_names(self, commit: str) -> Iterator[tuple[str, str]]:
        generating_paths = set()
        for path, text in self._iter_matching_lines(commit, "-A6", "-e", "deprecated"):
            if re.search(r"attr := .*deprecated", text):
                generating_paths.add(path)
            tail = _ATTRIBUTE_TAIL.search(text)
            for name in NAME.findall(tail[1] or tail[2] or "") if tail else ():
                yield path, name
            for name in DECLARED_NAME.findall(text):
                yield path, name
                for translator in self._translators if path in generating_paths else ():
                    yield path, translator.translate_name(name)

    def _iter_declared_names(
        self, commit: str, keywords: Sequence[str]
    ) -> Iterator[tuple[str, str]]:
        patterns = (part for keyword in keywords for part in ("-e", f"{keyword} "))
        for path, text in self._iter_matching_lines(commit, *patterns):
            for name in DECLARED_NAME.findall(text):
                yield path, name

    def _iter_defined_names(self, commit: str) -> Iterator[tuple[str, str]]:
        return self._iter_declared_names(commit, _DEFINITION_KEYWORDS)

    def _iter_theorem_names(self, commit: str) -> Iterator[tuple[str, str]]:
        return self._iter_declared_names(commit, ("theorem", "lemma"))

    def _iter_exported_names(self, commit: str) -> Iterator[tuple[str, str]]:
        for path, text in self._iter_matching_lines(commit, "-e", "export "):
            if export := _EXPORT.match(text):
                yield from ((path, name) for name in export["names"].split())

    def _iter_instance_keys(self, commit: str) -> Iterator[tuple[str, str]]:
        for path, text in self._iter_matching_lines(commit, "-e", "instance "):
            yield from ((path, key) for key in list_index_keys(text))

    def _read_file(self, commit: str, path: str) -> str:
        return query_git(self._directory, "cat-file", "blob", f"{commit}:{path}")

    def _read_commands_uncached(self, commit: str, path: str) -> list[Command]:
        return split_commands(self._read_file(commit, path))

    def find_deprecation(self, full_names: Sequence[str]) -> Deprecation | None:
        """Return the latest deprecation of one of `full_names`, which share a last component."""
        for commit in self._snapshots:
            commands = self._iter_indexed_commands(
                commit, full_names[0], self._iter_deprecated_names
            )
            deprecations = {
                deprecation.old_name: deprecation
                for command in commands
                if "deprecated" in command.text
                for deprecation in iter_deprecations(command, self._translators)
            }
            if name := next((name for name in full_names if name in deprecations), None):
                return deprecations[name]._replace(source=f"deprecated at commit {commit[:9]}")
        return None

    def _list_definitions(self, commit: str, full_names: Sequence[str]) -> list[Command]:
        commands = self._iter_indexed_commands(commit, full_names[0], self._iter_defined_names)
        return [command for command in commands if command.name in full_names]

    def iter_definitions(
        self, full_names: Sequence[str], *, is_yearly: bool = False
    ) -> Iterator[Command]:
        """Yield the versions of the definitions named `full_names`, newest first."""
        for commit in self._yearly_snapshots if is_yearly else self._snapshots:
            yield from self._list_definitions(commit, full_names)

    def was_added(self, definition: Command) -> bool:
        """Return whether the newest snapshot declares `definition`, and the oldest does not."""
        names = [definition.name or ""]
        is_declared = [bool(self._list_definitions(c, names)) for c in self._yearly_snapshots]
        return is_declared[:1] == [True] and not is_declared[-1]

    def find_last_revision(self, definition: Command) -> Command | None:
        """Return the last revision of `definition` before its signature changed or its file moved.

        Its value has the most recent vocabulary, so it is the most likely to elaborate today.
        """

        def find_revision(commit: str, path: str) -> Command | None:
            commands = self._read_commands(commit, path)
            key = definition.name, definition.signature
            return next((c for c in commands if (c.name, c.signature) == key), None)

        name = definition.name or ""
        for snapshot in self._snapshots:
            for path in self._list_indexed_paths(snapshot, name, self._iter_defined_names):
                if find_revision(snapshot, path):
                    arguments = "--first-parent", "--reverse", f"{snapshot}..HEAD", "--", path
                    later = query_git(self._directory, "rev-list", *arguments).split()
                    count = bisect_left(later, True, key=lambda c: not find_revision(c, path))
                    return find_revision([snapshot, *later][count], path)
        return None

    def iter_instances(self, missing: Sequence[str]) -> Iterator[Command]:
        """Yield one version per year of the instances that may provide `missing`, newest first."""
        for commit in self._yearly_snapshots:
            for constant in missing[1:]:
                key = f"{missing[0]} {constant}"
                commands = self._iter_indexed_commands(commit, key, self._iter_instance_keys)
                yield from (command for command in commands if can_provide(command, missing))

    def list_exported_names(self, full_names: Sequence[str]) -> list[str]:
        """Return the full names that an `export` may have made available as one of `full_names`."""
        component = get_last_component(full_names[0])
        for commit in self._yearly_snapshots:
            for command in self._iter_indexed_commands(
                commit, component, self._iter_exported_names
            ):
                export, scope = _EXPORT.match(command.code), command.outer_scope
                is_visible = scope.list_full_names(component)[0] in full_names
                if export and is_visible and component in export["names"].split():
                    return scope.list_full_names(f"{export[1]}.{component}")
        return []

    def has_both_definitions(self, old: Command, other_name: str) -> bool:
        """Return whether one snapshot defines `other_name`, and `old` with its signature."""
        return any(
            version.signature == old.signature and self._list_definitions(commit, [other_name])
            for commit in self._snapshots
            for version in self._list_definitions(commit, [old.name or ""])
        )

    def iter_theorems(self, full_names: Sequence[str]) -> Iterator[Command]:
        """Yield one version per year of the theorems named `full_names`, newest first."""
        for commit in self._yearly_snapshots:
            commands = self._iter_indexed_commands(commit, full_names[0], self._iter_theorem_names)
            yield from (command for command in commands if command.name in full_names)

    def find_removed_module(self, module: str) -> RemovedModule | None:
        path = get_module_path(Path(self._prefix), module).as_posix()
        # The last commit that touches a missing file is the one that deleted it.
        log = query_git(self._directory, "rev-list", "--first-parent", "-1", "HEAD", "--", path)
        if not (commit := log.strip()) or self._read_file(commit, path):
            return None
        text = self._read_file(f"{commit}^", path)
        names = {command.name for command in split_commands(text) if command.name}
        return RemovedModule(text, commit, list(self._iter_destinations(commit, names)))

    def _iter_destinations(self, commit: str, names: set[str]) -> Iterator[str]:
        if not names:
            return
        components = set(map(get_last_component, names))
        arguments = ("diff-tree", "-p", "-U0", "--no-renames", f"{commit}^", commit)
        patch = query_git(self._directory, *arguments, *self._pathspec)
        _, *parts = re.split(r"^\+\+\+ b/(.+?\.lean)\t?$", patch, flags=re.M)
        for path, hunks in zip(parts[::2], parts[1::2], strict=True):
            added = "\n".join(re.findall(r"^\+.*", hunks, re.M))
            if components.isdisjoint(map(get_last_component, DECLARED_NAME.findall(added))):
                continue
            if any(c.name in names for c in self._read_commands(commit, path)):
                yield to_module_name(path.removeprefix(self._prefix))
