"""Segments of a proof, single lines or suffixes, that a mutation can replace as a unit."""

import re
import textwrap
from itertools import groupby
from typing import Literal, NamedTuple

from proofloom.repair.edits import Edit
from proofloom.repair.proofs import StoredProof, convert_crlf_to_lf

#: These tactics only select a goal, so a line's segment is the tactic nested inside them.
_GOAL_SELECTORS = frozenset(("·", ".", "case", "next"))
#: A segment that contains the start of a comment or a string literal is never mutated.
_COMMENT_OR_STRING_START = re.compile(r'--|/-|"')


class Segment(NamedTuple):
    kind: Literal["line", "multi_line"]
    start: int
    stop: int
    is_term: bool = False

    def extract_text(self, text: str) -> str:
        """Return this segment of `text`, dedented and with LF line endings."""
        indentation = " " * _get_column(text, self.start)
        return textwrap.dedent(indentation + convert_crlf_to_lf(text[self.start : self.stop]))

    def build_replacement(self, text: str, content: str) -> Edit:
        """Return the edit that substitutes `content`, matching indentation and line endings."""
        newline = "\r\n" if "\r\n" in text else "\n"
        replacement = content.replace("\n", newline + " " * _get_column(text, self.start))
        return Edit(self.start, self.stop, replacement, self.kind)


def _get_column(text: str, offset: int) -> int:
    return offset - text.rfind("\n", 0, offset) - 1


def find_line_segments(proof: StoredProof) -> list[Segment]:
    """Return, for each line of `proof`, the tactic sequence that ends it.

    A term proof on a single line is one segment.
    """
    text = proof.text
    segments = []
    if proof.form == "term" and "\n" not in text[proof.body_start : proof.body_stop]:
        segments.append(Segment("line", proof.body_start, proof.body_stop, is_term=True))
    else:
        single_line_tactics = [
            tactic
            for tactic in proof.tactics
            if tactic.head not in _GOAL_SELECTORS and "\n" not in text[tactic.start : tactic.stop]
        ]
        for line_end, line_tactics in groupby(
            single_line_tactics, lambda tactic: _find_line_end(text, tactic.start)
        ):
            start = stop = -1
            for tactic in line_tactics:
                if tactic.stop > stop:
                    is_joined = stop >= 0 and text[stop : tactic.start].strip() == ";"
                    start, stop = start if is_joined else tactic.start, tactic.stop
            if not text[stop:line_end].partition("--")[0].strip():
                segments.append(Segment("line", start, stop))
    return [
        segment
        for segment in segments
        if not _COMMENT_OR_STRING_START.search(text, segment.start, segment.stop)
    ]


def _find_line_end(text: str, offset: int) -> int:
    end = text.find("\n", offset)
    return len(text) if end < 0 else end


def find_suffix_segments(proof: StoredProof) -> list[Segment]:
    """Return each tactic sequence that lies within one block and extends to the end of `proof`."""
    text, stop = proof.text, proof.body_stop
    if not any(tactic.stop == stop for tactic in proof.tactics):
        return []
    segments = []
    for start in sorted({tactic.start for tactic in proof.tactics}):
        column = _get_column(text, start)
        is_first_on_line = text[start - column : start].strip() in ("", "·", ".")
        if not is_first_on_line or _COMMENT_OR_STRING_START.search(text, start, stop):
            continue
        if all(not line[:column].strip() for line in text[start:stop].split("\n")[1:]):
            segments.append(Segment("multi_line", start, stop))
    return segments


def find_short_suffix_segments(proof: StoredProof) -> list[Segment]:
    """Return the suffixes of at most half the lines of `proof`, preferring multi-line ones."""
    body = proof.text[proof.body_start : proof.body_stop].removeprefix("by").strip()
    max_line_count = (body.count("\n") + 1) // 2
    sized_segments = [
        (proof.text.count("\n", suffix.start, suffix.stop) + 1, suffix)
        for suffix in find_suffix_segments(proof)
    ]
    multi_line_segments = [
        segment for line_count, segment in sized_segments if 1 < line_count <= max_line_count
    ]
    return multi_line_segments or [
        segment for line_count, segment in sized_segments if line_count <= max_line_count
    ]


def matches_segment_kind(segment: Segment, text: str, content: str) -> bool:
    """Return whether the line counts of `segment` and `content` agree with `segment.kind`.

    An edit is multi-line if either the old or the new text has several lines.
    """
    is_multi_line = "\n" in content or "\n" in text[segment.start : segment.stop]
    return is_multi_line == (segment.kind == "multi_line")
