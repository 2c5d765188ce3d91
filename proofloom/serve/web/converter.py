"""The LaTeX to MathML converter, and queries about the commands that it supports."""

import tomllib
from functools import lru_cache
from pathlib import Path

from math_core import LatexError, LatexToMathML

CONVERTER = LatexToMathML(
    macros=tomllib.loads(Path(__file__).with_name("macros.toml").read_text(encoding="utf-8")),
    allow_unreliable_rendering=True,
    fancy_error=False,
)


@lru_cache(maxsize=4096)
def find_error(latex: str) -> str:
    """Return the converter's error message for `latex`, or an empty string if it converts."""
    try:
        CONVERTER.convert_with_local_state(latex, displaystyle=False)
    except LatexError as error:
        return str(error)
    return ""


def is_math_command(command: str) -> bool:
    """Return whether the converter supports the control sequence `command` in a formula."""
    error = find_error(command)
    return "Unknown command" not in error and "Not valid in math mode" not in error


def is_text_command(command: str) -> bool:
    r"""Return whether the converter supports the control sequence `command` in `\text`."""
    return not find_error(rf"\text{{{command} a}}")
