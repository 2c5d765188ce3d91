r"""Handles `\proclaim`, and the other structure of plain TeX and AMS-TeX papers."""

import re
from functools import partial

from proofloom.papers.latex.blocks import BlockHandler
from proofloom.papers.latex.engine import Command
from proofloom.papers.latex.environments import COMMAND_SCOPE_SUFFIX
from proofloom.papers.latex.outline import StopParsingError
from proofloom.papers.latex.text import collapse_whitespace, format_command

_HEADING_END = re.compile(r"\.\0*\s")
_PARAGRAPH_END = re.compile(r"\n[ \t\0]*\n|\\par(?![A-Za-z@])|(?=\\bye\b)")
_NO_FRILLS = re.compile(r"\\nofrills")
_REFERENCE_FIELD = re.compile(
    r"\\(no|key|by|bysame|manyby|paper|book|jour|inbook|vol|yr|pages?|publ|publaddr|paperinfo"
    r"|bookinfo|finalinfo|issue|toappear|eds?|lang|moreref)(?![A-Za-z])"
)
_REFERENCE_START = re.compile(r"\\ref(?![A-Za-z])")
_BLOCK_COMMANDS = ("proclaim", "demo", "definition", "remark", "example")
# Maps each `\name .. \endname` of AMS-TeX to the LaTeX command that takes its text.
_DELIMITED_COMMANDS = {
    "title": r"\@title",
    "author": r"\@author",
    "abstract": r"\@abstract",
    "comment": r"\@gobble",
    "specialhead": r"\section*",
    "head": r"\section*",
    "heading": r"\section*",
    "subhead": r"\subsection*",
    "subheading": r"\subsection*",
    "subsubhead": r"\subsubsection*",
}
_AMSTEX_CODE = r"""
\let\define\def\let\redefine\def\let\@title\title\let\@author\author\let\@abstract\abstract
\def\roster{\begin{itemize}}\def\endroster{\end{itemize}}
\def\Cal{\mathcal}\def\Bbb{\mathbb}\def\frak{\mathfrak}\def\goth{\mathfrak}\def\bold{\mathbf}
\def\rom{\textup}
"""


class PlainTexHandler:
    def __init__(self, blocks: BlockHandler) -> None:
        self.tex = blocks.tex
        self.input = blocks.input
        self.blocks = blocks
        self.environments = blocks.environments
        self._install_block_command("proclaim")

    def _install_block_command(self, name: str) -> None:
        end_block = partial(self.environments.end_environment, name + COMMAND_SCOPE_SUFFIX)
        self.tex.meanings |= {name: partial(self._begin_block, name), "end" + name: end_block}

    def enable_plain_tex(self) -> None:
        self.tex.meanings |= {
            "bye": self._stop_parsing,
            "beginsection": lambda: self.input.push(rf"\section*{{{self._read_paragraph()}}}"),
        }

    def enable_amstex(self) -> None:
        self.tex.expand_text(_AMSTEX_CODE)
        for name in _BLOCK_COMMANDS:
            self._install_block_command(name)
        commands: dict[str, Command] = {
            name: partial(self._convert_delimited_command, name) for name in _DELIMITED_COMMANDS
        }
        commands |= {
            "enddocument": self._stop_parsing,
            "cite": self._convert_citation,
            "Refs": self._convert_bibliography,
            "roman": lambda: self.tex.emit_command("mathrm"),
        }
        self.tex.meanings |= commands

    def _stop_parsing(self) -> None:
        raise StopParsingError

    def _read_paragraph(self) -> str:
        self.input.skip_whitespace()
        return self.input.read_until_pattern(_PARAGRAPH_END) or ""

    def _begin_block(self, name: str) -> None:
        r"""Open `\proclaim{Lemma 1} .. \endproclaim`, or plain TeX's `\proclaim Lemma 1. ..`."""
        self.input.consume_pattern(_NO_FRILLS)
        is_amstex = "Refs" in self.tex.meanings
        body = None
        if self.input.peek() == "{":
            heading = self.input.read_required()
            self.input.consume_char(".")
            start = self.input.position
            if not is_amstex and self.input.text.find(r"\endproclaim", start, start + 10_000) < 0:
                body = self._read_paragraph()
        else:
            heading, *rest = _HEADING_END.split(self._read_paragraph(), maxsplit=1)
            body = "".join(rest)
        scope = self.environments.enter_scope(name + COMMAND_SCOPE_SUFFIX)
        self.environments.counters.read_counters.clear()
        heading = self.tex.expand_text(heading)
        self.blocks.open_typeset_block(scope, heading, default_kind=name)
        if body is not None:
            self.input.push(f"{body}\\@leave{{{scope.name}}}\n\n")

    def _convert_delimited_command(self, name: str) -> None:
        self.input.consume_pattern(_NO_FRILLS)
        if name == "subheading" and self.input.peek() == "{":
            text = self.input.read_argument()
        else:
            text = self.input.read_until(format_command("end" + name))
        if text is not None:
            self.input.push(f"{_DELIMITED_COMMANDS[name]}{{{text}}}")

    def _convert_citation(self) -> None:
        r"""Emit AMS-TeX's `\cite{3, Lemma 2}` as `\cite[Lemma 2]{3}`."""
        argument = collapse_whitespace(self.tex.expand_text(self.input.read_required()))
        key, _, note = argument.partition(",")
        has_locator = len(note.replace("~", " ").split()) > 1 and "," not in note[:4]
        self.tex.output.append(
            rf"\cite[{note.strip()}]{{{key}}}" if has_locator else rf"\cite{{{argument}}}"
        )

    def _convert_bibliography(self) -> None:
        entries = []
        for entry in _REFERENCE_START.split(self.input.read_until(r"\endRefs") or "")[1:]:
            _, *parts = _REFERENCE_FIELD.split(entry.partition(r"\endref")[0])
            fields = dict(zip(parts[::2], map(collapse_whitespace, parts[1::2]), strict=True))
            key = (fields.pop("no", "") or fields.pop("key", "")).strip("{}[] ")
            authors = fields.pop("by", "") or r"\bysame"
            title = fields.pop("paper", "") or fields.pop("book", "")
            rest = ", ".join(fields.values())
            entries.append(rf"\bibitem{{{key}}} {authors} \newblock {title} \newblock {rest} ")
        self.input.push(rf"\begin{{thebibliography}}{''.join(entries)}\end{{thebibliography}}")
