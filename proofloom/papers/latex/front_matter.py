r"""Handles `\title`, `\author` and the command form of `\abstract`."""

import re

from proofloom.papers.latex.engine import TexEngine
from proofloom.papers.latex.records import Document
from proofloom.papers.latex.text import normalize_text, strip_markup

_ANNOTATION = re.compile(
    r"(?:\\(?:thanks|footnote|\w*ref|inst|inits|orcid\w*|[eE]mail|ead|textsuperscript"
    r"|IEEEauthorblockA|IEEEmembership|fontsize\{[^{}]*\}|begin\{tabular\})"
    r"\s*(?:\[[^\][]{0,40}\])?|\^)"
    r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\}"
    r"|\\footnotemark\s*\[\w*\]|\\email\s[^\\{}]*"
)
_LINE_BREAK = re.compile(r"\\\\\*?(?:\[[^\][]{0,20}\])?")
_AUTHOR_SEPARATOR = re.compile(r"\\(?:and|And|AND)(?![A-Za-z])")
_NAME_SEPARATOR = re.compile(r",(?!\s*[JS]r\b)|\band\b|\\q?quad|\\?&")
_AFFILIATION_MARKS = "0123456789*†. "
#: Conference styles define their own commands, and need not be bundled with the paper.
_TITLE_COMMANDS = ("title", "icmltitle", "mlsystitle", "sysmltitle", "aistatstitle")
_AUTHOR_COMMANDS = (
    "author", "icmlauthor", "mlsysauthor", "sysmlauthor", "aistatsauthor", "coltauthor",
    "altauthor", "clearauthor", "midlauthor",
)  # fmt: skip


class FrontMatterHandler:
    def __init__(self, tex: TexEngine, document: Document) -> None:
        self.tex = tex
        self.document = document
        tex.install_commands(
            {
                **dict.fromkeys(_TITLE_COMMANDS, self._handle_title),
                **dict.fromkeys(_AUTHOR_COMMANDS, self._handle_author),
                "abstract": self._handle_abstract,
            }
        )

    def _read_argument(self) -> str:
        self.tex.input.consume_char("*")
        self.tex.input.read_optional()
        return normalize_text(self.tex.expand_text(self.tex.input.read_required()))

    def _handle_title(self) -> None:
        title = _LINE_BREAK.sub(" ", _ANNOTATION.sub("", self._read_argument()))
        self.document.title = self.document.title or " ".join(title.split()) or None

    def _handle_author(self) -> None:
        for author in _AUTHOR_SEPARATOR.split(_ANNOTATION.sub("", self._read_argument())):
            # Keep only the first line, since the affiliation follows it.
            names = _NAME_SEPARATOR.split(_LINE_BREAK.split(author, maxsplit=1)[0])
            self.document.authors += filter(
                None, (strip_markup(name).strip(_AFFILIATION_MARKS) for name in names)
            )

    def _handle_abstract(self) -> None:
        if self.tex.input.peek() == "{":
            self.document.abstract = self._read_argument() or None
