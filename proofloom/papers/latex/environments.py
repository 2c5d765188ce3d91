r"""Handles `\begin` and `\end`: environment scopes and their effects on counters."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from proofloom.papers.latex import vocabulary
from proofloom.papers.latex.engine import Command, TexEngine
from proofloom.papers.latex.equations import EquationNumbering
from proofloom.papers.latex.hooks import BEGIN_DOCUMENT, END_DOCUMENT, HookHandler
from proofloom.papers.latex.includes import IncludeHandler
from proofloom.papers.latex.kinds import infer_environment_kind
from proofloom.papers.latex.list_styles import ListStyleHandler
from proofloom.papers.latex.lists import is_list
from proofloom.papers.latex.macros import Macro
from proofloom.papers.latex.outline import Outline, StopParsingError
from proofloom.papers.latex.text import (
    escape_verbatim,
    format_command,
    normalize_text,
)

_ENVIRONMENT_NAME = re.compile(r"\{([A-Za-z*]+)\}")
MATH_ENVIRONMENTS = (
    vocabulary.SINGLE_NUMBER_ENVIRONMENTS | vocabulary.NUMBERED_ROW_ENVIRONMENTS | {"subequations"}
)
_BIBLIOGRAPHY_ENVIRONMENTS = ("thebibliography", "biblist", "references")
_STANDARD_ENVIRONMENTS = MATH_ENVIRONMENTS | vocabulary.parse_word_set("""
    document abstract thebibliography itemize enumerate description figure table quote quotation
    center array tabular cases matrix pmatrix frontmatter titlepage
""")
MAX_SCOPE_SEARCH_DEPTH = 64
_MAX_SELF_NESTING = 8
_SUBEQUATIONS_CODE = (
    r"\edef\theparentequation{\theequation}\setcounter{equation}{0}"
    r"\def\theequation{\theparentequation\alph{equation}}"
)

COMMAND_SCOPE_SUFFIX = "@"
r"""Appended to the name of a scope that was opened by `\lemma` instead of `\begin{lemma}`."""


@dataclass(eq=False, slots=True)
class EnvironmentScope:
    """An open environment."""

    name: str
    depth: int
    outer_min_depth: int
    start: int
    """The output index at which the environment's content starts."""
    closing_code: str | None = None
    on_close: Callable[[bool], object] | None = None
    r"""Called when the scope closes. The argument is whether its matching `\end` was found."""
    is_list: bool = False


class EnvironmentHandler:
    def __init__(
        self,
        tex: TexEngine,
        outline: Outline,
        includes: IncludeHandler,
        equations: EquationNumbering,
    ) -> None:
        self.tex = tex
        self.input = tex.input
        self.outline = outline
        self.includes = includes
        self.counters = outline.counters
        self.equations = equations
        self.hooks = HookHandler(tex)
        self.lists = ListStyleHandler(self.counters)
        self.scopes: list[EnvironmentScope] = []
        self.try_begin_block: Callable[[EnvironmentScope], bool] = lambda scope: False
        """A callback that handles statement and proof environments, and returns whether it did."""
        self._hidden_names = set(vocabulary.HIDDEN_ENVIRONMENTS)
        self._verbatim_names = set(vocabulary.VERBATIM_ENVIRONMENTS)
        commands: dict[str, Command] = {
            "begin": self._handle_begin,
            "end": self._handle_end,
            "@leave": lambda: self.end_environment(self._read_environment_name()),
            "@withbody": self._handle_withbody,
            "excludecomment": self._exclude_environment,
            "excludeversion": self._exclude_environment,
            "includecomment": self._include_environment,
            "includeversion": self._include_environment,
            "markversion": self._include_environment,
            "specialcomment": self._handle_specialcomment,
            "processifversion": self._handle_processifversion,
            "@discard": lambda: tex.expand_text(self.input.read_required()),
            "collect@body": self._handle_collect_body,
            "Collect@Body": self._handle_collect_body,
        }
        for name in ("lstnewenvironment", "DefineVerbatimEnvironment", "newtcblisting"):
            commands[name] = self._declare_verbatim_environment
        commands["newminted"] = lambda: self._verbatim_names.add(
            self.input.read_optional() or tex.read_expanded_argument() + "code"
        )
        tex.install_commands(commands)
        body_transforms = {"comment": lambda _: "", "verbatim": escape_verbatim}
        tex.install_commands(
            {
                command_name: partial(self._handle_raw_opener, transform)
                for command_name, transform in body_transforms.items()
            },
            False,
        )
        self._comment_opener = tex.meanings["comment"]
        # Wrappers call `\equation` where documents write `\begin{equation}`.
        for name in ("equation", "align", "gather", "multline", "eqnarray"):
            for variant in (name, f"{name}*"):
                tex.meanings[variant] = partial(self.input.push, rf"\begin{{{variant}}}")
                tex.meanings["end" + variant] = partial(self.end_environment, variant)

    def _declare_verbatim_environment(self) -> None:
        self.input.read_optional()
        self._verbatim_names.add(self.tex.read_expanded_argument())
        self.input.read_optional(), self.input.read_optional()
        while self.input.peek() == "{" and self.input.read_argument() is not None:
            pass

    def _read_environment_name(self) -> str:
        stream = self.input
        if match := _ENVIRONMENT_NAME.match(stream.text, stream.position):
            stream.position = match.end()
            return match[1]
        return self.tex.read_expanded_argument()

    def read_raw_body(self, name: str) -> str | None:
        r"""Consume the input through `\end{name}`, and return the preceding text unexpanded."""
        return self.input.read_until_pattern(re.compile(rf"\\end\s*\{{{re.escape(name)}\}}"))

    def _transform_body(self, transform: Callable[[str], str]) -> None:
        """Replace the innermost environment, which is being opened, with `transform(body)`."""
        if self.scopes and (body := self.read_raw_body(self.scopes[-1].name)) is not None:
            self.input.push(f"{transform(body)}\\@leave{{{self.scopes[-1].name}}}")

    def _handle_raw_opener(self, transform: Callable[[str], str]) -> None:
        r"""Apply `transform` to the body opened by an argumentless `\comment` or `\verbatim`."""
        if self.input.source is None and not self.input.text.startswith("{", self.input.position):
            self._transform_body(transform)

    def _handle_withbody(self) -> None:
        code = self.input.read_required()
        if (body := self.input.read_environment_body()) is not None:
            macro = Macro(body)
            macro.is_readable = True
            self.tex.define_command("BODY", macro)
            self.input.push(code)
            self.input.expansion_budget += 30 * len(body)

    def _handle_collect_body(self) -> None:
        command = self.input.read_required()
        self.input.push(f"{command}{{{self.input.read_environment_body() or ''}}}")

    def _include_environment(self) -> None:
        name = self.tex.read_expanded_argument()
        self._hidden_names.discard(name)
        self.input.push(rf"\newenvironment{{{name}}}{{}}{{}}")

    def _handle_specialcomment(self) -> None:
        name = self.tex.read_expanded_argument()
        self._hidden_names.discard(name)
        self.input.push(rf"\newenvironment{{{name}}}")

    def _handle_processifversion(self) -> None:
        name, code = self.tex.read_expanded_argument(), self.input.read_required()
        self.input.push("" if name in self._hidden_names else code)

    def _exclude_environment(self) -> None:
        name = self.tex.read_expanded_argument()
        self._hidden_names.add(name)
        self.tex.define_command("end" + name, None)

    def _handle_begin(self) -> None:
        tex, name = self.tex, self._read_environment_name()
        if name == "document":
            self._begin_document()
        elif name in self._verbatim_names:
            tex.output.append(escape_verbatim(self.read_raw_body(name) or ""))
        elif (name in self._hidden_names and "end" + name not in tex.meanings) or (
            name != "comment" and tex.meanings.get(name) is self._comment_opener
        ):
            self.read_raw_body(name)
        elif name.startswith("filecontents"):
            options = self.input.read_optional() or ""
            directory = posixpath.dirname(self.outline.document.main)
            self.includes.files.add_generated_file(
                posixpath.normpath(posixpath.join(directory, tex.read_expanded_argument())),
                self.read_raw_body(name) or "",
                overwrite="overwrite" in options or "force" in options,
            )
        elif standard_name := self.lists.standard_names.get(name):
            self._begin_generic_environment(self.enter_scope(standard_name), name)
        else:
            self.hooks.run_environment_hook(name, "before")
            scope = self.enter_scope(name)
            self.hooks.run_environment_hook(name, "begin")
            if name.rstrip("*") not in _STANDARD_ENVIRONMENTS:
                if self.try_begin_block(scope):
                    return
            elif name in MATH_ENVIRONMENTS and isinstance(macro := tex.meanings.get(name), Macro):
                reason = f"the redefinition of {name} is not interpreted"
                tex.uncertainty.flag_code(f"{macro.body} \\stepcounter{{equation}}", reason)
            self._begin_generic_environment(scope)

    def _begin_document(self) -> None:
        tex = self.tex
        if not tex.in_body:
            tex.min_depth = 0
            tex.discard_groups(0)
            self.scopes.clear()
            self.outline.current_block = None
            tex.expand_text(self.hooks.pop_code(BEGIN_DOCUMENT))
            tex.in_body = True
            self.outline.add_marker("heading")

    def enter_scope(self, name: str) -> EnvironmentScope:
        tex = self.tex
        scope = EnvironmentScope(name, tex.depth, tex.min_depth, len(tex.output))
        self.scopes.append(scope)
        tex.min_depth = tex.depth = tex.depth + 1
        return scope

    def read_opening_code(self, scope: EnvironmentScope) -> str | None:
        """Read the arguments of the user-defined environment `scope`, and return its opening code.

        Return None if the environment is undefined or cannot be expanded.
        """
        name = scope.name
        begin_meaning, end_meaning = (
            self.tex.meanings.get(name),
            self.tex.meanings.get("end" + name),
        )
        if not (
            isinstance(begin_meaning, Macro)
            and end_meaning
            and self.tex.is_expandable(name, begin_meaning)
        ):
            return None
        if sum(
            outer_scope.name == name for outer_scope in self.scopes[-MAX_SCOPE_SEARCH_DEPTH:]
        ) > _MAX_SELF_NESTING or (not self.input.source and self.tex.detect_runaway()):
            return None
        arguments = begin_meaning.read_arguments(self.input)
        if isinstance(end_meaning, Macro):
            scope.closing_code = end_meaning.substitute_arguments(arguments)
        else:
            scope.closing_code = format_command("end" + name)
        return begin_meaning.substitute_arguments(arguments)

    def _begin_generic_environment(self, scope: EnvironmentScope, list_name: str = "") -> None:
        r"""Open `scope`, which stands for the environment `list_name` of `\newlist` if given."""
        tex, name = self.tex, scope.name
        if (
            name.rstrip("*") not in _STANDARD_ENVIRONMENTS
            and (code := self.read_opening_code(scope)) is not None
        ):
            self.input.push(code)
            return
        if name in _BIBLIOGRAPHY_ENVIRONMENTS or name == "abstract":
            self.outline.add_marker("heading")
        elif name == "appendix":
            self.input.push(r"\appendix")
        elif name == "subequations":
            self.counters.step_counter("equation")
            self.input.push(_SUBEQUATIONS_CODE)
        tex.output.append(f"\\begin{{{name}}}")
        scope.start = len(tex.output)
        equation_number = self.counters["equation"].value if name == "subequations" else 0
        scope.on_close = partial(self._finish_generic_environment, scope, equation_number)
        if name in _BIBLIOGRAPHY_ENVIRONMENTS and self.input.source:
            self._read_bibliography(name)
        elif is_list(name):
            scope.is_list = True
            self.lists.begin_list(list_name or name)

    def _read_bibliography(self, name: str) -> None:
        """Expand the bibliography `name` in isolation, so that a fault cannot spread beyond it."""
        if (body := self.read_raw_body(name)) is None:
            return
        block = self.outline.current_block
        if (text := self.tex.expand_isolated(body)) is None:
            self.tex.record_dropped(name, "its macros expand without end, so it is left as written")
        self.tex.output.append(body if text is None else text)
        self.outline.current_block = block
        self.end_environment(name)

    def _get_content(self, scope: EnvironmentScope) -> str:
        text = "".join(self.tex.output[scope.start :])
        self.input.charge_budget(len(text))
        return text

    def _finish_generic_environment(
        self, scope: EnvironmentScope, equation_number: int, is_closed: bool
    ) -> None:
        name, document = scope.name, self.outline.document
        if name == "subequations":
            self.counters["equation"].value = equation_number
        elif name in MATH_ENVIRONMENTS or self.equations.may_step_counter(name):
            self.equations.number_rows(name, self._get_content(scope))
        elif name in _BIBLIOGRAPHY_ENVIRONMENTS:
            document.bibliography.inline.append(normalize_text(self._get_content(scope)))
        elif name == "abstract":
            document.abstract = (
                document.abstract or normalize_text(self._get_content(scope)) or None
            )
        if is_closed:
            self.tex.output.append(f"\\end{{{name}}}")
        if name in _BIBLIOGRAPHY_ENVIRONMENTS or name == "abstract":
            self.outline.add_marker("heading")

    def _handle_end(self) -> None:
        name = self._read_environment_name()
        if name == "document" and self.tex.in_body:
            if not (code := self.hooks.pop_code(END_DOCUMENT)):
                raise StopParsingError
            self.input.push(code + r"\end{document}")
            return
        self.hooks.run_environment_hook(name, "end")
        self.end_environment(name)

    def end_environment(self, name: str) -> None:
        """Close the innermost environment called `name`, and any unclosed ones inside it."""
        scopes, name = self.scopes, self.lists.standard_names.get(name, name)
        scope = self._find_scope(name)
        if scope is None:
            # LaTeX reports a lemma closed by `\end{theorem}` as an error, but continues.
            if scopes and infer_environment_kind(name) and infer_environment_kind(scopes[-1].name):
                self.end_environment(scopes[-1].name)
        elif code := scope.closing_code:
            scope.closing_code = None
            self.input.push(f"{code}\\@leave{{{name}}}")
        else:
            while scopes[-1] is not scope:
                self._close_scope(is_closed=scopes[-1].name.endswith(COMMAND_SCOPE_SUFFIX))
            self._close_scope(is_closed=True)

    def _find_scope(self, name: str) -> EnvironmentScope | None:
        for scope in self.scopes[: -MAX_SCOPE_SEARCH_DEPTH - 1 : -1]:
            if scope.name == name:
                return scope
        return None

    def _close_scope(self, is_closed: bool) -> None:
        scope = self.scopes.pop()
        if scope.on_close:
            scope.on_close(is_closed)
        self.tex.min_depth = scope.outer_min_depth
        self.tex.close_groups(scope.depth)
        if scope.is_list:
            self.lists.end_list()
        self.hooks.run_environment_hook(scope.name, "after")
