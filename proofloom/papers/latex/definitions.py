"""Handles the commands that define macros and environments."""

import re
from functools import partial

from proofloom.papers.latex import macros
from proofloom.papers.latex.engine import Command, Meaning, Primitive, TexEngine
from proofloom.papers.latex.macros import ArgumentReader, Macro
from proofloom.papers.latex.stream import InputStream
from proofloom.papers.latex.text import (
    TOKEN_BOUNDARY,
    collapse_whitespace,
    format_command,
    get_command_name,
)

_PARAMETER_TEXT = re.compile(r"(?:[^{}\\]|\\[\s\S]){0,200}+(?=\{)")
_BODY_PARAMETER = re.compile(r"[+!\s]*b[\s\0]*$")
_BODY_CONSUMER = re.compile(r"\\(?:if|let|expandafter)")
# An environment that stores its content in a box, and does not print the box.
_BOX_OPENER = re.compile(r"\\setbox.{0,60}\\bgroup|\\begin\{lrbox\}|\\lrbox", re.S)
_BOX_CLOSER = re.compile(
    r"(?:[\s\0]|\\(?:egroup|endgroup|endlrbox|par|ignorespaces\w*|end\{(?:lrbox|minipage)\}))++"
)
_GLOBAL = re.compile(r"\\global[\s\0]*(?:\\(?:long|protected|expandafter)[\s\0]*)*\\[a-z]+$")


class DefinitionHandler:
    def __init__(self, tex: TexEngine) -> None:
        self.tex = tex
        self.input = tex.input
        commands: dict[str, Command] = {}
        for name in ("def", "gdef", "edef", "xdef", "protected@edef", "protected@xdef"):
            commands[name] = partial(self._handle_def, name[-4:])
        for verb in ("new", "renew", "provide"):
            commands[f"{verb}command"] = partial(self._handle_newcommand, verb, False)
            commands[f"{verb}robustcmd"] = commands[f"{verb}command"]
            commands[f"{verb}environment"] = partial(self._handle_newenvironment, verb, False)
        for verb in ("new", "renew", "provide", "declare"):
            commands[f"{verb.title()}DocumentCommand"] = partial(
                self._handle_newcommand, verb, True
            )
            commands[f"{verb.title()}DocumentEnvironment"] = partial(
                self._handle_newenvironment, verb, True
            )
        for name in ("let", "NewCommandCopy", "RenewCommandCopy", "LetLtxMacro"):
            commands[name] = partial(self._handle_let, name == "let")
        commands |= {
            "DeclareRobustCommand": commands["newcommand"],
            "DeclareMathOperator": self._declare_math_operator,
            "DeclarePairedDelimiter": self._declare_paired_delimiter,
            "NewEnviron": self._handle_new_environ,
            "RenewEnviron": self._handle_new_environ,
            "@namedef": lambda: self.input.push(
                r"\def" + format_command(tex.read_expanded_argument())
            ),
            "csgdef": lambda: self.input.push(
                r"\gdef" + format_command(tex.read_expanded_argument())
            ),
            "csdef": lambda: self.input.push(
                r"\def" + format_command(tex.read_expanded_argument())
            ),
        }
        tex.install_commands(commands)

    def _is_global(self) -> bool:
        position = self.input.position
        return bool(
            self.tex.depth and _GLOBAL.search(self.input.text, max(0, position - 40), position)
        )

    def _handle_def(self, kind: str) -> None:
        is_local = kind in ("def", "edef") and not self._is_global()
        name = get_command_name(self.input.read_token())
        parameters = self.input.consume_pattern(_PARAMETER_TEXT)
        body = self.input.read_argument() if parameters else None
        if name and parameters and body is not None:
            if kind in ("edef", "xdef"):
                body = self.tex.expand_text(body)
            self.tex.define_command(
                name, Macro(body, macros.parse_tex_parameters(parameters[0])), is_local
            )

    def _define_macro(self, verb: str, name: str, macro: Macro | None) -> None:
        # Define new names globally, since the group may be an unknown command's argument.
        is_defined = name in self.tex.meanings
        if name and not (verb == "provide" and is_defined):
            self.tex.define_command(name, macro, local=is_defined or verb == "renew")

    def _handle_newcommand(self, verb: str, is_xparse: bool) -> None:
        self.input.consume_char("*")
        name = get_command_name(self.input.read_required())
        parameters, body = macros.read_parameters(self.input, is_xparse), self.input.read_required()
        if parameters is None:
            self._flag_definition(name, body)
        self._define_macro(verb, name, None if parameters is None else Macro(body, parameters))

    def _handle_newenvironment(self, verb: str, is_xparse: bool) -> None:
        self.input.consume_char("*")
        name = self.tex.read_expanded_argument()
        if is_xparse:
            specification, body_count = _BODY_PARAMETER.subn("", self.input.read_required())
            parameters = macros.parse_xparse_parameters(specification)
        else:
            parameters, body_count = macros.read_parameters(self.input, False), 0
        opening_code, closing_code = self.input.read_required(), self.input.read_required()
        if parameters is None:
            self._flag_definition(name, opening_code + closing_code)
        elif body_count:
            code = re.sub(
                rf"(?<!#)#{len(parameters) + 1}",
                lambda _: r"\BODY" + TOKEN_BOUNDARY,
                opening_code + TOKEN_BOUNDARY + closing_code,
            )
            self._define_body_environment(verb, name, parameters, code)
        elif _BOX_OPENER.search(opening_code) and _BOX_CLOSER.fullmatch(closing_code):
            self._define_body_environment(verb, name, parameters, r"\@discard{\BODY}")
        else:
            self._define_macro(verb, name, Macro(opening_code, parameters))
            # Only xparse passes the arguments to the closing code.
            self._define_macro(
                verb, "end" + name, Macro(closing_code, parameters if is_xparse else ())
            )

    def _flag_definition(self, name: str, code: str) -> None:
        self.tex.uncertainty.flag_code(code, f"the parameters of {name} are not interpreted")

    def _handle_new_environ(self) -> None:
        name = self.tex.read_expanded_argument()
        parameters, code = macros.read_parameters(self.input, False), self.input.read_required()
        if parameters is not None:
            self._define_body_environment("new", name, parameters, code)

    def _define_body_environment(
        self, verb: str, name: str, parameters: list[ArgumentReader], code: str
    ) -> None:
        r"""Define an environment whose `code` receives the content as `\BODY`."""
        opening_code, body_marker, closing_code = code.partition(r"\BODY")
        if (
            not body_marker
            or r"\BODY" in closing_code
            or _BODY_CONSUMER.search(opening_code)
            or opening_code.count("{") != opening_code.count("}")
        ):
            opening_code, closing_code = rf"\@withbody{{{code}}}", ""
        self._define_macro(verb, name, Macro(opening_code, parameters))
        self._define_macro(verb, "end" + name, Macro(closing_code, parameters))

    def _declare_math_operator(self) -> None:
        star = "*" if self.input.consume_char("*") else ""
        name, text = get_command_name(self.input.read_required()), self.input.read_required()
        self._define_macro("new", name, Macro(rf"\operatorname{star}{{{text}}}"))

    def _declare_paired_delimiter(self) -> None:
        name, left, right = (self.input.read_required() for _ in range(3))
        parameters = macros.parse_xparse_parameters("som") or ()
        self._define_macro("new", get_command_name(name), Macro(f"{left}#3{right}", parameters))

    def _handle_let(self, is_primitive: bool) -> None:
        is_local = not self._is_global()
        read_operand = InputStream.read_token if is_primitive else InputStream.read_required
        name = get_command_name(read_operand(self.input))
        self.input.consume_char("=")
        token = read_operand(self.input)
        if token == r"\csname":
            token = format_command(
                collapse_whitespace(
                    self.tex.expand_text(self.input.read_until(r"\endcsname") or "")
                )
            )
        target_name = get_command_name(token)
        meaning: Meaning | None = self.tex.meanings.get(target_name)
        if target_name == "relax" or target_name.lower().endswith("undefined"):
            meaning = None
        elif target_name in ("empty", "@empty"):
            meaning = Macro("")
        elif meaning is None:
            meaning = Primitive(self.tex, token)
        if name:
            self.tex.define_command(name, meaning, is_local)
