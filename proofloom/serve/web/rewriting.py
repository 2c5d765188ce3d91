"""Rewrites a formula into the subset of LaTeX that the converter supports."""

import re
from collections.abc import Callable
from typing import ClassVar

from proofloom.serve.web.converter import find_error, is_math_command, is_text_command
from proofloom.serve.web.tokens import (
    MAX_NESTING_DEPTH,
    Token,
    TokenStream,
    UnsupportedLatexError,
    format_tokens,
    is_control_word,
    split_tokens,
)

#: A private-use character that starts each text fragment of an unknown macro.
UNKNOWN_MARKER = "\ue000"

#: The commands that set their argument as text, each with the converter's font command.
_TEXT_FONTS = {
    **dict.fromkeys([r"\text", r"\mbox", r"\hbox", r"\textsc", r"\textmd"], ""),
    **dict.fromkeys([r"\textnormal", r"\textup", r"\textrm"], r"\textrm"),
    **dict.fromkeys([r"\textit", r"\textsl", r"\emph"], r"\textit"),
    **{font: font for font in (r"\textbf", r"\textsf", r"\texttt")},
}
_FONT_SWITCHES = {
    **dict.fromkeys([r"\rm", r"\sc", r"\normalfont", r"\upshape", r"\rmfamily"], r"\textrm"),
    **dict.fromkeys([r"\it", r"\em", r"\sl", r"\itshape", r"\slshape"], r"\textit"),
    **dict.fromkeys([r"\bf", r"\bfseries"], r"\textbf"),
    **dict.fromkeys([r"\sf", r"\sffamily"], r"\textsf"),
    **dict.fromkeys([r"\tt", r"\ttfamily"], r"\texttt"),
}
#: Commands that change only spacing, size or line breaking, keyed by their argument count.
_LAYOUT_COMMANDS = {
    0: r"""
        \nolimits \displaylimits \qedhere \qed \xspace \allowbreak \displaybreak \protect \relax
        \nobreak \linebreak \nolinebreak \strut \mathstrut \hfill \hfil \noindent \centering \@ \/
        \- \tiny \scriptsize \footnotesize \small \normalsize \large \Large \LARGE \huge \Huge
        \leqno \boldmath \unboldmath \nonumber \notag \MoveEqLeft \scshape \mdseries \unskip
    """,
    1: r"\vspace \label \index \noalign \cline",
}
_LAYOUT_ARGUMENT_COUNTS = {
    command: count for count, commands in _LAYOUT_COMMANDS.items() for command in commands.split()
}
#: Boxes, each with the number of size arguments before its content, which is text.
_TEXT_BOXES = {
    r"\raisebox": 1, r"\scalebox": 1, r"\resizebox": 2, r"\parbox": 1, r"\makebox": 0,
    r"\rlap": 0, r"\llap": 0, r"\clap": 0, r"\href": 1,
}  # fmt: skip
_TRANSPARENT_COMMANDS = {
    r"\ensuremath", r"\smash", r"\vcenter", r"\mathclap", r"\mathrlap", r"\mathllap", r"\lefteqn",
    r"\shoveleft", r"\shoveright", r"\cramped", r"\smashoperator",
}  # fmt: skip
_DECORATIONS = {
    **dict.fromkeys([r"\underline", r"\ul", r"\uline"], r"\underline"),
    **dict.fromkeys([r"\fbox", r"\framebox"], r"\boxed"),
    r"\textsuperscript": "{}^",
    r"\textsubscript": "{}_",
}
_LAYOUT_REGISTER = re.compile(r"\\(?:\w+colsep|mathsurround|jot|(?:thin|med|thick)muskip)")
_CITATION_COMMANDS = (r"\cite", r"\citep", r"\citet", r"\autocite", r"\parencite", r"\textcite")
_SIZED_DELIMITER = re.compile(r"\\(?:left|right|middle|[bB]igg?[lrm]?)")
_ANGLE_BRACKETS = {"<": r"\langle", ">": r"\rangle"}
#: The converter's closest environment. A starred one is not numbered from 1, unlike the paper.
_ENVIRONMENTS = {
    **dict.fromkeys(["align", "flalign", "alignat", "xalignat", "alignedat", "split"], "aligned"),
    **dict.fromkeys(["gather", "multline", "multlined", "equation", "dmath"], "gathered"),
    **dict.fromkeys(["eqnarray", "IEEEeqnarray"], "darray"),
    **{f"{kind}smallmatrix": f"{kind}matrix" for kind in ("", "p", "b", "B", "v", "V")},
}
LIGATURES = {"---": "—", "--": "–", "``": "“", "''": "”", "`": "‘", "'": "’"}
_LIGATURE = re.compile(r"(?<!\\)(?:" + "|".join(LIGATURES) + ")")
_PLAIN_OPERATOR_NAME = re.compile(r"(?:[\w -]|\\[,;:! ])+")


class FormulaRewriter:
    """Rewrites token trees as LaTeX, and collects the names of the unknown macros in them."""

    def __init__(self) -> None:
        self.unknown_macros: dict[str, None] = {}
        self._depth = 0

    def rewrite_math(self, tokens: list[Token]) -> str:
        """Return `tokens`, which are in math mode, as LaTeX that the converter supports."""
        self._depth += 1
        if self._depth > 2 * MAX_NESTING_DEPTH:
            raise UnsupportedLatexError
        stream, parts = TokenStream(tokens), [""]
        while stream:
            token = stream.popleft()
            if isinstance(token, list):
                parts.append(f"{{{self.rewrite_math(token)}}}")
            elif token[0] != "\\":
                parts += [token] * (token != " ")
            # The converter accepts \limits only after a large operator.
            elif token != r"\limits" or not parts[-1].endswith("}"):
                parts.append(self._rewrite_command(token, stream))
        self._depth -= 1
        return "".join(parts)

    def _rewrite_command(self, command: str, stream: TokenStream) -> str:
        if handler := self._HANDLERS.get(command):
            return handler(self, command, stream)
        if command in _LAYOUT_ARGUMENT_COUNTS:
            _skip_layout_arguments(command, stream)
            return ""
        if _LAYOUT_REGISTER.fullmatch(command):
            _skip_assigned_dimension(stream)
            return ""
        if command in _TRANSPARENT_COMMANDS:
            stream.read_optional()
            return f"{{{self.rewrite_math(stream.read_argument())}}}"
        if command in _TEXT_FONTS or command in _TEXT_BOXES:
            return self._rewrite_text_command(command, stream, ())
        if command in _DECORATIONS:
            rewrite = self.rewrite_math if command == r"\underline" else self._rewrite_text
            return f"{_DECORATIONS[command]}{{{rewrite(stream.read_argument())}}}"
        if _SIZED_DELIMITER.fullmatch(command):
            if stream.peek() == "." and command not in (r"\left", r"\right"):
                stream.popleft()
                return ""
            if (delimiter := stream.peek()) in ("<", ">"):
                stream.popleft()
                return f"{command}{_ANGLE_BRACKETS[str(delimiter)]} "
        if is_math_command(command):
            return command + " " * is_control_word(command)
        if is_text_command(command):
            return rf"\text{{{command}{format_tokens(stream.read_groups()) or ' '}}}"
        return self._rewrite_unknown_macro(command, stream, self.rewrite_math)

    def _rewrite_unknown_macro(
        self, command: str, stream: TokenStream, rewrite_argument: Callable[[list[Token]], str]
    ) -> str:
        """Return LaTeX that prints `command` and the braces of its arguments as source."""
        if not is_control_word(command):
            raise UnsupportedLatexError
        self.unknown_macros[command] = None
        source, latex = rf"\textbackslash {command[1:]}", ""
        for argument in filter(None, stream.read_groups()):
            latex += rf"\text{{{UNKNOWN_MARKER}{source}\{{}}{{{rewrite_argument(argument)}}}"
            source = r"\}"
        return rf"{{{latex}\text{{{UNKNOWN_MARKER}{source}}}}}"

    def _rewrite_text_command(
        self, command: str, stream: TokenStream, fonts: tuple[str, ...]
    ) -> str:
        if command in _TEXT_BOXES:
            for _ in range(_TEXT_BOXES[command]):
                stream.read_optional()
                stream.read_argument()
            while stream.read_optional() is not None:
                pass
        elif font := _TEXT_FONTS[command]:
            fonts = _add_font(fonts, font)
        return f"{{{self._rewrite_text(stream.read_argument(), fonts)}}}"

    def _rewrite_text(self, tokens: list[Token], fonts: tuple[str, ...] = ()) -> str:
        r"""Return the text `tokens` as a formula: `if $x$` becomes `\text{if }{x}`.

        The converter does not support formulas inside text.
        """
        stream = TokenStream(tokens)
        parts: list[str] = []
        characters: list[str] = []

        def end_text_run(formula: str = "") -> None:
            if characters:
                opening = "".join(f"{font}{{" for font in fonts or (r"\text",))
                text = _LIGATURE.sub(lambda match: LIGATURES[match[0]], "".join(characters))
                parts.append(opening + text + "}" * opening.count("{"))
                characters.clear()
            parts.append(formula)

        while stream:
            token = stream.popleft()
            if is_control_word(token) and stream and stream[0] == " ":
                stream.popleft()
            if isinstance(token, list):
                end_text_run(self._rewrite_text(token, fonts))
            elif token in ("$", r"\("):
                formula = stream.read_until("$" if token == "$" else r"\)")
                end_text_run(f"{{{self.rewrite_math(formula)}}}")
            elif token[0] != "\\":
                characters.append(rf"\{token}" if token in "_&#%" else token)
            elif token in _FONT_SWITCHES:
                end_text_run()
                fonts = _add_font(fonts, _FONT_SWITCHES[token])
            elif token in _LAYOUT_ARGUMENT_COUNTS:
                _skip_layout_arguments(token, stream)
            elif _LAYOUT_REGISTER.fullmatch(token):
                _skip_assigned_dimension(stream)
            elif token in _TEXT_FONTS or token in _TEXT_BOXES:
                end_text_run(self._rewrite_text_command(token, stream, fonts))
            elif token in _DECORATIONS:
                content = self._rewrite_text(stream.read_argument(), fonts)
                end_text_run(f"{_DECORATIONS[token]}{{{content}}}")
            elif token in ("\\\\", r"\newline", r"\par"):
                characters.append(" ")
            elif token not in self._HANDLERS and is_text_command(token):
                is_accent = bool(find_error(rf"\text{{{token}}}"))
                letter = format_tokens([stream.read_argument()]) if is_accent else ""
                characters.append(token + (letter or " " * is_control_word(token)))
            elif token in self._HANDLERS or token in _TRANSPARENT_COMMANDS:
                end_text_run(self._rewrite_command(token, stream))
            elif is_math_command(token):
                end_text_run(self.rewrite_math([token, *stream.read_groups()]))
            else:
                end_text_run(self._rewrite_unknown_macro(token, stream, self._rewrite_text))
        end_text_run()
        return "".join(parts)

    def _rewrite_operator_name(self, command: str, stream: TokenStream) -> str:
        star, name = "*" * stream.consume("*"), stream.read_argument()
        if _PLAIN_OPERATOR_NAME.fullmatch(text := format_tokens(name)) and "_" not in text:
            return f"{command}{star}{{{text}}}"
        return rf"\mathop{{\mathrm{{{self.rewrite_math(name)}}}}}"

    def _rewrite_color(self, command: str, stream: TokenStream) -> str:
        """Keep a standard colour. One that the paper defined is unknown here."""
        model, color = stream.read_optional(), format_tokens([stream.read_argument()])
        return "" if model or find_error(rf"\color{color}x") else command + color

    def _rewrite_space(self, command: str, stream: TokenStream) -> str:
        stream.consume("*")
        space = command + format_tokens([stream.read_argument()])
        return r"\;" if find_error(space) else space

    def _rewrite_rule(self, command: str, stream: TokenStream) -> str:
        """Remove a strut, which is a rule with no width."""
        stream.read_optional()
        width, _ = stream.read_argument(), stream.read_argument()
        if not re.fullmatch(r"[0. ]+[a-z]*", format_tokens(width)):
            raise UnsupportedLatexError
        return ""

    def _rewrite_discretionary(self, command: str, stream: TokenStream) -> str:
        """Return the third argument, which is printed where the line is not broken."""
        stream.read_argument(), stream.read_argument()
        return self._rewrite_text(stream.read_argument())

    def _rewrite_substack(self, command: str, stream: TokenStream) -> str:
        rows = split_tokens(stream.read_argument(), "\\\\")
        body = "\\\\".join(map(self.rewrite_math, rows))
        return rf"{{\begin{{subarray}}{{c}}{body}\end{{subarray}}}}"

    def _rewrite_citation(self, command: str, stream: TokenStream) -> str:
        note, key = stream.read_optional(), stream.read_argument()
        return self._rewrite_text(["[", *key, *([",", " ", *note] if note else []), "]"])

    def _rewrite_tag(self, command: str, stream: TokenStream) -> str:
        is_starred = stream.consume("*")
        text = stream.read_argument()
        return rf"\qquad {self._rewrite_text(text if is_starred else ['(', text, ')'])}"

    def _rewrite_environment(self, command: str, stream: TokenStream) -> str:
        name = format_tokens(stream.read_argument())
        kind, body = name.rstrip("*"), TokenStream(stream.read_environment_body())
        columns = ""
        if kind in ("array", "aligned", "alignedat", "gathered") or name.endswith("matrix*"):
            _skip_position_option(body)
        if kind.endswith(("alignat", "alignedat", "IEEEeqnarray")):
            body.read_argument()
        if kind in ("array", "subarray", "darray"):
            columns = _format_columns(body.read_argument())
        elif kind.endswith("eqnarray"):
            columns = "{rcl}"
        kind = _ENVIRONMENTS.get(kind, kind)
        rows = self._rewrite_rows(list(body), kind)
        if "smallmatrix" in name:
            rows = re.sub(r"(?<!\\)&|\\\\|^", lambda match: rf"{match[0]}\scriptstyle ", rows)
        return rf"\begin{{{kind}}}{columns}{rows}\end{{{kind}}}"

    def _rewrite_rows(self, tokens: list[Token], environment: str) -> str:
        """Return the body of `environment`, with each row's tag or label after its last column."""
        rows: list[tuple[list[str], str]] = []
        for row_tokens in split_tokens(tokens, "\\\\"):
            stream, tag, label = TokenStream(row_tokens), "", ""
            content: list[Token] = []
            if rows and stream and stream[0] in ("[", "*"):
                stream.consume("*")
                stream.read_optional()
            while stream:
                token = stream.popleft()
                if token == r"\tag":
                    tag += self._rewrite_tag(r"\tag", stream)
                elif token == r"\label":
                    label = self._rewrite_tag(r"\tag", stream)
                elif token in (r"\intertext", r"\shortintertext"):
                    if format_tokens(content).strip():
                        rows.append((self._rewrite_cells(content), tag or label))
                    text = self._rewrite_text(stream.read_argument())
                    rows.append(([""] * (environment != "gathered") + [text], ""))
                    content, tag, label = [], "", ""
                elif not (token == r"\hline" and token in content[-2:]):
                    content.append(token)
            rows.append((self._rewrite_cells(content), tag or label))
        column_count = max(len(cells) for cells, _ in rows) if environment == "aligned" else 0
        return "\\\\ ".join(
            "&".join(cells + [""] * (column_count + 1 - len(cells)) * bool(tag)) + tag
            for cells, tag in rows
        )

    def _rewrite_cells(self, row: list[Token]) -> list[str]:
        return [self.rewrite_math(cell) for cell in split_tokens(row, "&")]

    _HANDLERS: ClassVar[dict[str, Callable[["FormulaRewriter", str, TokenStream], str]]] = {
        r"\begin": _rewrite_environment,
        r"\operatorname": _rewrite_operator_name,
        r"\color": _rewrite_color,
        r"\textcolor": _rewrite_color,
        r"\hspace": _rewrite_space,
        r"\mspace": _rewrite_space,
        r"\rule": _rewrite_rule,
        r"\substack": _rewrite_substack,
        r"\discretionary": _rewrite_discretionary,
        **dict.fromkeys(_CITATION_COMMANDS, _rewrite_citation),
        r"\tag": _rewrite_tag,
    }


def _add_font(fonts: tuple[str, ...], font: str) -> tuple[str, ...]:
    return () if font == r"\textrm" else tuple(dict.fromkeys((*fonts, font)))


def _skip_layout_arguments(command: str, stream: TokenStream) -> None:
    if command in (r"\MoveEqLeft", r"\displaybreak", r"\linebreak") and stream and stream[0] == "[":
        stream.read_optional()
    for _ in range(_LAYOUT_ARGUMENT_COUNTS[command]):
        stream.consume("*")
        stream.read_argument()


def _skip_assigned_dimension(stream: TokenStream) -> None:
    stream.consume("=")
    while isinstance(token := stream.peek(), str) and token in "-.0123456789":
        stream.popleft()
    unit = format_tokens(stream.read_argument() + stream.read_argument())
    if unit not in ("pt", "em", "ex", "mm", "cm", "in", "mu"):
        raise UnsupportedLatexError


def _skip_position_option(body: TokenStream) -> None:
    if body.peek() == "[" and len(body) > 2 and body[1] in list("tbclr") and body[2] == "]":
        body.read_optional()


def _format_columns(specification: list[Token]) -> str:
    """Return the column `specification` of an array with only alignments and rules."""
    stream, columns = TokenStream(specification), ""
    while stream:
        token = stream.popleft()
        if token == "*":
            count = format_tokens(stream.read_argument()).strip()
            if not re.fullmatch("[0-9]{1,2}", count):
                raise UnsupportedLatexError
            columns += _format_columns(stream.read_argument())[1:-1][:20] * int(count)
        elif token in ("@", "!") and re.search(r"(?<![\\\w.-])[^\s\\{}\d.-]", _read_text(stream)):
            # The separator prints a symbol, such as the `=` of `r@{=}l`.
            raise UnsupportedLatexError
        elif isinstance(token, str) and token in "lcr|pmb":
            columns += token if token in "lcr|" else "l"
    return f"{{{columns}}}"


def _read_text(stream: TokenStream) -> str:
    return format_tokens(stream.read_argument())
