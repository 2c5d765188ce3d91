"""Handles the commands and packages that define mathematical notation."""

import re
from functools import partial

from proofloom.papers.latex import macros
from proofloom.papers.latex.engine import TexEngine
from proofloom.papers.latex.macros import ArgumentReader, Macro
from proofloom.papers.latex.text import collapse_whitespace, get_command_name, parse_options

#: Patterns of font family names, with the standard alphabet that is closest to each.
_ALPHABETS = {
    "pzc|eus|cmsy|.*cal.*": "mathcal",
    "rsfso?|.*scr.*": "mathscr",
    "euf|.*frak.*": "mathfrak",
    "msb|dsrom|dsss|.*bb.*|.*-ds": "mathbb",
    "cmss|lmss|phv|.*sfdefault": "mathsf",
    "cmtt|lmtt|pcr|.*ttdefault": "mathtt",
}


class NotationHandler:
    def __init__(self, tex: TexEngine) -> None:
        self.tex = tex
        self.input = tex.input
        # The four branches differ in size only, and the second is for inline formulas.
        tex.meanings["mathchoice"] = Macro("#2", macros.build_latex_parameters(4, None))
        tex.install_commands(
            {
                "DeclarePairedDelimiterX": partial(self._declare_paired_delimiter, False),
                "DeclarePairedDelimiterXPP": partial(self._declare_paired_delimiter, True),
                "DeclareMathAlphabet": self._declare_alphabet,
                "newcommandx": self._handle_newcommandx,
                "renewcommandx": self._handle_newcommandx,
            }
        )

    def _read_name_and_count(self) -> tuple[str, int]:
        name = get_command_name(self.input.read_required())
        count = collapse_whitespace(self.input.read_optional() or "")
        return name, int(count) if re.fullmatch("[0-9]", count) else 0

    def _define_macro(self, name: str, body: str, parameters: list[ArgumentReader]) -> None:
        if name:
            self.tex.define_command(name, Macro(body, parameters), local=False)

    def _declare_paired_delimiter(self, has_affixes: bool) -> None:
        name, count = self._read_name_and_count()
        prefix = self.input.read_required() if has_affixes else ""
        left, right = self.input.read_required(), self.input.read_required()
        suffix = self.input.read_required() if has_affixes else ""
        body = re.sub(r"\\delimsize(?![A-Za-z])", "", self.input.read_required())
        # The star and the size option precede the declared arguments.
        code = re.sub(
            r"#([1-7])",
            lambda parameter: f"#{int(parameter[1]) + 2}",
            " ".join([prefix, left, body, right, suffix]).strip(),
        )
        self._define_macro(name, code, macros.parse_xparse_parameters("so" + "m" * count) or [])

    def _declare_alphabet(self) -> None:
        name, _, family, series, shape = (self.input.read_required() for _ in range(5))
        is_bold, is_italic = series.startswith("b"), shape in ("it", "sl")
        alphabet = next(
            (command for pattern, command in _ALPHABETS.items() if re.fullmatch(pattern, family)),
            None,
        )
        if alphabet is None and re.fullmatch("cm[rm]|lm[rm]|ptm|ppl|.*rmdefault", family):
            alphabet = "mathit" if is_italic else "mathrm"
        # A standard name, such as \mathscr, says more than the family does.
        if alphabet and get_command_name(name) not in _ALPHABETS.values():
            body = rf"\boldsymbol{{\{alphabet}{{#1}}}}" if is_bold else rf"\{alphabet}{{#1}}"
            self._define_macro(get_command_name(name), body, macros.build_latex_parameters(1, None))

    def _handle_newcommandx(self) -> None:
        self.input.consume_char("*")
        name, count = self._read_name_and_count()
        defaults = parse_options(self.input.read_optional() or "")
        parameters = [
            macros.build_latex_parameters(1, defaults.get(str(number)))[0]
            for number in range(1, count + 1)
        ]
        self._define_macro(name, self.input.read_required(), parameters)
