"""The migration state of one command, and the assignment of diagnostics to commands."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import NamedTuple

from proofloom.bump.migrations.candidates import CommandDiagnostic, MigrationCandidate
from proofloom.bump.records import MigrationKind
from proofloom.fix.commands import PROOF_KEYWORDS, Command
from proofloom.fix.compiler import CompilerDiagnostic
from proofloom.fix.error_patterns import DUPLICATE_NAME, UNKNOWN_NAME
from proofloom.repair.edits import Edit, apply_edits, map_offset

#: Under `warningAsError`, Lean reports these as errors.
_WARNING = re.compile(r"\A[^\n]*deprecated|This linter can be disabled|\Adeclaration uses .sorry")
#: These repeat another error of the same command.
_SECONDARY_ERROR = ("(kernel)", "Failed to find LCNF signature")
_PARSE_ERROR = re.compile(r"unexpected (?:token|identifier|end of input)|expected (?!type)")
_WHERE_CLAUSE = re.compile(r"^ *where\b", re.M)
_CODE_GENERATION_ERROR = ("failed to compile definition", "Failed to find LCNF signature")


def _is_rename_for_argument(diagnostic: CommandDiagnostic, candidate: MigrationCandidate) -> bool:
    is_mismatch = diagnostic.message.startswith("Application type mismatch")
    return is_mismatch and candidate.kind is MigrationKind.RENAME


@dataclass(eq=False)
class CommandState:
    command: Command
    """The current version, which includes any proposed edits."""
    line: int
    applied_text: str
    """The current version without the proposed edits."""
    diagnostics: list[CommandDiagnostic] = field(default_factory=list)
    proposals: list[MigrationCandidate] = field(default_factory=list)
    """The accepted candidates from the first one that may change the meaning."""
    rejected: set[tuple[object, ...]] = field(default_factory=set)
    batch_size: int = 64
    """The number of candidates per trial. It is halved after a trial fails."""

    @property
    def errors(self) -> list[CommandDiagnostic]:
        errors = (diagnostic for diagnostic in self.diagnostics if diagnostic.is_error)
        return sorted(errors, key=lambda error: error.message.startswith(_SECONDARY_ERROR))

    @property
    def is_proof(self) -> bool:
        return self.command.keyword in PROOF_KEYWORDS

    @property
    def is_duplicate(self) -> bool:
        """Whether the command is declared upstream too, and at most a proposal deletes it."""
        is_proposed = any(item.kind is MigrationKind.DUPLICATE for item in self.proposals)
        return is_proposed or any(DUPLICATE_NAME.match(error.message) for error in self.errors)

    @property
    def applied_command(self) -> Command:
        return replace(self.command, text=self.applied_text)

    def get_candidate_key(
        self, diagnostic: CommandDiagnostic, candidate: MigrationCandidate
    ) -> tuple[object, ...]:
        """Return a key for `candidate` that other edits of the command do not change.

        A rename that did not repair one argument of a call is tried again for another argument.
        """
        text, keys = self.command.text, []
        for start, stop, new, _ in candidate.edits:
            keys.append((old := text[start:stop], new, old and text.count(old, 0, start)))
        is_for_argument = _is_rename_for_argument(diagnostic, candidate)
        argument = diagnostic.message.split("\n")[1:2] if is_for_argument else []
        return candidate.explanation, *argument, *keys


class FailingUse(NamedTuple):
    """A diagnostic whose cause is in an earlier command."""

    state: CommandState
    diagnostic: CommandDiagnostic

    def is_resolved(self, results: Mapping[CommandState, Sequence[CommandDiagnostic]]) -> bool:
        """Return whether `results` lack the diagnostic, and have no new error up to its start."""
        start, summary = self.diagnostic.start, self.diagnostic.summary
        before, after = (
            _count_summaries(
                [d for d in items if d.start <= start and (d.is_error or d.summary == summary)]
            )
            for items in (self.state.diagnostics, results.get(self.state, self.state.diagnostics))
        )
        return after <= before and after[summary] < before[summary]


@dataclass(frozen=True)
class Trial:
    """Candidates for one command that are compiled together, each with its diagnostic."""

    state: CommandState
    items: Sequence[tuple[CommandDiagnostic, MigrationCandidate]]
    failing_use: FailingUse | None = None
    """What the trial answers, if `state` itself compiles."""

    @property
    def candidates(self) -> list[MigrationCandidate]:
        return [candidate for _, candidate in self.items]

    @property
    def edits(self) -> list[Edit]:
        return [edit for candidate in self.candidates for edit in candidate.edits]

    @property
    def preserves_meaning(self) -> bool:
        return self.candidates[0].preserves_meaning and not self.state.proposals

    def build_command(self, *, for_compiler: bool) -> Command:
        trial_edits = self.candidates[0].trial_edits if for_compiler else None
        command = self.state.command
        return replace(command, text=apply_edits(command.text, trial_edits or self.edits))

    @property
    def affects_other_commands(self) -> bool:
        command = self.state.command
        is_in_proof = all(command.is_in_proof(edit.start) for edit in self.edits)
        return not (self.state.is_proof and (is_in_proof or self.state.errors))

    @property
    def is_checked_conversion(self) -> bool:
        candidate = self.candidates[0]
        return candidate.kind is MigrationKind.CONVERSION and bool(candidate.trial_edits)

    def is_successful(self, diagnostics: Sequence[CommandDiagnostic]) -> bool:
        """Return whether the edited command's `diagnostics` justify every candidate."""
        errors = [diagnostic for diagnostic in diagnostics if diagnostic.is_error]
        if errors and not self.state.errors:
            return False
        if self.failing_use:
            return True
        if self.is_checked_conversion or self.candidates[0].kind is MigrationKind.ARGUMENTS:
            return self._are_errors_later(errors)
        if errors and self.candidates[0].must_compile:
            return False
        if any(candidate.must_parse for candidate in self.candidates) and any(
            _PARSE_ERROR.match(error.message) for error in errors
        ):
            return False
        if self.candidates[0].trial_edits:
            return not any("sorry" in diagnostic.headline for diagnostic in diagnostics)
        last_stop = max(stop for _, stop in self._list_new_ranges())
        before = _count_summaries(self.state.diagnostics)
        after = _count_summaries(
            [d for d in diagnostics if d.start <= last_stop or not self._may_have_revealed(d)]
        )
        after.update(diagnostic.summary for diagnostic, _ in self.items)
        # An edit can reveal later errors, but must not itself be unknown or unparsable.
        is_invalid = any(
            re.match(r"unknown |unexpected |invalid field|missing cases", error.message, re.I)
            and error.summary not in before
            and any(start - 1 <= error.start <= stop for start, stop in self._list_new_ranges())
            for error in errors
        )
        # Inlining a deprecated definition must not expose its deprecated helpers.
        is_invalid |= not self.state.errors and any(
            "deprecated" in summary and summary not in before for summary in after
        )
        are_fewer = all(after[d.summary] <= before[d.summary] for d, _ in self.items)
        return not is_invalid and (are_fewer or self._passes_type_errors(errors))

    def _passes_type_errors(self, errors: Sequence[CommandDiagnostic]) -> bool:
        """Return whether the trial renames a function, and Lean gets past its mismatched argument.

        The next argument can have a mismatch of its own, with the same headline.
        """
        return all(
            _is_rename_for_argument(item, candidate)
            and item.start >= max(edit.stop for edit in candidate.edits)
            and all(error.start > map_offset(item.start, self.edits) for error in errors)
            for item, candidate in self.items
        )

    def _may_have_revealed(self, diagnostic: CommandDiagnostic) -> bool:
        """Return whether the edits may have let Lean reach the later `diagnostic`.

        Lean can stop at an unknown name or an invalid pattern, and so miss another like it.
        """
        if self.candidates[0].kind is MigrationKind.RENAME:
            return bool(UNKNOWN_NAME.search(diagnostic.headline))
        return self.candidates[0].kind is MigrationKind.SYNTAX and all(
            item.is_error and any(edit.start <= item.start < edit.stop for edit in self.edits)
            for item, _ in self.items
        )

    def _are_errors_later(self, errors: Sequence[CommandDiagnostic]) -> bool:
        """Return whether Lean reached `errors` only after the edits and their diagnostic."""
        offset = max(self.items[0][0].start, *(edit.stop for edit in self.edits))
        last_line = self.state.command.text.count("\n", 0, offset)
        text = self.build_command(for_compiler=True).text
        # Lean elaborates the functions of a `where` clause before the body that precedes them.
        clause = _WHERE_CLAUSE.search(self.state.command.code, 0, min(self.edits).start)
        is_local = clause and clause.end() - len("where") != self.state.command.value_offset
        body_stop = clause.start() if clause and is_local else 0
        # Code generation follows type checking, and fails if an earlier definition is broken.
        return all(
            error.message.startswith(_CODE_GENERATION_ERROR)
            or text.count("\n", 0, error.start) > last_line
            or (self.state.command.value_offset or 0) < error.start < body_stop
            for error in errors
        )

    def _list_new_ranges(self) -> list[tuple[int, int]]:
        ranges, shift = [], 0
        for edit in sorted(self.edits):
            ranges.append((edit.start + shift, edit.start + shift + len(edit.new)))
            shift += len(edit.new) - (edit.stop - edit.start)
        return ranges


def _count_summaries(diagnostics: Sequence[CommandDiagnostic]) -> Counter[str]:
    return Counter(diagnostic.summary for diagnostic in diagnostics)


def assign_diagnostics(
    texts: Sequence[str], diagnostics: Sequence[CompilerDiagnostic]
) -> list[list[CommandDiagnostic]]:
    """Return the diagnostics of each of `texts`, which Lean compiled as one file.

    The result ends before the command at which Lean crashed or reached its error limit.
    """
    starts = [0, *accumulate(map(len, texts))]
    line_starts = [0, *(match.end() for match in re.finditer("\n", "".join(texts))), starts[-1]]

    def get_offset(line: int, column: int) -> int:
        return line_starts[min(line, len(line_starts)) - 1] + column

    assigned: list[list[CommandDiagnostic]] = [[] for _ in texts]
    checked_count = len(texts)
    for diagnostic in diagnostics:
        message, is_error = diagnostic.message, diagnostic.is_error
        if diagnostic.line is None:
            checked_count *= not is_error
            continue
        offset = get_offset(diagnostic.line, diagnostic.column)
        index = min(bisect_right(starts, offset), len(texts)) - 1
        if message.startswith("maximum number of errors"):
            checked_count = min(checked_count, index)
        # The parser reports an incomplete command at the first token of the next one.
        if message.startswith("unexpected") and not texts[index][: offset - starts[index]].strip():
            index = max((other for other in range(index) if texts[other]), default=index)
        stop = None
        if diagnostic.end_line is not None and diagnostic.end_column is not None:
            stop = get_offset(diagnostic.end_line, diagnostic.end_column) - starts[index]
        is_error = is_error and not _WARNING.search(message)
        assigned[index].append(CommandDiagnostic(message, offset - starts[index], stop, is_error))
    return assigned[:checked_count]
