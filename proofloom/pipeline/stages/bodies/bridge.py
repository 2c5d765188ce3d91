"""Stage bodies for bridge edges, their evaluation, and near-duplicate statements."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from operator import itemgetter

from proofloom.pipeline.stage_context import StageContext
from proofloom.pipeline.stages.bodies.search import publish_scores
from proofloom.search.bridge.edges import build_bridge_edges
from proofloom.search.bridge.matching import StatementPositions, compute_pair_confidences
from proofloom.search.bridge.pairs import BridgePair, find_nearest_pairs
from proofloom.search.bridge.scores import score_bridge
from proofloom.search.bridge.similar import find_similar_statements, get_comparison_versions
from proofloom.search.bridge.tags import find_author_pairs
from proofloom.search.calibration.parameters import REFERENCE_CALIBRATION
from proofloom.search.index.manifest import IndexManifest
from proofloom.search.index.shard import IndexShard, Segment
from proofloom.search.plots import plot_stacked_bars
from proofloom.search.row import Row


def build_bridge(context: StageContext) -> None:
    settings, manifest = context.settings.search, _open_manifest(context)
    threshold, (corpora, shards) = _get_bridge_threshold(context), _split_shards(manifest)
    months, judge = manifest.get_months(), context.open_llm("judge")
    author_pairs = []
    for tag, pairs in _resolve_lean_tags(context, corpora, shards):
        author_pairs += pairs
        if not pairs:
            reason = "No indexed project that the blueprint is about declares this \\lean name"
            context.reject(f"{tag['name']} {tag['id']}", reason)
    nearest_pairs = _find_nearest_pairs(context, corpora, list(months.values()), threshold)
    confidences = dict(
        compute_pair_confidences(
            context.home.storage,
            corpora,
            months,
            (pair.statement for pair in nearest_pairs),
            manifest.calibration,
            StatementPositions(
                context.get_month_versions("statements"), partial(_read_positions, context)
            ),
            context.scratch_directory,
            min_confidence=0 if judge else settings.bridge_confidence,
        )
    )
    # An author's link overrules any guess about the same statement.
    tagged_statements = {pair.statement for pair in author_pairs}
    # Among near-identical lemmas several score highly, so a statement keeps only its best.
    best_pairs = {pair.statement: pair for pair in sorted(confidences, key=confidences.__getitem__)}
    guesses = {
        pair: confidence
        for pair in best_pairs.values()
        if (confidence := confidences[pair]) >= settings.bridge_confidence
        and pair.statement not in tagged_statements
    }
    selected: dict[BridgePair, float | None] = dict(guesses)
    if judge:
        proposed = {pair: confidences.get(pair, 0.0) for pair in nearest_pairs}
        selected |= {p: c for p, c in proposed.items() if c >= settings.min_judged_confidence}
    selected |= dict.fromkeys(author_pairs)
    histogram: Counter[tuple[str, str]] = Counter()
    for pair, edge in build_bridge_edges(selected, judge, context.reject):
        if "verdict" in edge or edge["method"] == "author" or pair in guesses:
            context.outputs["bridge_edges"].add_row(edge)
            if edge["similarity"] is not None:
                bin_label = f"{int(edge['similarity'] * 20) / 20:.2f}"
                histogram[bin_label, edge.get("verdict", "unjudged")] += 1
    chart = plot_stacked_bars("Edges by similarity, in bands of 0.05", histogram)
    usage = judge.get_usage() if judge else {}
    context.add_metadata("bridge_edges", floor=threshold, verdicts=chart, **usage)


def evaluate_bridge(context: StageContext) -> None:
    corpora, months = _split_shards(_open_manifest(context))
    tagged_pairs = _resolve_lean_tags(context, corpora, months)
    author_pairs = [pair for _, pairs in tagged_pairs for pair in pairs]
    scores = score_bridge(author_pairs, months, _get_bridge_threshold(context))
    publish_scores(context, "bridge_evaluation", scores)
    context.add_metadata("bridge_evaluation", **scores)


def link_similar_statements(context: StageContext) -> None:
    threshold, months = context.settings.search.similar_floor, _open_manifest(context).get_months()
    storage, scratch_directory = context.home.storage, context.scratch_directory
    versions = get_comparison_versions(months, threshold)
    if (added_months := context.list_added_months("similar_statements", versions)) is not None:
        context.keep_stored_rows("similar_statements")
    for rows in find_similar_statements(
        storage, months, threshold, scratch_directory, added_months
    ):
        context.outputs["similar_statements"].add_arrow(rows)
    context.add_metadata("similar_statements", floor=threshold)


def _open_manifest(context: StageContext) -> IndexManifest:
    [directory] = context.fetch_artefacts("search_index").values()
    return IndexManifest(context.home.storage, directory)


def _get_bridge_threshold(context: StageContext) -> float:
    configured = context.settings.search.bridge_floor
    return _open_manifest(context).calibration.bridge_floor if configured is None else configured


def _split_shards(manifest: IndexManifest) -> tuple[list[IndexShard], list[IndexShard]]:
    """Return the formal shards, and the informal ones in chronological order."""
    shards = manifest.shards.values()
    corpora = [shard for shard in shards if shard.formality == "formal"]
    return corpora, [shard for shard in shards if shard.formality == "informal"]


def _find_nearest_pairs(
    context: StageContext, corpora: list[IndexShard], months: list[Segment], threshold: float
) -> list[BridgePair]:
    # A fitted threshold changes with each new month, which must not invalidate cached matches.
    fixed_thresholds = context.settings.search.bridge_floor, REFERENCE_CALIBRATION.bridge_floor
    cache_threshold = threshold if threshold in fixed_thresholds else -1.0
    storage = context.home.storage
    return [
        pair
        for corpus in corpora
        for pair in find_nearest_pairs(storage, corpus, months, threshold, cache_threshold)
    ]


def _read_positions(context: StageContext, months: list[str], ids: list[str]) -> dict[str, int]:
    query = "SELECT id, position FROM statements WHERE id IN (SELECT unnest(?::VARCHAR[]))"
    positions = context.inputs.query_partitions(
        f"{query} AND position IS NOT NULL", {"statements": months}, ids
    )
    return dict(positions.fetchall())


def _resolve_lean_tags(
    context: StageContext, corpora: list[IndexShard], months: list[IndexShard]
) -> Iterator[tuple[Row, list[BridgePair]]]:
    tags_query = 'SELECT DISTINCT "partition", id, paper_id, unnest(lean) AS name FROM statements'
    tags = sorted(context.query_each_month("statements", tags_query), key=itemgetter("id", "name"))
    packages = context.inputs.execute(
        "SELECT id, package FROM declarations WHERE name IN (SELECT unnest(?::VARCHAR[]))",
        [tag["name"] for tag in tags],
    )
    return find_author_pairs(tags, corpora, months, dict(packages.fetchall()))
