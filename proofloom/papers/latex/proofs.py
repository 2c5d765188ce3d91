"""Matches each proof to the statement that it proves."""

import re
from collections.abc import Iterator
from itertools import islice

from proofloom.papers.latex.kinds import (
    PROOF,
    PROVABLE_KINDS,
    find_kinds,
    fold_case_and_accents,
    infer_named_kind,
)
from proofloom.papers.latex.proof_headings import (
    KIND_AND_NUMBER,
    METHOD_CUE,
    Mention,
    extract_conclusion,
    find_leading_subject,
    is_plain_heading,
    iter_subjects,
)
from proofloom.papers.latex.segments import (
    Segment,
    create_inline_proof,
    has_inline_statement,
    is_proof_heading,
)
from proofloom.papers.latex.text import REFERENCE, normalize_text, strip_markup

_SENTENCE_END = re.compile(r"[.?!]\s+(?=[A-Z])|\n\n")
_PROOF_ANNOUNCEMENT = re.compile(
    r"(?is)\b(?:prove|proving|proof of|show|establish|démontr|beweis)(.*)"
)
_DEFERRED_PROOF_CUE = re.compile(
    r"(?i)\b(?:now|ready|position|return|turn|finally|conclude|complete|finish)\b"
)
_ADDITIONAL_PROOF_CUE = re.compile(
    r"\b(?:second|another|alternat\w+|other|continu\w+|end of|third)\b", re.I
)
_SOLUTION_HEADING = re.compile(r"(?i)\W*(?:solution|answer|hint|lösung|soluci[oó]n)")
_TASK_KINDS = {"exercise", "problem", "question", "example"}
#: A claim or fact is often typed out inside a proof, where it is no statement.
_MAJOR_KINDS = {"theorem", "lemma", "proposition", "corollary"}
_MAX_LOOKBACK = 40
_SHORT_PROSE_LENGTH = 600


def _iter_preceding(segment: Segment) -> Iterator[Segment]:
    while segment.previous:
        segment = segment.previous
        yield segment


def _is_unproved(segment: Segment) -> bool:
    return bool(
        segment.statement and segment.statement.kind in PROVABLE_KINDS and not segment.proofs
    )


def _get_kind(segment: Segment | None) -> str | None:
    return segment.statement.kind if segment and segment.statement else None


def _list_between(first: Segment, last: Segment) -> list[Segment]:
    """Return the statements of the same kind between `first` and `last`."""
    preceding = list(islice(_iter_preceding(last), _MAX_LOOKBACK))
    between = preceding[: preceding.index(first)] if first in preceding else []
    return [segment for segment in between if _get_kind(segment) == _get_kind(first)]


def _find_by_note(proof: Segment) -> Segment | None:
    """Return the nearest unproved statement whose note occurs in the heading of `proof`."""
    heading = f" {fold_case_and_accents(strip_markup(proof.block.heading)).rstrip('.')} "
    for segment in filter(_is_unproved, islice(_iter_preceding(proof), _MAX_LOOKBACK)):
        note = fold_case_and_accents(strip_markup(segment.block.note or ""))
        if note and f" {note} " in heading:
            return segment
    return None


def _contradicts_heading(target: Segment, proof: Segment, subjects: list[Mention]) -> bool:
    """Return whether `proof` names a statement that was not found, and that cannot be `target`."""
    if not (subjects and subjects[0].kind in _MAJOR_KINDS and target.statement):
        return bool(proof.block.proves and target.proofs)
    # A typed number may be outdated, and a label may be misplaced or misspelled.
    is_other_kind = target.statement.kind in PROVABLE_KINDS - {subjects[0].kind}
    is_same_number = subjects[0].number and subjects[0].number == target.statement.ref
    return not is_same_number and bool(is_other_kind or target.proofs)


class ProofMatcher:
    """Matches proofs in document order, since each match constrains the later ones."""

    def __init__(self, segments: list[Segment], originals: dict[Segment, Segment]) -> None:
        self._originals = originals
        self._statements_by_label: dict[str, Segment] = {}
        self._statements_by_number: dict[tuple[str, str], Segment] = {}
        self._statements_by_name: dict[str, Segment] = {}
        self._statements_by_proof: dict[Segment | None, Segment] = {}
        self._sections: list[Segment] = []
        for segment in reversed(segments):
            self._index_statement(segment)

    def _index_statement(self, segment: Segment) -> None:
        if statement := segment.statement:
            self._statements_by_label |= dict.fromkeys(statement.labels, segment)
            if statement.ref:
                self._statements_by_number[statement.kind, statement.ref] = segment
            for name in (statement.name, strip_markup(statement.note or "")):
                if len(name.split()) > 1:
                    self._statements_by_name[fold_case_and_accents(name)] = segment

    def attach_proofs(self, segments: list[Segment]) -> list[Segment]:
        """Append each proof in `segments` to its statement, and return the unmatched ones."""
        unmatched_proofs = []
        for segment in segments:
            block = segment.block
            # Re-index, so that a duplicate number resolves to the most recent statement.
            self._index_statement(segment)
            if block.role == "heading":
                self._sections = [
                    section for section in self._sections if section.block.level < block.level
                ]
                self._sections.append(segment)
            elif block.role == "proof" and not block.drop_reason:
                targets = [
                    self._originals.get(candidate, candidate)
                    for candidate in self._find_targets(segment)
                ]
                for target in dict.fromkeys(targets):
                    if segment.parent not in target.proofs[-1:]:
                        target.proofs.append(segment)
                        self._statements_by_proof[segment] = target
                        for label in block.labels:
                            self._statements_by_label.setdefault(label, target)
                if not targets and block.environment and segment.parent is None:
                    unmatched_proofs.append(segment)
        for segment in segments:
            if segment.block.role == "heading" and is_proof_heading(segment.block.heading):
                self._attach_section(segment)
        return unmatched_proofs

    def _attach_section(self, section: Segment) -> None:
        """Attach the prose of a `section` like "Proof of Theorem 3" to that unproved theorem."""
        title = section.block.heading
        target = self._find_by_heading(title, section)
        if target is None or target.proofs or len(REFERENCE.findall(title)) > 1:
            return
        prose, segment = [section.prose_after], section.following
        while segment and (
            segment.block.role != "heading" or segment.block.level > section.block.level
        ):
            prose.append(segment.prose_after)
            segment = segment.following
        target.proofs.append(create_inline_proof(title, "\n\n".join(prose)))

    def _find_targets(self, proof: Segment) -> list[Segment]:
        if explicit_targets := [
            self._statements_by_label[key]
            for key in proof.block.proves
            if key in self._statements_by_label
        ]:
            return explicit_targets
        heading = proof.block.heading
        subjects = list(iter_subjects(heading))
        if named_target := self._find_by_heading(heading, proof):
            return [named_target, *self._resolve_subjects(subjects)]
        if (
            not subjects
            and (leading_heading := find_leading_subject(proof.text))
            and (target := self._find_by_heading(leading_heading, proof))
            and not self._originals.get(target, target).proofs
        ):
            return [target]
        target = self._find_by_position(proof)
        if target and not proof.parent and _contradicts_heading(target, proof, subjects):
            return []
        return [target] if target else []

    def _resolve_subjects(self, subjects: list[Mention]) -> Iterator[Segment]:
        """Yield the statements that `subjects` name, with those inside each range."""
        previous = None
        for label, kind, number, is_range_end in subjects:
            target = self._statements_by_label.get(label or "") or self._statements_by_number.get(
                (kind or "", number or "")
            )
            if target and previous and is_range_end:
                yield from _list_between(previous, target)
            if previous := target:
                yield target

    def _find_by_position(self, proof: Segment) -> Segment | None:
        previous = proof.previous
        if proof.parent and proof.parent.block.role == "statement":
            follows_statement = previous and previous.block.role == "statement"
            return previous if follows_statement else proof.parent
        if has_inline_statement(proof.prose_before):
            return None
        heading = proof.block.heading
        if _get_kind(previous) in _TASK_KINDS and _SOLUTION_HEADING.match(strip_markup(heading)):
            return previous
        prose = normalize_text(proof.prose_before[-_SHORT_PROSE_LENGTH:])
        sentence = _SENTENCE_END.split(prose)[-1]
        announcement = _PROOF_ANNOUNCEMENT.search(sentence)
        named_target = self._find_by_heading(announcement[1], proof) if announcement else None
        neighbour = self._find_adjacent_statement(proof)
        is_neighbour_preferred = (
            neighbour and _is_unproved(neighbour) and not _DEFERRED_PROOF_CUE.search(sentence)
        )
        if named_target and not named_target.proofs and not is_neighbour_preferred:
            return named_target
        if _get_kind(neighbour) == "remark":
            return _find_by_note(proof) or neighbour
        if neighbour or proof.parent:
            return neighbour
        previous_target = (
            self._statements_by_proof.get(previous)
            if len(proof.prose_before) < _SHORT_PROSE_LENGTH
            else None
        )
        if previous_target and _ADDITIONAL_PROOF_CUE.search(f"{heading} {sentence}"):
            return previous_target
        if previous_target and not prose:
            # The lemma that a theorem needs is often proved between it and its proof.
            outer = previous_target.previous
            is_lemma = _get_kind(previous_target) in ("lemma", "claim")
            is_deferred = is_lemma and is_plain_heading(heading) and outer and _is_unproved(outer)
            return outer if is_deferred else previous_target
        return (
            named_target
            or self._find_by_section_title(proof)
            or self._find_last_unproved(proof)
            or previous_target
        )

    def _find_by_heading(self, heading: str, proof: Segment) -> Segment | None:
        """Return the subject of a `heading` such as "Proof of Theorem 3 using Lemma 2"."""
        if is_plain_heading(heading):
            return None
        heading = extract_conclusion(heading)
        reference = REFERENCE.search(heading)
        prefix = strip_markup(heading[: reference.start()] if reference else heading)
        method_match = METHOD_CUE.search(prefix)
        prefix = prefix[: method_match.start()] if method_match else prefix
        if r"\cite" not in heading:
            for word, number in KIND_AND_NUMBER.findall(prefix):
                if target := self._statements_by_number.get((infer_named_kind(word) or "", number)):
                    return target
        if reference and not method_match:
            return self._statements_by_label.get(
                (reference[1] or reference[2] or "").split(",")[0].strip()
            )
        words = fold_case_and_accents(prefix).strip(" .:").split()
        for start in range(min(len(words), 6)):
            if target := self._statements_by_name.get(" ".join(words[start:])):
                return target
        if kinds := [kind for kind in find_kinds(prefix) if kind != PROOF]:
            for segment in islice(_iter_preceding(proof), _MAX_LOOKBACK):
                if segment.statement and segment.statement.kind == kinds[0]:
                    return None if segment.proofs else segment
        return None

    def _find_adjacent_statement(self, proof: Segment) -> Segment | None:
        """Return the statement before `proof`, skipping remarks that follow a provable one."""
        nearest = None
        for segment in islice(_iter_preceding(proof), 5):
            if segment.block.role in ("proof", "heading"):
                break
            if nearest and len(segment.prose_after) > _SHORT_PROSE_LENGTH:
                break
            if segment.statement is None or segment.statement.kind in PROVABLE_KINDS:
                return segment
            nearest = nearest or segment
        return nearest

    def _find_by_section_title(self, proof: Segment) -> Segment | None:
        for section in reversed(self._sections):
            title = section.block.heading
            if PROOF in find_kinds(strip_markup(title)) and (
                target := self._find_by_heading(title, proof)
            ):
                return target
        return None

    def _find_last_unproved(self, proof: Segment) -> Segment | None:
        for segment in islice(_iter_preceding(proof), _MAX_LOOKBACK):
            if _is_unproved(segment):
                return segment
            if segment.block.role == "heading" and PROOF not in find_kinds(
                strip_markup(segment.block.heading)
            ):
                break
        return None
