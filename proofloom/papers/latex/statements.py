"""Builds `Statement` records from the blocks of a document outline."""

import re
from functools import lru_cache

from proofloom.papers.latex.kinds import find_kinds, infer_kind
from proofloom.papers.latex.outline import Block
from proofloom.papers.latex.proof_headings import find_premises
from proofloom.papers.latex.proofs import ProofMatcher
from proofloom.papers.latex.records import DroppedItem, Statement
from proofloom.papers.latex.segments import Segment, build_segments
from proofloom.papers.latex.text import REFERENCE, normalize_text, strip_markup

CONTEXT_CHARACTERS = 1500

_NAME_AND_NUMBER = re.compile(
    r"(.*?\S) ((?:\d+|[A-Z]|[IVX]+)(?:[.-]?\d+|\.[A-Za-z]{1,4})*[a-z]?['*]*)"
)
_NUMBER_AND_NAME = re.compile(r"\(?((?:[A-Z]\.)?\d++(?:\.\d++)*+)[.) ]+(\D.*)")
_SPACED_SEPARATOR = re.compile(r" ?([.-]) ?")
_ESCAPED = re.compile(r"\\[\\{}]")
_LEADING_LAYOUT = re.compile(
    r"(?:\s*(?:\\(?:rm|em|it|normalfont|upshape|itshape|noindent|hfill|newline|par)(?![A-Za-z])"
    r"|\\[\\ ](?!\[)|~|\\mbox\{\}))++\s*"
)
_TRAILING_LAYOUT = re.compile(
    r"(?:\\(?:qed|qedhere|(?:small|med|big)skip|noindent|par)\b\s*|\\hfill\s*\$\\[A-Za-z]+\$\s*)+\Z"
)
_WORD_CHARACTER = re.compile(r"\w")


def _render_heading(text: str, blocks_by_label: dict[str, Block]) -> str:
    """Return the heading or number `text` as plain text, with its references resolved."""

    def get_number(reference: re.Match[str]) -> str:
        block = blocks_by_label.get(reference[1])
        return (block and _parse_name_and_ref(block, {})[1]) or ""

    if "ref" in text:
        text = REFERENCE.sub(get_number, normalize_text(text))
    return strip_markup(text).strip(" .:")


def _parse_name_and_ref(block: Block, blocks_by_label: dict[str, Block]) -> tuple[str, str | None]:
    name = _render_heading(block.heading, blocks_by_label)
    if block.number and (number := _render_heading(block.number, blocks_by_label)):
        return name, _SPACED_SEPARATOR.sub(r"\1", number)
    if not name and block.note:
        name = _render_heading(block.note, blocks_by_label)
    if (
        match := _NAME_AND_NUMBER.fullmatch(_SPACED_SEPARATOR.sub(r"\1", name[:200]))
    ) and find_kinds(match[1]):
        return match[1], match[2]
    if match := _NUMBER_AND_NAME.fullmatch(name):
        return match[2], match[1]
    return name, None


def _strip_layout(text: str) -> str:
    """Return `text` without the leading and trailing spacing, font and QED commands of wrappers."""
    text = normalize_text(text)
    if leading_match := _LEADING_LAYOUT.match(text):
        text = text[leading_match.end() :]
    if text.endswith("."):
        return text
    trailing_match = _TRAILING_LAYOUT.search(text, max(0, len(text) - 100))
    return text[: trailing_match.start()].rstrip() if trailing_match else text


def _find_drop_reason(body: str) -> str | None:
    if not _WORD_CHARACTER.search(body):
        return "it is empty"
    unescaped_body = _ESCAPED.sub("", body)
    return (
        "its braces do not balance"
        if unescaped_body.count("{") != unescaped_body.count("}")
        else None
    )


def _find_restated_label(block: Block) -> str | None:
    r"""Return the label if the heading of `block` is only "Theorem \ref{label}", or else None."""
    heading = normalize_text(f"{block.heading} {block.number or ''}")
    if block.number is None and block.note and "ref" not in heading:
        heading = normalize_text(block.note)
        if not re.match(r"(?i)\W*(?:restat\w+(?: of)?\W*)?(?:\w+[ ~]*)?\\", heading):
            return None
    reference = REFERENCE.search(heading)
    rest = strip_markup(heading[reference.end() :]).strip(" .,:()").lower() if reference else ""
    return reference[1] if reference and rest in ("", "restated", "again") else None


@lru_cache(maxsize=2)
def _normalize_prose(prose: str) -> str:
    """Return `prose` normalised. The prose after a statement is also that before the next."""
    return normalize_text(prose)


def _truncate_context(prose: str, is_before: bool) -> str:
    """Return the `CONTEXT_CHARACTERS` of `prose` nearest to the statement, in whole words."""
    window = _normalize_prose(
        prose[-3 * CONTEXT_CHARACTERS :] if is_before else prose[: 3 * CONTEXT_CHARACTERS]
    )
    if len(window) <= CONTEXT_CHARACTERS:
        return window
    if is_before:
        return window[-CONTEXT_CHARACTERS:].partition(" ")[2]
    return window[:CONTEXT_CHARACTERS].rpartition(" ")[0]


def _render_proof(proof: Segment) -> str:
    """Return the text of `proof`, after the results that its heading says it relies on."""
    text, premises = _strip_layout(proof.text), find_premises(proof.block.heading)
    return f"({premises}) {text}" if premises and text else text


def _add_proof_and_context(segment: Segment, statement: Statement) -> None:
    last_segment = segment
    while last_segment.following and last_segment.following in segment.proofs[:4]:
        last_segment = last_segment.following
    statement.before = _truncate_context(segment.prose_before, is_before=True)
    statement.after = _truncate_context(last_segment.prose_after, is_before=False)
    statement.proof = "\n\n".join(map(_render_proof, segment.proofs)).strip() or None
    blocks = [segment.block, *(proof.block for proof in segment.proofs)]
    statement.proof_labels = [label for block in blocks[1:] for label in block.labels]
    statement.lean = list(dict.fromkeys(name for block in blocks for name in block.lean))
    statement.uses = list(dict.fromkeys(label for block in blocks for label in block.uses))
    statement.is_marked = segment.block.is_marked
    statement.is_proof_marked = any(b.is_marked for b in blocks[1:]) if segment.proofs else None


def _build_statement(segment: Segment, blocks_by_label: dict[str, Block]) -> Statement:
    block = segment.block
    name, ref = _parse_name_and_ref(block, blocks_by_label)
    if block.has_counter and ref is None:
        block.uncertainty = "the counter in its heading has an unrecognised format"
    return Statement(
        environment=block.environment,
        kind=infer_kind(name, block.environment),
        name=name,
        ref=ref,
        ref_uncertainty=block.uncertainty,
        body=_strip_layout(segment.text),
        note=normalize_text(block.note or "") or None,
        label=block.label,
        labels=list(dict.fromkeys(filter(None, [block.label, *block.labels]))),
        section=[heading.title for heading in block.section],
    )


def _describe_block(block: Block, blocks_by_label: dict[str, Block]) -> str:
    if block.role == "proof":
        return _render_heading(block.heading, blocks_by_label) or "Proof"
    label = f"({block.label})" if block.label else None
    return (
        " ".join(filter(None, [*_parse_name_and_ref(block, blocks_by_label), label]))
        or block.environment
    )


def _find_repeated_blocks(segments: list[Segment]) -> dict[Block, Block]:
    """Map each typed-out statement that repeats another, with the same number, to that one."""
    numbered_segments = [
        segment
        for segment in segments
        if segment.block.role == "statement" and segment.block.number
    ]
    if not any(segment.block.is_typed or _is_proclaimed(segment) for segment in numbered_segments):
        return {}
    originals: dict[tuple[object, ...], Block] = {}
    repeated_blocks = {}
    for segment in sorted(numbered_segments, key=lambda item: item.block.is_typed):
        block = segment.block
        name, number = _parse_name_and_ref(block, {})
        # Typed-out numbers may restart in each section, so among those the text must agree too.
        key, text = (find_kinds(name), number), "".join(_strip_layout(segment.text).split())
        if not (block.is_typed or _is_proclaimed(segment)):
            originals.setdefault(key, block)
        elif (
            original := originals.get(key) or originals.setdefault((*key, text), block)
        ) is not block:
            repeated_blocks[block] = original
    return repeated_blocks


def _is_proclaimed(segment: Segment) -> bool:
    return segment.block.environment == "proclaim"


def _is_merged(block: Block) -> bool:
    return bool(block.is_continuation and block.original and not block.label)


def _merge_restatement(segment: Segment, original: Segment) -> None:
    """Append `segment` to `original` if it continues it, and otherwise drop it."""
    if segment.block.is_continuation and segment.statement and original.statement:
        original.statement.body += f"\n\n{segment.statement.body}"
        original.statement.labels += segment.statement.labels
    else:
        segment.block.drop_reason = "it restates a statement that is kept"


def assemble_statements(
    blocks: list[Block], output: list[str], uncertainty: str | None
) -> tuple[list[Statement], list[DroppedItem]]:
    """Return the well-formed statements in `blocks` with their proofs, and the dropped items.

    `uncertainty` applies to the computed numbers in typed-out headings.
    """
    segments = build_segments(blocks, output)
    blocks = blocks + [segment.block for segment in segments if segment.block.is_typed]
    segments_by_block = {segment.block: segment for segment in segments}
    blocks_by_label = {block.label: block for block in blocks if block.label}
    repeated_blocks = _find_repeated_blocks(segments)
    originals: dict[Segment, Segment] = {}
    for segment in segments:
        block = segment.block
        if block.role == "statement":
            block.original = repeated_blocks.get(block) or blocks_by_label.get(
                _find_restated_label(block) or ""
            )
            if block.is_number_computed:
                block.uncertainty = uncertainty
            elif reference := REFERENCE.search(block.number or ""):
                target = blocks_by_label.get(reference[1])
                block.uncertainty = (
                    target.uncertainty if target else "it references a label of no statement"
                )
            segment.statement = _build_statement(segment, blocks_by_label)
            block.drop_reason = block.drop_reason or _find_drop_reason(segment.statement.body)
        if block.original in segments_by_block and block.original is not block:
            originals[segment] = segments_by_block[block.original]
            if block.role == "statement" and not block.label:
                _merge_restatement(segment, originals[segment])
    unmatched_proofs = ProofMatcher(segments, originals).attach_proofs(segments)

    statements = []
    for segment in segments:
        if segment.statement and not (segment.block.drop_reason or _is_merged(segment.block)):
            _add_proof_and_context(segment, segment.statement)
            statements.append(segment.statement)
    dropped = [
        DroppedItem(_describe_block(block, blocks_by_label), block.drop_reason)
        for block in blocks
        if block.drop_reason
    ]
    for proof in unmatched_proofs:
        excerpt = normalize_text(proof.text[:200])[:60]
        item = f"{_describe_block(proof.block, blocks_by_label)}: {excerpt}"
        dropped.append(DroppedItem(item, "no statement was found for this proof"))
    return statements, dropped
