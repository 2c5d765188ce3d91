"""Rendering of a statement's or proof's LaTeX as HTML. All input text is escaped."""

import re
from dataclasses import dataclass, field

from markupsafe import Markup, escape

from proofloom.papers.citations.plain_text import to_plain_text
from proofloom.papers.latex.kinds import infer_environment_kind
from proofloom.papers.latex.lists import ItemFormat, is_list, is_numbered_list, parse_item_format
from proofloom.papers.latex.text import LABEL_NAME_PATTERN
from proofloom.serve.web.converter import is_math_command, is_text_command
from proofloom.serve.web.formulas import render_formula, render_latex_source
from proofloom.serve.web.references import LabelResolver, format_reference, get_label_text
from proofloom.serve.web.rewriting import LIGATURES

#: In characters of LaTeX source.
EXCERPT_LENGTH = 200

_BLOCK = re.compile(r"\$\$|\\(?:[\[\\]|(?:begin|csname|item|par)\b)|\n\s*\n")
_TOKEN = re.compile(
    r"(?P<math>\$\$?|\\[(\[])"
    r"|\\(?P<edge>begin|end)\s*\{(?P<environment>[^{}]{1,60})\}"
    r"|(?P<letter>\\(?:[`'^~=.\"]|[urHvdck](?![a-zA-Z]))\s*(?:\{\\?[a-zA-Z]\}|\\?[a-zA-Z])"
    r"|\\(?:ss|[oOlLi]|ae|AE|oe|OE|aa|AA|(?:La)?TeX)(?![a-zA-Z]) ?)"
    r"|\\(?P<command>[a-zA-Z@]+)\*?|\\(?P<symbol>.)"
    r"|(?P<brace>[{}])|(?P<paragraph>\n[ \t]*\n\s*)|(?P<ligature>---?|``|''|[~`'])|%[^\n]*",
    re.DOTALL,
)
_NESTED = re.compile(r"\\.|[{}$\]]", re.DOTALL)
_ARGUMENT_START = re.compile(r"\s*([\[{])")
_PUNCTUATION = re.compile(r"(?:[.,;:?!)]|-(?!-)){1,3}")
_MATH_DELIMITERS = {"$": "$", "$$": "$$", r"\(": r"\)", r"\[": r"\]"}
_MATH_ENVIRONMENT = re.compile(
    r"(equation|align|alignat|flalign|gather|multline|eqnarray|displaymath)\*?"
)
_FIGURE_ENVIRONMENT = re.compile(
    r"(tikz\w+|picture|figure|tabular\w?|table|prooftree|algorithm\w*|mathpar)\*?"
)
_ENVIRONMENT_ARGUMENT_COUNTS = {"list": 2, "minipage": 1, "multicols": 1}
_LABEL = re.compile(rf"\\label\s*\{{({LABEL_NAME_PATTERN})\}}")
_FORMULA_REFERENCE = re.compile(rf"\\((?:eq|auto|[cC])?ref)\*?\s*\{{({LABEL_NAME_PATTERN})\}}")
_ROW_ENVIRONMENT = re.compile(r"\\begin\{(?:align|flalign|gather|eqnarray)(?:at)?\*?\}")
#: Browsers ignore whitespace and control characters in a scheme, so the match starts at index 0.
_SAFE_URL = re.compile(r"(?:https?://|mailto:)[^\s\\]+", re.IGNORECASE)
_URL_ESCAPE = re.compile(r"\\([%#&_~$])(?:\{\})?")
_MAX_RECURSION_DEPTH = 3
#: The residue of expanding an environment that a paper defined in terms of another.
_EXPANDED = re.compile(
    r"\\csname ?(end)?([a-z]+\*?)\\endcsname ?|\\(end)?(equation|align|gather|multline|list)\b"
)
_FONTS = {
    **dict.fromkeys(["emph", "textit", "textsl"], "em"),
    **dict.fromkeys(["textbf", "paragraph", "subsection", "subsubsection"], "strong"),
    **dict.fromkeys(["underline", "ul", "uline"], "u"),
    **dict.fromkeys(["footnote", "footnotetext", "caption"], "small"),
    **{"texttt": "code", "textsuperscript": "sup", "textsubscript": "sub", "sout": "s"},
    **dict.fromkeys([
        "text", "textrm", "textsf", "textsc", "textup", "textmd", "textnormal", "mbox", "hbox",
        "makebox", "fbox", "centerline", "nolinkurl", "smash", "rlap", "llap", "mathrm",
        "textlatin", "textgreek",
    ], "span"),
    "enquote": "q",
}  # fmt: skip
_SWITCHES = {"em": "em", "it": "em", "itshape": "em", "bf": "strong", "bfseries": "strong"}
_REPLACEMENT_TEXT = {
    **LIGATURES, "~": "\u00a0",
    "dots": "…", "ldots": "…", "S": "§", "quad": "\u2003", "qquad": "\u2003", "og": "«", "fg": "»",
    "textbackslash": "\\", "textendash": "–", "textemdash": "—", "ie": "i.e.", "eg": "e.g.",
    **dict.fromkeys(",;: \n", " "),
    **dict.fromkeys("-/@!", ""),
    **dict.fromkeys([
        "noindent", "indent", "smallskip", "medskip", "bigskip", "hfill", "leavevmode", "xspace",
        "qed", "qedhere", "leanok", "mathlibok", "notready", "centering", "normalfont", "upshape",
        "rm", "sf", "sc", "tt", "small", "footnotesize", "protect", "relax", "linebreak",
        "nolinebreak", "newpage", "pagebreak", "allowbreak", "ignorespaces", "unskip",
        "allowdisplaybreaks", "endcomment", "scshape", "sffamily", "ttfamily", "rmfamily",
        "mdseries", "tiny", "scriptsize", "normalsize", "large", "Large", "nopagebreak",
        "clearpage", "vfill", "hfil", "sloppy", "raggedright", "footnotemark", "nobreak",
    ], ""),
}  # fmt: skip
#: Commands whose first argument is not printed.
_NON_PRINTING_COMMANDS = {
    "label", "index", "lean", "uses", "proves", "discussion", "vspace", "hspace", "color",
    "textcolor", "setcounter", "marginpar", "todo", "phantom", "hphantom", "vphantom",
    "hypertarget", "hyperlink", "raisebox", "scalebox", "parbox",
}  # fmt: skip


def render_prose(
    latex: str, resolve_label: LabelResolver = lambda label: None, *, with_links: bool = True
) -> Markup:
    """Return `latex` as HTML, with references resolved by `resolve_label`.

    Set `with_links` to false for text that the page puts inside a link.
    """
    normalized = _EXPANDED.sub(lambda m: rf"\{m[1] or m[3] or 'begin'}{{{m[2] or m[4]}}}", latex)
    return _HtmlRenderer(normalized, resolve_label, with_links).render()


def render_excerpt(latex: str) -> Markup:
    """Return the first `EXCERPT_LENGTH` characters of `latex` as one line of HTML without links."""
    excerpt = latex[:EXCERPT_LENGTH]
    if block_start := _BLOCK.search(excerpt):
        excerpt = excerpt[: block_start.start()]
    if excerpt.count("$") % 2:
        excerpt = excerpt.rpartition("$")[0]
    return render_prose(excerpt, with_links=False) + " …" * (excerpt != latex)


@dataclass(slots=True)
class _Group:
    """An open brace group or environment."""

    list_depth: int = 0
    """The number of numbered lists that enclose its content."""
    open_tags: list[str] = field(default_factory=list)
    is_unknown_argument: bool = False
    item_format: ItemFormat | None = None
    item_count: int = 0
    has_marked_item: bool = False


class _HtmlRenderer:
    def __init__(
        self, latex: str, resolve_label: LabelResolver, with_links: bool, depth: int = 0
    ) -> None:
        self._latex, self._resolve_label, self._position = latex, resolve_label, 0
        self._with_links, self._depth = with_links, depth
        self._output: list[str] = []
        self._groups = [_Group()]

    def render(self) -> Markup:
        while token := _TOKEN.search(self._latex, self._position):
            self._output.append(escape(self._latex[self._position : token.start()]))
            self._position = token.end()
            self._render_token(token)
        self._output.append(escape(self._latex[self._position :]))
        self._position = len(self._latex)
        while self._groups:
            self._close_group()
        return Markup("".join(self._output))

    def _render_token(self, token: re.Match[str]) -> None:
        output = self._output
        if delimiter := token["math"]:
            latex = (
                self._read_balanced("$")
                if delimiter == "$"
                else self._read_until(_MATH_DELIMITERS[delimiter])
            )
            if delimiter in ("$$", r"\["):
                self._render_display(latex)
            else:
                self._render_inline_formula(latex)
        elif token["edge"] == "begin":
            self._render_environment(token["environment"])
        elif token[0] == "{":
            self._open_group()
        elif (token["environment"] or token["brace"]) and len(self._groups) > 1:
            self._close_group()
        elif token["command"]:
            self._render_command(token["command"])
        elif token["letter"]:
            output.append(escape(to_plain_text(token[0])))
        elif token["symbol"] == "\\":
            self._read_argument("[")
            output.append("<br>")
        elif token["paragraph"]:
            output.append('<span class="par"></span>')
        elif text := token["symbol"] or token["ligature"]:
            output.append(escape(_REPLACEMENT_TEXT.get(text, text)))

    def _substitute_references(self, formula: str) -> str:
        def format_match(match: re.Match[str]) -> str:
            references = (
                format_reference(match[1], label, self._resolve_label(label))
                for label in map(str.strip, match[2].split(","))
            )
            return rf"\text{{{', '.join(references)}}}"

        return _FORMULA_REFERENCE.sub(format_match, formula)

    def _render_inline_formula(self, latex: str) -> None:
        latex = self._substitute_references(_LABEL.sub("", latex))
        self._output.append(render_formula(latex, False, self._read_punctuation()))

    def _render_display(self, latex: str) -> None:
        """Render a displayed formula, with the number of each labelled row, or else its label."""
        latex = self._substitute_references(latex)
        labels: list[str] = []

        def replace_label(match: re.Match[str]) -> str:
            text = get_label_text(match[1], self._resolve_label(match[1]))
            if has_rows:
                return rf"\label{{{text}}}"
            labels.append(text)
            return ""

        has_rows = bool(_ROW_ENVIRONMENT.match(latex))
        html = render_formula(_LABEL.sub(replace_label, latex), True)
        number = Markup('<span class="label">({})</span>').format(labels[0]) if labels else ""
        template = Markup('<span class="display"><span>{}</span>{}</span>')
        self._output.append(template.format(html, "" if r"\tag" in latex else number))

    def _render_environment(self, name: str) -> None:
        begin, end = rf"\begin{{{name}}}", rf"\end{{{name}}}"
        if _MATH_ENVIRONMENT.fullmatch(name):
            latex = self._read_until(end)
            is_single_equation = name.startswith(("equation", "displaymath"))
            self._render_display(latex if is_single_equation else begin + latex + end)
        elif name == "tikzcd":
            self._render_display(begin + self._read_until(end) + end)
        elif _FIGURE_ENVIRONMENT.fullmatch(name):
            caption = "Table" if name.startswith("tab") else "Figure"
            self._output.append(render_latex_source(begin + self._read_until(end) + end, caption))
        else:
            options = self._read_argument("[") or ""
            for _ in range(_ENVIRONMENT_ARGUMENT_COUNTS.get(name, 0)):
                self._read_argument("{")
            group = self._open_group()
            tag = "ol" if is_numbered_list(name) else "ul" if is_list(name) else "div"
            if tag == "ol":
                item_format = group.item_format = parse_item_format(options, group.list_depth)
                group.list_depth += 1
                start = f' start="{item_format.start}"' * (item_format.start != 1)
                self._open_tag(tag, f' type="{item_format.style}"{start}')
            else:
                self._open_tag(tag)
            if kind := infer_environment_kind(name):
                note = f" ({self._render_argument(options)})" if options else ""
                self._output.append(f"<strong>{kind.title()}{note}.</strong> ")

    def _render_command(self, name: str) -> None:
        output = self._output
        if name in _REPLACEMENT_TEXT:
            output.append(escape(_REPLACEMENT_TEXT[name]))
        elif name in _SWITCHES:
            self._open_tag(_SWITCHES[name])
            self._position += self._latex.startswith(" ", self._position)
        elif name in ("par", "newline"):
            output.append("<br>")
        elif name == "item":
            self._render_item(self._read_argument("["))
        elif name == "ensuremath":
            self._render_inline_formula(self._read_argument("{") or "")
        elif name in _NON_PRINTING_COMMANDS or name == "hyperref":
            self._read_argument("[")
            if name in _NON_PRINTING_COMMANDS:
                self._read_argument("{")
        elif (
            name != "href" and name.lower().endswith("ref") and (labels := self._read_argument("{"))
        ):
            output.append(
                ", ".join(
                    self._render_reference(name, label.strip()) for label in labels.split(",")
                )
            )
        elif "cite" in name:
            notes = [self._read_argument("["), self._read_argument("[")]
            parts = [
                escape(self._read_argument("{") or ""),
                *(self._render_argument(note) for note in notes if note),
            ]
            output.append(f"[{', '.join(parts)}]")
        elif name in ("href", "url"):
            self._render_link(name)
        elif name == "includegraphics":
            self._read_argument("[")
            output.append(render_latex_source(self._read_argument("{") or "", "Image"))
        elif name in _FONTS:
            if name == "makebox":
                self._read_argument("["), self._read_argument("[")
            if (match := _ARGUMENT_START.match(self._latex, self._position)) and match[1] == "{":
                self._position = match.end()
                self._open_group()
                self._open_tag(_FONTS[name])
        elif is_math_command(f"\\{name}") or is_text_command(f"\\{name}"):
            # A macro that tests \ifmmode was expanded as if it were in a formula.
            latex = f"\\{name}"
            while self._latex.startswith("{", self._position):
                latex += f"{{{self._read_argument('{')}}}"
            self._render_inline_formula(latex)
        else:
            self._position += 2 * self._latex.startswith("{}", self._position)
            output.append(Markup('<code class="tex">\\{}</code>').format(name))
            self._open_unknown_argument()

    def _open_unknown_argument(self) -> None:
        """Open a group with visible braces if one follows, so that arguments stay apart."""
        if self._latex.startswith("{", self._position):
            self._position += 1
            self._output.append('<code class="tex">{</code>')
            self._open_group().is_unknown_argument = True

    def _render_link(self, command: str) -> None:
        r"""Render `\href` or `\url`. A URL with an unsafe scheme is shown as text."""
        self._read_argument("[")
        url = _URL_ESCAPE.sub(r"\1", self._read_argument("{") or "").strip()
        text = Markup("<code>{}</code>").format(url)
        if command == "href":
            text = self._render_argument(self._read_argument("{") or "", with_links=False)
        if self._with_links and _SAFE_URL.fullmatch(url):
            text = Markup('<a href="{}" rel="noreferrer nofollow">{}</a>').format(url, text)
        self._output.append(text)

    def _render_item(self, marker: str | None) -> None:
        group = self._groups[-1]
        while "li" in group.open_tags:
            self._output.append(f"</{group.open_tags.pop()}>")
        attributes = ""
        if marker is None and (item_format := group.item_format):
            # A browser's own marker has only the counter.
            if (item_format.prefix + item_format.suffix).strip("().: "):
                marker = item_format.format_marker(group.item_count)
            elif group.has_marked_item:
                attributes = f' value="{item_format.start + group.item_count}"'
            group.item_count += 1
        if marker is None:
            self._open_tag("li", attributes)
        else:
            group.has_marked_item = True
            self._open_tag("li", ' class="marked"')
            self._output.append(f"<strong>{self._render_argument(marker)}</strong> ")

    def _render_reference(self, command: str, label: str) -> Markup:
        target = self._resolve_label(label)
        text = format_reference(command, label, target)
        if target is None:
            return Markup('<span class="label">{}</span>').format(text)
        url = target[0] if self._with_links else ""
        return Markup('<a href="{}">{}</a>').format(url, text) if url else escape(text)

    def _render_argument(self, latex: str, with_links: bool = True) -> Markup:
        if self._depth == _MAX_RECURSION_DEPTH:
            return Markup('<code class="tex">{}</code>').format(latex)
        with_links &= self._with_links
        return _HtmlRenderer(latex, self._resolve_label, with_links, self._depth + 1).render()

    def _open_group(self) -> _Group:
        self._groups.append(_Group(self._groups[-1].list_depth))
        return self._groups[-1]

    def _open_tag(self, tag: str, attributes: str = "") -> None:
        self._groups[-1].open_tags.append(tag)
        self._output.append(f"<{tag}{attributes}>")

    def _close_group(self) -> None:
        group = self._groups.pop()
        self._output += [f"</{tag}>" for tag in reversed(group.open_tags)]
        if group.is_unknown_argument:
            self._output.append('<code class="tex">}</code>')
            self._open_unknown_argument()

    def _read_punctuation(self) -> str:
        if not (match := _PUNCTUATION.match(self._latex, self._position)):
            return ""
        self._position = match.end()
        return match[0]

    def _read_argument(self, opening: str) -> str | None:
        if not (match := _ARGUMENT_START.match(self._latex, self._position)) or match[1] != opening:
            return None
        self._position = match.end()
        return self._read_balanced("]" if opening == "[" else "}")

    def _read_balanced(self, closing: str) -> str:
        """Consume and return the text before `closing` at brace depth 0, or else the rest."""
        start, depth = self._position, 0
        for token in _NESTED.finditer(self._latex, start):
            if token[0] == closing and depth <= 0:
                self._position = token.end()
                return self._latex[start : token.start()]
            depth += (token[0] == "{") - (token[0] == "}")
        self._position = len(self._latex)
        return self._latex[start:]

    def _read_until(self, closing: str) -> str:
        start, end = self._position, self._latex.find(closing, self._position)
        self._position = len(self._latex) if end < 0 else end + len(closing)
        return self._latex[start:] if end < 0 else self._latex[start:end]
