"""Edits of tactic blocks and lists that preserve indentation and comments."""

import re
from collections.abc import Iterable, Sequence

from proofloom.lean_env.analysis import SyntaxNode
from proofloom.lean_env.brackets import find_matching_bracket
from proofloom.lean_env.syntax import find_comments, mask_comments_and_literals
from proofloom.repair.edits import Edit
from proofloom.repair.search.lexing import TOKEN

BLOCK_KINDS = ("tacticSeq1Indented", "tacticSeqBracketed")
#: The tactics that focus on one goal.
BULLET_KINDS = ("cdot", "case", "tacticNext_=>_")
_NON_BLANK_LINE = re.compile(r"^(?= *\S)", re.M)


def get_column(text: str, offset: int) -> int:
    return offset - text.rfind("\n", 0, offset) - 1


def find_line_end(text: str, offset: int) -> int:
    end = text.find("\n", offset)
    return len(text) if end < 0 else end


def indent_lines(text: str, start: int, stop: int, width: int) -> list[Edit]:
    """Return edits that indent by `width` each non-blank line that starts in `text[start:stop]`.

    A line that continues a string literal is skipped, because the spaces would change the string.
    """
    code = mask_comments_and_literals(text)
    return [
        Edit(line.start(), line.start(), " " * width)
        for line in _NON_BLANK_LINE.finditer(text, start)
        if line.start() < stop and code[line.start() - 2 : line.start() + 1] != '"\n"'
    ]


def _get_line_prefix(text: str, offset: int) -> str:
    return text[offset - get_column(text, offset) : offset]


def is_first_on_line(text: str, node: SyntaxNode) -> bool:
    return not _get_line_prefix(text, node.start).strip(" ·.")


def is_block_step(node: SyntaxNode) -> bool:
    """Return whether `node` is a direct child of a tactic block, not a combinator's operand."""
    return node.parent is not None and node.parent.kind in BLOCK_KINDS


def replace_node(node: SyntaxNode, new_text: str) -> Edit:
    return Edit(node.start, node.stop, new_text)


def replace_tactic(node: SyntaxNode, new_text: str) -> Edit:
    """Return an edit that replaces the tactic `node` by `new_text`, a tactic sequence."""
    needs_parentheses = ";" in new_text and not is_block_step(node)
    return replace_node(node, f"({new_text})" if needs_parentheses else new_text)


def parenthesize_term(term: str) -> str:
    is_atomic = TOKEN.fullmatch(term) or find_matching_bracket(term, 0) == len(term) - 1
    return term if is_atomic else f"({term})"


def replace_term(node: SyntaxNode, new_text: str) -> Edit:
    """Return an edit that replaces the term `node` by `new_text`, parenthesised if necessary."""
    parent = node.parent
    if parent and parent.kind == "paren" and not parent.is_tactic and TOKEN.fullmatch(new_text):
        return replace_node(parent, new_text)
    needs_parentheses = parent is not None and (
        parent.kind in ("app", "proj", "subst", "pipeProj") or parent.kind.startswith("term")
    )
    return replace_node(node, parenthesize_term(new_text) if needs_parentheses else new_text)


def remove_steps(text: str, first: SyntaxNode, last: SyntaxNode) -> Edit | None:
    """Return an edit that deletes the steps `first` to `last`; None if they are the whole block."""
    steps = first.parent.named_children if first.parent else [first]
    preceding, following = steps[: steps.index(first)], steps[steps.index(last) + 1 :]
    if not preceding and not following:
        return None
    if following and "\n" not in text[last.stop : following[0].start]:
        return Edit(first.start, following[0].start, "")
    if not _get_line_prefix(text, first.start).strip():
        return Edit(first.start - get_column(text, first.start) - 1, last.stop, "")
    if preceding:
        return Edit(preceding[-1].stop, last.stop, "")
    return Edit(first.start, following[0].start, "")


def insert_tactic_before(text: str, node: SyntaxNode, new_text: str) -> Edit:
    if not is_block_step(node):
        return replace_node(node, f"({new_text}; {text[node.start : node.stop]})")
    separator = "\n" + " " * get_column(text, node.start) if is_first_on_line(text, node) else "; "
    return Edit(node.start, node.start, new_text + separator)


def append_tactic(text: str, block: SyntaxNode, new_text: str) -> Edit:
    first, last = block.named_children[0], block.named_children[-1]
    ends_in_nested_block = any(
        node.kind in BLOCK_KINDS and node.stop == last.stop for node in last.iter_subtree()
    )
    if not (is_first_on_line(text, last) or ends_in_nested_block):
        return Edit(last.stop, last.stop, f"; {new_text}")
    end = find_line_end(text, last.stop)
    offset = end if text[last.stop : end].lstrip().startswith("--") else last.stop
    return Edit(offset, offset, "\n" + " " * get_column(text, first.start) + new_text)


def remove_item(items: Sequence[SyntaxNode], index: int) -> Edit:
    """Return an edit that deletes `items[index]` from a list or application of several items."""
    if index:
        return Edit(items[index - 1].stop, items[index].stop, "")
    return Edit(items[0].start, items[1].start, "")


def preserve_comments(text: str, edits: Iterable[Edit], value_start: int) -> list[Edit]:
    """Return `edits`, plus edits that reinsert on separate lines any comments that they delete."""
    edits = list(edits)
    for edit in tuple(edits):
        enclosed_comments = (
            text[start:stop]
            for start, stop in find_comments(text)
            if edit.start <= start < edit.stop
        )
        if not (
            deleted_comments := [
                comment for comment in enclosed_comments if comment not in edit.new
            ]
        ):
            continue
        code_start = len(text) - len(text[edit.start :].lstrip())
        line = _get_line_prefix(text, code_start)
        line_prefix = "\n" + (" " * (len(line) - len(line.lstrip())) or "  ")
        previous_newline = text.rfind("\n", value_start, edit.start + 1)
        offset = previous_newline if previous_newline >= 0 else find_line_end(text, edit.stop)
        edits.append(
            Edit(offset, offset, "".join(line_prefix + comment for comment in deleted_comments))
        )
    return edits
