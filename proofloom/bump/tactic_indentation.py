"""Indent the tactic blocks that Lean no longer parses, because they must now be indented.

This precedes the split into commands, which takes a tactic in the first column for a command.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from proofloom.bump.records import Migration, MigrationKind, get_changed_lines
from proofloom.fix.commands import COMMAND_WORDS, split_commands
from proofloom.fix.compiler import CompilerDiagnostic, CompileText
from proofloom.lean_env.syntax import mask_comments_and_literals
from proofloom.repair.edits import Edit, apply_edits
from proofloom.repair.search.layout import indent_lines

#: Lean reports a nested block only once it parses the enclosing one.
MAX_NESTING_DEPTH = 3
_EXPLANATION = "A tactic block must now be indented more than the command or tactic that opens it."
_OPENING_LINE = re.compile(
    r"^(?P<prefix> *(?:[·.] +(?=\S))*)(?:.*\b(?P<keyword>(?:decreasing_)?by)|·)[ \r]*$", re.M
)
_LINE = re.compile(r"^( *)(?=[^\s])", re.M)
_BLOCK_END = re.compile(
    rf"(?:{COMMAND_WORDS.pattern}|where|termination_by|decreasing_by|deriving|universe|export|omit"
    r"|include|infix[lr]?|prefix|postfix)(?:(?<!\w)|(?![\w.']))|\|"
)


class _Block(NamedTuple):
    lines: range
    """The line numbers of the opening line and the tactics."""
    edits: list[Edit]


def _collect_value_columns(text: str) -> dict[int, int]:
    """Return the column of each command whose value is a `by`, keyed by that keyword's offset."""
    columns, start = {}, 0
    for command in split_commands(text):
        if value := re.compile(r":=\s*(?=by\b)").match(command.code, command.value_offset or 0):
            columns[start + value.end()] = len(command.indentation)
        start += len(command.text)
    return columns


def _iter_unindented_blocks(text: str) -> Iterator[_Block]:
    """Yield each block that starts at or before the column of its command or tactic.

    An earlier Lean read it up to the first line that is indented less than its first tactic.
    """
    code, value_columns = mask_comments_and_literals(text), _collect_value_columns(text)
    for opening in _OPENING_LINE.finditer(code):
        column = value_columns.get(opening.start("keyword"), len(opening["prefix"]))
        if not (first := _LINE.search(code, opening.end())) or len(first[1]) > column:
            continue
        width, stop = len(first[1]), opening.end()
        for line in _LINE.finditer(code, first.start()):
            if len(line[1]) < width or (
                len(line[1]) == width and _BLOCK_END.match(code, line.end())
            ):
                break
            stop = line.end()
        if stop > opening.end():
            edits = indent_lines(text, opening.end(), stop + 1, column + 2 - width)
            first_line, last_line = (code.count("\n", 0, i) + 1 for i in (opening.start(), stop))
            yield _Block(range(first_line, last_line + 1), edits)


def _rank_errors(block: _Block, diagnostics: Sequence[CompilerDiagnostic]) -> tuple[int, int]:
    """Return the number of parse errors in `block`, and the number of all its errors."""
    errors = [item.message for item in diagnostics if item.is_error and item.line in block.lines]
    return sum(message.startswith("unexpected") for message in errors), len(errors)


def migrate_tactic_indentation(
    file: str, text: str, diagnostics: Sequence[CompilerDiagnostic], compile_text: CompileText
) -> tuple[str, Sequence[CompilerDiagnostic], list[Migration]]:
    """Return `text` with its blocks indented, its diagnostics, and the migrations.

    A block is indented only if that leaves it with fewer parse errors, or else fewer errors.
    """
    migrations = []
    for _ in range(MAX_NESTING_DEPTH if any(item.is_error for item in diagnostics) else 0):
        blocks: list[_Block] = []
        for block in _iter_unindented_blocks(text):
            is_nested = bool(blocks) and block.lines.start in blocks[-1].lines
            if not is_nested and any(_rank_errors(block, diagnostics)):
                blocks.append(block)
        if not blocks:
            break
        results = compile_text(apply_edits(text, (e for block in blocks for e in block.edits)))
        accepted = [b for b in blocks if _rank_errors(b, results) < _rank_errors(b, diagnostics)]
        if not accepted:
            break
        for block in accepted:
            index, before, after = get_changed_lines(text, block.edits)
            migrations.append(
                Migration(file, index + 1, None, MigrationKind.SYNTAX, _EXPLANATION, before, after)
            )
        text = apply_edits(text, (edit for block in accepted for edit in block.edits))
        diagnostics = results if accepted == blocks else compile_text(text)
    return text, diagnostics, migrations
