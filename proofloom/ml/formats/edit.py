"""The `edit` format: the reply lists the changes, as pairs of `- old text` and `+ new text`.

The first old text matches its occurrence nearest to the error, and each later one matches its next
occurrence. An edit therefore needs no line numbers, and rarely any context.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

from rapidfuzz.distance import Indel

from proofloom.ml.problem import Problem

REPLY_TOKENS = 128
#: Changes that are at most this many tokens apart are merged into one edit.
MAX_MERGED_GAP = 3
_NAME_CHARACTER = r"[\w'!?]"
TOKEN = re.compile(rf"{_NAME_CHARACTER}+(?:\.{_NAME_CHARACTER}+)*|\s+|.")
_OPENING_FENCE = re.compile(r"\s*(?:```\w*\s*)?")

Edit = tuple[str, str]


def format_reply(problem: Problem, proof: str) -> str:
    old, new = TOKEN.findall(problem.proof), TOKEN.findall(proof)
    if not problem.proof.strip() or problem.proof.strip() == proof.strip():
        raise ValueError("it has nothing to edit")
    for left, right in _iter_context_sizes(len(old)):
        edits = list(_iter_edits(old, new, left, right))
        with suppress(ValueError):
            if _apply_edits(problem, edits) == proof.strip():
                return _render_edits(edits)
    return _render_edits([(problem.proof.strip(), proof.strip())])


def parse_reply(problem: Problem, reply: str) -> str:
    hunks = parse_hunks(reply)
    if not hunks or [sign for sign, _ in hunks] != ["-", "+"] * (len(hunks) // 2):
        raise ValueError("the reply is not pairs of `- old` and `+ new`")
    texts = [text for _, text in hunks]
    return _apply_edits(problem, list(zip(texts[::2], texts[1::2], strict=True)))


def should_abort(problem: Problem, prefix: str) -> bool:
    # The last token may be part of a character, or of an opening fence.
    stable_prefix = prefix.rstrip("\ufffd`")
    hunks = parse_hunks(stable_prefix)
    if not hunks:
        return not _OPENING_FENCE.fullmatch(stable_prefix)
    return hunks[0][0] == "+" or any(s == "-" and text not in problem.proof for s, text in hunks)


def _iter_context_sizes(token_count: int) -> Iterator[tuple[int, int]]:
    """Yield the numbers of context tokens to try to the left and right of a change.

    The preceding word is tried first, as in `simp only`.
    """
    yield from ((0, 0), (2, 0))
    size = 1
    while size < token_count:
        yield size, size
        size += 1 + size // 4


def _iter_edits(old: list[str], new: list[str], left: int, right: int) -> Iterator[Edit]:
    spans: list[tuple[int, int, int, int]] = []
    for change in Indel.opcodes(old, new):
        if change.tag != "equal":
            start, new_start = change.src_start, change.dest_start
            if spans and start - spans[-1][1] <= MAX_MERGED_GAP + left + right:
                start, _, new_start, _ = spans.pop()
            spans.append((start, change.src_end, new_start, change.dest_end))
    for start, end, new_start, new_end in spans:
        yield (
            "".join(old[max(start - left, 0) : end + right]).strip(),
            "".join(new[max(new_start - left, 0) : new_end + right]).strip(),
        )


def _render_edits(edits: list[Edit]) -> str:
    return "\n".join(
        f"{sign} {line}" if line else sign
        for edit in edits
        for sign, text in zip("-+", edit, strict=True)
        for line in text.split("\n")
    )


def parse_hunks(reply: str) -> list[tuple[str, str]]:
    """Return the sign and text of each group of `-` or `+` lines, up to the first other line."""
    hunks = []
    for sign, lines in groupby(_OPENING_FENCE.sub("", reply, 1).split("\n"), lambda line: line[:1]):
        if sign not in ("-", "+"):
            break
        hunks.append((sign, "\n".join(line[1:].removeprefix(" ") for line in lines).strip()))
    return hunks


def _apply_edits(problem: Problem, edits: list[Edit]) -> str:
    proof, offset = problem.proof, problem.offset
    boundaries = [token.start() for token in TOKEN.finditer(proof)]
    ends = {*boundaries, len(proof)}
    pieces: list[str] = []
    copied_end = 0
    for old, new in edits:
        positions = [
            position
            for position in boundaries
            if position >= copied_end
            and proof.startswith(old, position)
            and position + len(old) in ends
        ]
        if not old or not positions:
            raise ValueError(f"the proof has no {old!r} to replace")
        distances = [
            max(position - offset, offset - position - len(old) + 1, 0) for position in positions
        ]
        position = positions[0 if pieces else distances.index(min(distances))]
        pieces += proof[copied_end:position], new
        copied_end = position + len(old)
    return "".join([*pieces, proof[copied_end:]]).strip()
