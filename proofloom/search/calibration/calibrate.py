"""Calibration of an embedder on the indexed declarations and statements."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from proofloom.core.hashing import digest_values
from proofloom.core.storage import Storage
from proofloom.search.calibration.cases import (
    DOCSTRING_GROUP,
    RankingCase,
    collect_cases,
    read_written_queries,
)
from proofloom.search.calibration.docstrings import build_held_out_shard
from proofloom.search.calibration.estimates import (
    SHIPPED,
    Estimate,
    estimate_bridge_floor,
    estimate_cosine_range,
    estimate_dense_weights,
)
from proofloom.search.calibration.parameters import (
    REFERENCE_CALIBRATION,
    Calibration,
    is_reference_embedder,
)
from proofloom.search.embedding.cache import CachedEmbedder, EmbedderFactory
from proofloom.search.embedding.config import EmbeddingConfig
from proofloom.search.index.shard import IndexShard
from proofloom.search.retrieval.candidates import CandidateRetriever, FilteredShard
from proofloom.search.retrieval.query import MAX_QUERY_LENGTH
from proofloom.search.retrieval.ranker import Ranker
from proofloom.search.row import Row
from proofloom.settings.search import Representation
from proofloom.warehouse.corpus_registry import get_corpus_name
from proofloom.warehouse.views import Warehouse

MAX_AUTHOR_QUERY_COUNT = 600
#: Each shard that calibration samples from holds file descriptors.
MAX_MONTH_COUNT = 32


def calibrate_embedder(
    storage: Storage,
    inputs: Warehouse,
    shards: Mapping[str, IndexShard],
    config: EmbeddingConfig,
    representations: Collection[Representation],
    scratch_directory: Path,
    create_embedder: EmbedderFactory = CachedEmbedder,
) -> list[Estimate]:
    """Return an estimate of each field of `Calibration`.

    `shards` maps each corpus revision and month that has vectors of `config` to its shard.
    """
    if is_reference_embedder(config) or not shards or not representations:
        detail = "The shipped values were fitted for this embedder."
        detail = (
            detail if is_reference_embedder(config) else "The index has no vectors to calibrate."
        )
        return [
            Estimate(*item, SHIPPED, detail) for item in REFERENCE_CALIBRATION._asdict().items()
        ]
    shards = _sample_months(shards)
    corpus_keys = [key for key, shard in shards.items() if shard.formality == "formal"]
    corpora = [shards[key] for key in corpus_keys]
    months = [shard for shard in shards.values() if shard.formality == "informal"]
    documents = create_embedder(storage, config, "document")
    queries = create_embedder(storage, config, "query")
    scale, offset = estimate_cosine_range(list(shards.values()), queries, documents)
    rescaling = Calibration(scale.value, offset.value)

    cases: list[RankingCase] = []
    if corpora:
        query_sets = [(group, corpora, rows) for group, rows in _list_queries(inputs, corpora)]
        names, directory = list(map(get_corpus_name, corpus_keys)), scratch_directory / "held_out"
        shard, rows = build_held_out_shard(inputs, names, documents, representations, directory)
        for group, group_shards, group_rows in (*query_sets, (DOCSTRING_GROUP, [shard], rows)):
            ranker = Ranker(
                CandidateRetriever(
                    [FilteredShard(group_shard, (), ()) for group_shard in group_shards]
                ),
                calibration=rescaling,
            )
            cases += collect_cases(group, ranker, group_rows, queries)
    threshold = estimate_bridge_floor(corpora, months, documents)
    return [scale, offset, estimate_dense_weights(cases), threshold]


def _sample_months(shards: Mapping[str, IndexShard]) -> dict[str, IndexShard]:
    """Return the corpora of `shards`, and a fixed pseudo-random sample of its months."""
    months = sorted(
        (key for key in shards if shards[key].formality == "informal"), key=digest_values
    )
    omitted = set(months[MAX_MONTH_COUNT:])
    return {key: shard for key, shard in shards.items() if key not in omitted}


def _list_queries(
    inputs: Warehouse, corpora: Sequence[IndexShard]
) -> Iterator[tuple[str, list[Row]]]:
    """Yield each group of labelled queries, without those that `corpora` cannot answer."""
    names = ("queries", "statements", "project_statements")
    written = [row for name in names for row in read_written_queries(name)]
    yield "model-written queries", _select_answerable_queries(written, corpora)
    tagged = inputs.rows(f"""
        SELECT left(body, {MAX_QUERY_LENGTH}) AS query, lean AS gold FROM statements
        WHERE len(lean) > 0 AND trim(body) <> ''
    """)
    tagged_rows = sorted(_select_answerable_queries(list(tagged), corpora), key=digest_values)
    yield "statements with \\lean tags", tagged_rows[:MAX_AUTHOR_QUERY_COUNT]


def _select_answerable_queries(rows: Sequence[Row], corpora: Sequence[IndexShard]) -> list[Row]:
    answers = pa.array([name for row in rows for name in row["gold"]], pa.string())
    columns = (shard.entries["name"] for shard in corpora)
    indexed = {name for c in columns for name in c.filter(pc.is_in(c, answers)).to_pylist()}
    return [row for row in rows if indexed.intersection(row["gold"])]
