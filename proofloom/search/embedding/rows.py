"""The rows of the `embeddings` table, for declarations and statements."""

from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa

from proofloom.core.progress import track_progress
from proofloom.search.adapters import EntryAdapter
from proofloom.search.batches import iter_batches
from proofloom.search.embedding.cache import CachedEmbedder
from proofloom.search.embedding.config import EmbeddingConfig
from proofloom.search.row import Row
from proofloom.search.text.descriptions import abridge_signature, format_signature
from proofloom.settings.search import Representation
from proofloom.warehouse.views import Warehouse

#: Entries per cache pack. A killed run loses at most one pack.
BATCH_SIZE = 2048
#: Signatures and docstrings are abridged if `max_tokens` is at most this value.
ABRIDGE_TOKEN_LIMIT = 128
#: Words kept of an abridged docstring. The full text costs a third more, with no gain in recall.
ABRIDGED_WORD_COUNT = 24


def iter_embedding_tables(
    inputs: Warehouse,
    adapter: EntryAdapter,
    embedder: CachedEmbedder,
    representations: Collection[Representation],
) -> Iterator[pa.Table]:
    query = f"""
        SELECT id, name, text, tagline, method
        FROM ({adapter.entries_sql}) JOIN taglines USING (id)
        WHERE text <> '' OR {adapter.formality == "formal"} ORDER BY id
    """
    if not representations:
        return
    [(total,)] = inputs.execute(f"SELECT count(*) FROM ({query})").fetchall()
    batches = iter_batches(inputs.rows(query), BATCH_SIZE)
    for batch in track_progress(batches, "Embedding entries", total, len):
        items = [
            (row["id"], kind, text)
            for row in batch
            for kind, text in list_texts(row, adapter, representations, embedder.config).items()
        ]
        ids, kinds, texts = zip(*items, strict=True)
        vectors = embedder.embed_texts(texts)
        count, width = vectors.shape
        yield pa.table(
            {
                "id": ids,
                "representation": kinds,
                "model": [embedder.config.model] * count,
                "space": [embedder.config.key] * count,
                "vector": pa.ListArray.from_arrays(np.arange(count + 1) * width, vectors.ravel()),
            }
        )


def list_texts(
    row: Row,
    adapter: EntryAdapter,
    representations: Collection[Representation],
    config: EmbeddingConfig,
) -> dict[str, str]:
    """Return the texts that are embedded for one entry, by representation."""
    is_abridged = config.max_tokens <= ABRIDGE_TOKEN_LIMIT
    return {
        kind: _build_text(row, kind, is_abridged)
        for kind in _select_representations(row, adapter, representations)
    }


def _build_text(row: Row, representation: str, is_abridged: bool) -> str:
    if representation == "signature":
        return (abridge_signature if is_abridged else format_signature)(row["name"], row["text"])
    tagline: str = row["tagline"]
    return (
        " ".join(tagline.split()[:ABRIDGED_WORD_COUNT])
        if is_abridged and row["method"] == "docstring"
        else tagline
    )


def _select_representations(
    row: Row, adapter: EntryAdapter, enabled: Collection[Representation]
) -> list[str]:
    # A statement has no signature, so its tagline serves both representations.
    if adapter.formality == "informal":
        return ["tagline"]
    # A tagline derived from the signature doubles the cost, with no gain in recall.
    return (
        ["signature"]
        if row["method"] == "signature" and "signature" in enabled
        else sorted(enabled)
    )
