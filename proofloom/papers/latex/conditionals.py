r"""Evaluates TeX's `\if..\else..\fi`, and LaTeX tests that take their branches as arguments."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from proofloom.papers.latex import macros
from proofloom.papers.latex.counters import CounterHandler
from proofloom.papers.latex.engine import Command, Primitive, TexEngine
from proofloom.papers.latex.macros import Macro
from proofloom.papers.latex.stream import GROUP, Span
from proofloom.papers.latex.text import collapse_whitespace, get_command_name, normalize_name
from proofloom.papers.latex.vocabulary import PRESERVED_COMMANDS

Predicate = Callable[[], bool]
StringTest = Callable[[str, str], bool]

_CONDITIONAL_TOKEN = re.compile(
    r"\\(?:\\|(?:newif|let|def)\s*\\if[A-Za-z@]*+|(if[A-Za-z@]*+|else|fi|or|repeat)(?![A-Za-z@]))"
)
_IFNEXTCHAR_ARGUMENTS = re.compile(
    rf"(\\(?:[A-Za-z@]++|[^\x01])|[^\s\0\\{{}}])[ \0]*+({GROUP.pattern})[ \0]*+({GROUP.pattern})"
)
_NESTED_IFNEXTCHAR = re.compile(rf"\0*\\@ifnextchar(?![A-Za-z@]){_IFNEXTCHAR_ARGUMENTS.pattern}")
_COMPARISON_OPERATORS = {"<": operator.lt, ">": operator.gt, "=": operator.eq}
_COMPARISON = re.compile(r"([^<>=]*)([<>=])(.*)", re.S)
_MAX_BRANCH_LENGTH = 20_000
_TRUE_SWITCHES = ("true", "pdf", "pdftex", "PDFTeX", "mmode", "hmode")
_DECIMAL = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)", re.ASCII)


def _parse_decimal(text: str) -> float | str:
    """Return the value of `text`, or `text` itself if it is not a decimal number."""
    return float(text.replace(",", ".")) if _DECIMAL.fullmatch(text) else text


#: The tests of xstring, in which an empty pattern occurs in no text.
_STRING_TESTS: dict[str, StringTest] = {
    "IfStrEq": operator.eq,
    "IfEq": lambda text, pattern: _parse_decimal(text) == _parse_decimal(pattern),
    "IfSubStr": lambda text, pattern: bool(pattern) and pattern in text,
    "IfBeginWith": lambda text, pattern: bool(pattern) and text.startswith(pattern),
    "IfEndWith": lambda text, pattern: bool(pattern) and text.endswith(pattern),
}


@dataclass(frozen=True, slots=True)
class Conditional:
    r"""The meaning of a conditional command that is closed by `\fi`."""

    handler: "ConditionalHandler"
    predicate: Predicate

    def __call__(self) -> None:
        self.handler.enter_branch(0 if self.predicate() else 1, ("else",))


class ConditionalHandler:
    def __init__(self, tex: TexEngine, counters: CounterHandler) -> None:
        self.tex = tex
        self.input = tex.input
        self.counters = counters
        self._open_count = 0
        self._true, self._false = Conditional(self, lambda: True), Conditional(self, lambda: False)
        tex.on_unknown_if = self._handle_unknown_if
        tex.install_commands({"if" + name: self._true for name in _TRUE_SWITCHES}, protected=False)
        predicates: dict[str, Predicate] = {
            "ifx": self._evaluate_ifx,
            "if": self._evaluate_if,
            "ifnum": self._evaluate_ifnum,
            "ifodd": lambda: counters.read_number() % 2 == 1,
            "ifdefined": lambda: self._is_defined(get_command_name(self.input.read_token())),
            "ifcsname": lambda: self._is_defined(
                tex.expand_text(self.input.read_until(r"\endcsname") or "")
            ),
        }
        commands: dict[str, Command] = {
            command_name: Conditional(self, predicate)
            for command_name, predicate in predicates.items()
        }
        commands |= {
            "iftrue": self._true,
            "iffalse": self._false,
            "ifcase": lambda: self.enter_branch(counters.read_number(), ("or", "else")),
            "unless": self._handle_unless,
            "else": self._handle_else,
            "fi": self._handle_fi,
            "newif": self._handle_newif,
            "@ifnextchar": self._handle_ifnextchar,
        }
        for name in ("setboolean", "setbool", "settoggle"):
            commands[name] = lambda: self._set_switch(
                tex.read_expanded_argument(), tex.read_expanded_argument().lower() == "true"
            )
        for kind in ("bool", "toggle"):
            commands[kind + "true"] = lambda: self._set_switch(tex.read_expanded_argument(), True)
            commands[kind + "false"] = lambda: self._set_switch(tex.read_expanded_argument(), False)
        tex.install_commands(commands)
        tex.install_commands({"or": self._handle_else, "repeat": self._handle_fi}, protected=False)
        self._install_argument_conditionals()

    def _install_argument_conditionals(self) -> None:
        tex, read_argument = self.tex, self.input.read_required
        predicates: dict[str, Predicate] = {
            "ifthenelse": lambda: self._evaluate_ifthen(read_argument()),
            "@ifundefined": lambda: not self._is_defined(tex.read_expanded_argument()),
            "ifcsundef": lambda: not self._is_defined(tex.read_expanded_argument()),
            "ifcsdef": lambda: self._is_defined(tex.read_expanded_argument()),
            "ifundef": lambda: not self._is_defined(get_command_name(read_argument())),
            "ifdef": lambda: self._is_defined(get_command_name(read_argument())),
            "ifbool": lambda: self._is_switch_set(tex.read_expanded_argument()),
            "iftoggle": lambda: self._is_switch_set(tex.read_expanded_argument()),
            "notbool": lambda: not self._is_switch_set(tex.read_expanded_argument()),
            "nottoggle": lambda: not self._is_switch_set(tex.read_expanded_argument()),
            "ifstrequal": lambda: (
                collapse_whitespace(read_argument()) == collapse_whitespace(read_argument())
            ),
            "ifdefstring": lambda: (
                tex.read_expanded_argument() == collapse_whitespace(read_argument())
            ),
            "ifdefempty": lambda: not tex.read_expanded_argument(),
            "ifstrempty": lambda: not collapse_whitespace(read_argument()),
            "ifblank": lambda: not collapse_whitespace(read_argument()),
            "@ifempty": lambda: not collapse_whitespace(read_argument()),
            "@ifmtarg": lambda: not collapse_whitespace(read_argument()),
        }
        predicates |= {
            name: partial(self._evaluate_string_test, test) for name, test in _STRING_TESTS.items()
        }
        commands: dict[str, Command] = {
            command_name: partial(self.select_argument_branch, command_predicate)
            for command_name, command_predicate in predicates.items()
        }
        commands["@ifstar"] = self._handle_ifstar
        commands["IfStrEqCase"] = partial(self._select_case, _STRING_TESTS["IfStrEq"])
        commands["IfEqCase"] = partial(self._select_case, _STRING_TESTS["IfEq"])
        xparse_predicates: dict[str, Predicate] = {
            "IfNoValue": lambda: collapse_whitespace(read_argument()) == macros.NO_VALUE,
            "IfValue": lambda: collapse_whitespace(read_argument()) != macros.NO_VALUE,
            "IfBoolean": lambda: collapse_whitespace(read_argument()) == macros.TRUE,
            "IfBlank": lambda: not collapse_whitespace(read_argument()),
        }
        for name, predicate in xparse_predicates.items():
            commands |= {
                name + branches: partial(self.select_argument_branch, predicate, branches)
                for branches in ("TF", "T", "F")
            }
        tex.install_commands(commands, protected=False)

    def select_argument_branch(self, predicate: Predicate, branches: str = "TF") -> None:
        """Read one argument per letter of `branches`, and push the one `predicate` selects."""
        selected_branch = "T" if predicate() else "F"
        self.input.push(
            {branch: self.input.read_required() for branch in branches}.get(selected_branch, "")
        )

    def _evaluate_string_test(self, test: StringTest) -> bool:
        self.input.consume_char("*")
        occurrence = self.counters.evaluate_expression(self.input.read_optional() or "1")
        text, pattern = self.tex.read_expanded_argument(), self.tex.read_expanded_argument()
        return test(text, pattern) and (occurrence <= 1 or text.count(pattern) >= occurrence)

    def _select_case(self, test: StringTest) -> None:
        r"""Push the code of the first case that matches, as in `\IfEqCase{a}{{a}{code}}[else]`."""
        self.input.consume_char("*")
        text, cases = self.tex.read_expanded_argument(), self.input.read_required()
        selected_code = self.input.read_optional() or ""
        self.input.push(cases, "")
        while self.input.peek() == "{":
            pattern, code = self.tex.read_expanded_argument(), self.input.read_argument()
            if code is None or test(text, pattern):
                selected_code = code or ""
                break
        self.input.pop()
        self.input.push(selected_code)

    def enter_branch(self, index: int, separators: tuple[str, ...]) -> None:
        """Enter a conditional and skip its first `index` branches, which `separators` delimit."""
        self._open_count += 1
        while index and (terminator := self._skip_branch(separators)):
            self._open_count -= terminator in ("fi", "repeat")
            index = index - 1 if terminator == "or" else 0

    def _skip_branch(self, separators: tuple[str, ...]) -> str | None:
        """Skip to the end of the current branch, and return the name of the terminating command."""
        depth, terminator = 0, None

        def find_terminator(text: str, position: int) -> Span | None:
            nonlocal depth, terminator
            for match in _CONDITIONAL_TOKEN.finditer(text, position):
                name = match[1] or ""
                is_closing = name in ("fi", "repeat")
                if not depth and (is_closing or name in separators):
                    terminator = name
                    return match.span()
                depth += (
                    self._is_conditional(name, text[match.end() : match.end() + 1]) - is_closing
                )
            return None

        self.input.read_until_span(find_terminator)
        return terminator

    def _is_conditional(self, name: str, next_char: str) -> bool:
        if (meaning := self.tex.meanings.get(name)) is not None:
            return isinstance(meaning, Conditional) or name == "ifcase"
        return name.startswith("if") and name != "iff" and next_char != "{"

    def _handle_unknown_if(self, name: str) -> None:
        r"""Evaluate the undefined switch `name` as false, the initial value from `\newif`."""
        if self._is_conditional(
            name, self.input.text[self.input.position : self.input.position + 1]
        ):
            start = self.input.position
            branches = self.input.text[start : start + _MAX_BRANCH_LENGTH].partition(r"\fi")[0]
            self.tex.uncertainty.flag_code(branches, rf"the switch \{name} is not defined")
            self.input.charge_budget(len(branches))
            self._false()
        else:
            self.tex.emit_command(name)

    def _handle_else(self) -> None:
        if self._open_count:
            self._skip_branch(())
            self._handle_fi()

    def _handle_fi(self) -> None:
        self._open_count = max(0, self._open_count - 1)

    def _handle_unless(self) -> None:
        meaning = self.tex.meanings.get(get_command_name(self.input.read_token()))
        self.enter_branch(int(isinstance(meaning, Conditional) and meaning.predicate()), ("else",))

    def _handle_newif(self) -> None:
        name = get_command_name(self.input.read_required())[2:]
        self._set_switch(name, False)
        self.tex.define_command(name + "true", partial(self._set_switch, name, True), local=False)
        self.tex.define_command(name + "false", partial(self._set_switch, name, False), local=False)

    def _set_switch(self, name: str, value: bool) -> None:
        self.tex.define_command("if" + name, self._true if value else self._false, local=False)

    def _is_switch_set(self, name: str) -> bool:
        return self.tex.meanings.get("if" + name) is self._true

    def _is_defined(self, name: str) -> bool:
        name = collapse_whitespace(name)
        if name == "chapter":
            return "thechapter" in self.tex.meanings
        return name in self.tex.meanings or name in PRESERVED_COMMANDS or name == "pdfoutput"

    def _read_ifx_operand(self) -> object:
        token = self.input.read_token()
        name = get_command_name(token)
        meaning = self.tex.meanings.get(name)
        if name in ("empty", "@empty"):
            return ("macro", "")
        if isinstance(meaning, Macro):
            return ("macro", collapse_whitespace(meaning.body))
        if isinstance(meaning, Primitive):
            return meaning.text
        if name and (name == "relax" or not self._is_defined(name)):
            return token if name == "\\" else None
        return meaning or token

    def _evaluate_ifx(self) -> bool:
        return self._read_ifx_operand() == self._read_ifx_operand()

    def _evaluate_if(self) -> bool:
        characters: list[str] = []
        while len(characters) < 2 and (token := self.input.read_token()):
            if get_command_name(token) == "detokenize":
                characters += collapse_whitespace(self.input.read_required())[:2]
            elif isinstance(self.tex.meanings.get(get_command_name(token)), Macro):
                characters += collapse_whitespace(self.tex.expand_text(token))[:2]
            else:
                characters.append(token[0])
        return len(set(characters[:2])) == 1

    def _evaluate_ifnum(self) -> bool:
        left = self.counters.read_number()
        for sign, compare in _COMPARISON_OPERATORS.items():
            if self.input.consume_char(sign):
                return bool(compare(left, self.counters.read_number()))
        return False

    def _handle_ifstar(self) -> None:
        true_branch, false_branch = self.input.read_required(), self.input.read_required()
        self.input.push(true_branch if self.input.consume_char("*") else false_branch)

    def _handle_ifnextchar(self) -> None:
        stream = self.input
        if arguments := _IFNEXTCHAR_ARGUMENTS.match(stream.text, stream.position):
            stream.position = arguments.end()
            token, true_branch, false_branch = arguments[1], arguments[2][1:-1], arguments[3][1:-1]
        else:
            token, true_branch, false_branch = (stream.read_required() for _ in range(3))
        char = stream.peek()
        # Tests are often chained, and this loop needs no input frame for each.
        while char != ("{" if token == r"\bgroup" else token):
            if not (arguments := _NESTED_IFNEXTCHAR.fullmatch(false_branch)):
                stream.push(false_branch)
                return
            stream.charge_budget(len(false_branch))
            token, true_branch, false_branch = arguments[1], arguments[2][1:-1], arguments[3][1:-1]
        stream.push(true_branch)

    def _evaluate_ifthen(self, expression: str) -> bool:
        def evaluate_literal(literal: str) -> bool:
            *negations, atom = re.split(r"\\(?:not|NOT)\b", literal)
            return self._evaluate_atom(atom.strip()) != (len(negations) % 2 == 1)

        alternatives = re.split(r"\\(?:or|OR)\b", re.sub(r"\\[()]", "", expression))
        return any(
            all(map(evaluate_literal, re.split(r"\\(?:and|AND)\b", part))) for part in alternatives
        )

    def _evaluate_atom(self, expression: str) -> bool:
        if comparison := not expression.startswith(r"\equal") and _COMPARISON.match(expression):
            left, right = map(self.counters.evaluate_expression, comparison.group(1, 3))
            return bool(_COMPARISON_OPERATORS[comparison[2]](left, right))
        self.input.push(expression[1:-1] if expression[:1] == "{" else expression, "")
        name, first, second = (
            get_command_name(self.input.read_token()),
            self.input.read_required(),
            self.tex.read_expanded_argument(),
        )
        self.input.pop()
        if name == "isundefined":
            return not self._is_defined(get_command_name(first))
        first = normalize_name(self.tex.expand_text(first))
        return self._is_switch_set(first) if name == "boolean" else first == second
