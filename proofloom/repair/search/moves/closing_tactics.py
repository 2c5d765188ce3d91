"""Candidate tactics that close a goal, each with its cost."""

from collections.abc import Iterable, Iterator, Sequence

from proofloom.lean_env.analysis import Constant, FailureAnalysis, LemmaMatch
from proofloom.repair.search.attempts import assign_rank_costs
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import parenthesize_term
from proofloom.repair.search.moves.case_splits import generate_case_splits
from proofloom.repair.search.moves.lemma_lists import format_rewrite_rule
from proofloom.repair.search.relevance import (
    find_helper_definitions,
    find_inductive_predicates,
    find_unfoldable_definitions,
    is_informative_lemma,
    rank_lemma_matches,
)

TacticIterator = Iterator[tuple[str, float]]

GENERIC_TACTICS = (
    ("rfl", 0), ("omega", 0.2), ("simp", 0.3), ("assumption", 0.5), ("decide", 0.8),
    ("contradiction", 0.8), ("trivial", 1), ("simp_all", 1), ("simp [*]", 1.3), ("grind", 1.5),
    ("norm_num", 1), ("ring", 1), ("linarith", 1), ("positivity", 1.5), ("tauto", 2),
    ("aesop", 2), ("nlinarith", 2.5), ("gcongr", 2.5), ("field_simp; ring", 3),
    ("ac_rfl", 2.2), ("simp; omega", 2.2), ("simp +arith", 2.5), ("solve_by_elim", 2.5),
    ("simp_all; omega", 2.8), ("congr", 2.4), ("split <;> simp_all", 2.6), ("bv_omega", 3.4),
    ("ext <;> simp", 2.8), ("constructor <;> simp_all", 3), ("simp_all <;> grind", 3.4),
    ("ext <;> grind", 3.2), ("split <;> grind", 3.8), ("grind +locals", 3.6), ("nofun", 3.4),
    ("intros; rfl", 3.2), ("intros; omega", 3.2), ("congr <;> simp_all", 3.8),
    ("infer_instance", 3.6), ("with_unfolding_all rfl", 4), ("decide +revert", 3.6),
    ("grind (splits := 40) (ematch := 10) (gen := 16)", 6),
)  # fmt: skip


def _format_lemma_list(names: Iterable[str]) -> str:
    unique = ", ".join(dict.fromkeys(names))
    return f" [{unique}]" if unique else ""


def _get_spellings(constants: Iterable[Constant]) -> list[str]:
    return [constant.spelling for constant in constants if not constant.deprecated]


def generate_goal_tactics(
    context: FailureContext, goal: FailureAnalysis, cited: Sequence[Constant]
) -> TacticIterator:
    """Yield automation tactics that use `cited` and the definitions and hypotheses of `goal`.

    `cited` contains the constants that the replaced steps referenced.
    """
    project_definitions, other_definitions = find_unfoldable_definitions(context, goal)
    definitions = _get_spellings(project_definitions[:6])
    unfolded = _get_spellings(
        constant for constant in cited if constant.kind in ("definition", "recursive")
    )
    lemmas = _get_spellings(filter(is_informative_lemma, cited))
    lemma_sets = [
        (definitions, 1.4),
        (unfolded + lemmas, 1.9),
        (definitions + unfolded + lemmas, 2.3),
    ]
    transitive_definitions = definitions + _get_spellings(find_helper_definitions(context, goal))
    lemma_sets += [(transitive_definitions, 2.2), (transitive_definitions + unfolded + lemmas, 3.2)]
    lemma_sets += [(unfolded, 2.5), (definitions + _get_spellings(other_definitions[:4]), 4)]
    lemma_sets += [([name], cost) for name, cost in assign_rank_costs(definitions, 2)]
    lemma_sets += [([name], cost) for name, cost in assign_rank_costs(lemmas, 3)]
    lemma_sets += [
        ([name], cost)
        for name, cost in assign_rank_costs(_get_spellings(other_definitions[:6]), 3.6)
    ]
    for names, cost in lemma_sets:
        if lemma_list := _format_lemma_list(names):
            yield f"simp{lemma_list}", cost
            yield f"simp_all{lemma_list}", cost + 0.5
            yield f"grind{lemma_list}", cost + 0.9
            yield f"simp{lemma_list}; omega", cost + 1.6
            yield f"simp_all{lemma_list} <;> grind", cost + 2.2
            yield f"simp only{lemma_list}; split <;> simp_all", cost + 2.8
            yield f"ext <;> simp{lemma_list}", cost + 2.8
    constructor_tactics = [
        *_generate_constructor_tactics(context, goal, definitions + unfolded, lemmas)
    ]
    yield from constructor_tactics
    for local, cost in assign_rank_costs(
        [
            hypothesis
            for hypothesis in reversed(goal.locals)
            if hypothesis.is_proof and hypothesis.name
        ][:8],
        1.6,
    ):
        yield f"exact {local.name} ..", cost + 0.6
        yield f"exact {local.name}.symm", cost + 0.8
        yield f"simpa using {local.name}", cost + 0.8
        yield f"simp [{local.name}]", cost + 0.8
        yield f"apply {local.name} <;> assumption", cost + 1.2
        yield f"cases {local.name} <;> simp_all", cost + 1.8
        yield f"simpa{_format_lemma_list(definitions)} using {local.name}", cost + 2
    if goal.goal_head == "Exists":
        values = [
            variable.name for variable in goal.locals if variable.name and not variable.is_proof
        ][-3:]
        for value, cost in assign_rank_costs(
            ["_", *values, "0", "1", *(f"{variable} + 1" for variable in values)], 2.5
        ):
            for proof in ("rfl", "by omega", "by simp_all"):
                yield f"exact ⟨{value}, {proof}⟩", cost
    lemma_sets = [
        (definitions, 0),
        (definitions + unfolded + lemmas, 0.5),
        (transitive_definitions, 0.8),
    ]
    # These stop at the first case that they cannot close, so they are cheaper than `simp_all`.
    closers = [("rfl", 0), *((tactic, (cost - 2) / 4) for tactic, cost in constructor_tactics)]
    for names, cost in [*lemma_sets, ([], 0.3)]:
        closers.append((f"simp_all{_format_lemma_list(names)}", cost + 0.2))
        closers.append((f"grind{_format_lemma_list(names)}", cost + 1))
    for split, split_cost in generate_case_splits(context, goal, project_definitions):
        for closer, cost in closers:
            # `simp_all` often loops on a quantified induction hypothesis.
            is_slow = "generalizing" in split and closer.startswith("simp_all")
            yield f"{split} <;> {closer}", split_cost + cost + 1.5 * is_slow


def _generate_constructor_tactics(
    context: FailureContext, goal: FailureAnalysis, definitions: list[str], lemmas: list[str]
) -> TacticIterator:
    """Yield tactics that chain `lemmas`, hypotheses and the constructors of predicates."""
    predicates = _get_spellings(find_inductive_predicates(context, goal))
    chain = f"solve_by_elim{_format_lemma_list(lemmas)}"
    yield chain, 1.8 if predicates else 3.4
    if predicates:
        yield f"grind{_format_lemma_list([*definitions, *lemmas, *predicates])}", 2.2
    if lemmas:
        yield f"simp{_format_lemma_list(definitions)} <;> and_intros <;> {chain}", 3


def _iter_lemma_terms(match: LemmaMatch) -> Iterator[str]:
    """Yield terms that apply the lemma of `match` to its unified arguments, preferred first."""
    name, arguments = match.lemma.spelling, list(match.arguments)
    premise = [arguments.pop()] if match.usage in ("mp", "mpr") else []
    call = (
        f"{name} .."
        if len(arguments) > 2 and set(arguments) == {"_"}
        else " ".join([name, *arguments])
    )
    yield (
        call
        if match.usage == "apply"
        else " ".join([f"{parenthesize_term(call)}.{match.usage}", *premise])
    )
    if match.usage == "apply" and arguments:
        yield name


def generate_lemma_tactics(
    context: FailureContext,
    goal: FailureAnalysis,
    matches: Sequence[LemmaMatch],
    name_hints: Sequence[str],
) -> TacticIterator:
    """Yield tactics that apply one of `matches`, automating its premises, or rewrite with it."""
    ranked_matches = rank_lemma_matches(context, matches, name_hints)
    goal_matches = [
        match for match in ranked_matches if match.usage in ("apply", "symm", "mp", "mpr")
    ]
    prefix = "intros; " * (goal.goal_head == "∀")
    for match, cost in assign_rank_costs(
        [match for match in goal_matches if not match.unresolved_count], 0.6
    ):
        for term, attempt_cost in assign_rank_costs(_iter_lemma_terms(match), cost, slope=2):
            if prefix and term == match.lemma.spelling:
                yield f"exact {term}", cost
            yield f"{prefix}exact {term}", attempt_cost + bool(prefix)
    for match, cost in assign_rank_costs(
        [match for match in goal_matches if match.unresolved_count][:40], 2.6
    ):
        term = next(_iter_lemma_terms(match))
        for proof, attempt_cost in assign_rank_costs(("omega", "simp_all", "grind"), cost):
            if "?_" in term:
                yield f"{prefix}exact {term.replace('?_', f'(by {proof})')}", attempt_cost
        yield f"{prefix}refine {term}" if "?_" in term else f"{prefix}apply {term}", cost + 0.5
    subterm_matches = [
        match for match in ranked_matches if match.usage in ("forward", "backward", "fact")
    ]
    for match, cost in assign_rank_costs(subterm_matches[:60], 2.6):
        if match.usage != "fact":
            yield f"{prefix}rw [{format_rewrite_rule(match)}]", cost
        if not match.lemma.is_simp_lemma or match.usage == "backward":
            yield f"simp [{format_rewrite_rule(match)}]", cost + 0.3
            yield f"simp_all [{format_rewrite_rule(match)}]", cost + 1.5
        yield f"grind [{match.lemma.spelling}]", cost + 2
    facts = [
        match.lemma.spelling
        for match in subterm_matches
        if match.usage != "backward" and match.growth <= 4
    ]
    for count, cost in ((4, 3.6), (10, 4.2)):
        yield f"simp_all{_format_lemma_list(facts[:count])}", cost
        yield f"grind{_format_lemma_list(facts[:count])}", cost + 0.6
