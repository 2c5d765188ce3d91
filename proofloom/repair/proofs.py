"""Rows of `proofs`: a proof's text with the syntax ranges that Lean's parser reported."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from proofloom.core.hashing import digest_values
from proofloom.lean_env.project import Module
from proofloom.lean_env.records import Proof, Span, TheoremReference
from proofloom.lean_env.syntax import replace_comments


class TacticRange(NamedTuple):
    """The source range of a tactic, and its leading keyword `head`."""

    start: int
    stop: int
    head: str


class ConstantReference(NamedTuple):
    """The source range of an identifier, and the full `name` of the constant it refers to."""

    start: int
    stop: int
    name: str


@dataclass(frozen=True)
class StoredProof:
    """A row of `proofs`. Offsets are code point indices into `text`; `span` is in bytes."""

    proof_id: str
    module: str
    name: str
    span: Span
    text: str
    form: str
    body_start: int
    body_stop: int
    own_names: tuple[tuple[int, int], ...]
    tactics: tuple[TacticRange, ...]
    uses: tuple[ConstantReference, ...]
    fields: tuple[ConstantReference, ...]

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "StoredProof":
        return cls(
            proof_id=row["proof_id"],
            module=row["module"],
            name=row["name"],
            span=Span(row["start_byte"], row["end_byte"]),
            text=row["text"],
            form=row["form"],
            body_start=row["body_start"],
            body_stop=row["body_stop"],
            own_names=tuple((name["start"], name["stop"]) for name in row["own_names"]),
            tactics=tuple(TacticRange(**tactic) for tactic in row["tactics"]),
            uses=tuple(ConstantReference(**use) for use in row["uses"]),
            fields=tuple(ConstantReference(**use) for use in row["fields"]),
        )

    @cached_property
    def statement(self) -> str:
        """The binders and the type, without comments, and with whitespace collapsed."""
        source_text = replace_comments(self.text[self.own_names[0][1] : self.body_start], " ")
        return " ".join(source_text.split()).removesuffix(":=").rstrip()

    @cached_property
    def seed(self) -> str:
        """A seed derived from the name and text, independent of the corpus and line endings."""
        return digest_values(self.name, self.text.split())


def build_proof_row(
    corpus: str, module: Module, proof: Proof, field_uses: Sequence[TheoremReference] = ()
) -> dict[str, Any]:
    """Return the `proofs` row for `proof`.

    `field_uses` are those of the whole file, sorted by offset.
    """
    data = proof.text.encode()

    def to_offsets(span: Span) -> dict[str, int]:
        start, stop = (len(data[: byte - proof.span.start].decode()) for byte in span)
        return {"start": start, "stop": stop}

    def is_in_body(span: Span) -> bool:
        return proof.body.start <= span.start and span.end <= proof.body.end

    first_index, last_index = (
        bisect(field_uses, offset, key=lambda use: use.span.start) for offset in proof.body
    )
    # Exclude qualified names such as `Nat.add_comm`, whose last component looks like a field.
    identifier_ends = {span.end for span in (*proof.name_spans, *(use.span for use in proof.uses))}
    fields = [
        use for use in field_uses[first_index:last_index] if use.span.end not in identifier_ends
    ]
    recursive_calls = [use.span for use in fields if use.name == proof.name]
    body = to_offsets(proof.body)
    return {
        "proof_id": digest_values(corpus, module.name, proof.name, convert_crlf_to_lf(proof.text)),
        "module": module.name,
        "name": proof.name,
        "path": module.path,
        "start_byte": proof.span.start,
        "end_byte": proof.span.end,
        "text": proof.text,
        "form": proof.form,
        "body_start": body["start"],
        "body_stop": body["stop"],
        "own_names": [to_offsets(span) for span in (*proof.name_spans, *recursive_calls)],
        "tactics": [
            to_offsets(tactic.span) | {"head": tactic.head}
            for tactic in proof.tactics
            if is_in_body(tactic.span)
        ],
        "uses": [
            to_offsets(use.span) | {"name": use.name} for use in proof.uses if is_in_body(use.span)
        ],
        "fields": [
            to_offsets(field_use.span) | {"name": field_use.name}
            for field_use in fields
            if field_use.name != proof.name
        ],
    }


def convert_crlf_to_lf(text: str) -> str:
    return text.replace("\r\n", "\n")
