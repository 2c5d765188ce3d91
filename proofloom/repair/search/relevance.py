"""Ranking of declarations by their relevance to a failing goal."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from math import log2

from rapidfuzz import fuzz

from proofloom.lean_env.analysis import Constant, FailureAnalysis, LemmaMatch
from proofloom.repair.search.failure_context import FailureContext

_LOGICAL_CONSTANTS = frozenset((
    "Eq", "Iff", "And", "Or", "Not", "Ne", "Exists", "True", "False", "ite", "dite", "Bool",
    "Bool.true", "Bool.false", "OfNat.ofNat", "Nat", "HEq",
))  # fmt: skip
_MATCHER_NAME = re.compile(r"match_[\d_]+")
_OPPOSITE_SIDES = {"left": "right", "right": "left"}
_SIDE = re.compile("left|right")
_CORE_PACKAGES = ("Init", "Std", "Lean")
#: Namespaces of lemmas that implement tactics, which hand-written proofs do not cite.
_INTERNAL_PREFIXES = ("Lean.", "Int.Linear.", "Nat.Linear.", "Nat.Simproc.", "Nat.SOM.", "Mathlib.")


def _is_in_sibling_module(context: FailureContext, constant: Constant) -> bool:
    """Return whether `constant` is declared in the current module or a sibling module."""
    return not constant.module or constant.module.split(".")[:-1] == context.module.split(".")[:-1]


def is_citable(context: FailureContext, constant: Constant) -> bool:
    is_internal = constant.name.startswith(_INTERNAL_PREFIXES) or "Internal" in constant.name
    is_related = _is_in_sibling_module(context, constant) or context.theorem_name.startswith(
        constant.namespace
    )
    is_auxiliary = ".below." in constant.name
    return not constant.deprecated and not is_auxiliary and (is_related or not is_internal)


def _is_in_project(context: FailureContext, constant: Constant) -> bool:
    root = constant.module.partition(".")[0]
    return _is_in_sibling_module(context, constant) or (
        root == context.module.partition(".")[0] and root not in _CORE_PACKAGES
    )


def find_helper_definitions(context: FailureContext, goal: FailureAnalysis) -> list[Constant]:
    """Return up to four project definitions exposed by unfolding the definitions in `goal`."""
    return [
        constant
        for constant in goal.nested_definitions
        if constant.kind != "field" and _is_in_project(context, constant)
    ][:4]


def _list_non_logical_constants(goal: FailureAnalysis) -> list[Constant]:
    """Return the distinct constants in the target of `goal` and its hypotheses, except logic's."""
    constants = {item.name: item for item in (*goal.goal_constants, *goal.hypothesis_constants)}
    return [item for name, item in constants.items() if name not in _LOGICAL_CONSTANTS]


def find_unfoldable_definitions(
    context: FailureContext, goal: FailureAnalysis
) -> tuple[list[Constant], list[Constant]]:
    """Return the definitions in `goal` as two lists: those of the project, and all others.

    The definitions of types come last. They are in almost every goal, and rarely block a tactic.
    """
    constants = [
        item
        for item in _list_non_logical_constants(goal)
        if not _MATCHER_NAME.fullmatch(item.base_name)
    ]
    is_in_project = partial(_is_in_project, context)
    unfoldable = [item for item in constants if item.kind in ("definition", "recursive")]
    types = [item for item in unfoldable if item.head == "Sort"]
    definitions = [item for item in unfoldable if item.head != "Sort"]
    project_definitions = sorted(
        filter(is_in_project, definitions), key=lambda constant: bool(constant.module)
    )
    fields = [item for item in constants if item.kind == "field"]
    library_definitions = [item for item in definitions if not is_in_project(item)]
    return project_definitions, library_definitions + fields + types


def find_inductive_predicates(context: FailureContext, goal: FailureAnalysis) -> list[Constant]:
    """Return the project's inductive predicates in the target of `goal` or its hypotheses."""
    return [
        constant
        for constant in _list_non_logical_constants(goal)
        if constant.kind == "type" and constant.head == "Prop" and _is_in_project(context, constant)
    ]


def is_informative_lemma(constant: Constant) -> bool:
    """Return whether `constant` is a theorem about more than logic, unlike `rfl` or `absurd`."""
    return constant.kind == "theorem" and not _LOGICAL_CONSTANTS.issuperset(constant.constants)


def get_relevant_namespaces(context: FailureContext) -> set[str]:
    """Return the namespaces that probably contain lemmas about the failing goal."""
    parts = context.theorem_name.split(".")
    enclosing_namespaces = {".".join(parts[:length]) for length in range(len(parts))}
    analysis = context.analysis
    goal_types = {constant.name for constant in analysis.goal_constants if constant.kind == "type"}
    local_types = {local.head for local in analysis.locals if local.head and not local.is_proof}
    return enclosing_namespaces | goal_types | local_types


def exchange_left_and_right(name: str) -> str:
    return _SIDE.sub(lambda side: _OPPOSITE_SIDES[side[0]], name)


def compute_name_similarity(first: str, second: str) -> float:
    """Return the similarity of the unqualified names `first` and `second`, from 0 to 1."""
    words = (name.replace("_", " ") for name in (first, second))
    return (fuzz.ratio(first, second) + fuzz.token_sort_ratio(*words)) / 200


def _compute_overlap(names: Iterable[str], reference_names: Collection[str]) -> float:
    informative_names = [name for name in names if name not in _LOGICAL_CONSTANTS]
    return (sum(name in reference_names for name in informative_names) + 0.5) / (
        len(informative_names) + 0.7
    )


def rank_replacements(
    context: FailureContext, base_name: str, namespaces: Collection[str], original: Constant | None
) -> list[Constant]:
    """Return candidate replacements for `base_name` in `namespaces`, by descending relevance.

    `original` is the constant that the name currently resolves to, if any.
    """
    relevant_namespaces = get_relevant_namespaces(context)
    cited_names = (
        item
        for cited in context.cited_constants
        if cited is not original
        for item in (cited.name, *cited.constants)
    )
    known_constants = context.goal_constants.union(cited_names)

    # Libraries often drop a name's prime, or exchange its `left` and `right`.
    unprimed_name = base_name.rstrip("'")
    variants = {unprimed_name, exchange_left_and_right(unprimed_name)} - {base_name}

    def score_candidate(entry: tuple[int, Constant]) -> float:
        rank, candidate = entry
        score = (
            3 * compute_name_similarity(base_name, candidate.base_name)
            + 1.5 * (original is None and candidate.base_name in variants)
            - 0.15 * log2(1 + rank)
            + 0.2 * _is_in_sibling_module(context, candidate)
        )
        score += 2.5 * _compute_overlap(candidate.constants, known_constants)
        score += (
            0.6
            if candidate.namespace in namespaces
            else 0.4 * (candidate.namespace in relevant_namespaces)
        )
        if original is None:
            if candidate.base_name != base_name:
                return score
            # The namespace may be what was renamed.
            similarities = (compute_name_similarity(n, candidate.namespace) for n in namespaces)
            return score + 2 * max(similarities, default=0) ** 2 + 1
        mutual_overlap = _compute_overlap(
            candidate.constants, original.constants
        ) + _compute_overlap(original.constants, candidate.constants)
        return (
            score + 0.6 * mutual_overlap + 0.3 * (len(candidate.binders) == len(original.binders))
        )

    similar_constants = context.queries.find_similar_constants(
        base_name, [*relevant_namespaces.union(namespaces)]
    )
    usable = (
        (rank, item)
        for rank, item in enumerate(similar_constants)
        if item != original and is_citable(context, item)
    )
    return [constant for _, constant in sorted(usable, key=score_candidate, reverse=True)]


def _is_vacuous(match: LemmaMatch) -> bool:
    """Return whether `match` is a constructor's injectivity, which applies to any equation."""
    return match.lemma.base_name == "inj" and match.unresolved_count > 0


def rank_lemma_matches(
    context: FailureContext, matches: Iterable[LemmaMatch], names: Sequence[str] = ()
) -> list[LemmaMatch]:
    """Return the citable `matches` by descending relevance, favouring names like `names`."""
    hints = [*names, *(name.rpartition(".")[2] for name in context.unknown_names)]
    cited = {constant.name for constant in context.cited_constants}

    def score_match(match: LemmaMatch) -> float:
        lemma = match.lemma
        score = (
            log2(1 + match.overlap) - 0.7 * match.unresolved_count - 0.04 * max(match.growth, -10)
        )
        score += 3 * max(
            (compute_name_similarity(name, lemma.base_name) for name in hints), default=0
        )
        score += 0.6 * _is_in_sibling_module(context, lemma) + 0.5 * (lemma.name in cited)
        score += _compute_overlap(lemma.constants, context.goal_constants)
        return score - 0.9 * (match.usage == "backward") - 0.3 * (match.usage == "symm")

    return sorted(
        (match for match in matches if is_citable(context, match.lemma) and not _is_vacuous(match)),
        key=score_match,
        reverse=True,
    )
