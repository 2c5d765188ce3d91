"""Large index shards, synthesised from the few thousand embedded entries of a source home."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.index import sample_vectors
from proofloom.core.hashing import digest_directory
from proofloom.corpora.graph.dump_files import read_dump_entries
from proofloom.corpora.graph.dumps import add_declarations
from proofloom.home import Home
from proofloom.search.embedding.config import get_embedding_config
from proofloom.search.embedding.encoders import normalize_vectors
from proofloom.search.index.build import write_shard
from proofloom.search.index.dense import CHUNK_SIZE, write_vectors
from proofloom.search.index.shard import IndexShard, write_entry_table
from proofloom.warehouse.catalog import fetch_current_artefacts
from proofloom.warehouse.materialization_records import (
    MaterializationRecord,
    list_artefact_files,
    write_record,
)

STATEMENTS_PER_PAPER = 25
ROW_LIST = pa.list_(pa.int32())


def get_month(index: int) -> str:
    """Return arXiv's month number `index`, counted from 0."""
    return f"{1991 + (index + 7) // 12}-{(index + 7) % 12 + 1:02}"


def store_artefact(home: Home, asset: str, partition: str, directory: Path) -> Path:
    """Record `directory` as the built `partition` of `asset`, and return its stored path."""
    digest = digest_directory(directory)
    home.storage.write_directory(key := f"artefacts/{asset}/{partition}/{digest}", directory)
    record = MaterializationRecord("", digest, 0, key, {}, list_artefact_files(home.storage, key))
    write_record(home.storage, asset, partition, record)
    return home.storage.fetch(key)


class ShardGenerator:
    def __init__(self, source: Home) -> None:
        self._shards = {
            asset: list(map(IndexShard, fetch_current_artefacts(source, asset).values()))
            for asset in ("corpus_index", "month_index")
        }
        self._statements = [
            row for shard in self._shards["month_index"] for row in shard.entries.to_pylist()
        ]
        self._vectors = {
            asset: normalize_vectors(np.vstack([s.dense.get_vectors(slice(None)) for s in shards]))
            for asset, shards in self._shards.items()
        }
        self.config = get_embedding_config(source.settings, source.storage)

    def add_corpus(self, home: Home, files: Sequence[Path], stride: int = 1) -> None:
        """Index every `stride`th declaration of the dumps `files`, with mixed vectors."""
        revision, _ = add_declarations(home.storage, "mathlib", files)
        dumped = [entry for file in files for entry in read_dump_entries(file)][::stride]
        dumped.sort(key=lambda entry: (entry.module, entry.name))
        rows = {entry.name: row for row, entry in enumerate(dumped)}
        parents = [
            sorted({rows[n] for n in (*(e.sig_refs or ()), *(e.extends or ())) if n in rows})
            for e in dumped
        ]
        members = [entry.members or () for entry in dumped]
        uses = np.bincount([row for rows in parents for row in rows], minlength=len(dumped))
        entries = pa.table(
            {
                "id": [f"mathlib:{entry.name}" for entry in dumped],
                "name": [entry.name for entry in dumped],
                "kind": ["definition" if e.kind in ("def", "abbrev") else e.kind for e in dumped],
                "source": [entry.module for entry in dumped],
                "text": [entry.signature or "" for entry in dumped],
                "prose": [entry.doc for entry in dumped],
                "members": [[member.name for member in group] for group in members],
                "members_text": ["\n".join(m.signature or "" for m in group) for group in members],
                "flags": [["deprecated"] * bool(entry.deprecated) for entry in dumped],
                "tagline": [entry.doc or entry.name for entry in dumped],
                "method": ["docstring"] * len(dumped),
                "uses": uses,
                "parents": pa.array(parents, ROW_LIST),
            }
        )
        parts = self._iter_vectors("corpus_index", 0, len(entries))
        dimensions = home.settings.search.index_dimensions
        with tempfile.TemporaryDirectory() as name:
            write_shard(Path(name, "shard"), entries, "formal", parts, self.config, dimensions)
            store_artefact(home, "corpus_index", revision.key, Path(name, "shard"))

    def add_month(self, home: Home, index: int, row_count: int, template: Path | None) -> Path:
        """Store month number `index`, with the texts of the month shard `template` if it is given.

        That skips text analysis. The paper filter of such a month works only within a tier.
        """
        first = index * row_count
        papers = [f"{n // STATEMENTS_PER_PAPER:08}" for n in range(first, first + row_count)]
        ids = [f"{paper}@{n}" for n, paper in enumerate(papers)]
        vectors = self._iter_vectors("month_index", first, row_count)
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name, "shard")
            if template:
                shutil.copytree(template, directory)
                entries = IndexShard(template).entries
                for column, values in (("id", ids), ("source", papers)):
                    position = entries.schema.get_field_index(column)
                    entries = entries.set_column(position, column, [values])
                write_entry_table(directory, entries)
                write_vectors(directory, row_count, vectors)
            else:
                entries = self._splice_statements(first, ids, papers)
                write_shard(directory, entries, "informal", vectors, self.config, 0)
            return store_artefact(home, "month_index", get_month(index), directory)

    def list_texts(self, count: int) -> list[str]:
        """Return the texts of a fixed sample of `count` real statements."""
        rows = np.random.default_rng(0).permutation(len(self._statements))[:count]
        return [self._statements[row]["text"] for row in rows]

    def _splice_statements(self, first: int, ids: list[str], papers: list[str]) -> pa.Table:
        """Return entries that join the first half of a real statement to the second of another."""
        generator, count, rows = np.random.default_rng(first), len(self._statements), []
        order = np.random.default_rng(0).permutation(count)
        for offset, (key, paper) in enumerate(zip(ids, papers, strict=True)):
            row = order[(first + offset) % count]
            entry = self._statements[row]
            other = self._statements[(row + generator.integers(1, 50)) % count]
            head, tail = entry["text"].split(), other["text"].split()
            text = " ".join([*head[: len(head) // 2], *tail[len(tail) // 2 :]])
            parents = [offset - 1] if offset % STATEMENTS_PER_PAPER else []
            rows.append(entry | {"id": key, "source": paper, "text": text, "parents": parents})
        source_schema = self._shards["month_index"][0].entries.schema
        entries = pa.Table.from_pylist(rows, source_schema)
        kept = ("id", "name", "kind", "source", "text", "prose", "flags", "number", "paper")
        entries = entries.select([*kept, "tagline", "uses", "parents"])
        for column, value in (("members", None), ("members_text", None), ("method", "statement")):
            entries = entries.append_column(column, pa.repeat(value, len(entries)))
        return entries

    def _iter_vectors(self, asset: str, first: int, row_count: int):
        generator = np.random.default_rng(first)
        for rows in np.split(np.arange(row_count), range(CHUNK_SIZE, row_count, CHUNK_SIZE)):
            yield rows, sample_vectors(self._vectors[asset], first + rows, generator)
