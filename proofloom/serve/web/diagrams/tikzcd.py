"""Parses the `tikzcd` environment. An option that could change the meaning is never ignored."""

import re

from proofloom.serve.web.diagrams.model import (
    ON_SHAFT,
    Arrow,
    Diagram,
    Label,
    Position,
    move_position,
    parse_length,
    parse_number,
)
from proofloom.serve.web.tokens import (
    Token,
    TokenStream,
    UnsupportedLatexError,
    format_tokens,
    split_tokens,
)

#: The attributes of `Arrow` that each style sets.
_STYLES: dict[str, dict[str, str]] = {
    name: attributes
    for names, attributes in {
        "rightarrow,->,to head": {"head": "arrow"},
        "leftarrow,<-": {"tail": "arrow", "head": ""},
        "leftrightarrow,<->": {"tail": "arrow"},
        "Rightarrow": {"shaft": "double"},
        "Leftarrow": {"shaft": "double", "tail": "arrow", "head": ""},
        "Leftrightarrow": {"shaft": "double", "tail": "arrow"},
        "equal,equals": {"shaft": "double", "head": ""},
        "dash,no head,-": {"head": ""},
        "dashed,dashrightarrow": {"shaft": "dashed"},
        "dotted": {"shaft": "dotted"},
        "phantom": {"shaft": "", "head": ""},
        "mapsto,maps to,|->": {"tail": "bar"},
        "mapsfrom": {"tail": "arrow", "head": "bar"},
        "hook,hook',hookrightarrow": {"tail": "hook"},
        "hookleftarrow": {"tail": "arrow", "head": "hook"},
        "two heads,twoheadrightarrow,->>": {"head": "double"},
        "twoheadleftarrow": {"tail": "double", "head": ""},
        "tail,rightarrowtail,>->": {"tail": "tail"},
    }.items()
    for name in names.split(",")
}
_LABEL_FRACTIONS = {
    "at start": 0, "very near start": 0.125, "near start": 0.25, "midway": 0.5, "near end": 0.75,
    "very near end": 0.875, "at end": 1,
}  # fmt: skip
_SPACING_OPTIONS = re.compile(
    r"(?:(?:row |column |inner |outer )?sep|cramped|baseline|shorten [<>]|crossing over|)"
)
_ARROW_COMMAND = re.compile(r"\\(?:ar|arrow|(?P<steps>[ud]?[lr]?)ar)")
_SHIFT_UNIT = 0.24
_DEFAULT_BEND_DEGREES = 30


def parse_tikzcd(body: list[Token]) -> Diagram:
    """Return the diagram in the environment `body`, or raise `UnsupportedLatexError`."""
    stream, separator, diagram = TokenStream(body), "&", Diagram()
    for option in split_tokens(stream.read_optional() or [], ","):
        key, value = _split_option(option)
        if key == "ampersand replacement":
            separator = value
        elif not _SPACING_OPTIONS.fullmatch(key):
            raise UnsupportedLatexError
    for row, row_tokens in enumerate(split_tokens(stream, "\\\\")):
        for column, tokens in enumerate(split_tokens(row_tokens, separator)):
            _parse_cell(diagram, (row, column), TokenStream(tokens))
    return diagram


def _parse_cell(diagram: Diagram, position: Position, stream: TokenStream) -> None:
    # `&[2em]` and `\\[2em]` add space.
    if position != (0, 0) and stream and stream[0] == "[":
        parse_length(format_tokens(stream.read_optional() or []))
    if stream.peek() == "|" and len(stream) > 1 and stream[1] == "[":
        raise UnsupportedLatexError
    content = diagram.cells[position] = []
    while stream:
        token = stream.popleft()
        if isinstance(token, str) and (command := _ARROW_COMMAND.fullmatch(token)):
            diagram.arrows.append(_parse_arrow(position, command["steps"] or "", stream))
        else:
            content.append(token)


def _parse_arrow(position: Position, steps: str, stream: TokenStream) -> Arrow:
    arrow = Arrow(position, position)
    shared_options, target = [], None
    for option in _split_options(stream.read_optional() or []):
        key, value = _split_option(option)
        if key.startswith('"'):
            arrow.labels.append(_parse_label(option))
        elif re.fullmatch("[udlr]+", key):
            steps += key
        elif key == "from":
            arrow.source = _parse_position(position, value)
        elif key == "to":
            target = _parse_position(position, value)
        elif not _apply_arrow_option(arrow, key, value):
            shared_options.append((key, value))
    # The older syntax is `\arrow[options]{steps}[label options]{label}`.
    if not steps and target is None and isinstance(stream.peek(), list):
        steps = format_tokens(stream.read_argument()).strip()
    while stream and (stream[0] == "[" or isinstance(stream[0], list)):
        options = stream.read_optional() or []
        arrow.labels.append(_parse_label(['"', stream.read_argument(), '"', *options]))
    arrow.target = target or move_position(position, steps)
    for label in arrow.labels or [Label([])]:
        for key, value in shared_options:
            _apply_label_option(label, key, value)
        if not arrow.shaft:
            label.side = ON_SHAFT
    return arrow


def _split_options(tokens: list[Token]) -> list[list[Token]]:
    """Split `tokens` at the commas outside quotation marks."""
    options: list[list[Token]] = [[]]
    is_quoted = False
    for token in tokens:
        is_quoted ^= token == '"'
        if token == "," and not is_quoted:
            options.append([])
        else:
            options[-1].append(token)
    return options


def _split_option(option: list[Token]) -> tuple[str, str]:
    key, _, value = format_tokens(option).partition("=")
    return key.strip(), value.strip(" {}")


def _parse_position(origin: Position, text: str) -> Position:
    if match := re.fullmatch("([0-9]{1,2})-([0-9]{1,2})", text):
        return int(match[1]) - 1, int(match[2]) - 1
    return move_position(origin, text)


def _parse_label(option: list[Token]) -> Label:
    stream = TokenStream(option)
    stream.consume('"')
    label = Label(stream.read_until('"'))
    if stream.consume("'"):
        label.side = -label.side
    options = stream.read_argument() if isinstance(stream.peek(), list) else list(stream)
    for label_option in split_tokens(options, ","):
        _apply_label_option(label, *_split_option(label_option))
    return label


def _apply_arrow_option(arrow: Arrow, key: str, value: str) -> bool:
    """Apply the option `key` to `arrow`, and return whether it is an option of arrows."""
    sign = 1 if key.endswith("left") else -1
    if key in _STYLES:
        for name, style in _STYLES[key].items():
            setattr(arrow, name, style)
    elif key in ("bend left", "bend right"):
        arrow.bend_degrees = sign * (parse_number(value) if value else _DEFAULT_BEND_DEGREES)
    elif key in ("shift left", "shift right"):
        has_unit = value[-1:].isalpha()
        shift = parse_length(value) if has_unit else _SHIFT_UNIT * parse_number(value or "1")
        arrow.shift = sign * shift
    elif key in ("xshift", "yshift"):
        arrow.offset += parse_length(value) * (1 if key == "xshift" else -1j)
    else:
        return False
    return True


def _apply_label_option(label: Label, key: str, value: str) -> None:
    if key in ("swap", "'"):
        label.side = -label.side
    elif key in ("description", "marking"):
        label.side = ON_SHAFT
        label.is_sloped |= key == "marking"
    elif key == "sloped":
        label.is_sloped = True
    elif key == "pos" or key in _LABEL_FRACTIONS:
        label.fraction = parse_number(value) if key == "pos" else _LABEL_FRACTIONS[key]
    # The side of a label does not change the meaning.
    elif key not in ("above", "below", "left", "right") and not _SPACING_OPTIONS.fullmatch(key):
        raise UnsupportedLatexError
