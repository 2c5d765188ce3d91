r"""Parses Xy-pic's `\xymatrix`. A modifier that could change the meaning is never ignored."""

import re

from proofloom.serve.web.diagrams.model import (
    LEFT,
    ON_SHAFT,
    RIGHT,
    Arrow,
    Diagram,
    Label,
    Position,
    Shaft,
    Tip,
    move_position,
    parse_length,
    parse_number,
)
from proofloom.serve.web.tokens import (
    TokenStream,
    UnsupportedLatexError,
    format_tokens,
    is_control_word,
    split_tokens,
)

_SIDES = {"^": LEFT, "|": ON_SHAFT, "_": RIGHT}
_TAILS: dict[str, Tip] = {
    "": "", "<": "arrow", "<<": "double", ">": "tail", "|": "bar", "^(": "hook", "_(": "hook",
}  # fmt: skip
_SHAFTS: dict[str, Shaft] = {
    "-": "solid", "--": "dashed", ".": "dotted", "..": "dotted", "=": "double",
}  # fmt: skip
_HEADS: dict[str, Tip] = {"": "", ">": "arrow", ">>": "double", "|": "bar"}
_STYLE = re.compile(r"(<{0,2}|[>|]|[_^]\()(--?|\.\.?|=)(>{0,2}|\|)")
_SPACING = re.compile(r"(?:@[RCMWHL!01]{0,2}[-+=]{0,2}(?:-?[\d.]+[a-z]{2})?)*")
_BEND_DEGREES_PER_EM, _DEFAULT_BEND = 25, "0.7pc"


def parse_xymatrix(stream: TokenStream) -> Diagram:
    r"""Read the diagram after `\xymatrix` from `stream`, or raise `UnsupportedLatexError`."""
    options = []
    while isinstance(stream.peek(), str):
        options.append(stream.popleft())
    if not _SPACING.fullmatch(format_tokens(options)):
        raise UnsupportedLatexError
    diagram = Diagram()
    for row, row_tokens in enumerate(split_tokens(stream.read_argument(), "\\\\")):
        for column, tokens in enumerate(split_tokens(row_tokens, "&")):
            cell = TokenStream(tokens)
            content = diagram.cells[row, column] = []
            if cell.peek() == "*" and len(cell) > 1 and cell[1] not in (" ", r"\ar"):
                raise UnsupportedLatexError
            while cell:
                if (token := cell.popleft()) == r"\ar":
                    diagram.arrows.append(_parse_arrow((row, column), cell))
                else:
                    content.append(token)
    return diagram


def _parse_arrow(position: Position, stream: TokenStream) -> Arrow:
    arrow = Arrow(position, position)
    while True:
        if stream.consume("@"):
            _apply_modifier(arrow, stream)
        elif arrow.target == position and (steps := stream.read_optional()) is not None:
            arrow.target = move_position(position, format_tokens(steps).replace(" ", ""))
        elif isinstance(token := stream.peek(), str) and token in _SIDES:
            stream.popleft()
            arrow.labels.append(_parse_label(_SIDES[token], stream))
        elif token in (";", "+", "!", "'", "`", "="):
            raise UnsupportedLatexError
        else:
            return arrow


def _apply_modifier(arrow: Arrow, stream: TokenStream) -> None:
    if stream.consume("<"):
        arrow.shift = parse_length(format_tokens(stream.read_until(">")))
    elif stream.consume("/"):
        curve = format_tokens(stream.read_until("/")).strip()
        if curve[:1] not in ("^", "_"):
            raise UnsupportedLatexError
        height = parse_length(curve[1:] or _DEFAULT_BEND)
        arrow.bend_degrees = _SIDES[curve[0]] * _BEND_DEGREES_PER_EM * height
    elif not isinstance(stream.peek(), list):
        raise UnsupportedLatexError
    elif not (style := re.sub("[{} ]", "", format_tokens(stream.read_argument()))):
        arrow.shaft, arrow.head = "", ""
    elif match := _STYLE.fullmatch(style):
        arrow.tail, arrow.shaft, arrow.head = _TAILS[match[1]], _SHAFTS[match[2]], _HEADS[match[3]]
    else:
        raise UnsupportedLatexError


def _parse_label(side: int, stream: TokenStream) -> Label:
    label = Label([], side)
    stream.consume("-")
    while stream.peek() in ("<", ">"):
        label.fraction = 0.25 if stream.popleft() == "<" else 0.75
    if stream.consume("("):
        label.fraction = parse_number(format_tokens(stream.read_until(")")))
    is_command = is_control_word(stream.peek() or " ")
    label.tokens = stream.read_argument()
    # An author's macro has expanded to a command with arguments, such as `\mathrm{id}`.
    label.tokens += stream.read_groups() if is_command else []
    return label
