"""Stage bodies for taglines, embeddings, the search index, its calibration and its evaluation."""

import json
import logging
from collections import Counter

from proofloom.core.errors import ProofloomError
from proofloom.core.markdown import render_markdown_table
from proofloom.core.progress import track_progress
from proofloom.pipeline.stage_context import StageContext
from proofloom.search.adapters import FORMAL, INFORMAL
from proofloom.search.batches import iter_batches
from proofloom.search.calibration.calibrate import calibrate_embedder
from proofloom.search.calibration.estimates import FALLBACK
from proofloom.search.calibration.parameters import Calibration
from proofloom.search.embedding.config import EmbeddingConfig, get_embedding_config
from proofloom.search.embedding.rows import iter_embedding_tables
from proofloom.search.engine import Engine
from proofloom.search.evaluation import RetrievalScore, evaluate_retrieval, read_benchmark
from proofloom.search.index.build import build_shard
from proofloom.search.index.manifest import write_manifest
from proofloom.search.index.shard import IndexShard
from proofloom.search.index.tiers import (
    MAX_UNINDEXED_ROWS,
    group_months,
    is_mergeable,
    publish_tier,
)
from proofloom.search.plots import plot_stacked_bars
from proofloom.search.retrieval.fusion import WEIGHTS
from proofloom.search.row import Formality
from proofloom.search.taglines import generate_taglines

logger = logging.getLogger(__name__)

ADAPTERS = {"formal": FORMAL, "informal": INFORMAL}
TAGLINE_BATCH_SIZE = 1024


def build_taglines(context: StageContext, formality: Formality) -> None:
    adapter, asset = ADAPTERS[formality], f"{formality}_taglines"
    llm = context.open_llm("taglines")
    query = adapter.subjects_with_context_sql if llm else adapter.subjects_sql
    counts: Counter[tuple[str, str]] = Counter()
    total = context.count_rows(adapter.subjects_sql)
    batches = iter_batches(context.inputs.rows(query), TAGLINE_BATCH_SIZE)
    for rows in track_progress(batches, "Writing taglines", total, len):
        subjects = [adapter.build_subject(row) for row in rows]
        for tagline in generate_taglines(llm, subjects, context.reject):
            context.outputs[asset].add_row(tagline._asdict())
            counts[f"stage {tagline.stage}" if tagline.stage else "no LLM", tagline.method] += 1
    chart = plot_stacked_bars("Taglines by stage", counts)
    context.add_metadata(asset, stages=chart, **(llm.get_usage() if llm else {}))


def build_embeddings(context: StageContext, formality: Formality) -> None:
    adapter, asset = ADAPTERS[formality], f"{formality}_embeddings"
    embedder = context.services.create_embedder(
        context.home.storage, _get_config(context), "document"
    )
    representations = context.settings.search.representations
    for table in iter_embedding_tables(context.inputs, adapter, embedder, representations):
        context.outputs[asset].add_arrow(table)
    config = embedder.config
    context.add_metadata(asset, model=config.model, texts_not_in_cache=embedder.embedded_count)
    if config.commit:
        context.add_metadata(asset, commit=config.commit)


def build_index_shard(context: StageContext, formality: Formality) -> None:
    asset = "corpus_index" if formality == "formal" else "month_index"
    config, dimensions = _get_config(context), context.settings.search.index_dimensions
    directory = context.scratch_directory / "shard"
    entry_count = build_shard(context.inputs, ADAPTERS[formality], config, dimensions, directory)
    context.publish_artefact(asset, directory)
    context.add_metadata(asset, entries=entry_count)


def calibrate_search(context: StageContext) -> None:
    config, representations = _get_config(context), context.settings.search.representations
    directories = context.fetch_artefacts("corpus_index") | context.fetch_artefacts("month_index")
    all_shards = {key: IndexShard(directories[key]) for key in sorted(directories)}
    shards = {
        key: shard
        for key, shard in all_shards.items()
        if shard.embedding_config and shard.embedding_config.key == config.key
    }
    storage, scratch_directory = context.home.storage, context.scratch_directory
    estimates = calibrate_embedder(
        storage,
        context.inputs,
        shards,
        config,
        representations,
        scratch_directory,
        context.services.create_embedder,
    )
    for estimate in estimates:
        context.outputs["search_calibration"].add_row(
            estimate._asdict() | {"value": json.dumps(estimate.value), "space": config.key}
        )
    if fallbacks := [estimate.parameter for estimate in estimates if estimate.method == FALLBACK]:
        warning = (
            f"This home has too little data to calibrate {', '.join(fallbacks)} for "
            f"{config.model}. The view search_calibration lists the fallback values."
        )
        logger.warning(warning)
        context.add_metadata("search_calibration", warning=warning)


def build_search_index(context: StageContext) -> None:
    storage, config = context.home.storage, _get_config(context)
    corpora, months = map(context.fetch_artefacts, ("corpus_index", "month_index"))
    directories, row_counts, month_counts, excluded = corpora | months, {}, {}, []
    groups: list[list[str]] = []
    for name in sorted(directories):
        shard = IndexShard(directories[name])
        row_counts[name] = len(shard.entries)
        if (shard.embedding_config or config).key != config.key:
            excluded.append(name)
            reason = f"Its vectors were not made by {config.model} with the present settings"
            context.reject(name, reason)
        elif not is_mergeable(shard):
            groups.append([name])
        elif row_counts[name]:
            month_counts[name] = row_counts[name]
    groups += group_months(month_counts)
    dimensions, shard_keys, sizes = context.settings.search.index_dimensions, {}, []
    for group in groups:
        if len(group) == 1 and month_counts.get(group[0], 0) <= MAX_UNINDEXED_ROWS:
            name, key = group[0], storage.get_key(directories[group[0]])
        else:
            name, members = f"{group[0]}..{group[-1]}", {month: months[month] for month in group}
            key = publish_tier(storage, members, config, dimensions, context.scratch_directory)
            context.linked_files.setdefault("search_index", {}).update(storage.list_sizes(key))
        shard_keys[name] = key
        formality = "formal" if name in corpora else "informal"
        sizes.append((name, formality, sum(row_counts[member] for member in group)))
    directory = context.scratch_directory / "index"
    write_manifest(directory, shard_keys, excluded, _read_calibration(context, config))
    context.publish_artefact("search_index", directory)
    table = render_markdown_table(("shard", "side", "entries"), sizes)
    context.add_metadata("search_index", entries=sum(size for *_, size in sizes), shards=table)


def evaluate_search(context: StageContext) -> None:
    rows, engine = [], None
    for file in context.settings.search.benchmarks:
        queries = read_benchmark(context.home.directory / file.expanduser())
        for ablated in (None, *WEIGHTS):
            engine = Engine(context.home, without=[ablated] if ablated else [], previous=engine)
            rows += [(file.name, ablated, *score) for score in evaluate_retrieval(engine, queries)]
    header = ("benchmark", "without", *RetrievalScore._fields)
    scores = [dict(zip(header, row, strict=True)) for row in rows]
    publish_scores(context, "search_evaluation", scores)
    context.add_metadata("search_evaluation", scores=render_markdown_table(header, rows))


def publish_scores(context: StageContext, asset: str, scores: object) -> None:
    """Publish `scores` as the file `scores.json` in the artefact of `asset`."""
    (directory := context.scratch_directory / "scores").mkdir()
    (directory / "scores.json").write_text(json.dumps(scores))
    context.publish_artefact(asset, directory)


def _get_config(context: StageContext) -> EmbeddingConfig:
    return get_embedding_config(context.settings, context.home.storage)


def _read_calibration(context: StageContext, config: EmbeddingConfig) -> Calibration:
    query = "SELECT parameter, value FROM search_calibration WHERE space = ?"
    if not (rows := context.inputs.execute(query, config.key).fetchall()):
        raise ProofloomError(
            f"search_calibration has no rows for {config.model} with the current settings. "
            "`proofloom run search` rebuilds it."
        )
    return Calibration(**{parameter: json.loads(value) for parameter, value in rows})
