"""Handles expansion control, loops, and commands that produce no output."""

import re

from proofloom.papers.latex import macros
from proofloom.papers.latex.engine import MAX_DEPTH, Command, TexEngine
from proofloom.papers.latex.expl3 import translate_expl3
from proofloom.papers.latex.inlining import skip_command
from proofloom.papers.latex.macros import Macro
from proofloom.papers.latex.text import (
    TOKEN_BOUNDARY,
    format_command,
    get_command_name,
    normalize_name,
    split_list,
)

_EXPL_END = re.compile(r"\\ExplSyntaxOff|\Z")
_EXPANDAFTER = re.compile(r"\\expandafter")
_MAX_LOOP_LENGTH = 5000
_FOR = re.compile(r"(\\[A-Za-z@]+)\s*:=")
_FOREACH = re.compile(r"(\\[A-Za-z]+)\s*in\s*\{([^{}]*)\}")
_LETTER_RANGE = re.compile(r"([A-Za-z]),\s*\.\.\.,\s*([A-Za-z])")
_EXPANDABLE_PRIMITIVES = {"csname", "expandafter", "else", "fi", "@nameuse"}
_NO_OP_COMMANDS = """
    relax protect long outer protected global makeatletter makeatother xspace ignorespaces unskip
    ignorespacesafterend leavevmode phantomsection endcsname immediate @empty empty nobreak
    @ctrerr
"""
# Commands that produce no output, keyed by their xparse argument specification.
_IGNORED_COMMANDS_BY_SIGNATURE = {
    "m": """
        typeout pdfstringdefDisableCommands tikzset lstset hypersetup @gobble
        newlength MakeRobust robustify
    """,
    "om": "index todo marginpar",
    "mm": """
        addtocontents markboth crefformat Crefformat PackageWarning ClassWarning setlength
        addtolength newunicodechar DeclareUnicodeCharacter
    """,
    "mmm": "addcontentsline crefname Crefname PackageError ClassError",
    "mmmm": "DeclareMathSymbol",
    "mmmmmmmmm": "newtheoremstyle",
    "omm": "nomenclature",
    "mom": "newcolumntype",
    "mmom": "define@key",
}
_IGNORED_COMMAND_PARAMETERS = {
    name: macros.parse_xparse_parameters(arguments) or []
    for arguments, names in _IGNORED_COMMANDS_BY_SIGNATURE.items()
    for name in names.split()
}


class ExpansionHandler:
    def __init__(self, tex: TexEngine) -> None:
        self.tex = tex
        self.input = tex.input
        self._expandafter_depth = 0
        tex.meanings |= {
            name: Macro("", parameters) for name, parameters in _IGNORED_COMMAND_PARAMETERS.items()
        }
        commands: dict[str, Command] = dict.fromkeys(_NO_OP_COMMANDS.split(), skip_command)
        commands |= {
            "@nameuse": lambda: self.input.push(format_command(tex.read_expanded_argument())),
            "csuse": lambda: self.input.push(format_command(tex.read_expanded_argument())),
            "csname": self._handle_csname,
            "expandafter": self._handle_expandafter,
            "noexpand": lambda: tex.output.append(self.input.read_token() + TOKEN_BOUNDARY),
            "string": lambda: tex.output.append(self.input.read_token() + TOKEN_BOUNDARY),
            "unexpanded": self._handle_unexpanded,
            "expandonce": self._emit_expanded_once,
            "begingroup": self._open_group,
            "endgroup": lambda: tex.close_groups(max(tex.min_depth, tex.depth - 1)),
            **dict.fromkeys(
                ("ExplSyntaxOn", "ProvidesExplPackage", "ProvidesExplClass"), self._handle_expl3
            ),
            "@for": self._handle_for,
            "foreach": self._handle_foreach,
            "forcsvlist": lambda: self._apply_to_list(self.input.read_required()),
            "docsvlist": lambda: self._apply_to_list(r"\do"),
        }
        commands |= {"bgroup": commands["begingroup"], "egroup": commands["endgroup"]}
        tex.install_commands(commands)
        tex.install_commands({"loop": self._handle_loop}, protected=False)

    def _open_group(self) -> None:
        self.tex.depth += 1

    def _handle_expl3(self) -> None:
        code = self.input.read_until_pattern(_EXPL_END) or ""
        self.input.charge_budget(len(code))
        translated_code, skipped_code = translate_expl3(code)
        self.tex.uncertainty.flag_code(skipped_code, "expl3 code is not interpreted")
        self.input.push(translated_code)

    def _handle_loop(self) -> None:
        start = self.input.position
        code = self.input.text[start : start + _MAX_LOOP_LENGTH].partition(r"\repeat")[0]
        self.input.charge_budget(len(code))
        self.tex.uncertainty.flag_code(code, r"\loop is not interpreted")
        self.tex.emit_command("loop")

    def _handle_unexpanded(self) -> None:
        if self.input.consume_pattern(_EXPANDAFTER):
            self._emit_expanded_once()
        else:
            self.tex.output.append(self.input.read_required())

    def _emit_expanded_once(self) -> None:
        text = self.input.read_required()
        macro = self.tex.meanings.get(get_command_name(text))
        text = macro.body if isinstance(macro, Macro) and not macro.parameters else text
        self.input.charge_budget(len(text))
        self.tex.output.append(text)

    def _handle_csname(self) -> None:
        if (name := self.input.read_until(r"\endcsname")) is not None:
            self.input.push(format_command(normalize_name(self.tex.expand_text(name))))

    def _handle_expandafter(self) -> None:
        first = self.input.read_token()
        if self.input.peek() == "\\" and self._expandafter_depth < MAX_DEPTH // 4:
            second = self.input.read_token()
            name = get_command_name(second)
            meaning = self.tex.meanings.get(name)
            self._expandafter_depth += 1
            if isinstance(meaning, Macro):
                self.tex.call_macro(name, meaning)
            elif meaning and name in _EXPANDABLE_PRIMITIVES:
                meaning()
            else:
                self.input.push(second)
            self._expandafter_depth -= 1
        if first == "{":
            # A group must lie within one input frame, so reassemble it.
            first += (self.input.read_until("}") or "") + "}"
        self.input.push(first)

    def _handle_for(self) -> None:
        if variable := self.input.consume_pattern(_FOR):
            items = self.tex.expand_text(self.input.read_until(r"\do") or "").strip("{} \0")
            self.input.push(self._unroll_loop(variable[1], items))

    def _handle_foreach(self) -> None:
        r"""Unroll `\foreach` in the preamble, where it defines macros.

        In the body, emit it unchanged.
        """
        loop = None if self.tex.in_body else self.input.consume_pattern(_FOREACH)
        if loop is None:
            self.tex.emit_command("foreach")
            return
        items = _LETTER_RANGE.sub(
            lambda range_match: ",".join(
                map(chr, range(ord(range_match[1]), ord(range_match[2]) + 1))
            ),
            loop[2],
        )
        self.input.push(f"{{{self._unroll_loop(loop[1], items)}}}")

    def _unroll_loop(self, variable: str, items: str) -> str:
        """Read the loop body, and return a copy for each of `items`, with `variable` defined."""
        values, body = split_list(items), self.input.read_required()
        self.input.charge_budget(len(values) * len(body))
        return "".join(rf"\def{variable}{{{value}}}{body}{TOKEN_BOUNDARY}" for value in values)

    def _apply_to_list(self, handler: str) -> None:
        items = split_list(self.input.read_required())
        self.input.charge_budget(len(items) * len(handler))
        self.input.push("".join(f"{handler}{{{item}}}" for item in items))
