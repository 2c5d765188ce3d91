"""Extracts edges implied by prose, to earlier statements or to those nested in the proof."""

import re
from collections import defaultdict
from collections.abc import Iterator

from proofloom.papers.citations.commands import find_citations
from proofloom.papers.citations.plain_text import to_plain_text
from proofloom.papers.edges.references import find_references
from proofloom.papers.edges.rules import ProposedEdge
from proofloom.papers.edges.statement_index import StatementIndex, find_mentions, get_case_variants
from proofloom.papers.rows import StatementRow

#: A reference's weight decays from 1 to 0 over this many characters; a cue word increases it.
WINDOW_LENGTH = 600
CUE_WEIGHT = 0.35
MIN_WEIGHT = 0.75

_DEPENDENCY_CUE = re.compile(
    r"\b(?:by|from|us(?:e|es|ing)|appl(?:y|ies|ying|ication)|combin\w+|together with|thanks to|"
    r"in view of|consequences?|corollary|follows?|impl(?:y|ies)|yields?|generali[sz]\w+|"
    r"strengthen\w*|refine\w*|extend\w*|special case|d'après|grâce)\b"
)
# In "To prove Theorem 1 we need this lemma", the dependency has the opposite direction.
_REVERSE_DEPENDENCY_CUE = re.compile(
    r"(?:[Pp]roof of|prov(?:e|ing)|from which)[\s~]*(?:\w+[\s~]+)?\\\w*$"
)
_CONSEQUENCE_CUE = re.compile(
    r"\b(?:hence|thus|therefore|consequently|as a (?:\w+ )?(?:consequence|corollary|result)|"
    r"follows|(?:immediate|direct|easy|following) (?:consequence|corollary)|we (?:\w+ )?deduce|"
    r"this (?:\w+ )?(?:implies|gives|yields|shows|leads)|in particular|on en déduit|donc)\b"
)
_KIND_PATTERN = "lemma|theorem|proposition|corollary|definition|claim|example|remark|result"
_PREVIOUS_KIND = re.compile(
    rf"(?:previous|preceding|above|last|foregoing) (two )?({_KIND_PATTERN})", re.I
)
_KIND_ABOVE = re.compile(rf"({_KIND_PATTERN})s? above", re.I)
_BACK_REFERENCE_KEYWORDS = ("previous ", "preceding ", "above", "last ", "foregoing ")
_RESULT_KINDS = frozenset({"theorem", "lemma", "proposition", "corollary", "claim"})
_BEGIN = re.compile(r"\\begin\{[^{}]+\}\s*(?:\[.{0,200}?\]\s*)?")
_BODY_PREFIX_LENGTH = 12
_NUMBER_CONTINUATION = re.compile(r"\.[0-9]")
#: The maximum distance to "the previous lemma", in statements.
_MAX_LOOKBACK = 6


def extract_heuristic_edges(index: StatementIndex) -> Iterator[ProposedEdge]:
    for src, statement in enumerate(index.statements):
        preceding_prose = statement["context_before"][-WINDOW_LENGTH:]
        yield from _extract_prose_reference_edges(index, src, preceding_prose)
        yield from _extract_continuation_edges(index, src, preceding_prose)
    yield from _extract_nested_edges(index)
    yield from _extract_literal_reference_edges(index)


def _extract_prose_reference_edges(
    index: StatementIndex, src: int, prose: str
) -> Iterator[ProposedEdge]:
    for label, start, end, _ in find_references(prose):
        if (dep := index.label_positions.get(label, src)) < src:
            if _REVERSE_DEPENDENCY_CUE.search(prose, max(0, start - 60), start):
                continue
            cue_match = _DEPENDENCY_CUE.search(prose[max(0, start - 70) : end + 40].lower())
            if 1 - (len(prose) - end) / WINDOW_LENGTH + CUE_WEIGHT * bool(cue_match) >= MIN_WEIGHT:
                yield ProposedEdge(src, dep, "prose_reference")


def _extract_continuation_edges(
    index: StatementIndex, src: int, preceding_prose: str
) -> Iterator[ProposedEdge]:
    statement, text = index.statements[src], index.texts[src]
    for is_pair, kind in _iter_back_references(text):
        kinds = _RESULT_KINDS if kind == "result" else {kind}
        for dep in _list_recent_positions(index, src, kinds)[: 1 + is_pair]:
            yield ProposedEdge(src, dep, "continuation")
    if statement["kind"] not in _RESULT_KINDS:
        return
    # Skip long prose, which usually changes topic, and statements with explicit references.
    has_cue = len(preceding_prose) < WINDOW_LENGTH // 2 and _CONSEQUENCE_CUE.search(
        preceding_prose.lower()
    )
    if (has_cue or statement["kind"] == "corollary") and not any(
        reference.label in index.label_positions
        for reference in [*find_references(preceding_prose), *index.references[src]]
    ):
        kinds = _RESULT_KINDS if has_cue else _RESULT_KINDS - {"corollary"}
        yield from (
            ProposedEdge(src, dep, "continuation")
            for dep in _list_recent_positions(index, src, kinds)[:1]
        )


def _iter_back_references(text: str) -> Iterator[tuple[bool, str]]:
    """Yield `(is_pair, kind)` for each phrase like "previous two lemmas" in `text`."""
    for keyword in _BACK_REFERENCE_KEYWORDS:
        offset = -1
        while (offset := text.find(keyword, offset + 1)) >= 0:
            if match := _PREVIOUS_KIND.match(text, offset):
                yield bool(match[1]), match[2].lower()
            elif keyword == "above" and (
                match := _KIND_ABOVE.search(text, max(0, offset - 14), offset + 5)
            ):
                yield False, match[1].lower()


def _list_recent_positions(
    index: StatementIndex, src: int, kinds: frozenset[str] | set[str]
) -> list[int]:
    earlier_positions = reversed(range(max(0, src - _MAX_LOOKBACK), src))
    return [dep for dep in earlier_positions if index.statements[dep]["kind"] in kinds]


def _extract_nested_edges(index: StatementIndex) -> Iterator[ProposedEdge]:
    """Yield an edge from each statement to every statement nested in its proof."""
    statements_by_prefix = defaultdict(list)
    for statement in index.statements:
        statements_by_prefix[statement["body"][:_BODY_PREFIX_LENGTH]].append(statement)
    for src, statement in enumerate(index.statements):
        proof = statement["proof"] or ""
        for start in (match.end() for match in _BEGIN.finditer(proof)):
            for nested_statement in statements_by_prefix.get(
                proof[start : start + _BODY_PREFIX_LENGTH], ()
            ):
                if nested_statement["position"] > src and proof.startswith(
                    nested_statement["body"], start
                ):
                    yield ProposedEdge(src, nested_statement["position"], "nested")
                    break


def _extract_literal_reference_edges(index: StatementIndex) -> Iterator[ProposedEdge]:
    """Yield an edge for each statement number or name written without a reference command."""
    targets_by_phrase: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for dep, statement in enumerate(index.statements):
        if statement["ref"] and not statement["ref_uncertainty"]:
            for space in " ~":
                number = f"{statement['heading']}{space}{statement['ref']}"
                targets_by_phrase[number].append((dep, "written_number"))
        for name in _get_name_variants(statement):
            targets_by_phrase[name].append((dep, "written_name"))
    for src, phrase, start, end in find_mentions(targets_by_phrase, index.texts):
        text = index.texts[src]
        dep, rule = next(
            (item for item in reversed(targets_by_phrase[phrase]) if item[0] < src), (src, "")
        )
        if rule == "written_number":
            # Do not match "Theorem 2" in "Theorem 2.1" or in a citation's locator.
            window = text[max(0, start - 100) : end + 100]
            offset = min(start, 100)
            if _NUMBER_CONTINUATION.match(text, end) or any(
                citation.start <= offset < citation.end for citation in find_citations(window)
            ):
                continue
        elif start < len(index.statements[src]["note"] or ""):
            continue
        elif phrase.islower() and not _DEPENDENCY_CUE.search(
            text[max(0, start - 30) : start].lower()
        ):
            # A lower-case name such as "pairwise disjoint" also occurs as ordinary text.
            continue
        if rule:
            yield ProposedEdge(src, dep, rule)


def _get_name_variants(statement: StatementRow) -> set[str]:
    note, kind = statement["note"], statement["kind"]
    if not note or len(note) > 80 or kind not in _RESULT_KINDS | {"axiom", "conjecture"}:
        return set()
    name = " ".join(note.partition("\\cite")[0].split()).strip(" ,;.~{}")
    name = name.removeprefix("The ").removeprefix("the ")
    if len(to_plain_text(name)) < 4:
        return set()
    names = {
        f"{name}{possessive} {word}" for possessive in ("", "'s") for word in (kind, kind.title())
    }
    return names | get_case_variants(name) if " " in name and len(name) >= 10 else names
