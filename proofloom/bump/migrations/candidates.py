"""The input and the output of a migration rule."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from proofloom.bump.claims import ClaimChecker
from proofloom.bump.deprecations import Deprecation
from proofloom.bump.instances import MISSING_INSTANCE
from proofloom.bump.records import MigrationKind
from proofloom.bump.removed_definitions import (
    TYPE_KEYWORDS,
    VALUE_KEYWORDS,
    claim_call_translation,
    claim_matches_successor,
)
from proofloom.bump.signatures import list_default_values
from proofloom.bump.sources import LibrarySources
from proofloom.bump.successors import SuccessorIndex
from proofloom.fix.commands import Command
from proofloom.repair.edits import Edit


class CommandDiagnostic(NamedTuple):
    """An error or warning, with offsets into the text of its command."""

    message: str
    start: int
    stop: int | None
    """None if the diagnostic comes from Lake's log."""
    is_error: bool

    @property
    def headline(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def summary(self) -> str:
        """The headline, with the type of a missing instance. It identifies the problem."""
        missing = MISSING_INSTANCE.match(self.message)
        # An edit can renumber the metavariables.
        return re.sub(r"\?\w\.\d+", "_", missing[0]) if missing else self.headline


@dataclass(frozen=True)
class KnowledgeBase:
    """What the rules know about the project and its dependencies."""

    successors: SuccessorIndex
    sources: LibrarySources
    learned_renames: Mapping[str, str]
    """The replacements that proof repairs have used so far."""
    project_names: frozenset[str]
    """The last component of each name that the project declares."""
    remaining_duplicates: list[Command] = field(default_factory=list)
    """The project's definitions, in finished files, that are upstream too and were not deleted."""
    project_full_names: frozenset[str] = frozenset()
    repeated_names: frozenset[str] = frozenset()
    """The full names that several commands of the project declare."""
    project_types: Mapping[str, Command] = field(default_factory=dict)
    """The project's inductive types and structures, by full name."""
    used_projections: frozenset[str] = frozenset()
    """The words in the project that are spelled like a parent projection, such as `toMonoid`."""
    exported_names: frozenset[str] = frozenset()
    """The names in the project's `export` commands."""
    variable_names: frozenset[str] = frozenset()
    """The names in the project's `variable` commands."""
    extern_symbols: frozenset[str] = frozenset()
    """The symbols in the project's `@[extern]` attributes."""
    confirmed_claims: set[str] = field(default_factory=set)
    """The equalities that Lean has confirmed in any file."""

    def find_successor(self, full_names: Sequence[str], is_definition: bool) -> Deprecation | None:
        """Return the declared successor of one of `full_names`.

        If `is_definition`, fall back on the only definition that appeared in another namespace with
        the same source text. That text may mean something else there, so see `is_equivalent`.
        """
        if (declared := self.successors.find_successor(full_names)) or not is_definition:
            return declared
        if not (old := self.successors.find_old_definition(full_names)) or not old.name:
            return None
        current = self.sources.list_namesakes(old.name)
        names = [c.name for c in current if c.name and c.content_tokens == old.content_tokens]
        if len(names) != 1 or any(command.name == old.name for command in current):
            return None
        if self.successors.were_defined_together(old, names[0]):
            return None
        return Deprecation(old.name, (names[0],), False, "moved to another namespace", old)

    def has_same_defaults(self, old: Command | None, new_name: str) -> bool:
        """Return whether the library's `new_name` has the default values of `old`, if that has any.

        `@old = @new` can hold with other defaults, and a call that omits one would then change.
        """
        if not (old and old.keyword in VALUE_KEYWORDS and (defaults := list_default_values(old))):
            return True
        new = self.sources.find_declaration(new_name)
        return new is not None and list_default_values(new) == defaults


def is_equivalent(deprecation: Deprecation, new_name: str, claims: ClaimChecker) -> bool:
    """Return whether a removed definition was an alias of `new_name`, or Lean confirms a match."""
    old = deprecation.definition
    if deprecation.is_alias or not old or old.keyword not in (*VALUE_KEYWORDS, *TYPE_KEYWORDS):
        return deprecation.is_alias
    if claims.is_confirmed(claim := claim_matches_successor(old, new_name)):
        return True
    # Without the `variable` commands of its file, its implicit parameters can have another order.
    arguments = [parameter.name for parameter in old.explicit_parameters]
    is_applicable = old.keyword in VALUE_KEYWORDS and 0 < len(arguments) == old.arity
    translation = claim_call_translation(old, Command(f"def {new_name}"), arguments)
    return is_applicable and claims.is_refuted(claim) and claims.is_confirmed(translation)


@dataclass(frozen=True)
class RuleContext:
    command: Command
    diagnostic: CommandDiagnostic
    knowledge: KnowledgeBase
    claims: ClaimChecker
    is_first_error: bool
    """Whether it is the command's first error, and the command uses no failing definition."""
    has_errors: bool
    """Whether the command has any error."""
    allows_auto_bound: bool
    """Whether `autoImplicit` may be on, so that an unknown name in a statement is no error."""
    duplicate_definitions: Sequence[Command] = ()
    """The file's earlier definitions that are upstream too and are not deleted, so far."""
    has_rejected_candidates: bool = False
    """Whether an edit of the command has failed, which justifies a costlier rule."""

    @property
    def is_in_proof(self) -> bool:
        return self.command.is_in_proof(self.diagnostic.start)


class MigrationCandidate(NamedTuple):
    kind: MigrationKind
    explanation: str
    edits: tuple[Edit, ...]
    preserves_meaning: bool
    """If false, the candidate can only become a proposal."""
    must_compile: bool = False
    """Whether it must remove every error of the command, and not only its diagnostic."""
    trial_edits: tuple[Edit, ...] | None = None
    """The edits to compile instead of `edits`, in order to justify them."""
    rename: tuple[str, str] | None = None
    """The full old and new name."""
    must_parse: bool = False
    """Whether it must remove every parse error of the command, which can reveal other errors."""

    @property
    def is_workaround(self) -> bool:
        return self.kind is MigrationKind.OPTION and self.must_compile


Candidates = Iterator[MigrationCandidate]
Rule = Callable[[RuleContext], Candidates]
