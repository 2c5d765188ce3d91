"""Steps that bring an arithmetic goal into a form that a decision procedure can close."""

import re
from collections.abc import Callable, Iterator
from math import isqrt
from typing import NamedTuple

from proofloom.repair.search.lexing import PART
from proofloom.repair.search.moves.arithmetic import is_nonlinear
from proofloom.repair.search.printed_goal import (
    PrintedGoal,
    contains_name,
    find_numerals,
    find_right_operands,
    split_at_operator,
)

#: The most values that one enumeration of an integer's range may try.
MAX_ENUMERATED_VALUES = 70
#: The most cases that the kernel may evaluate. It cannot be interrupted by a heartbeat limit.
MAX_DECIDED_CASES = 6000


class Preparation(NamedTuple):
    steps: tuple[str, ...]
    cost: float
    splits_goal: bool = False


PreparationIterator = Iterator[Preparation]


def introduce_binders(goal: PrintedGoal) -> PreparationIterator:
    if goal.target.startswith("∀") or len(split_at_operator(goal.target, "→")) > 1:
        yield Preparation(("intros",), 0.2)
    elif len(split_at_operator(goal.target, "∧")) > 1 or " ↔ " in goal.target:
        yield Preparation(("constructor" if " ↔ " in goal.target else "and_intros",), 0.3, True)
    elif goal.target.startswith("¬") or len(split_at_operator(goal.target, "≠")) > 1:
        yield Preparation((f"intro {next(goal.iter_unused_names('h'))}",), 0.6)


def unpack_hypotheses(goal: PrintedGoal) -> PreparationIterator:
    """Yield steps that name the witnesses of existential hypotheses, or split conjunctions."""
    witnesses, facts = goal.iter_unused_names("k"), goal.iter_unused_names("hk")
    steps, conjunctions = [], []
    for name, statement in goal.hypotheses.items():
        if subject := re.fullmatch(
            rf"(?:Even|Odd|\S+ ∣) ({PART})|∃ {PART}, .* = ({PART})", statement
        ):
            is_variable = (subject[1] or subject[2]) in goal.numbers
            steps.append(
                f"obtain ⟨{next(witnesses)}, {'rfl' if is_variable else next(facts)}⟩ := {name}"
            )
        elif statement.startswith(("∃", "Even ", "Odd ")):
            steps.append(f"obtain ⟨{next(witnesses)}, {next(facts)}⟩ := {name}")
        elif len(parts := split_at_operator(statement, "∧")) > 1 and " ↔ " not in statement:
            conjunctions.append(f"obtain ⟨{', '.join(next(facts) for _ in parts)}⟩ := {name}")
    if steps:
        yield Preparation(tuple(steps[:3]), 0.4)
    if len(steps) > 1:
        yield from (Preparation((step,), 1.2) for step in (steps[0], steps[-1]))
    if conjunctions:
        yield Preparation(tuple(conjunctions[:3]), 0.5 if " / " in goal.text else 1)


def apply_equations(goal: PrintedGoal) -> PreparationIterator:
    """Yield steps that substitute variables, or use the equations that define functions."""
    equations = (split_at_operator(statement, "=") for statement in goal.hypotheses.values())
    if any(len(sides) == 2 and sides[0] in goal.variables for sides in equations):
        yield Preparation(("subst_vars",), 0.3)
    rules = {name: text for name, text in goal.hypotheses.items() if text.startswith("∀")}
    if definitions := [name for name, text in rules.items() if " = " in text]:
        yield Preparation((f"simp only [{', '.join(definitions)}] at *",), 0.3)
        if any(" → " in rules[name] for name in definitions):
            yield Preparation((f"simp (disch := grind) only [{', '.join(definitions)}]",), 0.6)
    unary_rules = [name for name, text in rules.items() if re.match(rf"∀ \({PART} : [ℕℤℝ]\)", text)]
    arguments = re.findall(rf"(?<![\w.])({PART}) (\d+)\b", goal.text)
    values = sorted({int(value) for head, value in arguments if head in goal.variables} | {0, 1})
    for name in unary_rules[:2]:
        yield Preparation(tuple(f"have := {name} {value}" for value in values[:5]), 1.6)


def clear_denominators(goal: PrintedGoal) -> PreparationIterator:
    denominators = [
        term
        for term in find_right_operands(goal.text, "/")
        if any(contains_name(term, name) for name in goal.numbers if name not in goal.integers)
    ]
    if not denominators:
        return
    yield Preparation(("field_simp at *",), 0.6)
    if facts := [term for term in denominators if f"{term.strip('()')} ≠ 0" not in goal.text][:3]:
        steps = [f"have : {term} ≠ 0 := by grind" for term in reversed(facts)]
        yield Preparation((*steps, "field_simp at *"), 0.9)


def normalize_terms(goal: PrintedGoal) -> PreparationIterator:
    if re.search(r"[∑∏] .*range \d\d?\b", goal.text):
        lemmas = (f"Finset.{op}_range_{end}" for op in ("sum", "prod") for end in ("succ", "zero"))
        yield Preparation((f"simp only [{', '.join(lemmas)}] at *",), 0.5)
    if "↑" in goal.text:
        yield Preparation(("push_cast at *",), 1.4)
        yield Preparation(("norm_cast at *",), 1.6)
    if "Complex." in goal.target or "ℂ" in goal.variables.values():
        yield Preparation(("apply Complex.ext", "all_goals simp [pow_succ]"), 1, True)
    if is_nonlinear(goal):
        yield Preparation(("ring_nf at *",), 1.1)
    yield Preparation(("norm_num at *",), 1.3)
    operands = re.findall(rf"({PART})\.(gcd|lcm) ({PART}|\d+)", goal.text)
    for left, right in dict.fromkeys((left, right) for left, _, right in operands):
        if {(left, "gcd", right), (left, "lcm", right)} <= {*operands}:
            yield Preparation((f"have := Nat.gcd_mul_lcm {left} {right}",), 0.6)


def split_cases(goal: PrintedGoal) -> PreparationIterator:
    for name, statement in goal.hypotheses.items():
        if len(parts := split_at_operator(statement, "∨")) > 1 and " → " not in statement:
            yield Preparation((f"rcases {name} with {' | '.join([name] * len(parts))}",), 1, True)
    if terms := list(dict.fromkeys(re.findall(r"\|([^|\s](?:[^|]*[^|\s])?)\|", goal.text)))[:3]:
        yield Preparation((" <;> ".join(f"cases abs_cases ({t})" for t in terms),), 0.8, True)
    if goal.numbers and is_nonlinear(goal) and len(split_at_operator(goal.target, "=")) == 2:
        yield Preparation(("apply le_antisymm",), 1.5, True)


def enumerate_integers(goal: PrintedGoal) -> PreparationIterator:
    """Yield steps that try each value of a bounded integer, or each of its residues."""
    hypothesis = next(goal.iter_unused_names("h"))
    numerals = find_numerals(goal.text)
    bounds = "\n".join(goal.hypotheses.values())
    bounded = [name for name in goal.integers if re.search(rf"\b{name} [<≤] \d", bounds)]
    if bounded:
        yield Preparation((" <;> ".join(f"interval_cases {n}" for n in bounded[:2]),), 0.7, True)
    for name in goal.integers[-2:]:
        lower_bound = re.fullmatch(rf"(\d+) [<≤] {name}|{name} [>≥] (\d+)", goal.target)
        if lower_bound and int(lower_bound[1] or lower_bound[2]) <= MAX_ENUMERATED_VALUES:
            yield Preparation((f"by_contra! {hypothesis}", f"interval_cases {name}"), 1, True)
        if name not in bounded and numerals and is_nonlinear(goal):
            bound = isqrt(max(numerals)) + 2
            if bound <= MAX_ENUMERATED_VALUES:
                steps = (f"have : {name} ≤ {bound} := by nlinarith", f"interval_cases {name}")
                yield Preparation(steps, 1.4, True)
        for modulus in find_right_operands(goal.target, "%") + re.findall(r"^(\d+) ∣", goal.target):
            if modulus.isdigit() and int(modulus) < 17 and contains_name(goal.target, name):
                yield _split_residues(goal, name, int(modulus))


def decide_bounded_goal(goal: PrintedGoal) -> PreparationIterator:
    """Yield steps that bound every variable, and let the kernel evaluate all the cases."""
    names = [name for name in goal.variables if contains_name(goal.text, name)]
    if not names or any(goal.variables[name] not in ("ℕ", "Nat") for name in names):
        return
    used_hypotheses = " ".join(goal.hypotheses)
    steps = []
    if re.match(r"\d+ [<≤] |.* [>≥] \d+$", goal.target):
        # The negation of a lower bound is an upper bound.
        negation = next(goal.iter_unused_names("h"))
        steps, used_hypotheses = [f"by_contra! {negation}"], f"{used_hypotheses} {negation}"
    numerals = find_numerals(goal.text)
    bounds = {(value, "omega") for value in numerals}
    bounds |= {(isqrt(value) + 2, "nlinarith") for value in numerals if is_nonlinear(goal)}
    for tactic, cost in (("omega", 0.5), ("nlinarith", 1.2)):
        feasible = [
            b for b, name in bounds if name == tactic and b ** len(names) <= MAX_DECIDED_CASES
        ]
        if feasible and (bound := max(feasible)) > 2:
            claims = [f"have : {name} ≤ {bound} := by {tactic}" for name in names]
            reverts = [f"revert {item}" for item in (used_hypotheses, *reversed(names)) if item]
            # The instance that decides several hypotheses exceeds Lean's default size limit.
            option = "set_option synthInstance.maxSize 1024 in " * (len(goal.text) > 60)
            yield Preparation((*steps, *claims, *reverts, f"{option}decide +kernel"), cost, True)


def _split_residues(goal: PrintedGoal, name: str, modulus: int) -> Preparation:
    quotient, residue = next(goal.iter_unused_names("q")), next(goal.iter_unused_names("r"))
    bounds = f"0 ≤ {residue} ∧ {residue} < {modulus}"
    claim = f"∃ {quotient} {residue}, {bounds} ∧ {name} = {modulus} * {quotient} + {residue}"
    witness = f"⟨{name} / {modulus}, {name} % {modulus}, by omega⟩"
    steps = (
        f"obtain ⟨{quotient}, {residue}, _, _, rfl⟩ : {claim} := {witness}",
        f"interval_cases {residue} <;> ring_nf at *",
    )
    return Preparation(steps, 1.3, True)


def start_induction(goal: PrintedGoal) -> PreparationIterator:
    for name in goal.integers:
        if re.search(rf"(?:\^|range) \(?(?:\d+ \* )?{name}\b|\b{name} !", goal.target):
            yield Preparation((f"induction {name}",), 1.3, True)


PREPARATIONS: tuple[Callable[[PrintedGoal], PreparationIterator], ...] = (
    introduce_binders,
    unpack_hypotheses,
    apply_equations,
    clear_denominators,
    normalize_terms,
    split_cases,
    enumerate_integers,
    decide_bounded_goal,
    start_induction,
)
