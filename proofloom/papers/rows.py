"""Row types for statements, edges and citations, as in the views and `proofloom parse`."""

from collections import Counter
from typing import TypedDict

from proofloom.core.hashing import digest_bytes
from proofloom.papers.latex.records import Statement


class TargetRow(TypedDict):
    label: str
    kind: str
    number: str | None
    latex: str | None
    statement_id: str | None


class StatementRow(TypedDict):
    id: str
    paper_id: str
    position: int
    kind: str
    heading: str
    ref: str | None
    ref_uncertainty: str | None
    label: str | None
    note: str | None
    body: str
    proof: str | None
    context_before: str
    context_after: str
    labels: list[str]
    proof_labels: list[str]
    lean: list[str]
    uses: list[str]
    section: list[str]
    targets: list[TargetRow]


class EdgeRow(TypedDict):
    src_id: str
    dep_id: str
    dep_paper_id: str
    methods: list[str]
    rules: list[str]


class CitationRow(TypedDict):
    src_id: str
    paper_id: str
    rule: str
    key: str
    locator_kind: str | None
    locator_ref: str | None
    label: str | None
    arxiv_id: str | None
    title: str | None
    entry: str | None


def build_statement_rows(paper_id: str, statements: list[Statement]) -> list[StatementRow]:
    """Convert `statements` to rows of the `statements` table.

    Ids contain neither number nor position, so they are stable under edits to other statements.
    """
    name_counts: Counter[str] = Counter()
    labels = {statement.label for statement in statements}
    rows: list[StatementRow] = []
    for position, statement in enumerate(statements):
        name = statement.label or _compute_content_name(statement)
        name_counts[name] += 1
        unique_name = name
        if name_counts[name] > 1:
            # A label such as `x~2` keeps its id, so the second `x` skips that suffix.
            while (unique_name := f"{name}~{name_counts[name]}") in labels:
                name_counts[name] += 1
        rows.append(
            {
                "id": f"{paper_id}@{unique_name}",
                "paper_id": paper_id,
                "position": position,
                "kind": statement.kind,
                "heading": statement.name,
                "ref": statement.ref,
                "ref_uncertainty": statement.ref_uncertainty,
                "label": statement.label,
                "note": statement.note,
                "body": statement.body,
                "proof": statement.proof,
                "context_before": statement.before,
                "context_after": statement.after,
                "labels": statement.labels,
                "proof_labels": statement.proof_labels,
                "lean": statement.lean,
                "uses": statement.uses,
                "section": statement.section,
                "targets": [],
            }
        )
    owner_ids = {label: row["id"] for row in rows for label in row["proof_labels"] + row["labels"]}
    for row, statement in zip(rows, statements, strict=True):
        row["targets"] = [
            {
                "label": target.label,
                "kind": target.kind,
                "number": target.number,
                "latex": target.latex,
                "statement_id": owner_ids.get(target.label),
            }
            for target in statement.targets
        ]
    return rows


def _compute_content_name(statement: Statement) -> str:
    return f"{statement.kind}-{digest_bytes(''.join(statement.body.split()).encode())[:8]}"


def get_full_text(statement: StatementRow) -> str:
    """Return the note, body and proof of `statement`, separated by blank lines."""
    return f"{statement['note'] or ''}\n\n{statement['body']}\n\n{statement['proof'] or ''}"
