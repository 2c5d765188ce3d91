"""Splits the expanded output into segments: blocks with their text and surrounding prose."""

import re
from dataclasses import dataclass, field

from proofloom.papers.latex.kinds import PROOF, PROVABLE_KINDS, find_kinds
from proofloom.papers.latex.outline import Block
from proofloom.papers.latex.records import Statement
from proofloom.papers.latex.text import LABEL, LABEL_NAME_PATTERN, TOKEN_BOUNDARY, strip_markup
from proofloom.papers.latex.typed_statements import TypedHeading, find_body, parse_typed_heading
from proofloom.papers.latex.vocabulary import parse_word_set

MAX_NESTING_DEPTH = 16

_FONT_COMMAND = re.compile(
    r"\\(?:text(?:bf|it|sc|sl)|emph|underline|(?P<switch>bf|it|em|sc|smc|sl))"
)
_EMPHASIS = re.compile(
    r"(?:\\(?:textbf|textit|emph|textsc|textsl|underline)\s*\{"
    r"|\{[\s\0]*(?:\\noindent[\s\0]*)?\\(?:bf|it|em|sc|smc|sl|bfseries|itshape|scshape)\b)"
    r"[\s\0]*(?=[^a-z])((?:[^{}]|\{(?:[^{}]|\{[^{}]{0,99}\}){0,99}+\}){5,120}+)\}[\s\0]*[.:]?"
)
# Headings in a font that no group delimits, and capitals at the start of a line.
_UNGROUPED_HEADING = re.compile(
    r"\\(?:bf|sc|bfseries)\b[\s\0]*+([^\\{}\n]{5,80}+)(?=\\(?:rm|it|sl|em|itshape|normalfont)\b)"
    r"|(?<=\n)((?:THEOREM|LEMMA|PROPOSITION|COROLLARY|DEFINITION)(?: [\dA-Z][\d.]*)?[.:])"
)
_BARE_HEADING = re.compile(r"[\s\0]*(?:\\noindent[\s\0]*)?(Proof)[.:]")
_PARAGRAPH_START = re.compile(r"(?:\n|\\(?:noindent|par|\w{3,5}skip|\\)|[.}])[ \t\0{]*\Z")
_QED_MARK = re.compile(
    r"\\(?:qed|QED|qedsymbol|endproof)(?![A-Za-z])|Q\.E\.D\.|[∎□]"
    r"|\\hfill[^\n]{0,120}+(?=\n[ \t\0]*\n|\s*\Z)"
    r"|(?:\\hfill[\s\0{]*)?\$[\s\0]*\\(?:Box|square|blacksquare)[\s\0]*\$\}?"
    r"(?=[ \t\0]*(?:[\n\\]|\Z))"
)
_TRAILING_REFERENCE = re.compile(rf"[ ~\0]*\\ref\{{{LABEL_NAME_PATTERN}\}}[.:]?")
_INLINE_STATEMENT_HEADING = re.compile(r"(\w+)(?: [\dA-Z][\d.]*)?(?: ?\(.*\))?[.:]?")
_PROOF_HEADING_PREFIXES = parse_word_set(
    "the a idea outline end first second another alternative idée esquisse"
)
_COMPUTED_NUMBER = re.compile(rf"\d{TOKEN_BOUNDARY}")
_LEADING_LABEL = re.compile(rf"[\s\0]*{LABEL.pattern}")


@dataclass(eq=False, slots=True)
class Segment:
    block: Block
    text: str = ""
    prose_before: str = ""
    prose_after: str = ""
    """`prose_before` and `prose_after` extend to the adjacent segments with the same parent."""
    previous: "Segment | None" = None
    following: "Segment | None" = None
    parent: "Segment | None" = None
    statement: Statement | None = None
    proofs: list["Segment"] = field(default_factory=list)


def is_proof_heading(heading: str) -> bool:
    """Return whether `heading` starts a proof: "Sketch of proof", but not "Proof techniques"."""
    words = strip_markup(heading).lower().split()
    keyword_indices = [index for index, word in enumerate(words[:5]) if PROOF in find_kinds(word)]
    if not keyword_indices or (keyword_indices[0] and words[0] not in _PROOF_HEADING_PREFIXES):
        return False
    rest = " ".join(words[keyword_indices[-1] + 1 :])
    return bool(
        not rest.strip(".: ") or find_kinds(rest) or re.search(r"[\d(]|ref", rest + heading)
    )


def _find_run_in_headings(prose: str) -> list[re.Match[str]]:
    """Return the matches of `_EMPHASIS` that start a paragraph or sentence."""
    matches, position = [], 0
    # A search for the font command is several times faster than one for the whole pattern.
    for command in _FONT_COMMAND.finditer(prose):
        start = command.start()
        if command["switch"]:
            start = prose.rfind("{", max(0, start - 30), start)
        if start >= position and (match := _EMPHASIS.match(prose, start)):
            position = match.end()
            if _PARAGRAPH_START.search("\n" + prose[max(0, start - 40) : start]):
                matches.append(match)
    return matches


def has_inline_statement(prose: str) -> bool:
    r"""Return whether `prose` contains a statement heading such as `{\bf Theorem A.}`."""
    heading_matches = (
        _INLINE_STATEMENT_HEADING.fullmatch(strip_markup(match[1]))
        for match in _find_run_in_headings(prose)
    )
    return any(
        match and PROVABLE_KINDS.intersection(find_kinds(match[1])) for match in heading_matches
    )


def _find_inline_headings(prose: str, is_untagged: bool) -> list[re.Match[str] | TypedHeading]:
    """Return the proof headings, as matches, and the statement headings in `prose`, in order."""
    matches = _find_run_in_headings(prose)
    if is_untagged:
        matches = sorted([*matches, *_UNGROUPED_HEADING.finditer(prose)], key=re.Match.start)
    bare_match = _BARE_HEADING.match(prose)
    headings: list[re.Match[str] | TypedHeading] = [bare_match] if bare_match else []
    is_in_proof, position = bool(bare_match), 0
    for match in matches:
        text = match[match.lastindex or 0]
        if match.start() < position:
            continue
        if is_proof_heading(text):
            headings.append(match)
            is_in_proof, position = True, match.end()
            continue
        typed = parse_typed_heading(prose, *match.span())
        # A claim is a step of the proof that contains it.
        if typed and not (is_in_proof and find_kinds(typed.heading.name)[0] == "claim"):
            headings.append(typed)
            is_in_proof, position = False, typed.end
    return headings


def create_inline_proof(heading: str, text: str, prose_before: str = "") -> Segment:
    """Return a proof segment for `text`, which is not in a proof environment."""
    return Segment(
        Block("proof", 0, heading=heading, labels=LABEL.findall(text)), text, prose_before
    )


def _create_typed_statement(typed: TypedHeading, prose: str, limit: int) -> tuple[Segment, int]:
    """Return the statement that starts at `typed` and ends by `limit`, and its end offset."""
    name, number, note, _ = typed.heading
    text, length = find_body(prose[typed.end : limit])
    block = Block("statement", 0, heading=name, number=number, note=note, is_typed=True)
    block.labels = LABEL.findall(prose, typed.start, typed.end + length)
    own_label = LABEL.search(prose, typed.start, typed.end) or _LEADING_LABEL.match(
        prose, typed.end
    )
    block.label = own_label[1] if own_label else None
    block.is_number_computed = bool(_COMPUTED_NUMBER.search(prose, typed.start, typed.end))
    return Segment(block, text), typed.end + length


def _extract_inline_segments(prose: str, is_untagged: bool) -> tuple[list[Segment], str]:
    r"""Return the typed-out statements and proofs in `prose`, and the text after the last one.

    `is_untagged` is whether the document has no theorem environments.
    """
    segments, position = [], 0
    headings = _find_inline_headings(prose, is_untagged)
    starts = [item.start if isinstance(item, TypedHeading) else item.start() for item in headings]
    for heading, start, limit in zip(headings, starts, [*starts[1:], len(prose)], strict=False):
        if isinstance(heading, TypedHeading):
            segment, end = _create_typed_statement(heading, prose, limit)
            segment.prose_before = prose[position:start]
            segments.append(segment)
            if not (bare_heading := _BARE_HEADING.match(prose, end, limit)):
                position = end
                continue
            heading, position, start = bare_heading, end, end
        number = _TRAILING_REFERENCE.match(prose, heading.end())
        text_start = number.end() if number else heading.end()
        qed_match = _QED_MARK.search(prose, text_start, limit)
        text = prose[text_start : qed_match.start() if qed_match else limit]
        title = heading[heading.lastindex or 0] + (number[0] if number else "")
        segments.append(create_inline_proof(title, text, prose[position:start]))
        position = qed_match.end() if qed_match else limit
    return segments, prose[position:]


def build_segments(blocks: list[Block], output: list[str]) -> list[Segment]:
    """Return the segments for `blocks` and for inline proofs in `output`, in document order."""
    children: dict[Block | None, list[Block]] = {None: []}
    containers: dict[Block | None, Block | None] = {}
    depths: dict[Block | None, int] = {None: 0}
    for block in blocks:
        container = containers.get(block.parent)
        if depths[container] >= MAX_NESTING_DEPTH:
            block.drop_reason = f"it is nested more than {MAX_NESTING_DEPTH} deep"
        elif block.end is None:
            # Keep it as an empty block, so that its proof is not assigned to another statement.
            block.drop_reason, block.end, block.outer_end = (
                "it is never closed",
                block.start,
                block.start,
            )
            children[container].append(block)
            children[block] = []
        else:
            children[container].append(block)
            children[block], depths[block], container = [], depths[container] + 1, block
        containers[block] = container

    segments: list[Segment] = []
    is_untagged = not any(block.role == "statement" for block in blocks)

    def visit_children(parent: Segment | None, start: int, end: int) -> None:
        siblings: list[Segment] = []
        prose = ""
        for block in [*children[parent.block if parent else None], None]:
            prose = "".join(output[start : block.outer_start if block else end])
            if parent is None and siblings:
                inline_segments, prose = _extract_inline_segments(prose, is_untagged)
                for segment in inline_segments:
                    segment.block.section = siblings[-1].block.section
                siblings += inline_segments
                segments.extend(inline_segments)
            if block:
                siblings.append(
                    Segment(
                        block, _get_block_text(block, children[block], output), prose, parent=parent
                    )
                )
                segments.append(siblings[-1])
                if children[block]:
                    visit_children(siblings[-1], block.start, block.end or 0)
                start = block.outer_end
        for segment, following in zip(siblings, [*siblings[1:], None], strict=False):
            segment.following, segment.prose_after = (
                following,
                following.prose_before if following else prose,
            )
            if following:
                following.previous = segment

    visit_children(None, 0, len(output))
    return segments


def _get_block_text(block: Block, children: list[Block], output: list[str]) -> str:
    """Return the content of `block`. For a statement, exclude the proofs among its `children`."""
    parts, start = [], block.start
    for child in children:
        if child.role == "proof" and block.role == "statement":
            parts += output[start : child.outer_start]
            start = child.outer_end
    return "".join(parts + output[start : block.end])
