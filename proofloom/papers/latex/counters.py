"""Implements LaTeX counters and parses numeric arguments."""

import re
from collections.abc import Callable
from functools import lru_cache, partial

from proofloom.papers.latex.engine import Command, TexEngine
from proofloom.papers.latex.macros import Macro
from proofloom.papers.latex.text import (
    TOKEN_BOUNDARY,
    collapse_whitespace,
    format_command,
    get_command_name,
)
from proofloom.papers.latex.uncertainty import ALL_COUNTERS

_MAX_COUNTER_VALUE = 2**31
_DIGITS = re.compile(r"\d{1,10}")
_VALUE_AHEAD = re.compile(r"(?=\d|\\(?:z@|@ne|m@ne)(?![A-Za-z@]))")
_FORMAT_PART = re.compile(
    r"([\w.-]+)|\\(arabic|[Rr]oman|[Aa]lph)\{([A-Za-z@]+)\}|\\(the[A-Za-z]++|@thmcountersep)(?![A-Za-z@])"
)
_MAX_FORMAT_DEPTH = 6
_BY_KEYWORD = re.compile(r"by")
_CONSTANTS = {"z@": 0, "@ne": 1, "tw@": 2, "thr@@": 3, "m@ne": -1}
_ROMAN_NUMERALS = list(
    zip(
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"),
        strict=True,
    )
)


def _clamp_value(value: int) -> int:
    return max(-_MAX_COUNTER_VALUE, min(value, _MAX_COUNTER_VALUE))


def _format_roman(value: int) -> str:
    text, value = "", value if 0 < value < 10_000 else 0
    for numeral_value, letters in _ROMAN_NUMERALS:
        count, value = divmod(value, numeral_value)
        text += letters * count
    return text


def _format_letter(value: int) -> str:
    return chr(96 + value) if 1 <= value <= 26 else ""


_FORMATTERS: dict[str, Callable[[int], str]] = {
    "arabic": str,
    "roman": _format_roman,
    "Roman": lambda value: _format_roman(value).upper(),
    "alph": _format_letter,
    "Alph": lambda value: _format_letter(value).upper(),
}


def format_number(style: str, value: int) -> str:
    """Return `value` as the LaTeX counter command `style`, such as `roman`, prints it."""
    return _FORMATTERS[style](value)


@lru_cache(maxsize=1024)
def _parse_format(code: str) -> list[tuple[str, str, str, str]] | None:
    """Return the matches of `_FORMAT_PART` that make up `code`, or None if there is other code."""
    return None if len(code) > 200 or _FORMAT_PART.sub("", code) else _FORMAT_PART.findall(code)


class Counter:
    r"""The meaning of `\c@name`: a mutable value that `\let` can alias, as in TeX."""

    def __init__(self, counters: "CounterHandler") -> None:
        self.value = 0
        self.dependent_names: set[str] = set()
        self._counters = counters

    def __call__(self) -> None:
        stream = self._counters.tex.input
        if stream.consume_char("=") or stream.consume_pattern(_VALUE_AHEAD):
            self.value = self._counters.read_number()


class CounterHandler:
    def __init__(self, tex: TexEngine) -> None:
        self.tex = tex
        self.input = tex.input
        self.read_counters: set[Counter] = set()
        """The counters whose values were used since this set was last cleared."""
        self._is_exact = True
        """False after reading a number that could not be evaluated."""
        commands: dict[str, Command] = {
            "newcounter": lambda: self.create_counter(
                tex.read_expanded_argument(), self.input.read_optional()
            ),
            "@definecounter": lambda: self.create_counter(tex.read_expanded_argument()),
            "newcount": lambda: tex.define_command(
                get_command_name(self.input.read_token()), Counter(self), False
            ),
            "newaliascnt": lambda: self.alias_counter(
                tex.read_expanded_argument(), tex.read_expanded_argument(), is_format_copied=True
            ),
            "setcounter": partial(self._assign_counter, False),
            "addtocounter": partial(self._assign_counter, True),
            "stepcounter": lambda: self.step_counter(tex.read_expanded_argument()),
            "refstepcounter": lambda: self.step_counter(tex.read_expanded_argument()),
            "numberwithin": self._handle_counterwithin,
            "counterwithin": self._handle_counterwithin,
            "counterwithout": self._handle_counterwithout,
            "@addtoreset": partial(self._update_reset_list, set.add),
            "@removefromreset": partial(self._update_reset_list, set.discard),
            "setcounterref": lambda: tex.uncertainty.flag_counter(
                tex.read_expanded_argument(), r"\setcounterref is not interpreted"
            ),
            "advance": self._handle_advance,
            "value": lambda: self.input.push(format_command("c@" + tex.read_expanded_argument())),
            "the": self._handle_the,
            "number": partial(self._emit_number, str),
            "romannumeral": partial(self._emit_number, _format_roman),
        }
        for name, style in _FORMATTERS.items():
            commands[name] = partial(self._emit_counter, style)
            commands["@" + name] = partial(self._emit_number, style)
        tex.install_commands(commands)

    def __getitem__(self, name: str) -> Counter:
        counter = self.tex.meanings.get("c@" + name)
        if not isinstance(counter, Counter):
            counter = self.tex.meanings["c@" + name] = Counter(self)
        return counter

    def create_counter(self, name: str, within: str | None = None) -> None:
        self.tex.meanings["c@" + name] = Counter(self)
        self.set_format(name, rf"\arabic{{{name}}}")
        if within:
            self[collapse_whitespace(self.tex.expand_text(within))].dependent_names.add(name)

    def alias_counter(self, name: str, target_name: str, is_format_copied: bool = False) -> None:
        """Make `name` share the counter `target_name`.

        If `is_format_copied`, later changes to the target's format do not apply to `name`.
        """
        if name != target_name:
            self.tex.meanings["c@" + name] = self[target_name]
            target_format = self.tex.meanings.get("the" + target_name)
            if is_format_copied and isinstance(target_format, Macro):
                self.set_format(name, target_format.body)
            else:
                self.set_format(name, format_command("the" + target_name))

    def set_format(self, name: str, code: str) -> None:
        self.tex.define_command("the" + name, Macro(code), local=False)

    def nest_counter(
        self, name: str, parent: str, style: str = r"\arabic", separator: str = "."
    ) -> None:
        self._flag_if_in_argument(name)
        self[parent].dependent_names.add(name)
        self.set_format(name, f"{format_command('the' + parent)}{separator}{style}{{{name}}}")

    def step_counter(self, name: str) -> None:
        """Increment the counter `name`, and reset all counters nested within it."""
        counter = self[name]
        counter.value += 1
        if counter.dependent_names:
            self.reset_dependents(name)

    def reset_dependents(self, name: str) -> None:
        for dependent in self._list_dependents(self[name]):
            dependent.value = 0

    def _list_dependents(self, counter: Counter) -> set[Counter]:
        """Return the other counters that stepping `counter` resets."""
        seen, pending_names = {counter}, list(counter.dependent_names)
        while pending_names:
            if (dependent := self[pending_names.pop()]) not in seen:
                seen.add(dependent)
                pending_names += dependent.dependent_names
        self.input.charge_budget(10 * len(seen))
        return seen - {counter}

    def _read_value(self, counter: Counter) -> int:
        self.read_counters.add(counter)
        return counter.value

    def _flag_if_in_argument(self, name: str) -> None:
        if self.tex.depth > self.tex.min_depth:
            self.tex.flag_if_in_argument(name)

    def find_uncertainty(self) -> str | None:
        """Return why a number that was made from `read_counters` may be wrong, or None."""
        reasons = self.tex.uncertainty.reasons if self.read_counters else {}
        self.input.charge_budget(len(reasons))
        for name, reason in reasons.items():
            counter = self.tex.meanings.get("c@" + name)
            if name == ALL_COUNTERS or (
                isinstance(counter, Counter)
                and self.read_counters & {counter, *self._list_dependents(counter)}
            ):
                return reason
        return None

    def format_counter(self, name: str) -> str:
        r"""Return the current expansion of `\the<name>`, as LaTeX."""
        if "the" + name not in self.tex.meanings:
            return str(self._read_value(self[name]))
        text = self._format_directly("the" + name, _MAX_FORMAT_DEPTH)
        return self.tex.expand_text(format_command("the" + name)) if text is None else text

    def _format_directly(self, name: str, max_depth: int) -> str | None:
        """Return the expansion of the macro `name` if it only joins counters, or else None.

        This is several times faster than the engine.
        """
        macro = self.tex.meanings.get(name)
        if not (isinstance(macro, Macro) and max_depth) or macro.parameters:
            return None
        if (parts := _parse_format(macro.body)) is None:
            return None
        text = ""
        for literal, style, counter, macro_name in parts:
            if macro_name:
                if (part := self._format_directly(macro_name, max_depth - 1)) is None:
                    return None
                text += part
            elif style and not isinstance(self.tex.meanings.get(style), Macro):
                text += _FORMATTERS[style](self._read_value(self[counter]))
            elif style:
                return None
            text += literal
        self.input.charge_budget(40 + len(text))
        return text + TOKEN_BOUNDARY

    def read_number(self, depth: int = 0) -> int:
        """Read a number from the input as TeX does. Return 0 if it cannot be evaluated."""
        sign = -1 if self.input.consume_char("-") else 1
        self.input.consume_char("+")
        if digits := self.input.consume_pattern(_DIGITS):
            return sign * int(digits[0])
        if depth > 20 or self.input.peek() not in ("\\", "{"):
            self._is_exact = False
            return 0
        if self.input.peek() == "{":
            return sign * self.evaluate_expression(self.input.read_required(), depth + 1)
        name = get_command_name(self.input.read_token())
        meaning = self.tex.meanings.get(name)
        if isinstance(meaning, Counter):
            return sign * self._read_value(meaning)
        if isinstance(meaning, Macro):
            self.tex.call_macro(name, meaning)
        elif name in ("value", "arabic"):
            return sign * self._read_value(self[self.tex.read_expanded_argument()])
        elif name == "numexpr":
            return sign * self._read_sum(depth + 1)
        elif name in ("csname", "@nameuse", "csuse") and meaning:
            meaning()
        elif name not in ("the", "number"):
            self._is_exact &= name in _CONSTANTS
            return sign * _CONSTANTS.get(name, 0)
        return sign * self.read_number(depth + 1)

    def _read_sum(self, depth: int) -> int:
        total = self._read_product(depth)
        while self.input.peek() in ("+", "-"):
            total += self._read_product(depth)
        return total

    def _read_product(self, depth: int) -> int:
        product = self.read_number(depth)
        while self.input.consume_char("*"):
            product = _clamp_value(product * self.read_number(depth))
        return product

    def evaluate_expression(self, text: str, depth: int = 0) -> int:
        """Return the value of `text`, which is a number or a sum."""
        stack_depth = len(self.input.stack)
        self.input.push(text, "")
        total = self._read_sum(depth)
        self._is_exact &= self.input.peek() != "/"
        while len(self.input.stack) > stack_depth:
            self.input.pop()
        return total

    def _assign_counter(self, is_increment: bool) -> None:
        name, self._is_exact = self.tex.read_expanded_argument(), True
        counter = self[name]
        value = self.evaluate_expression(self.input.read_required())
        counter.value = _clamp_value(value + (counter.value if is_increment else 0))
        self._flag_if_in_argument(name)
        if not self._is_exact:
            self.tex.uncertainty.flag_counter(name, f"a value of counter {name} is not evaluated")

    def _handle_advance(self) -> None:
        counter = self.tex.meanings.get(get_command_name(self.input.read_token()))
        if isinstance(counter, Counter):
            self.input.consume_pattern(_BY_KEYWORD)
            counter.value = _clamp_value(counter.value + self.read_number())

    def _handle_counterwithin(self) -> None:
        is_starred, style = self.input.consume_char("*"), self.input.read_optional()
        name, parent = self.tex.read_expanded_argument(), self.tex.read_expanded_argument()
        if is_starred:
            self[parent].dependent_names.add(name)
        else:
            self.nest_counter(name, parent, style or r"\arabic")

    def _handle_counterwithout(self) -> None:
        is_starred, name = self.input.consume_char("*"), self.tex.read_expanded_argument()
        self[self.tex.read_expanded_argument()].dependent_names.discard(name)
        if not is_starred:
            self.set_format(name, rf"\arabic{{{name}}}")

    def _update_reset_list(self, update: Callable[[set[str], str], None]) -> None:
        name = self.tex.read_expanded_argument()
        self._flag_if_in_argument(name)
        update(self[self.tex.read_expanded_argument()].dependent_names, name)

    def _emit_counter(self, formatter: Callable[[int], str]) -> None:
        # List labels use `\alph*`, which has no counter argument.
        if self.input.peek() == "{":
            value = self._read_value(self[self.tex.read_expanded_argument()])
            self.tex.output.append(formatter(value) + TOKEN_BOUNDARY)
        else:
            self.tex.output.append(formatter(1))
            self.input.consume_char("*")

    def _emit_number(self, formatter: Callable[[int], str]) -> None:
        self.tex.output.append(formatter(self.read_number()) + TOKEN_BOUNDARY)

    def _handle_the(self) -> None:
        token = self.input.read_token()
        self.input.push(token)
        name = get_command_name(token)
        if name in ("value", "numexpr") or isinstance(self.tex.meanings.get(name), Counter):
            self._emit_number(str)
        else:
            self.tex.emit_command("the")
