"""The stage bodies of the informal graph, which connect `proofloom.papers` to the stage context."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import cast

from proofloom.core.progress import report_progress, track_progress
from proofloom.papers import imported, parsing
from proofloom.papers.edges.cross_paper import CitationResolver
from proofloom.papers.edges.llm_notation import extract_llm_notation_edges
from proofloom.papers.edges.merge import build_edge_rows
from proofloom.papers.edges.quality import (
    BLUEPRINT_COUNTS_QUERY,
    score_against_blueprints,
    score_with_judge,
)
from proofloom.papers.pool import map_in_processes
from proofloom.papers.rows import StatementRow
from proofloom.pipeline.stage_context import StageContext
from proofloom.warehouse.views import Warehouse

#: Papers per sorted query. Sorting a whole month would load all its text into memory.
SORT_BATCH_SIZE = 400


def build_papers(context: StageContext) -> None:
    storage, settings, month = context.home.storage, context.settings.papers, context.partition
    month_sources = context.services.fetch_month_sources(context.home, month)
    read_metadata = partial(parsing.read_paper_metadata, storage)
    results = map_in_processes(read_metadata, month_sources.sources, settings.workers)
    papers, parsed_ids = context.outputs["papers"], set()
    results = track_progress(results, "Reading papers", len(month_sources.sources))
    for result in _record_rejects(context, results):
        if result.paper:
            papers.add_row(result.paper | {"month": month})
            parsed_ids.add(result.paper["paper_id"])
    papers.add_rows(imported.iter_imported_papers(storage, month, parsed_ids, context.reject))
    context.add_metadata("papers", in_other_categories=month_sources.filtered_count)


def build_statements(context: StageContext) -> None:
    storage, statements = context.home.storage, context.outputs["statements"]
    papers = context.inputs.rows(
        "SELECT paper_id, snapshot FROM papers WHERE snapshot IS NOT NULL ORDER BY paper_id"
    )
    parse_paper = partial(parsing.parse_stored_paper, storage)
    results = map_in_processes(parse_paper, papers, context.settings.papers.workers)
    total = context.count_rows("FROM papers WHERE snapshot IS NOT NULL")
    for result in _record_rejects(context, track_progress(results, "Parsing papers", total)):
        statements.add_rows(result.statements)
        context.outputs["citations"].add_rows(result.citations)
    statements.add_rows(imported.iter_imported_statements(storage, context.inputs))


def build_informal_edges(context: StageContext) -> None:
    papers = _iter_statements_by_paper(context.inputs)
    edges = context.outputs["informal_edges"]
    edges.add_rows(imported.iter_imported_edges(context.home.storage, context.inputs))
    if llm := context.open_llm("notation"):
        for statements in papers:
            notation_edges = extract_llm_notation_edges(llm, statements, context.reject)
            reject = partial(context.reject, statements[0]["paper_id"])
            edges.add_rows(build_edge_rows(statements, reject, notation_edges))
        context.add_metadata("informal_edges", notation=llm.model, **llm.get_usage())
    else:
        results = map_in_processes(parsing.extract_edges, papers, context.settings.papers.workers)
        for result in _record_rejects(context, results):
            edges.add_rows(result.edges)
        context.add_metadata("informal_edges", notation="model-free")


def build_cross_paper_edges(context: StageContext) -> None:
    storage, edges = context.home.storage, context.outputs["cross_paper_edges"]
    has_imports = bool(imported.read_imports(storage))
    # Skip resolution if there are no citations: indexing a whole import's titles takes minutes.
    if any(record.rows for record in context.get_input_records("citations").values()):
        versions = context.get_month_versions("papers", "statements", "citations")
        resolver = CitationResolver(storage, context.inputs, versions, context.scratch_directory)
        # Imported edges are not tracked by month, so they are always rewritten.
        added_months = (
            None
            if has_imports
            else context.list_added_months("cross_paper_edges", resolver.versions)
        )
        added_edges = None if added_months is None else resolver.query_added_edges(added_months)
        if added_edges is not None:
            context.keep_stored_rows("cross_paper_edges")
        for rows in resolver.query_edges() if added_edges is None else added_edges:
            edges.add_arrow(rows)
    if has_imports:
        edges.add_rows(imported.iter_imported_citations(storage, context.inputs))


def build_edge_quality(context: StageContext) -> None:
    scores = context.outputs["edge_quality"]
    counts = context.query_each_month("informal_edges", BLUEPRINT_COUNTS_QUERY)
    scores.add_rows(score_against_blueprints(counts))
    if llm := context.open_llm("judge"):
        sample_size, seed = context.settings.papers.judged_edges, context.settings.seed
        scores.add_rows(score_with_judge(context.inputs, llm, sample_size, seed, context.reject))
        context.add_metadata("edge_quality", **llm.get_usage())


def _record_rejects(
    context: StageContext, results: Iterable[parsing.ParseResult]
) -> Iterator[parsing.ParseResult]:
    """Yield each of `results` after passing its rejects to `context`."""
    for result in results:
        for item, reason in result.rejects:
            context.reject(item, reason)
        yield result


def _iter_statements_by_paper(warehouse: Warehouse) -> Iterator[list[StatementRow]]:
    """Yield the statements of each parsed paper in `warehouse`, sorted by position."""
    from_clause = "FROM statements WHERE imported_from IS NULL"
    paper_ids = warehouse.execute(f"SELECT DISTINCT paper_id {from_clause} ORDER BY 1").fetchall()
    query = f"{from_clause} AND paper_id BETWEEN ? AND ? ORDER BY paper_id, position"
    with report_progress("Linking papers", len(paper_ids)) as task:
        for start in range(0, len(paper_ids), SORT_BATCH_SIZE):
            batch = paper_ids[start : start + SORT_BATCH_SIZE]
            rows = cast("Iterator[StatementRow]", warehouse.rows(query, *batch[0], *batch[-1]))
            for _, statements in groupby(rows, lambda row: row["paper_id"]):
                yield list(statements)
                task.completed += 1
