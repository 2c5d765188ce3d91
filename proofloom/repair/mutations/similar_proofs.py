"""Line and multi-line mutations without an LLM, using snippets from similar proofs."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from random import Random
from typing import NamedTuple

from rapidfuzz import fuzz, process

from proofloom.repair.edits import Mutation
from proofloom.repair.mutations.segments import (
    Segment,
    find_line_segments,
    find_suffix_segments,
    matches_segment_kind,
)
from proofloom.repair.mutations.steps import (
    HYPOTHESIS_NAME,
    IDENTIFIER,
    Step,
    ends_block,
    find_local_names,
    is_local_name,
    list_steps,
)
from proofloom.repair.mutations.tactic import ignores_needed_hypotheses, is_plausible_tactic
from proofloom.repair.proofs import StoredProof

#: The number of nearest proofs, by statement similarity, that supply snippets for one proof.
SIMILAR_PROOF_COUNT = 12
#: The maximum line count of a snippet.
MAX_SNIPPET_LINES = 6
#: The statement similarity, out of 100, below which a proof lends none of its theorems or claims.
MIN_RELATED_SIMILARITY = 70
#: The fraction of mutants that Lean rejects if the snippet is only automation that closes a goal.
AUTOMATION_REJECTION_RATE = 0.65

#: The tactics that introduce names or state a claim.
_STRUCTURAL_TACTIC = re.compile(
    r"\b(?:have|let|set|obtain|r?intros?|r?cases|induction|by_cases|by_contra|suffices|show|calc"
    r"|use|refine|constructor|ext|funext|match)\b"
)
_REWRITE_RULES = re.compile(r"\brwa? *\[([^\]]*)")
_NO_OP = re.compile(r"(?:done|skip)$|try\b")
#: Numerals above 2, and the notation that is specific to a topic.
_TOPIC_TOKEN = re.compile(r"(?<![\w.'])(?:[3-9]|\d\d+)\b|[ℕℤℚℝℂ√∣%∑∏≡π]")


class Snippet(NamedTuple):
    content: str
    role: tuple[bool, ...]
    theorems: frozenset[str]
    variables: dict[str, str | None]
    """The sort of each name in `content` that its source proof binds before the snippet."""
    keywords: frozenset[str]
    """The heads of its tactics."""


class SimilarProofIndex:
    def __init__(self, proofs: Sequence[StoredProof], known_keywords: Collection[str]) -> None:
        self._proofs = proofs
        self._known_keywords = known_keywords
        self._get_snippets = cache(self._collect_snippets)

    def _collect_snippets(self, kind: str) -> tuple[list[str], list[list[Snippet]]]:
        find_segments = find_line_segments if kind == "line" else find_suffix_segments
        snippet_lists = [
            (proof.statement, snippets)
            for proof in self._proofs
            if (snippets := list(_iter_snippets(proof, find_segments(proof))))
        ]
        return [statement for statement, _ in snippet_lists], [
            snippets for _, snippets in snippet_lists
        ]

    def generate_mutations(
        self,
        proof: StoredProof,
        random: Random,
        segments: Sequence[Segment],
        theorem_offsets: Mapping[str, int],
    ) -> Iterator[Mutation]:
        """Yield mutations that replace one of `segments` by a snippet with the same role.

        The snippet's variables are renamed to those of `proof`. `theorem_offsets` maps each theorem
        of the proof's module to the offset of its declaration.
        """
        if not segments:
            return
        snippets = [
            snippet
            for snippet in self._find_snippets(proof, segments[0].kind)
            if all(theorem_offsets.get(name, -1) < proof.span.start for name in snippet.theorems)
        ]
        steps = {step.tactic.start: step for step in list_steps(proof)}
        roles = {segment: _get_role(proof, segment) for segment in segments}
        pairs = [
            (segment, snippet)
            for segment in segments
            for snippet in snippets
            if snippet.role == roles[segment]
            if matches_segment_kind(segment, proof.text, snippet.content)
        ]
        random.shuffle(pairs)
        for segment, snippet in pairs:
            if not self._is_plausible(snippet, proof, steps.get(segment.start)):
                continue
            content = _rename_variables(snippet, proof, segment)
            if content is not None and not _rewrites_with_other_facts(content, proof, segment):
                edits = (segment.build_replacement(proof.text, content),)
                mutation = Mutation(segment.kind, "borrowed", edits)
                if not snippet.theorems and not _STRUCTURAL_TACTIC.search(content):
                    mutation = replace(mutation, rejection_rate=AUTOMATION_REJECTION_RATE)
                yield mutation

    def _find_snippets(self, proof: StoredProof, kind: str) -> Iterator[Snippet]:
        """Yield the snippets of similar proofs that mention nothing foreign to `proof`."""
        statements, snippet_lists = self._get_snippets(kind)
        topic_tokens = set(_TOPIC_TOKEN.findall(proof.text))
        theorems = {use.name for use in (*proof.uses, *proof.fields)}
        for statement, similarity, index in process.extract(
            proof.statement, statements, scorer=fuzz.ratio, limit=SIMILAR_PROOF_COUNT + 1
        ):
            for snippet in snippet_lists[index] if statement != proof.statement else ():
                is_generic = snippet.theorems <= theorems and not _STRUCTURAL_TACTIC.search(
                    snippet.content
                )
                if (is_generic or similarity >= MIN_RELATED_SIMILARITY) and topic_tokens.issuperset(
                    _TOPIC_TOKEN.findall(snippet.content)
                ):
                    yield snippet

    def _is_plausible(self, snippet: Snippet, proof: StoredProof, step: Step | None) -> bool:
        return step is None or (
            not step.is_guarded
            and not ignores_needed_hypotheses(snippet.content, proof, step)
            # A term that merely restates hypotheses cannot stand in for automation.
            and (
                bool(snippet.theorems)
                or "exact" not in snippet.content
                or "exact" in step.tactic.head
            )
            and all(
                is_plausible_tactic(keyword, proof, step, self._known_keywords)
                for keyword in snippet.keywords
            )
        )


def _get_role(proof: StoredProof, segment: Segment) -> tuple[bool, ...]:
    """Return whether `segment` is a term, closes a goal, and is a line that structures `proof`."""
    is_closing = segment.is_term or ends_block(proof, segment.start, segment.stop)
    is_structural = bool(_STRUCTURAL_TACTIC.match(proof.text, segment.start))
    return segment.is_term, is_closing, is_structural and not is_closing


def _rewrites_with_other_facts(content: str, proof: StoredProof, segment: Segment) -> bool:
    """Return whether `content` rewrites with a hypothesis that `segment` does not rewrite with."""

    def find_rules(text: str) -> set[str]:
        names = IDENTIFIER.findall(" ".join(_REWRITE_RULES.findall(text)))
        return {n for n in names if HYPOTHESIS_NAME.fullmatch(n) or sorts.get(n) == "="}

    sorts = find_local_names(proof, segment.start)
    return not find_rules(content) <= find_rules(segment.extract_text(proof.text))


def _rename_variables(snippet: Snippet, proof: StoredProof, segment: Segment) -> str | None:
    """Return `snippet` over the local names of `proof`, or None if one has no counterpart there.

    A name is kept if `proof` has it with the same sort. Otherwise it becomes a name of that sort:
    one that `segment` uses, or else the most recent.
    """
    sorts = find_local_names(proof, segment.start)
    used_names = IDENTIFIER.findall(proof.text, segment.start, segment.stop)
    renamed = {
        name: name
        for name, sort in snippet.variables.items()
        if name in sorts and (sort == sorts[name] or None in (sort, sorts[name]))
    }
    for name, sort in snippet.variables.items():
        if name not in renamed:
            candidates = (
                other
                for other in (*used_names, *reversed(sorts))
                if sort and sorts.get(other) == sort and other not in renamed.values()
            )
            if not (counterpart := next(candidates, None)):
                return None
            renamed[name] = counterpart
    return IDENTIFIER.sub(lambda match: renamed.get(match[0], match[0]), snippet.content)


def _iter_snippets(proof: StoredProof, segments: Sequence[Segment]) -> Iterator[Snippet]:
    for segment in segments:
        content, segment_range = (
            segment.extract_text(proof.text),
            range(segment.start, segment.stop),
        )
        is_recursive = any(start in segment_range for start, _ in proof.own_names)
        if content.count("\n") >= MAX_SNIPPET_LINES or is_recursive or _NO_OP.match(content):
            continue
        sorts = find_local_names(proof, segment.start)
        preceding_names = set(IDENTIFIER.findall(proof.text, 0, segment.start))
        variables = {
            name: sorts.get(name)
            for name in IDENTIFIER.findall(content)
            if name in sorts or (name in preceding_names and is_local_name(name))
        }
        theorems = (use.name for use in (*proof.uses, *proof.fields) if use.start in segment_range)
        keywords = (tactic.head for tactic in proof.tactics if tactic.start in segment_range)
        yield Snippet(
            content, _get_role(proof, segment), frozenset(theorems), variables, frozenset(keywords)
        )
