"""Steps the `equation` counter, which theorems may share, for each numbered row of a display."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from proofloom.papers.latex import vocabulary
from proofloom.papers.latex.counters import CounterHandler
from proofloom.papers.latex.text import (
    LABEL_NAME_PATTERN,
    normalize_references,
    parse_options,
    split_list,
)

_NUMBERING_COMMANDS = (
    rf"label\{{(?P<label>{LABEL_NAME_PATTERN})\}}"
    r"|tag\b\*?\s*(?P<tag>\{(?:[^{}]|\{[^{}]*\}){0,200}+\})?"
    r"|nonumber|notag|IEEEnonumber|\\"
)
_SINGLE_ROW_TOKEN = re.compile(rf"\\(?:{_NUMBERING_COMMANDS})")
_ROW_TOKEN = re.compile(rf"\\(?:{_NUMBERING_COMMANDS}|begin\b|end\b|[{{}}])|[{{}}]")
_REFERENCE = re.compile(rf"\\([A-Za-z]*ref|refeq)\*?\s*\{{({LABEL_NAME_PATTERN})\}}")
_EMPHEQ_ENVIRONMENT = re.compile(r"\s*(?:\[.*?\]\s*)?\{([A-Za-z*]+)(?:=\d+)?\}", re.S)
_STARRED_DISPLAYS = {
    name + "*"
    for name in vocabulary.SINGLE_NUMBER_ENVIRONMENTS | vocabulary.NUMBERED_ROW_ENVIRONMENTS
}


class EquationRow(NamedTuple):
    labels: list[str]
    tag: str | None
    is_numbered: bool
    """Whether it steps the counter."""


class EquationNumbering:
    """`referenced_labels` is the result of `find_referenced_labels` in an earlier pass, if any."""

    def __init__(
        self,
        counters: CounterHandler,
        packages: Collection[str],
        referenced_labels: Collection[str] | None,
    ) -> None:
        self.tex = counters.tex
        self.counters = counters
        self.packages = packages
        self.referenced_labels = referenced_labels or ()
        self.has_unreferenced_rows = False
        """Whether a labelled row had no number because no reference to it is known."""
        self.tex.install_commands({"mathtoolsset": self._handle_mathtoolsset})

    def _handle_mathtoolsset(self) -> None:
        options = parse_options(self.tex.input.read_required())
        for name in options.keys() & {"showonlyrefs", "showmanualtags"}:
            switch = r"\iffalse" if options[name] == "false" else r"\iftrue"
            self.tex.input.push(rf"\let\if@{name}{switch}")

    def load_mathtools(self, options: list[str]) -> None:
        # As a package option it has no effect in TeX Live 2022, but papers use it as if it had.
        if any(option.startswith("showonlyrefs") for option in options):
            reason = "the package option showonlyrefs may or may not take effect"
            self.tex.uncertainty.flag_counter("equation", reason)

    def _is_option_set(self, name: str) -> bool:
        return self.tex.meanings.get("if@" + name) is self.tex.meanings["iftrue"]

    def may_step_counter(self, environment: str) -> bool:
        """Return whether `environment` is a starred display whose tags may step the counter."""
        return environment in _STARRED_DISPLAYS and self._is_option_set("showonlyrefs")

    def number_rows(self, environment: str, body: str) -> None:
        for _, _, is_numbered in self.iter_rows(environment, body):
            if is_numbered:
                self.counters.step_counter("equation")

    def iter_rows(self, environment: str, body: str) -> Iterator[EquationRow]:
        if environment == "empheq":
            match = _EMPHEQ_ENVIRONMENT.match(body[:2000])
            environment = match[1] if match else "equation*"
        needs_reference = environment != "eqnarray" and self._is_option_set("showonlyrefs")
        is_single_row = environment.rstrip("*") not in vocabulary.NUMBERED_ROW_ENVIRONMENTS
        for labels, tag, is_numbered in _iter_rows(body, is_single_row):
            is_numbered = is_numbered and not environment.endswith("*")
            if needs_reference and self._is_hidden_tag(labels, tag, body):
                # mathtools steps the counter instead of printing the tag.
                self.tex.uncertainty.flag_counter("equation", r"\tag conflicts with showonlyrefs")
                is_numbered = True
            elif needs_reference and is_numbered:
                is_numbered = self._is_referenced(labels)
            yield EquationRow(labels, tag, is_numbered)

    def _is_hidden_tag(self, labels: list[str], tag: str | None, body: str) -> bool:
        """Return whether `showonlyrefs` hides the `tag` of a row of `body` that has `labels`."""
        return not (
            labels
            or tag is None
            or rf"\tag*{tag}" in body
            or "autonum" in self.packages
            or self._is_option_set("showmanualtags")
        )

    def _is_referenced(self, labels: list[str]) -> bool:
        """Return whether `showonlyrefs` finds a reference to the row that has `labels`."""
        if "cleveref" in self.packages and "autonum" not in self.packages:
            # cleveref stores labels in a form that mathtools does not recognise.
            self.tex.uncertainty.flag_counter("equation", "cleveref conflicts with showonlyrefs")
            return False
        is_referenced = any(label in self.referenced_labels for label in labels)
        self.has_unreferenced_rows |= bool(labels) and not is_referenced
        return is_referenced

    def find_referenced_labels(self, output: str) -> set[str]:
        """Return the labels in `output` whose references make an equation numbered."""
        return {
            label
            for command, labels in _REFERENCE.findall(normalize_references(output))
            if "autonum" in self.packages or command in ("eqref", "refeq", "noeqref")
            for label in split_list(labels)
        }


def _iter_rows(body: str, is_single_row: bool) -> Iterator[EquationRow]:
    labels: list[str] = []
    tag, is_numbered, depth = None, True, 0
    for match in (_SINGLE_ROW_TOKEN if is_single_row else _ROW_TOKEN).finditer(body):
        token = match[0]
        if token in ("{", r"\begin", "}", r"\end"):
            depth += 1 if token in ("{", r"\begin") else -1
        elif token == "\\\\":
            if not (depth or is_single_row):
                yield EquationRow(labels, tag, is_numbered)
                labels, tag, is_numbered = [], None, True
        elif match["label"] is not None:
            labels.append(match["label"])
        elif token[1].isalpha():
            tag, is_numbered = match["tag"] or tag, False
    yield EquationRow(labels, tag, is_numbered)
