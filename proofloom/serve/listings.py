"""Paginated listings of papers, a paper's statements, bridge matches and repair examples."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proofloom.papers.arxiv.ids import normalize_paper_id
from proofloom.serve.errors import NotFoundError
from proofloom.serve.lookup.filter_text import fold_filter_text
from proofloom.serve.lookup.key_value_table import parse_records
from proofloom.serve.lookup.snapshot import Snapshot
from proofloom.serve.neighbours import AdjacencyList
from proofloom.serve.nodes import Record, get_node_paper
from proofloom.serve.parameters import (
    FACETS,
    MAX_LINKS,
    BridgeParameters,
    ExampleParameters,
    PaperListParameters,
    PaperParameters,
    TraversalParameters,
)
from proofloom.serve.responses import (
    Contents,
    Corpus,
    Example,
    Examples,
    Formality,
    Matches,
    Node,
    Pair,
    Paper,
    Papers,
    Sources,
    get_next_offset,
)

Facets = dict[str, dict[str, int]]


class SectionEntry(NamedTuple):
    """One line of a table of contents."""

    title: str
    depth: int
    statement_id: str
    """The first statement in the section."""


def get_paper_contents(snapshot: Snapshot, paper_id: str, page: PaperParameters) -> Contents:
    """Return one page of the statements of `paper_id`, with their outgoing edges."""
    table = snapshot["contents"].get_rows(paper_id)
    if record := snapshot["papers"].get_record(paper_id):
        paper = Paper(**record)
    elif table and (first_node := snapshot["nodes"].get_record(table["id"][0].as_py())):
        paper = get_node_paper(snapshot, first_node)
    else:
        raise NotFoundError(f"No paper or module has the id {paper_id[:200]!r}")
    ids = table["id"][page.offset : page.offset + page.limit].to_pylist() if table else []
    adjacency_lists = (AdjacencyList(snapshot, id_, "src", TraversalParameters()) for id_ in ids)
    return Contents(
        paper=paper,
        statements=[Node(**node) for id_ in ids if (node := snapshot["nodes"].get_record(id_))],
        dependencies=[
            edge
            for adjacency in adjacency_lists
            for _, edges in adjacency.iter_links(0, MAX_LINKS)
            for edge in edges
        ],
        total=len(table or ()),
        next_offset=get_next_offset(len(table or ()), page.offset, page.limit),
    )


def find_statement_index(snapshot: Snapshot, paper_id: str, statement_id: str) -> int | None:
    """Return the index of `statement_id` among the statements of `paper_id`, or None."""
    table = snapshot["contents"].get_rows(paper_id)
    index: int = pc.index(table["id"], statement_id).as_py() if table else -1
    return None if index < 0 else index


def list_sections(snapshot: Snapshot, paper_id: str) -> list[SectionEntry]:
    """Return the sections of `paper_id` that contain a statement, in order."""
    table = snapshot["sections"].get_rows(paper_id)
    entries: list[SectionEntry] = []
    previous: list[str] = []
    for row in table.to_pylist() if table else ():
        path = row["section"]
        entries += [
            SectionEntry(title, depth, row["id"])
            for depth, title in enumerate(path)
            if path[: depth + 1] != previous[: depth + 1]
        ]
        previous = path
    return entries


def list_papers(snapshot: Snapshot, page: PaperListParameters) -> Papers:
    """Return one page of the papers that match `page.q`, by month and then by id."""
    if not (table := snapshot["papers"].get_all_rows()):
        return Papers(total=0, papers=[])
    masks = []
    if text := page.q.strip():
        has_id = pc.match_substring(table["paper_id"], normalize_paper_id(text), ignore_case=True)
        matches = (
            pc.match_substring(table[c], fold_filter_text(text))
            for c in ("folded_title", "folded_authors")
        )
        masks.append(reduce(pc.or_, matches, has_id))
    total, records = _filter_and_paginate(table, masks, page.offset, page.limit)
    return Papers(
        total=total,
        next_offset=get_next_offset(total, page.offset, page.limit),
        papers=[
            (Paper(**record), len(snapshot["contents"].get_rows(record["paper_id"]) or ()))
            for record in records
        ],
    )


def _filter_and_paginate(
    table: "pa.Table", masks: Sequence["pa.ChunkedArray"], offset: int, limit: int
) -> tuple[int, list[Record]]:
    """Return the number of rows that match all `masks`, and one page of their records."""
    row_indices = np.arange(len(table))
    if masks:
        row_indices = np.flatnonzero(reduce(pc.and_, masks).fill_null(False).to_numpy())
    return len(row_indices), parse_records(table, row_indices[offset : offset + limit].tolist())


def list_bridge_matches(snapshot: Snapshot, page: BridgeParameters) -> Matches:
    """Return one page of the bridge edges that match the filters, most similar first."""
    if not (table := snapshot["bridge"].get_all_rows()):
        return Matches(total=0, matches=[])
    allowed_values = {"verdict": page.verdict, "evidence": page.evidence}
    masks = [pc.is_in(table[name], pa.array(v)) for name, v in allowed_values.items() if v]
    if page.min_similarity is not None:
        masks.append(pc.greater_equal(table["similarity"], page.min_similarity))
    total, matches = _filter_and_paginate(table, masks, page.offset, page.limit)
    pairs = []
    for match in matches:
        nodes = {
            side: snapshot["nodes"].get_record(match[f"{side}_id"])
            for side in ("declaration", "statement")
        }
        if all(nodes.values()):
            pairs.append(Pair.model_validate(match | nodes))
    return Matches(
        total=total, next_offset=get_next_offset(total, page.offset, page.limit), matches=pairs
    )


def _count_facet_values(
    table: "pa.Table", facet: str, masks: Sequence["pa.ChunkedArray"] = ()
) -> dict[str, int]:
    """Return the count of each value of `facet`, among the rows that match all `masks`."""
    values = table[facet].filter(reduce(pc.and_, masks)) if masks else table[facet]
    rows: list[Record] = pc.value_counts(values.drop_null()).to_pylist()
    return dict(sorted((row["values"], row["counts"]) for row in rows))


def count_example_facets(snapshot: Snapshot) -> Facets:
    """Return the number of repair examples for each value of each facet."""
    table = snapshot["examples"].get_all_rows()
    return {facet: _count_facet_values(table, facet) if table else {} for facet in FACETS}


def list_examples(snapshot: Snapshot, page: ExampleParameters, facets: Facets) -> Examples:
    """Return one page of the repair examples that match the filters in `page`."""
    if not (table := snapshot["examples"].get_all_rows()):
        return Examples(total=0, facets=facets, filtered_facets=facets, examples=[])
    masks = {
        facet: pc.is_in(table[facet], pa.array(values))
        for facet in FACETS
        if (values := getattr(page, facet))
    }
    if page.q:
        masks["q"] = pc.match_substring(table["searched"], pc.utf8_lower(page.q).as_py())
    total, page_records = _filter_and_paginate(table, [*masks.values()], page.offset, page.limit)
    # The values of one facet are alternatives, so its own filter does not restrict its counts.
    filtered_facets = {
        facet: _count_facet_values(table, facet, other_masks)
        if (other_masks := [mask for name, mask in masks.items() if name != facet])
        else facets[facet]
        for facet in FACETS
    }
    return Examples(
        total=total,
        next_offset=get_next_offset(total, page.offset, page.limit),
        facets=facets,
        filtered_facets=filtered_facets,
        examples=[_build_example(snapshot, record) for record in page_records],
    )


def get_example(snapshot: Snapshot, example_id: str) -> Example:
    if not (record := snapshot["examples"].get_record(example_id)):
        raise NotFoundError(f"No repair example has the id {example_id[:200]!r}")
    return _build_example(snapshot, record)


def _build_example(snapshot: Snapshot, record: Record) -> Example:
    """Return `record` as an `Example`, with the id of its theorem if the graph contains it."""
    declaration_id = f"{record['corpus']}:{record['name']}"
    existing_ids = filter(
        snapshot["nodes"].get_record, (f"{declaration_id}@{record['module']}", declaration_id)
    )
    return Example(**record, statement_id=next(existing_ids, None))


def summarize_sources(snapshot: Snapshot, is_searchable: bool) -> Sources:
    """Return the corpora of `snapshot`, and its row counts."""
    kinds: dict[Formality, Counter[str]] = {"formal": Counter(), "informal": Counter()}
    declaration_counts: Counter[str] = Counter()
    for formality, counts in kinds.items():
        table = snapshot["counts"].get_rows(formality)
        for row in table.to_pylist() if table else ():
            counts[row["kind"]] += row["count"]
            if formality == "formal":
                declaration_counts[row["source"]] += row["count"]
    return Sources(
        corpora=[
            Corpus(
                name=n,
                revision=r,
                kind=snapshot.url_resolvers[n].kind,
                declarations=declaration_counts[n],
            )
            for n, r in snapshot.manifest.corpora.items()
        ],
        papers=len(snapshot["papers"].get_all_rows() or ()),
        statements=kinds["informal"].total(),
        bridge_edges=len(snapshot["bridge"].get_all_rows() or ()),
        repair_examples=len(snapshot["examples"].get_all_rows() or ()),
        kinds={
            side: dict(sorted(c.items(), key=lambda i: (-i[1], i[0]))) for side, c in kinds.items()
        },
        searchable=is_searchable,
    )
