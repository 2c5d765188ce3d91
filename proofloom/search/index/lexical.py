"""The tantivy index of a shard, for BM25 search and fuzzy name search."""

import json
import uuid
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import numpy as np
from tantivy import Document, FieldType, Index, Occur, Query, SchemaBuilder

from proofloom.core.hashing import digest_file
from proofloom.search.index.dense import RowIndices
from proofloom.search.index.fields import CONCEPT_KINDS, list_lookup_names
from proofloom.search.index.matrix import Floats, compute_idf
from proofloom.search.row import Formality, Row

#: Theorems outnumber the definitions they mention and would outrank them, so they are indexed
#: apart.
LEXICAL_INDEX_NAMES = ("claims", "concepts")
#: Large enough to write millions of rows as one segment, so that no background merge runs.
WRITER_HEAP_BYTES = 2_000_000_000
#: An entry's BM25 document, as space-separated terms. A month stores it for building tiers.
TERMS_COLUMN = "terms"


class LexicalWriter:
    """Writes each of `LEXICAL_INDEX_NAMES` into the shard `directory`."""

    def __init__(self, directory: Path, formality: Formality) -> None:
        builder = SchemaBuilder()
        builder.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
        for field in ("kind", "source", "names"):
            builder.add_text_field(field, tokenizer_name="raw", index_option="basic")
        builder.add_integer_field("row", fast=True)
        schema, self._writers = builder.build(), {}
        for name in LEXICAL_INDEX_NAMES:
            (directory / name).mkdir()
            index = Index(schema, str(directory / name))
            self._writers[name] = index.writer(WRITER_HEAP_BYTES, num_threads=1)
        self._directory, self._formality, self._row_count = directory, formality, 0

    def add_entries(self, entries: Iterable[Row]) -> None:
        """Index the shard's next rows, which must have `TERMS_COLUMN`."""
        for entry in entries:
            kind = entry["kind"]
            document = Document(terms=entry[TERMS_COLUMN], kind=kind, source=entry["source"])
            document.add_integer("row", self._row_count)
            for name in list_lookup_names(entry, self._formality):
                document.add_text("names", name)
            self._writers["concepts" if kind in CONCEPT_KINDS else "claims"].add_document(document)
            self._row_count += 1

    def close(self) -> None:
        for name, writer in self._writers.items():
            writer.commit()
            writer.wait_merging_threads()
            _rename_segments_by_digest(self._directory / name)


def _rename_segments_by_digest(directory: Path) -> None:
    # tantivy generates random segment ids, so equal indexes would have different bytes.
    metadata = json.loads((directory / "meta.json").read_text())
    for segment in metadata["segments"]:
        old_id = uuid.UUID(segment["segment_id"]).hex
        new_id = uuid.UUID(digest_file(directory / f"{old_id}.fast").zfill(32))
        for file in list(directory.glob(f"{old_id}.*")):
            file.rename(file.with_stem(new_id.hex))
        segment["segment_id"] = str(new_id)
    metadata["segments"].sort(key=lambda segment: segment["segment_id"])
    (directory / "meta.json").write_text(json.dumps(metadata))
    (directory / ".managed.json").unlink()


class LexicalIndex:
    def __init__(self, directory: Path) -> None:
        index = Index.open(str(directory))
        self._schema, self._searcher = index.schema, index.searcher()

    def build_filters(self, rows: range | None = None, **values: Collection[str]) -> list[Query]:
        """Return a filter query for `rows`, and for each field with a non-empty set of `values`."""
        queries = [Query.term_set_query(self._schema, k, sorted(v)) for k, v in values.items() if v]
        if rows is not None:
            queries.append(
                Query.range_query(self._schema, "row", FieldType.Integer, rows[0], rows[-1])
            )
        return [Query.const_score_query(query, 0) for query in queries]

    def has_similar_term(self, term: str, max_distance: int) -> bool:
        """Return whether an indexed term is within `max_distance` edits of `term`."""
        query = Query.fuzzy_term_query(self._schema, "terms", term, max_distance)
        return bool(self._searcher.search(query, 1, count=False).hits)

    def search_terms(
        self, weights: Mapping[str, float], count: int, filters: list[Query]
    ) -> tuple[RowIndices, Floats]:
        """Return the top `count` rows and their BM25 scores.

        `weights` replace the shard's own IDF values, so that scores are comparable across shards.
        """
        document_frequencies = np.array(
            [self._searcher.doc_freq("terms", term) for term in weights]
        )
        boosts = np.array(list(weights.values())) / compute_idf(
            document_frequencies, self._searcher.num_docs
        )
        clauses = [
            Query.boost_query(Query.term_query(self._schema, "terms", term, "freq"), boost)
            for term, boost, frequency in zip(
                weights, boosts.tolist(), document_frequencies, strict=True
            )
            if frequency
        ]
        return self._search_top_rows(clauses, count, filters)

    def search_name(
        self, name: str, max_distance: int, count: int, filters: list[Query]
    ) -> tuple[RowIndices, Floats]:
        """Return the rows whose name ends in `name`, within `max_distance` edits, closest first."""
        spellings = (f"={name}", name.lower())
        matches = [Query.term_query(self._schema, "names", text, "basic") for text in spellings]
        for distance in range(1, max_distance + 1):
            matches.append(Query.fuzzy_term_query(self._schema, "names", name.lower(), distance))
        return self._search_top_rows(
            [Query.const_score_query(match, 1) for match in matches], count, filters
        )

    def _search_top_rows(
        self, clauses: list[Query], count: int, filters: list[Query]
    ) -> tuple[RowIndices, Floats]:
        query = Query.boolean_query([(Occur.Should, clause) for clause in clauses])
        if filters:
            query = Query.boolean_query([(Occur.Must, part) for part in (query, *filters)])
        hits = self._searcher.search(query, count, count=False).hits
        rows = (
            self._searcher.fast_field_values("row", [address for _, address in hits])
            if hits
            else []
        )
        return np.array(rows, np.intp), np.array([score for score, _ in hits], np.float32)
