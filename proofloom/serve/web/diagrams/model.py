"""The cells and arrows of a commutative diagram, in either notation."""

import re
from dataclasses import dataclass, field
from typing import Literal

from proofloom.serve.web.tokens import Token, UnsupportedLatexError

Position = tuple[int, int]
"""The row and column of a cell, from 0."""
Tip = Literal["", "arrow", "double", "hook", "bar", "tail"]
Shaft = Literal["", "solid", "dashed", "dotted", "double"]

LEFT, ON_SHAFT, RIGHT = 1, 0, -1
_EM_PER_UNIT = {"em": 1, "ex": 0.43, "pt": 0.1, "pc": 1.2, "mm": 0.28, "cm": 2.8}


@dataclass(slots=True)
class Label:
    tokens: list[Token]
    side: int = LEFT
    """`LEFT`, `ON_SHAFT` or `RIGHT`, looking along the arrow."""
    fraction: float = 0.5
    """Its distance from the arrow's start, as a fraction of the length."""
    is_sloped: bool = False


@dataclass(slots=True)
class Arrow:
    source: Position
    target: Position
    labels: list[Label] = field(default_factory=list)
    tail: Tip = ""
    shaft: Shaft = "solid"
    head: Tip = "arrow"
    bend_degrees: float = 0
    """Positive to the left."""
    shift: float = 0
    """The displacement to the left, in em."""
    offset: complex = 0
    """The displacement to the right (real) and downwards (imaginary), in em."""


@dataclass(slots=True)
class Diagram:
    cells: dict[Position, list[Token]] = field(default_factory=dict)
    arrows: list[Arrow] = field(default_factory=list)


def move_position(position: Position, steps: str) -> Position:
    """Return `position` moved by `steps`, which consists of the letters `u`, `d`, `l` and `r`."""
    if not re.fullmatch("[udlr]*", steps):
        raise UnsupportedLatexError
    row, column = position
    return row + steps.count("d") - steps.count("u"), column + steps.count("r") - steps.count("l")


def parse_number(text: str) -> float:
    if not re.fullmatch(r"[-+]?(?:[0-9]{1,3}\.?[0-9]*|\.[0-9]+)", text.strip()):
        raise UnsupportedLatexError
    return float(text)


def parse_length(text: str) -> float:
    """Return the TeX dimension `text` in em."""
    text = text.strip()
    if text[-2:] not in _EM_PER_UNIT:
        raise UnsupportedLatexError
    return parse_number(text[:-2]) * _EM_PER_UNIT[text[-2:]]
