"""Classify a failing command: choose its stub, and decide whether it is worth a search."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from proofloom.fix.broken_proof import BrokenProof
from proofloom.fix.command_lookup import (
    describe_command_at,
    explain_outside_error,
    find_command_keyword,
)
from proofloom.fix.consequences import InvalidCommand
from proofloom.fix.error_patterns import DUPLICATE_NAME
from proofloom.fix.missing_include import find_missing_include
from proofloom.fix.records import Outcome
from proofloom.fix.stubs import (
    ALLOW_SORRY_PREFIX,
    IGNORE_ERRORS_PREFIX,
    list_dropped_variables,
    stub_proofs,
)
from proofloom.fix.workspace import SourceFile
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.records import Candidate, Command, Proof, Span
from proofloom.lean_env.syntax import mask_comments_and_literals


def _remove_trailing_text(proof: Proof) -> str | None:
    """Return the command `proof` without the unparsable lines after it, if those are its errors.

    Indented text is not removed, because it may be a part of the command.
    """
    first = min(proof.errors, key=lambda error: (error.line, error.column))
    is_trailing = first.error.endswith("expected command") and first.line > 1 and not first.column
    if is_trailing and proof.kind == "definition":
        return "\n".join(proof.text.split("\n")[: first.line - 1]) + "\n"
    return None


def _measure_remainder(following: bytes, column: int) -> int:
    """Return the bytes of `following` that continue an unparsable command at `column`.

    Lean's parser can resume inside the command, and the rest would attach to the previous one.
    """
    text = following.decode(errors="surrogateescape")
    code = mask_comments_and_literals(text)
    next_command = re.search(rf"\n[ \t]{{0,{column}}}[^\s|]", code)
    remainder = code[: next_command.start() if next_command else None].rstrip()
    return len(text[: len(remainder)].encode(errors="surrogateescape"))


def _describe_invisible_character(text: str) -> str:
    """Return a sentence on the first unprintable character in the code of `text`, or ""."""
    for character in mask_comments_and_literals(text):
        if not character.isprintable() and character not in "\r\n":
            name = f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
            return f" It contains the invisible character {name}, which Lean rejects."
    return ""


@dataclass(frozen=True)
class Triage:
    """Classifies the failing commands of `source`, the edited content of `source_file`."""

    pool: LeanPool
    source_file: SourceFile
    source: bytes
    searches_proofs: bool

    def classify_command(
        self,
        broken_proof: BrokenProof,
        command: Command,
        invalid_commands: Sequence[InvalidCommand],
    ) -> None:
        """Set the stub of `broken_proof`, and its status unless it should be searched.

        `invalid_commands` are those that precede it, in its file and in its imports.
        """
        proof = broken_proof.proof
        errors = [error.error for error in proof.errors]
        if (valid_text := _remove_trailing_text(proof)) and self.source_file.module.trusted:
            broken_proof.stub_text = valid_text
            explanation = "The text is not a command that Lean knows. What precedes it is valid."
            broken_proof.mark_unrepaired(explanation, Outcome.OUTSIDE)
            return
        duplicate = DUPLICATE_NAME.search(errors[0].partition("\n")[0])
        stubbed_text = None if duplicate else self._stub_proofs(broken_proof)
        if stubbed_text and proof.kind != "theorem":
            if variables := list_dropped_variables(command, stubbed_text):
                broken_proof.reference_text = self._stub_proofs(broken_proof, variables)
            stubbed_text = broken_proof.reference_text or stubbed_text
        is_invalid = stubbed_text is None
        prefix = IGNORE_ERRORS_PREFIX if is_invalid else ALLOW_SORRY_PREFIX
        # The stub keeps the declaration's column, on which its layout may depend.
        line_start = self.source.rfind(b"\n", 0, proof.span.start) + 1
        indentation = " " * len(self.source[line_start : proof.span.start].decode("utf-8-sig"))
        stub = indentation + (stubbed_text or proof.text)
        broken_proof.stub_text = prefix + stub
        # Lean hides the errors of a proof that uses a theorem whose statement has an error.
        is_misstated = proof.kind == "theorem" and not duplicate
        if is_invalid and (
            is_misstated or not (command.is_parsed and self.source_file.module.trusted)
        ):
            broken_proof.stub_text = ""
        if is_invalid and not command.is_parsed:
            start, end = broken_proof.span
            length = _measure_remainder(self.source[proof.span.end :], len(indentation))
            broken_proof.span = Span(start, end + length)
        if duplicate:
            explanation = f"`{duplicate[1]}` is already declared, in an import or in this file."
            broken_proof.mark_unrepaired(explanation, Outcome.OUTSIDE)
            return
        for invalid in invalid_commands:
            if consequence := invalid.explain_consequence(errors, proof.text, command):
                broken_proof.mark_unrepaired(consequence, Outcome.BLOCKED)
                broken_proof.caused_by = invalid.location
                break
        else:
            if is_invalid:
                broken_proof.mark_unrepaired(self._explain_error(broken_proof), Outcome.OUTSIDE)
            elif include_line := self._find_missing_include(broken_proof, command):
                broken_proof.stub_text = prefix + include_line + stub
                broken_proof.proposal, is_invalid = include_line + proof.text, True
                broken_proof.mark_unrepaired(
                    f"It compiles after `{include_line.strip()}`. That changes its statement, so "
                    "it is not applied."
                )
            elif not (self.source_file.is_requested and self.searches_proofs):
                broken_proof.mark_unrepaired(
                    "It is in an imported file that was not requested, so no repair was attempted."
                )
            # The placeholders for `sorry` need a macro, which untrusted text cannot declare.
            elif broken_proof.has_explicit_sorry and not self.source_file.module.trusted:
                broken_proof.mark_unrepaired(
                    "It contains an explicit `sorry`, so no repair was attempted."
                )
        if is_invalid:
            location = f"{self.source_file.target.display_path}:{broken_proof.error_line}"
            broken_proof.invalid_command = InvalidCommand(
                broken_proof.caused_by or location,
                command.declared_names,
                find_command_keyword(proof.text),
                proof.text,
            )

    def _stub_proofs(self, broken_proof: BrokenProof, variables: Sequence[str] = ()) -> str | None:
        """Return its text with `sorry` for its broken proofs, or None if an error is elsewhere."""
        module, proof = self.source_file.module, broken_proof.proof
        if proof.kind == "definition":
            with self.pool.open_session(module, proof.span, source=self.source) as session:
                return stub_proofs(session, proof.text, variables)
        stub = broken_proof.build_stub(variables)
        if proof.kind == "claim":
            return stub if proof.statement_compiles else None
        [verdict] = self.pool.check(module, [Candidate(proof.span, stub)], source=self.source)
        compiles = not verdict.diagnostic or "sorry" in verdict.diagnostic.error.partition("\n")[0]
        return stub if compiles else None

    def _explain_error(self, broken_proof: BrokenProof) -> str:
        proof = broken_proof.proof
        hint = _describe_invisible_character(proof.text)
        if proof.kind != "definition":
            return f"The error is in the statement, not in the proof.{hint}"
        lines = proof.text.split("\n")[: proof.errors[0].line]
        _, description = describe_command_at(proof.text.encode(), len("\n".join(lines).encode()))
        return explain_outside_error(proof.errors[0].error, description) + hint

    def _find_missing_include(self, broken_proof: BrokenProof, command: Command) -> str | None:
        proof = broken_proof.proof
        if proof.kind != "theorem" or not (command.section_variables and command.is_parsed):
            return None
        module = self.source_file.module
        with self.pool.open_session(module, proof.span, source=self.source) as session:
            return find_missing_include(session, proof.text, command.section_variables)
