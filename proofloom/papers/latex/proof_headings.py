"""Parses a proof's heading into the statements that it proves and the results that it uses."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from proofloom.papers.latex.kinds import infer_named_kind
from proofloom.papers.latex.text import LABEL_NAME_PATTERN, REFERENCE, normalize_text, strip_markup

METHOD_CUE = re.compile(
    r"(?i)\b(?:using|via|assuming|given|modulo|from|by|based on|see|cf|after|following|with|as in"
    r"|under|conditional|granting|supposing|admitting)\b"
)
_COMMAND_WITH_ARGUMENT = re.compile(
    rf"\\\w*(?:ref|cite)\w*\*?(?:\[[^][]*\])?\{{{LABEL_NAME_PATTERN}\}}"
)
_PREMISE = re.compile(r"ref\*?[{\[]|\\cite|\d")
_IMPLIES = re.compile(r"\bimpl(?:ies|y)\b|\\(?:Longr|R)ightarrow\b|[⇒⟹]")
_WORD = r"[^\W\d_]{2,30}"
_NUMBER = r"(?:\d+|[A-Z]+)(?:[.-]\d+)*'?(?![^\W_])"
KIND_AND_NUMBER = re.compile(rf"({_WORD})\.? ?\(?({_NUMBER})")
_REFERENCE_RANGE = re.compile(rf"refrange(\{{{LABEL_NAME_PATTERN}\}})")
_MENTION = re.compile(rf"{REFERENCE.pattern}|(?<![\w.])(?P<number>{_NUMBER})")
_SUBITEM = re.compile(r"\((?:\w|[ivx]+)\)")
_CONJUNCTION = re.compile(
    r"[ ,()]*(?:(?P<range>-+|–|to\b|through\b)|(?:and|et|und)\b|&)?[ (]*"
    rf"(?:(?P<word>{_WORD})[. (]*)?"
)
_LEADING_SUBJECT = re.compile(
    r"(?P<opening>(?:\\(?:text(?:bf|it|sc)|emph|bf|it|em|sc)\b|[ {(\[])*+)"
    r"(?P<preposition>(?:[Pp]roof )?[Oo]f )?"
    rf"(?P<subject>(?:{_WORD}\.?[ ~]*)?(?:{REFERENCE.pattern}|{_NUMBER}))(?P<closing>\.?[)\]])?"
)


class Mention(NamedTuple):
    """A statement in a heading, given by `label`, or else by `kind` and `number`."""

    label: str | None
    kind: str | None
    number: str | None
    is_range_end: bool = False


def is_plain_heading(heading: str) -> bool:
    """Return whether `heading` is too short to name a statement."""
    return len(heading.strip(" \0")) <= len("Proof.")


def extract_conclusion(heading: str) -> str:
    """Return `heading` without the premise of an implication between two statements."""
    text = _REFERENCE_RANGE.sub(r"ref\1--\\ref", normalize_text(heading[:1000]))
    conclusion = _IMPLIES.split(text)[-1]
    # In "Proof of Theorem 1, (i) implies (ii)", the subject precedes the implication.
    has_subject = REFERENCE.search(conclusion) or any(
        map(infer_named_kind, re.findall(_WORD, strip_markup(conclusion)))
    )
    return conclusion if has_subject else text


def _split_heading(heading: str) -> tuple[str, str]:
    """Return the part of a proof's `heading` that names its subject, and the part after a cue."""
    conclusion = extract_conclusion(heading)
    masked_text = _COMMAND_WITH_ARGUMENT.sub(lambda match: " " * len(match[0]), conclusion)
    cue = METHOD_CUE.search(masked_text)
    offset = cue.start() if cue else len(conclusion)
    return conclusion[:offset], conclusion[offset:]


def iter_subjects(heading: str) -> Iterator[Mention]:
    """Yield the statements that `heading` lists, as in "Proof of Theorems 1 and 2"."""
    if is_plain_heading(heading) or r"\cite" in (subject := _split_heading(heading)[0]):
        return
    subject = _SUBITEM.sub(" ", subject).replace(r"\&", "&")
    kind, position, is_first = None, 0, True
    for match in _MENTION.finditer(subject):
        gap, position = strip_markup(subject[position : match.start()]), match.end()
        conjunction = _CONJUNCTION.fullmatch(gap)
        if not (is_first or conjunction):
            return
        if not (conjunction and conjunction["word"] is None) and (words := re.findall(_WORD, gap)):
            kind = infer_named_kind(words[-1])
        is_range_end = bool(conjunction and conjunction["range"]) and not is_first
        if match["number"] is None:
            labels = (match[1] or match[2] or "").split(",")
            yield from (Mention(label.strip(), kind, None, is_range_end) for label in labels)
        elif kind and (is_first or gap):
            yield Mention(None, kind, match["number"], is_range_end)
        else:
            continue
        is_first = False


def find_leading_subject(proof_text: str) -> str | None:
    """Return the statement that `proof_text` names at its start, as in "(of Theorem 3) Let"."""
    match = _LEADING_SUBJECT.match(normalize_text(proof_text[:200]))
    is_heading = match and (match["preposition"] or (match["opening"] and match["closing"]))
    return f"Proof of {match['subject']}" if match and is_heading else None


def find_premises(heading: str) -> str:
    """Return the part of a proof's `heading` that names what the proof uses. It may be empty."""
    if is_plain_heading(heading):
        return ""
    text = normalize_text(heading[:1000])
    if _IMPLIES.search(text) or r"\cite" in (parts := _split_heading(heading))[0]:
        premises = text
    else:
        premises = parts[1]
    is_balanced = premises.count("{") == premises.count("}")
    premises = premises if is_balanced else premises.rstrip("}.: \0")
    if premises.count(")") > premises.count("("):
        premises = premises.rstrip(".: ").removesuffix(")")
    is_usable = premises.count("{") == premises.count("}") and _PREMISE.search(premises)
    return premises.rstrip(".: ") if is_usable else ""
