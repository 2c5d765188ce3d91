"""Candidate tactics that close an arithmetic goal, with hints for `nlinarith`."""

import re
from collections.abc import Iterator
from itertools import combinations

from proofloom.lean_env.syntax import mask_comments_and_literals, split_list
from proofloom.repair.search.lexing import TOKEN
from proofloom.repair.search.printed_goal import PrintedGoal, contains_name, find_numerals

#: `nlinarith` multiplies all pairs of its facts, so its time grows quickly with their number.
MAX_HINT_COUNT = 6
_NONLINEAR_TERM = re.compile(r"[^\W\d][\w']*\)* (?:\^|\* \(*↑?[^\W\d])|\) [\^*] [(\w]")


def is_nonlinear(goal: PrintedGoal) -> bool:
    return _NONLINEAR_TERM.search(goal.text) is not None


def generate_arithmetic_tactics(goal: PrintedGoal, proof_text: str) -> Iterator[tuple[str, float]]:
    """Yield the tactics that may close `goal`, each with its cost.

    The hints that `proof_text` gives to `nlinarith` are reused if they are in scope.
    """
    has_only_integers = goal.numbers == goal.integers
    if goal.integers or not goal.numbers:
        yield "omega", 0
    if not any(contains_name(goal.target, name) for name in goal.variables | goal.hypotheses):
        yield "decide", 0.2
        yield "decide +kernel", 0.6
    yield "linarith", 0.2 + 0.6 * has_only_integers
    yield "grind", 0.4
    yield "norm_num", 0.5
    yield "simp_all", 0.9
    yield "norm_num [*]", 1.2
    if re.match(r"0 [<≤]|.* [>≥≠] 0$", goal.target):
        yield "positivity", 0.3
    if is_nonlinear(goal):
        yield "nlinarith", 0.8
        for rank, hints in enumerate(filter(None, _iter_hint_lists(goal, proof_text))):
            yield f"nlinarith [{', '.join(hints[:MAX_HINT_COUNT])}]", 1.2 + 0.4 * rank


def _iter_hint_lists(goal: PrintedGoal, proof_text: str) -> Iterator[list[str]]:
    names = [name for name in goal.numbers if goal.variables[name] in ("ℝ", "ℚ", "ℤ")][:4]
    pairs = list(combinations(names, 2))
    yield [f"sq_nonneg ({left} - {right})" for left, right in pairs]
    constants = [value for value in find_numerals(goal.target) if value][:3]
    yield [f"sq_nonneg ({name} - {value})" for value in constants for name in names]
    yield _find_written_hints(goal, proof_text)
    if len(pairs) == 1:
        terms = (f"{pairs[0][0]} {sign} {pairs[0][1]}" for sign in "-+")
        yield [f"sq_nonneg ({term}{shift})" for term in terms for shift in ("", " - 1", " + 1")]
    else:
        yield [f"sq_nonneg ({left} {sign} {right})" for left, right in pairs for sign in "-+"]
    if len(names) == 3:
        # A symmetric cubic inequality is often a sum of squares with non-negative weights.
        facts = [name for name, statement in goal.hypotheses.items() if " < " in statement]
        weights = [f"(sub_pos.2 {name}).le" for name in facts[-3:]]
        if len(weights) == 3:
            squares = [f"(sq_nonneg ({left} - {right}))" for left, right in pairs]
            for ordered in (weights, weights[::-1]):
                yield [f"mul_nonneg {a} {b}" for a, b in zip(ordered, squares, strict=True)]


def _find_written_hints(goal: PrintedGoal, proof_text: str) -> list[str]:
    code = mask_comments_and_literals(proof_text)
    hints = (
        " ".join(code[start:stop].split())
        for match in re.finditer(r"linarith\s*\[", code)
        for start, stop in split_list(code, match.end() - 1)[0]
    )
    # A short identifier is a local name, which may be out of scope here.
    return [
        hint
        for hint in dict.fromkeys(hints)
        if " " in hint
        and all(
            root in goal.variables | goal.hypotheses
            for token in TOKEN.findall(hint)
            if len(root := token.partition(".")[0]) < 3 and root[:1].isalpha() and root != "by"
        )
    ]
