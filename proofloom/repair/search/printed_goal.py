"""The variables, hypotheses and target of a goal, read from Lean's printed form."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from proofloom.lean_env.analysis import FailureAnalysis
from proofloom.lean_env.brackets import find_matching_bracket, iter_depths
from proofloom.repair.search.lexing import PART

INTEGER_TYPES = frozenset(("ℕ", "ℤ", "Nat", "Int"))
_NUMBER_TYPES = INTEGER_TYPES | {"ℚ", "ℝ", "ℂ", "Rat", "ℕ+", "ℝ≥0"}
_NUMERAL = re.compile(r"(?<![\w.'^])(?<!\^ )\d+(?![\w.])")
#: A numeral that only arithmetic is likely to contain, or an arithmetic operator on one.
_ARITHMETIC = re.compile(r"(?<![\w.])(?:[2-9]|\d\d)(?![\w.]*\.[^\W\d])|[-+*/^%] \d|\d [-+*/^%]")


@dataclass(frozen=True)
class PrintedGoal:
    variables: dict[str, str]
    """The type of each accessible variable."""
    hypotheses: dict[str, str]
    """The statement of each accessible hypothesis."""
    target: str
    text: str
    """The hypotheses, inaccessible ones included, and the target, one on each line."""

    @cached_property
    def numbers(self) -> list[str]:
        """The variables of a number type that a hypothesis or the target contains."""
        return [
            name
            for name, type_ in self.variables.items()
            if type_ in _NUMBER_TYPES and contains_name(self.text, name)
        ]

    @cached_property
    def integers(self) -> list[str]:
        return [name for name in self.numbers if self.variables[name] in INTEGER_TYPES]

    @cached_property
    def is_arithmetic(self) -> bool:
        has_operator = re.search(r" [-+*/^%∣] ", self.text) is not None
        return bool(_ARITHMETIC.search(self.text) or (self.numbers and has_operator))

    def iter_unused_names(self, stem: str) -> Iterator[str]:
        names = (f"{stem}{index or ''}" for index in count())
        return (name for name in names if name not in self.variables | self.hypotheses)


def parse_goal(analysis: FailureAnalysis) -> PrintedGoal:
    """Return the first goal at the error of `analysis`. It is empty if there is none."""
    printed = (analysis.diagnostic.goal if analysis.diagnostic else "").partition("\n\n")[0]
    proof_names = {local.name for local in analysis.locals if local.is_proof}
    variables, hypotheses, statements, target = {}, {}, [], ""
    for entry in (" ".join(entry.split()) for entry in re.split(r"\n(?! )", printed)):
        names, separator, type_ = entry.partition(" : ")
        if entry.startswith("⊢"):
            target = entry[2:]
            continue
        for name in names.split() if separator else ():
            if name in proof_names:
                hypotheses[name] = type_
            elif "✝" not in name:
                variables[name] = type_
            if name in proof_names or ("✝" in name and re.search("[=≠<≤>≥∣]", type_)):
                statements.append(type_)
    return PrintedGoal(variables, hypotheses, target, "\n".join([*statements, target]))


def contains_name(text: str, name: str) -> bool:
    return re.search(rf"(?<![\w.']){re.escape(name)}(?![\w'✝])", text) is not None


def find_numerals(text: str) -> list[int]:
    """Return the distinct numerals of `text` that are not exponents, in order."""
    return list(dict.fromkeys(int(item) for item in _NUMERAL.findall(text) if len(item) < 19))


def split_at_operator(text: str, operator: str) -> list[str]:
    """Split `text` at each `operator` that is outside brackets and before any binder."""
    parts, start = [], 0
    for index, depth in enumerate(iter_depths(text)):
        if not depth and text[index] in "∀∃":
            break
        if not depth and text.startswith(f" {operator} ", index):
            parts.append(text[start:index])
            start = index + len(operator) + 2
    return [*parts, text[start:]]


def find_right_operands(text: str, operator: str) -> list[str]:
    """Return each distinct identifier, numeral or bracketed term that follows `operator`."""
    operands = []
    for match in re.finditer(rf" {re.escape(operator)} (\(|↑?{PART}(?! [\w(])|\d+)", text):
        stop = find_matching_bracket(text, match.end() - 1) + 1
        operands.append(text[match.start(1) : stop])
    return list(dict.fromkeys(operands))
