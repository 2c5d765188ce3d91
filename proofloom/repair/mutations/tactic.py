"""Tactic swaps, which replace one to three tactics by others of the same class."""

import re
from collections.abc import Collection, Iterator
from random import Random
from typing import NamedTuple

from proofloom.repair.edits import Edit, Mutation
from proofloom.repair.mutations.steps import (
    HYPOTHESIS_NAME,
    IDENTIFIER,
    Step,
    find_local_names,
    list_steps,
)
from proofloom.repair.proofs import StoredProof


class TacticClass(NamedTuple):
    members: str
    argument_pattern: str
    """A regular expression for the arguments with which every member of the class parses."""
    sources: str = ""
    """The tactics that are replaced by a member, if not the members themselves."""


# Only `simp` takes all of `*`, `-name` and `↓name`.
_RULES = r"\[(?!\s*[*↓↑\]-])(?:(?!,\s*[*↓↑-]).)*\]"
_LIST = r"\[.*\]"
_AT = r"\s+at\s.*"
_NAMES = r"(?:[\w']+\s*)+"

TACTIC_CLASSES = (
    TacticClass("linarith, nlinarith, norm_num, ring, omega, positivity, simp, decide", ""),
    TacticClass("linarith, nlinarith", _LIST),
    TacticClass("linarith, nlinarith, norm_num, simp", r"\[h[\w'.]*(?:,\s*h[\w'.]*)*\]"),
    TacticClass("ring, ring_nf, field_simp, norm_num, simp", "", sources="ring_nf, field_simp"),
    TacticClass("norm_num, ring_nf, field_simp, simp", r"at\s.*"),
    TacticClass("norm_num, field_simp, simp, rw", f"{_RULES}(?:{_AT})?", "norm_num, field_simp"),
    TacticClass("fin_cases, cases, induction", r"[\w']+", sources="interval_cases"),
    TacticClass("rfl, trivial, decide, assumption, contradiction, simp, simp_all, omega", ""),
    TacticClass("grind, lia, aesop, tauto, ac_rfl, bv_omega, simpa, simp, omega, rfl", ""),
    TacticClass("rw, simp, simp only, simp_rw", f"{_RULES}(?:{_AT})?"),
    TacticClass("rw, simp only", f"{_RULES}(?:{_AT})?", sources="dsimp only"),
    TacticClass("rw", f"{_LIST}(?:{_AT})?", sources="rwa, erw, rewrite"),
    TacticClass("simp, simp only", f"{_LIST}(?:{_AT})?"),
    TacticClass("simp, simp only, dsimp, dsimp only", r"at\s.*"),
    TacticClass("simp_all, simp_all only, simpa, simpa only, simp, simp only", _RULES),
    TacticClass("grind, grind only, simp, rw", r"\[[\w'?!.,\s]+\]"),
    TacticClass("simpa, simpa only", rf"(?:{_LIST}\s+)?using\s.*"),
    TacticClass("intro, intros, rintro, ext, funext", _NAMES),
    TacticClass("apply, refine, exact", ".+"),
    TacticClass("constructor, left, right, split, congr, intro, ext, symm", ""),
    TacticClass("cases, induction", r"(?!.*\b(?:using|generalizing)\b)[\w']+(?:\s+with\s.*)?"),
    TacticClass("subst, cases, injection", r"[\w']+"),
)
#: Argument-free tactics that can replace an entire `apply e`, `refine e` or `exact e`.
_ARGUMENT_FREE_REPLACEMENTS = dict.fromkeys(("apply", "refine", "exact"), "assumption")

#: Tactics available in every file. Any other is used only if a proof in the same group uses it.
_BUILT_IN = (
    "rfl trivial decide assumption contradiction simp simp_all simpa dsimp omega rw rwa rewrite "
    "intro apply refine exact constructor left right split congr cases induction subst"
)
BUILT_IN_TACTICS = frozenset(_BUILT_IN.split())
#: Swaps that Lean almost always accepts, and slow search tactics, are excluded to save checking
#: time.
_EQUIVALENT_TACTICS = {
    "exact": "refine apply",
    "rfl": "trivial simp simp_all",
    "assumption": "trivial",
    "contradiction": "trivial",
    "simp": "simp_all simpa",
    "simp only": "simp simp_all simpa",
    "simpa": "simp_all",
    "intro": "intros rintro",
    "intros": "intro rintro",
    "subst": "cases",
    "cases": "induction",
    "linarith": "nlinarith",
}
#: Tactics for immediate goals, which a prover does not try in place of an arithmetic procedure.
_IMPLAUSIBLE_REPLACEMENTS = dict.fromkeys(
    ("omega", "linarith", "nlinarith"), ("rfl", "trivial", "assumption", "contradiction", "simpa")
)
_SLOW_TACTICS = frozenset(("grind", "lia", "aesop", "tauto", "bv_omega"))

#: The goals on which a prover might try a tactic that has a narrow domain.
_GOAL_PATTERNS = {
    "positivity": re.compile(r"(?<![\w.])0 [<≤] |[>≥≠] 0(?![\w.])"),
    "ring": re.compile(r"^[^<>≤≥≠∃∨∣]* = [^<>≤≥≠∨∣]*$"),
    "rfl": re.compile(r"^[^<>≠∃]*$"),
}
#: The tactics that work only on integers or by computation.
_DISCRETE_TACTICS = frozenset(("omega", "decide"))
_HYPOTHESIS_FREE_TACTICS = frozenset(("ring", "rfl", "decide", "simp", "norm_num"))
_RELATION = re.compile(r" [=<>≤≥] ")
#: The fraction of swaps that Lean rejects. The closing tactics of `_ARITHMETIC_TACTICS` prove many
#: of the same goals.
REJECTION_RATE = 0.84
ARITHMETIC_REJECTION_RATE = 0.65
_ARITHMETIC_TACTICS = frozenset(("linarith", "nlinarith", "norm_num", "ring", "positivity"))

_COMPILED_CLASSES = [
    ((sources or members).split(", "), members.split(", "), re.compile(pattern, re.DOTALL))
    for members, pattern, sources in TACTIC_CLASSES
]
_ONLY = re.compile(r" only\b")
#: The distribution of the number of tactics swapped in one mutant.
_SWAP_COUNTS = (1, 1, 1, 1, 2, 2, 3)


def is_plausible_tactic(
    keyword: str, proof: StoredProof, step: Step, known_keywords: Collection[str]
) -> bool:
    """Return whether `keyword` is available, and whether a prover might try it at `step`."""
    if keyword not in BUILT_IN_TACTICS and keyword not in known_keywords:
        return False
    sorts = find_local_names(proof, step.tactic.start)
    has_variables = not sorts.keys().isdisjoint(IDENTIFIER.findall(step.goal))
    if keyword.endswith("linarith") and not has_variables and "%" in step.goal:
        return False
    if keyword == "decide" and has_variables and step.tactic.head in _IMPLAUSIBLE_REPLACEMENTS:
        return False
    if keyword in _DISCRETE_TACTICS:
        goal_sorts = [sorts.get(name) or "" for name in IDENTIFIER.findall(step.goal)]
        return not re.search("[ℚℝℂ]|Real", " ".join([step.goal, *goal_sorts]))
    return keyword not in _GOAL_PATTERNS or bool(_GOAL_PATTERNS[keyword].search(step.goal))


def ignores_needed_hypotheses(text: str, proof: StoredProof, step: Step) -> bool:
    """Return whether the tactic `text` uses no hypothesis, although `step` plainly needs one.

    That is so if `step` is an arithmetic procedure that bounds or determines a variable.
    """
    if text not in _HYPOTHESIS_FREE_TACTICS or step.tactic.head not in _IMPLAUSIBLE_REPLACEMENTS:
        return False
    names, sides = find_local_names(proof, step.tactic.start), _RELATION.split(step.goal)
    side_names = [names.keys() & IDENTIFIER.findall(side) for side in sides]
    return len(sides) == 2 and side_names[0] != side_names[1]


def list_tactic_swaps(
    proof: StoredProof, step: Step, known_keywords: Collection[str]
) -> list[Edit]:
    """Return every edit that swaps `step` for a tactic that is built in or in `known_keywords`."""
    text, tactic, head = proof.text, step.tactic, step.tactic.head
    if head and _ONLY.match(text, tactic.start + len(head)):
        head += " only"
    stop = tactic.start + len(head)
    arguments = text[stop : tactic.stop].strip()
    replacements = dict.fromkeys(
        replacement
        for sources, members, argument_pattern in _COMPILED_CLASSES
        if head in sources and argument_pattern.fullmatch(arguments)
        for replacement in members
        if replacement != head and replacement not in _EQUIVALENT_TACTICS.get(head, "").split()
        if replacement not in _IMPLAUSIBLE_REPLACEMENTS.get(head, ())
        if (keyword := replacement.split()[0]) not in _SLOW_TACTICS
        and is_plausible_tactic(keyword, proof, step, known_keywords)
    )
    edits = [Edit(tactic.start, stop, replacement, "tactic") for replacement in replacements]
    if (
        head in _ARGUMENT_FREE_REPLACEMENTS
        and not re.search(r'\n|--|/-|"', arguments)
        # `assumption` finds a hypothesis that `exact` names.
        and not HYPOTHESIS_NAME.fullmatch(arguments)
    ):
        edits.append(Edit(tactic.start, tactic.stop, _ARGUMENT_FREE_REPLACEMENTS[head], "tactic"))
    return edits


def generate_tactic_swaps(
    proof: StoredProof, random: Random, known_keywords: Collection[str]
) -> Iterator[Mutation]:
    # A guarded tactic is often dead code. Its swaps and the unlikely ones are the last resort.
    swaps = [(step, list_tactic_swaps(proof, step, known_keywords)) for step in list_steps(proof)]
    likely_swaps = [
        [
            edit
            for edit in edits
            if edit.stop < step.tactic.stop or not ignores_needed_hypotheses(edit.new, proof, step)
        ]
        for step, edits in swaps
        if not step.is_guarded
    ]
    sites = list(filter(None, likely_swaps)) or [edits for _, edits in swaps if edits]
    for site in sites:
        random.shuffle(site)
    random.shuffle(sites)
    # Round-robin over the tactics: each swap is the primary edit of exactly one mutant.
    for round_index in range(max(map(len, sites), default=0)):
        for site in (site for site in sites if round_index < len(site)):
            edits = [site[round_index]]
            for other_site in random.sample(
                sites, min(len(sites), random.choice(_SWAP_COUNTS) - 1)
            ):
                extra_edit = random.choice(other_site)
                if not any(map(extra_edit.overlaps, edits)):
                    edits.append(extra_edit)
            keywords = (proof.text[edits[0].start : edits[0].stop], edits[0].new)
            is_arithmetic = len(edits) == 1 and not _ARITHMETIC_TACTICS.isdisjoint(keywords)
            rejection_rate = ARITHMETIC_REJECTION_RATE if is_arithmetic else REJECTION_RATE
            yield Mutation("tactic", "tactic_class", tuple(sorted(edits)), rejection_rate)
