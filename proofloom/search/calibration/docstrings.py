"""Held-out docstrings as queries for their declarations, in an index built without them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from proofloom.core.hashing import digest_values
from proofloom.search.adapters import FORMAL
from proofloom.search.embedding.cache import CachedEmbedder
from proofloom.search.embedding.rows import list_texts
from proofloom.search.index.build import read_entries, write_shard
from proofloom.search.index.shard import IndexShard
from proofloom.search.row import Row
from proofloom.search.text.descriptions import build_signature_tagline, split_paragraphs
from proofloom.settings.search import Representation
from proofloom.warehouse.delta import quote_literal
from proofloom.warehouse.views import Warehouse

#: The maximum number of declarations in the temporary shard, sampled by module.
MAX_ENTRY_COUNT = 8000
MAX_QUERY_COUNT = 400
#: A first paragraph with fewer characters rarely identifies one declaration.
MIN_QUERY_LENGTH = 60


def extract_query(name: str, docstring: str | None) -> str | None:
    """Return the first paragraph of `docstring`, unless it is short or reveals `name`."""
    if not docstring or re.search(rf"\*\*Alias|{re.escape(name.rpartition('.')[2])}", docstring):
        return None
    paragraph = split_paragraphs(docstring)[0]
    return paragraph if len(paragraph) > MIN_QUERY_LENGTH else None


def build_held_out_shard(
    inputs: Warehouse,
    corpus_names: Collection[str],
    embedder: CachedEmbedder,
    representations: Collection[Representation],
    directory: Path,
) -> tuple[IndexShard, list[Row]]:
    """Index a sample of the corpora without some docstrings, and return those as queries.

    The terms, tagline and vector of such a declaration come from its name and signature alone.
    """
    sample = f"""
        SELECT * FROM ({FORMAL.entries_sql})
        WHERE split_part(id, ':', 1) IN ({", ".join(map(quote_literal, corpus_names))})
        ORDER BY md5(source), name, id LIMIT {MAX_ENTRY_COUNT}
    """
    entries = read_entries(inputs, replace(FORMAL, entries_sql=sample))
    rows = entries.to_pylist()
    queries = _hold_out_docstrings(rows)
    indices, texts = zip(
        *(
            (index, text)
            for index, row in enumerate(rows)
            for text in list_texts(row, FORMAL, representations, embedder.config).values()
        ),
        strict=True,
    )
    vectors = embedder.embed_texts(texts)
    entries = pa.Table.from_pylist(rows, entries.schema)
    parts = [(np.array(indices), vectors)]
    write_shard(directory, entries, "formal", parts, embedder.config, vectors.shape[1])
    return IndexShard(directory), queries


def _hold_out_docstrings(rows: Sequence[Row]) -> list[Row]:
    """Remove up to half of the usable docstrings from `rows`, and return them as queries."""
    usable = [(row, query) for row in rows if (query := extract_query(row["name"], row["prose"]))]
    usable.sort(key=lambda item: digest_values(item[0]["id"]))
    queries = []
    for row, query in usable[: min(len(usable) // 2, MAX_QUERY_COUNT)]:
        tagline = build_signature_tagline(row["name"], row["text"])
        row.update(prose=None, tagline=tagline, method="signature")
        queries.append({"query": query, "gold": [row["name"]]})
    return queries
