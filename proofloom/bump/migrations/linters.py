"""Rules for linter warnings that carry a suggestion."""

import re

from proofloom.bump.migrations.candidates import Candidates, MigrationCandidate, RuleContext
from proofloom.bump.records import MigrationKind
from proofloom.fix.commands import MODIFIER, NAME
from proofloom.repair.edits import Edit

#: Lean marks each inserted and deleted character of a hint with one of these combining characters.
_INSERTED, _DELETED = "\u0332", "\u0335"
UNUSED_ARGUMENT_WARNINGS = "This simp argument is unused", "this parameter is redundant"
_APPLY_HINT = re.compile(r"^ *\[apply\] (.+)$", re.M)
_ADVISED_ATTRIBUTE = re.compile(r"consider marking this\s+definition with `@\[(\w+reducible)\]`")
#: These declare variables, or let an importer unfold the definition.
_DEFINITION_ONLY_PREFIX = re.compile(r"variable|include|reducible|inline|expose|match_pattern")
_TRAILING_MODIFIERS = re.compile(rf"\b(?:{MODIFIER}\s+)+\Z")


def _build_candidate(context: RuleContext, *edits: Edit, is_safe: bool = True) -> Candidates:
    # In a command with an error, a linter sees only a part of the proof.
    if not context.has_errors:
        explanation = " ".join(context.diagnostic.message.partition("\n\n")[0].split())
        yield MigrationCandidate(MigrationKind.LINTER, explanation, edits, is_safe)


def remove_unused_argument(context: RuleContext) -> Candidates:
    """Yield the list of `simp` or `grind` without the argument and its comma."""
    message, start, stop, _ = context.diagnostic
    if not message.startswith(UNUSED_ARGUMENT_WARNINGS) or stop is None:
        return
    code = context.command.code
    before = code[:start].rstrip()
    if before.endswith(","):
        start = len(before) - 1
    elif separator := re.compile(r"\s*,\s*").match(code, stop):
        stop = separator.end()
    elif before.endswith("[") and (bracket := re.compile(r"\s*\]").match(code, stop)):
        start, stop = len(before[:-1].rstrip()), bracket.end()
    # A comment between the arguments would be lost.
    if "--" not in context.command.text[start:stop]:
        yield from _build_candidate(context, Edit(start, stop, ""))


def replace_unnecessary_simpa(context: RuleContext) -> Candidates:
    """Yield `simp` for a `simpa` that `simp` alone can replace."""
    message, start, stop, _ = context.diagnostic
    if stop is None or not context.command.code.startswith("simpa", start):
        return
    edits = [Edit(start, start + len("simpa"), "simp")]
    using = re.compile(r"\s+using\b").search(context.command.code, start, stop)
    if re.match(r"try [`']simp[`'] instead", message, re.I):
        yield from _build_candidate(
            context, *edits, *([Edit(using.start(), stop, "")] if using else [])
        )
    elif using and re.match(r"try [`']simp at", message, re.I):
        yield from _build_candidate(context, *edits, Edit(*using.span(), " at"))


def add_advised_attribute(context: RuleContext) -> Candidates:
    """Yield the reducibility attribute that Lean asks for on a definition of a class type."""
    command, advice = context.command, _ADVISED_ATTRIBUTE.search(context.diagnostic.message)
    if not advice or command.keyword != "def":
        return
    prefix = command.code[: command.keyword_offset]
    if "@[" in prefix:
        offset, text = prefix.rindex("]"), f", {advice[1]}"
    else:
        modifiers = _TRAILING_MODIFIERS.search(prefix)
        offset, text = modifiers.start() if modifiers else len(prefix), f"@[{advice[1]}] "
    yield from _build_candidate(context, Edit(offset, offset, text))


def replace_proposition_keyword(context: RuleContext) -> Candidates:
    """Yield `theorem` for a definition whose type is a proposition.

    Unlike a definition, a theorem takes instance variables and included variables that it does not
    use, so its statement could change where the scope has any.
    """
    command = context.command
    if "is a proposition; use `theorem`" not in context.diagnostic.headline:
        return
    has_unsafe_prefix = _DEFINITION_ONLY_PREFIX.search(command.code, 0, command.keyword_offset)
    is_safe = not (has_unsafe_prefix or command.outer_scope.has_theorem_variables)
    if command.head and command.keyword == "def" and is_safe:
        yield from _build_candidate(context, Edit(*command.head.span("keyword"), "theorem"))


def apply_hint(context: RuleContext) -> Candidates:
    """Yield the replacement that a warning's only hint shows."""
    command, (message, start, stop, is_error) = context.command, context.diagnostic
    if is_error or message.startswith("This simp argument"):
        return
    lines = [line.strip() for line in message.split("\n") if _INSERTED in line or _DELETED in line]
    hints = _APPLY_HINT.findall(message)
    if len(lines) == 1:
        old = re.sub(f".{_INSERTED}|{_DELETED}", "", lines[0])
        new = re.sub(f".{_DELETED}|{_INSERTED}", "", lines[0])
        if old and (offset := command.text.rfind(old, 0, start + len(old))) >= 0:
            edit = Edit(offset, offset + len(old), new)
            yield from _build_candidate(context, edit, is_safe=command.is_in_proof(offset))
    elif len(hints) == 1 and (name := NAME.match(command.code, start)):
        if hints[0] == f"_{name[0]}":
            # Callers can pass a parameter of the signature by name.
            is_in_value = start > (command.value_offset or len(command.code))
            yield from _build_candidate(context, Edit(*name.span(), hints[0]), is_safe=is_in_value)
        elif stop is not None:
            edit = Edit(start, stop, hints[0])
            yield from _build_candidate(context, edit, is_safe=context.is_in_proof)
