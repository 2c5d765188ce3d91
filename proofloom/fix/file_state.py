"""The repair state of one file, from which its findings and its change are derived."""

import re
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace

from proofloom.core.errors import InvalidInputError, LeanRequestError
from proofloom.core.hashing import digest_values
from proofloom.fix.broken_proof import BrokenProof
from proofloom.fix.command_lookup import describe_command_at, explain_outside_error
from proofloom.fix.compiler import CompilerDiagnostic
from proofloom.fix.consequences import InvalidCommand
from proofloom.fix.edited_source import EditedSource
from proofloom.fix.patch import FileChange
from proofloom.fix.records import FileResult, Finding, Outcome, UnprovedDeclaration
from proofloom.fix.stubs import IGNORE_ERRORS_PREFIX, build_import_stubs
from proofloom.fix.workspace import SourceFile
from proofloom.lean_env.records import AuditResult, Command, Span, VerdictStatus
from proofloom.lean_env.syntax import find_comments

_MAX_ERRORS_PREFIX = "maximum number of errors"
_TEXT_AFTER_CR = re.compile(r"\r[ \t]*\S")
_COMMENTED_LINES = (
    "The text after this comment was not checked: a CR without an LF does not end a comment in "
    "Lean. Convert the file's line endings to LF or CRLF."
)
_IMPLICIT_SORRY = (
    "Lean reports no error, but a tactic or macro (such as `apply?`) left `sorry` in it. "
    "No repair was attempted."
)


@dataclass(eq=False)
class FileRepairState:
    source_file: SourceFile
    imports: list["FileRepairState"] = field(default_factory=list, repr=False)
    """The states of the project's modules that the file imports directly."""
    broken_by_offset: dict[int, BrokenProof] = field(default_factory=dict)
    other_findings: list[Finding] = field(default_factory=list)
    other_stubs: dict[Span, str] = field(default_factory=dict)
    """The stubs of commands in which only the compiler finds an error, such as a linter's."""
    missing_imports: dict[str, str] = field(default_factory=dict)
    """The `file:line` of each stubbed import of a module that does not exist."""
    unproved: list[UnprovedDeclaration] = field(default_factory=list)
    scratch_data: bytes = field(init=False)
    """The file's content in the scratch copy."""
    diagnostics: list[CompilerDiagnostic] | None = None
    """The compiler's errors and warnings for `scratch_data`, or None until it is compiled."""
    is_presumed_broken: bool = False
    """Whether to elaborate the file without compiling it first."""
    is_always_audited: bool = False
    is_migrated: bool = True
    is_elaborated: bool = False
    is_done: bool = False
    is_postponed: bool = False
    """Whether a postponed search, in the file or its imports, can still change its result."""
    failure: str | None = None
    """If the file cannot be imported even with stubs, the `file:line` of the cause."""

    def __post_init__(self) -> None:
        self.scratch_data = self.source_file.target.data

    @property
    def errors(self) -> list[CompilerDiagnostic]:
        return [diagnostic for diagnostic in self.diagnostics or () if diagnostic.is_error]

    @property
    def awaits_elaboration(self) -> bool:
        return self.is_presumed_broken and not self.is_elaborated

    @property
    def needs_build(self) -> bool:
        """Whether the next step is for Lake to build the file."""
        return self.diagnostics is None and not (
            self.is_done or self.awaits_elaboration or self.source_file.is_standalone
        )

    @property
    def needs_audit(self) -> bool:
        return self.source_file.is_requested and (
            self.is_always_audited
            or bool(self.broken_by_offset)
            or any(item.is_error or item.reports_sorry for item in self.diagnostics or ())
        )

    @property
    def edited_source(self) -> EditedSource:
        """The file with its repairs and stubs."""
        edits = {
            broken_proof.span: text
            for broken_proof in self.list_broken_proofs()
            if (text := broken_proof.replacement_text) is not None
        }
        data = self.source_file.target.data
        import_stubs = build_import_stubs(data, self.missing_imports)
        return EditedSource(data, edits | self.other_stubs | import_stubs)

    @property
    def has_postponed_proofs(self) -> bool:
        return any(item.is_postponed for item in self.broken_by_offset.values())

    def end_postponement(self) -> None:
        """Mark the file for its postponed searches and its final check."""
        if self.has_postponed_proofs:
            self.is_presumed_broken, self.is_elaborated = True, False
        self.is_postponed, self.is_done, self.failure = False, False, None
        self.invalidate_loaded_imports()

    def invalidate_loaded_imports(self) -> None:
        """Change the module's context hash, so that a worker loads its imports again."""
        module = self.source_file.module
        module = replace(module, context=digest_values(module.context))
        self.source_file = replace(self.source_file, module=module)

    def discard_postponed_proofs(self) -> None:
        """Remove the postponed proofs and their stubs, so that the worker finds them again."""
        for offset, broken_proof in list(self.broken_by_offset.items()):
            if broken_proof.is_postponed:
                del self.broken_by_offset[offset]
                self.other_stubs.pop(broken_proof.span, None)

    def list_broken_proofs(self) -> list[BrokenProof]:
        return sorted(self.broken_by_offset.values(), key=lambda broken_proof: broken_proof.span)

    def _get_repairs(self) -> dict[Span, BrokenProof]:
        proofs = self.list_broken_proofs()
        return {item.span: item for item in proofs if item.repaired_text is not None}

    def list_transitive_imports(self) -> list["FileRepairState"]:
        states = list(self.imports)
        seen = set(states)
        for state in states:
            states += (new := [other for other in state.imports if other not in seen])
            seen.update(new)
        return states

    def list_missing_imports(self) -> list[InvalidCommand]:
        """Return the stubbed imports of the file and of its transitive imports."""
        return [
            InvalidCommand(location, (), "import", module, affects_all=state is self)
            for state in (self, *self.list_transitive_imports())
            for module, location in state.missing_imports.items()
        ]

    def report_commented_lines(self) -> None:
        """Add a finding if a line comment continues after a CR, so that Lean skips a line."""
        target = self.source_file.target
        text = target.data.decode(errors="surrogateescape")
        for comment in find_comments(text) if _TEXT_AFTER_CR.search(text) else ():
            is_line_comment = text.startswith("--", comment.start)
            if is_line_comment and _TEXT_AFTER_CR.search(text, comment.start, comment.stop):
                line = text.count("\n", 0, comment.start) + 1
                self.other_findings.append(
                    Finding(target.display_path, None, Outcome.OUTSIDE, _COMMENTED_LINES, line)
                )
                return

    def mark_failed(
        self, status: Outcome, explanation: str, line: int = 1, caused_by: str | None = None
    ) -> None:
        file = self.source_file.target.display_path
        finding = Finding(file, None, status, explanation, line, caused_by=caused_by)
        self.other_findings.append(finding)
        self.failure = self.failure or caused_by or f"{file}:{line}"
        self.is_done, self.is_postponed = True, False

    def record_lean_failure(self, failure: LeanRequestError) -> None:
        """Record `failure` as a finding, or raise `InvalidInputError` for untrusted text."""
        cause = str(failure).removeprefix(f"{self.source_file.module.path}: ")
        if not self.source_file.module.trusted:
            raise InvalidInputError(f"Lean rejected the text: {cause}") from failure
        self.broken_by_offset = {}
        self.mark_failed(Outcome.OUTSIDE, f"Lean could not process the file: {cause}")

    def record_audit_failure(self, failure: LeanRequestError) -> None:
        """Withdraw every repair, since none has passed the final check."""
        if repairs := self._get_repairs():
            for broken_proof in repairs.values():
                self._withdraw_repair(broken_proof, str(failure))
        elif not self.failure:
            explanation = f"The final check of the file did not finish: {failure}"
            self.other_findings.append(
                Finding(self.source_file.target.display_path, None, Outcome.OUTSIDE, explanation)
            )

    def apply_audit(self, results: Sequence[AuditResult]) -> None:
        """Apply the final check's `results` for the edited source.

        Withdrawing a repair resets `is_done`.
        """
        edited, repairs = self.edited_source, self._get_repairs()
        file = self.source_file.target.display_path
        findings, unproved = [], []
        for result in results:
            if result.verdict.status is not VerdictStatus.REFUSED:
                continue
            offset = edited.get_byte_offset(result.line, result.column)
            span = next(edited.iter_edits_at(offset), None)
            line, reason = edited.get_original_line(offset), result.verdict.reason
            if span and span not in repairs:
                continue
            if span and result.sorry_origin == "explicit" and repairs[span].keeps_explicit_sorry:
                unproved.append(UnprovedDeclaration(file, result.name, line, reason))
            elif span and result.sorry_origin in ("explicit", "implicit"):
                self._withdraw_repair(repairs[span], reason)
            elif span and result.sorry_dependency:
                repairs[span].sorry_dependency = result.sorry_dependency
            elif result.sorry_origin == "implicit":
                findings.append(self._report_implicit_sorry(result.name, line))
            else:
                unproved.append(UnprovedDeclaration(file, result.name, line, reason))
        if self.is_done:
            self.other_findings += findings
            self.unproved = unproved

    def _report_implicit_sorry(self, name: str | None, line: int) -> Finding:
        """Lean reports no error about a term whose type already has one, and leaves `sorry`."""
        file = self.source_file.target.display_path
        causes = [
            item.invalid_command.location
            for state in (self, *self.list_transitive_imports())
            for item in reversed(state.list_broken_proofs())
            if item.invalid_command and item.stub_text and (state is not self or item.line < line)
        ]
        if not causes:
            return Finding(file, name, Outcome.UNREPAIRED, _IMPLICIT_SORRY, line)
        explanation = f"Lean left `sorry` in it, which may follow from the error at {causes[0]}."
        return Finding(file, name, Outcome.BLOCKED, explanation, line, caused_by=causes[0])

    def _withdraw_repair(self, broken_proof: BrokenProof, cause: str) -> None:
        """Discard the repair of `broken_proof`, and mark the file for recompilation."""
        broken_proof.mark_unrepaired(
            f"A repair was found, but did not pass in the whole file: {cause}"
        )
        self.is_done, self.failure = False, None

    def apply_diagnostics(self, list_commands: Callable[[], Sequence[Command]]) -> None:
        """Withdraw the repairs that the compiler rejects, stub its other errors, or else finish.

        `list_commands` returns the commands of the edited source that may be stubbed.
        """
        edited, repairs, errors = self.edited_source, self._get_repairs(), self.errors
        repair_count = len(repairs)
        for error in errors:
            offset = edited.get_byte_offset(error.line or 1, error.column)
            stopped_early = error.line is None or error.message.startswith(_MAX_ERRORS_PREFIX)
            for span in (
                edited.iter_edits_after(offset) if stopped_early else edited.iter_edits_at(offset)
            ):
                if broken_proof := repairs.pop(span, None):
                    self._withdraw_repair(broken_proof, error.message.partition("\n")[0])
        if len(repairs) < repair_count:
            return
        if errors:
            self._report_errors(edited, errors)
            self._stub_commands(edited, errors, list_commands())
            if self.edited_source.data != edited.data:
                return
            line = edited.get_original_line(edited.get_byte_offset(errors[0].line or 1, 0))
            self.failure = f"{self.source_file.target.display_path}:{line}"
        self.is_done = True

    def _report_errors(self, edited: EditedSource, errors: Sequence[CompilerDiagnostic]) -> None:
        """Add a finding for each of `errors` that is in no stub and is not yet reported."""
        file, reported_names = self.source_file.target.display_path, set()
        # A kernel error only repeats any other error in the same declaration, so it sorts last.
        for error in sorted(errors, key=lambda error: error.message.startswith("(kernel)")):
            name, explanation, line = None, "Lean could not process the file.", 1
            if error.line is not None:
                offset = edited.get_byte_offset(error.line, error.column)
                name, description = describe_command_at(edited.data, offset)
                if (name and name in reported_names) or any(edited.iter_edits_at(offset)):
                    continue
                reported_names.add(name)
                line = edited.get_original_line(offset)
                explanation = explain_outside_error(error.message, description)
            finding = Finding(file, name, Outcome.OUTSIDE, explanation, line, error.message)
            if finding not in self.other_findings:
                self.other_findings.append(finding)

    def _stub_commands(
        self,
        edited: EditedSource,
        errors: Sequence[CompilerDiagnostic],
        commands: Sequence[Command],
    ) -> None:
        """Stub each of `commands` that has one of `errors`, or delete it if it is a stub."""
        offsets = [edited.get_byte_offset(item.line, item.column) for item in errors if item.line]
        for start, end in (command.span for command in commands):
            if not any(start <= offset < end for offset in offsets):
                continue
            if span := next(edited.iter_edits_at(start), None):
                self.other_stubs[span] = ""
            elif all(not (start <= item < end) for item in edited.list_edit_offsets()):
                original_start = edited.get_original_offset(start)
                self.other_stubs[Span(original_start, original_start + end - start)] = (
                    IGNORE_ERRORS_PREFIX + edited.data[start:end].decode()
                )

    def _list_warnings(self) -> list[CompilerDiagnostic]:
        """Return the compiler's warnings, at their lines in the file without repairs and stubs."""
        edited = self.edited_source
        return [
            item._replace(
                line=edited.get_original_line(edited.get_byte_offset(item.line or 1, item.column))
            )
            for item in self.diagnostics or ()
            if not item.is_error
        ]

    def build_result(self, is_finished: bool = True) -> FileResult:
        """Return the file's result. Unless `is_finished`, other threads may still change it."""
        file, repaired_texts = self.source_file.target.display_path, {}
        findings, dependencies = list(self.other_findings), dict[str, tuple[str, ...]]()
        for broken_proof in map(copy, self.list_broken_proofs()):
            # A lemma that was broken during the search may have been repaired concurrently.
            rests_on = _sort_unique(
                unproved
                for name in broken_proof.rests_on
                for unproved in dependencies.get(name, (name,))
            )
            if broken_proof.repaired_text is not None:
                # The repair of a lemma that it uses may have been withdrawn.
                rests_on = rests_on or _sort_unique(filter(None, [broken_proof.sorry_dependency]))
                dependencies[broken_proof.proof.name] = rests_on
                repaired_texts[broken_proof.span] = broken_proof.repaired_text
                broken_proof.status = Outcome.REPAIRED
            findings.append(broken_proof.to_finding(file, rests_on, is_finished))
        target = self.source_file.target
        before = target.data if target.stored_data is None else target.stored_data
        after = EditedSource(target.data, repaired_texts).data
        return FileResult(
            self.source_file,
            sorted(findings, key=lambda finding: finding.line),
            self.unproved,
            None if after == before else FileChange(target.path.resolve(), before, after),
            self._list_warnings(),
            compiles=is_finished and not self.failure and after == self.scratch_data,
        )


def _sort_unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(names)))
