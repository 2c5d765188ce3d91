"""Find the successors of names that no longer exist, and the names whose meaning changed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from proofloom.bump.deprecations import Deprecation
from proofloom.bump.libraries import LibraryHistory
from proofloom.corpora.graph.diff import Change
from proofloom.fix.commands import NAME, Command
from proofloom.fix.records import Finding


class SuccessorIndex:
    def __init__(self, histories: Sequence[LibraryHistory], changes: Iterable[Change] = ()) -> None:
        """`changes` is the diff of two revisions of a dependency."""
        self.histories = histories
        self.restated_definitions: dict[str, str] = {}
        """A description of the change to each definition whose name stayed and type changed."""
        self.swapped: dict[str, tuple[str, str]] = {}
        """For a theorem whose name stayed, the theorem to use instead, and the evidence."""
        self.removed_names: set[str] = set()
        """The names that the diff shows as removed or renamed."""
        self.former_names: dict[str, list[str]] = {}
        """The names that this run has replaced by each name."""
        self._old_definitions: dict[tuple[str | None, ...], Command | None] = {}
        self._renames: dict[str, Deprecation] = {}
        self._cache: dict[tuple[str, ...], Deprecation | None] = {}
        self.list_theorem_versions = cache(self._list_theorem_versions)
        self.list_yearly_versions = cache(self._list_yearly_versions)
        self.find_last_revision = cache(self._find_last_revision)
        self._add_changes(list(changes))

    def _add_changes(self, changes: Sequence[Change]) -> None:
        names_by_type = defaultdict(list)
        for _, _, new in changes:
            if new and not new["is_deprecated"]:
                names_by_type[new["type_hash"]].append(new["name"])
        for change, old, new in changes:
            if old and (not new or change == "renamed"):
                self.removed_names.add(old["name"])
            if not (old and new) or change == "modified":
                continue
            if change == "renamed":
                is_alias = bool(old["value_hash"]) and old["value_hash"] == new["value_hash"]
                self._renames[old["name"]] = Deprecation(
                    old["name"], (new["name"],), is_alias, "renamed in the corpus"
                )
            elif old["kind"] != "theorem":
                self.restated_definitions[old["name"]] = (
                    f"`{old['name']}` changed from `{old['signature']}` to `{new['signature']}`."
                )
            elif names := names_by_type.get(old["type_hash"]):
                evidence = f"`{old['name']}` changed its statement, which `{names[0]}` now has."
                self.swapped[old["name"]] = names[0], evidence

    def learn_from_repair(self, finding: Finding) -> str | None:
        """Record a repair that only replaced one existing lemma, and return a description of it."""
        if not (finding.original and finding.proof):
            return None
        before, after = NAME.findall(finding.original.text), NAME.findall(finding.proof)
        pairs = {(old, new) for old, new in zip(before, after, strict=False) if old != new}
        if len(before) != len(after) or len(pairs) != 1:
            return None
        [(old, new)] = pairs
        if not any(f".{use.name}".endswith(f".{old}") for use in finding.original.uses):
            return None
        evidence = f"`{old}` still exists, but a proof needed `{new}` in its place."
        self.swapped.setdefault(old, (new, evidence))
        return f"{evidence} Its statement may have changed."

    def _find_deprecation(self, full_names: tuple[str, ...]) -> Deprecation | None:
        if full_names not in self._cache:
            declared = (history.find_deprecation(full_names) for history in self.histories)
            self._cache[full_names] = next(filter(None, declared), None)
        renames = (self._renames[name] for name in full_names if name in self._renames)
        return self._cache[full_names] or next(renames, None)

    def find_successor(self, full_names: Sequence[str]) -> Deprecation | None:
        """Return the successor of the first of `full_names` that was deprecated or renamed."""
        return self._find_deprecation(tuple(full_names)) if full_names else None

    def find_old_definition(
        self, full_names: Sequence[str], result_type: str | None = None
    ) -> Command | None:
        """Return the latest version of one of `full_names`, with `result_type` if it is given."""
        if (key := (result_type, *full_names)) not in self._old_definitions:
            versions = (
                command
                for history in self.histories
                for command in history.iter_definitions(full_names)
                if not result_type or command.has_result_type(result_type)
            )
            self._old_definitions[key] = next(versions, None)
        return self._old_definitions[key]

    def find_old_version(
        self, full_names: Sequence[str], is_match: Callable[[Command], object]
    ) -> Command | None:
        """Return the latest yearly version of one of `full_names` that satisfies `is_match`."""
        versions = (
            command
            for history in self.histories
            for command in history.iter_definitions(full_names, is_yearly=True)
        )
        return next(filter(is_match, versions), None)

    def _list_yearly_versions(self, full_name: str, is_theorem: bool) -> list[Command]:
        """Return one version per year of the theorem or definition `full_name`, newest first."""
        return [
            version
            for history in self.histories
            for version in (
                history.iter_theorems([full_name])
                if is_theorem
                else history.iter_definitions([full_name], is_yearly=True)
            )
        ]

    def _find_last_revision(self, definition: Command) -> Command:
        """Return the last revision of `definition` that has its signature, or else itself."""
        revisions = (history.find_last_revision(definition) for history in self.histories)
        return next(filter(None, revisions), definition)

    def iter_old_instances(self, missing: Sequence[str]) -> Iterator[Command]:
        """Yield the instances in the history that may provide `missing`, newest first."""
        return (command for h in self.histories for command in h.iter_instances(missing))

    def list_exported_names(self, full_names: Sequence[str]) -> list[str]:
        return [name for h in self.histories for name in h.list_exported_names(full_names)]

    def add_alias(self, old_name: str, new_name: str, source: str) -> None:
        """Record that the declaration `old_name` is now called `new_name`."""
        self._renames[old_name] = Deprecation(old_name, (new_name,), True, source)

    def add_former_name(self, name: str, former_name: str) -> None:
        """Record that a call of `name` may have been written for `former_name`."""
        self.former_names.setdefault(name, []).append(former_name)

    def were_defined_together(self, old: Command, other_name: str) -> bool:
        return any(history.has_both_definitions(old, other_name) for history in self.histories)

    def _list_theorem_versions(self, full_names: tuple[str, ...]) -> list[Command]:
        """Return one version of the theorem `full_names` for each conclusion that it has had."""
        versions = (c for history in self.histories for c in history.iter_theorems(full_names))
        return list({command.conclusion: command for command in versions}.values())

    def iter_later_successors(self, first: Deprecation) -> Iterator[Deprecation]:
        """Yield the successors of the successor in `first`, each as a rename of its old name."""
        current, visited = first, {first.old_name}
        while (link := self.find_successor(current.new_names)) and link.old_name not in visited:
            visited.add(link.old_name)
            is_alias = current.is_alias and link.is_alias
            current = first._replace(
                new_names=link.new_names, is_alias=is_alias, source=link.source
            )
            yield current
