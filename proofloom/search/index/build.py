"""Construction of index shards. A shard's bytes depend on the input rows but not on their order."""

from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proofloom.core.errors import ProofloomError
from proofloom.search.adapters import EntryAdapter
from proofloom.search.embedding.config import EmbeddingConfig
from proofloom.search.embedding.encoders import Vectors
from proofloom.search.index.dense import RowIndices, index_vectors, write_vectors
from proofloom.search.index.features import compute_features
from proofloom.search.index.fields import analyze_entry, extract_gloss
from proofloom.search.index.lexical import TERMS_COLUMN, LexicalWriter
from proofloom.search.index.matrix import TermMatrixWriter
from proofloom.search.index.mentions import infer_mentions
from proofloom.search.index.neighbours import write_graph
from proofloom.search.index.shard import write_entry_table, write_metadata
from proofloom.search.row import Formality
from proofloom.warehouse.views import Warehouse

BATCH_SIZE = 4096
#: An entry inherits the docstring terms of this many of its least-used dependencies.
GLOSSED_MENTION_COUNT = 2


def build_shard(
    inputs: Warehouse,
    adapter: EntryAdapter,
    config: EmbeddingConfig,
    dimensions: int,
    directory: Path,
) -> int:
    """Write a shard into the new `directory`, and return its entry count."""
    if inputs.execute("SELECT 1 FROM embeddings WHERE space != ? LIMIT 1", config.key).fetchall():
        raise ProofloomError(
            f"Some embeddings were not computed by {config.model} with the current settings. "
            "`proofloom run search` recomputes them."
        )
    entries = read_entries(inputs, adapter)
    write_shard(
        directory,
        entries,
        adapter.formality,
        _iter_vector_batches(inputs, adapter),
        config,
        dimensions,
    )
    return len(entries)


def write_shard(
    directory: Path,
    entries: pa.Table,
    formality: Formality,
    vectors: Iterable[tuple[RowIndices, Vectors]],
    config: EmbeddingConfig,
    dimensions: int,
) -> None:
    """Index `entries` in the new `directory`. `vectors` yields row indices and vectors.

    A month gets no vector index, since a search reads a large month only through a tier.
    """
    directory.mkdir()

    def write_dense_index() -> tuple[EmbeddingConfig | None, int]:
        if not write_vectors(directory, len(entries), vectors):
            return None, 0
        is_corpus = formality == "formal"
        return config, index_vectors(directory, dimensions, write_graph) if is_corpus else 0

    # hnswlib releases the GIL, so the dense and lexical indexes are built in parallel.
    with ThreadPoolExecutor(1) as pool:
        dense_future = pool.submit(write_dense_index)
        write_entries(directory, entries, formality)
        write_metadata(directory, formality, *dense_future.result())


def _build_row_index_sql(adapter: EntryAdapter) -> str:
    row_index = "row_number() OVER (ORDER BY source, name, id) - 1"
    return f"SELECT id, {row_index} AS n FROM ({adapter.entries_sql})"


def read_entries(inputs: Warehouse, adapter: EntryAdapter) -> pa.Table:
    """Return the entries of `adapter` in index order, with taglines, use counts and parent rows."""
    query = f"""
        WITH numbered AS ({_build_row_index_sql(adapter)}),
        links AS MATERIALIZED (
            SELECT DISTINCT src.n AS src, dep.n AS dep, stated FROM ({adapter.edges_sql})
            JOIN numbered AS src ON src.id = src_id JOIN numbered AS dep ON dep.id = dep_id
        ),
        used AS (SELECT dep AS n, count(*) AS uses FROM links GROUP BY dep),
        stated AS (
            SELECT src AS n, list_sort(list(dep::INTEGER)) AS parents
            FROM links WHERE stated GROUP BY src
        )
        SELECT e.*, tagline, method, coalesce(uses, 0) AS uses, coalesce(parents, []) AS parents
        FROM (FROM ({adapter.entries_sql}) LEFT JOIN ({adapter.sources_sql}) USING (source)) AS e
        JOIN numbered USING (id) JOIN taglines USING (id)
        LEFT JOIN used USING (n) LEFT JOIN stated USING (n) ORDER BY n
    """
    return inputs.query_relation(query).to_arrow_table()


def write_entries(directory: Path, entries: pa.Table, formality: Formality) -> None:
    """Write the entry table, the lexical indexes and the term matrix into `directory`."""
    entries = _add_mentions_column(entries, formality)
    stored_schema = entries.drop_columns(["members", "members_text", "method"]).schema
    schema = pa.schema([*stored_schema, ("shape", pa.string()), ("skeleton", pa.string())])
    if formality == "formal":
        schema = schema.remove(schema.get_field_index("prose"))
    else:
        schema = schema.append(pa.field(TERMS_COLUMN, pa.large_string()))
    columns = ("name", "prose", "uses", "source")
    names, prose, uses, sources = (entries[column].to_pylist() for column in columns)
    child_counts = Counter(name.rpartition(".")[0] for name in names if formality == "formal")
    get_gloss = cache(lambda row: extract_gloss(prose[row]))
    matrix, lexical, batches = TermMatrixWriter(), LexicalWriter(directory, formality), []
    for start in range(0, len(entries), BATCH_SIZE):
        rows = entries.slice(start, BATCH_SIZE).to_pylist()
        for row in rows:
            rarest = sorted((n for n in row["mentions"] if prose[n]), key=uses.__getitem__)
            gloss_terms = [term for n in rarest[:GLOSSED_MENTION_COUNT] for term in get_gloss(n)]
            parents = [names[n] for n in row["parents"]]
            fields, row["shape"], row["skeleton"] = analyze_entry(
                row, formality, parents, gloss_terms
            )
            has_local_mention = any(sources[n] == row["source"] for n in row["mentions"])
            matrix.add_entry(
                fields, compute_features(row, fields, child_counts[row["name"]], has_local_mention)
            )
            row[TERMS_COLUMN] = fields.to_bm25_document()
        # Rebuild every column, since DuckDB leaves uninitialised bytes in null slots.
        batches.append(pa.RecordBatch.from_pylist(rows, schema))
        lexical.add_entries(rows)
    lexical.close()
    matrix.write(directory, learns_synonyms=formality == "formal")
    write_entry_table(directory, pa.Table.from_batches(batches, schema))


def _add_mentions_column(entries: pa.Table, formality: Formality) -> pa.Table:
    if formality == "informal" or pc.sum(entries["uses"]).as_py():
        return entries.append_column("mentions", entries["parents"])
    mentions = pa.array(infer_mentions(entries), pa.list_(pa.int32()))
    uses = np.bincount(mentions.values.to_numpy(), minlength=len(entries))
    return (
        entries.drop_columns("uses")
        .append_column("uses", [uses])
        .append_column("mentions", mentions)
    )


def _iter_vector_batches(
    inputs: Warehouse, adapter: EntryAdapter
) -> Iterator[tuple[RowIndices, Vectors]]:
    query = f"SELECT n, vector FROM embeddings JOIN ({_build_row_index_sql(adapter)}) USING (id)"
    for batch in inputs.query_relation(query).to_arrow_reader(BATCH_SIZE):
        values = pc.list_flatten(batch["vector"]).to_numpy()
        yield batch["n"].to_numpy(), values.reshape(len(batch), -1)
