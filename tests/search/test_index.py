from itertools import product

import numpy as np
import pyarrow as pa
import pytest

from proofloom.search.index.dense import (
    DenseIndex,
    index_vectors,
    to_cosines,
    to_fixed_point,
    write_vectors,
)
from proofloom.search.index.features import EntryFeatures
from proofloom.search.index.fields import FIELD_BITS, FieldTerms
from proofloom.search.index.lexical import (
    LEXICAL_INDEX_NAMES,
    TERMS_COLUMN,
    LexicalIndex,
    LexicalWriter,
)
from proofloom.search.index.matrix import TermMatrix, TermMatrixWriter, find_hashes, hash_terms
from proofloom.search.index.mentions import infer_mentions
from proofloom.search.index.neighbours import write_graph, write_inverted_file
from proofloom.search.index.postings import PostingLists, write_postings
from proofloom.search.index.similarity_join import SketchedRows, fit_basis, iter_similar_pairs
from proofloom.warehouse.catalog import fetch_current_artefacts
from tests.search.library import DECLARATIONS, add_library, materialize_assets

ROW_COUNT = 2000


@pytest.fixture(scope="module", params=[write_graph, write_inverted_file])
def dense_index(tmp_path_factory, request):
    """An index of the first 16 of 32 dimensions, which dominate the norm."""
    directory = tmp_path_factory.mktemp("dense")
    vectors = np.random.default_rng(0).normal(size=(ROW_COUNT, 32)) * np.repeat([1, 0.1], 16)
    write_vectors(directory, ROW_COUNT, [(np.arange(ROW_COUNT), vectors)])
    return DenseIndex(directory, index_vectors(directory, 16, request.param))


@pytest.mark.parametrize("step", [1, 3, 100, 1000])
def test_filtered_search_returns_full_result_count(dense_index, step):
    allowed = np.arange(ROW_COUNT) % step == 0
    queries = dense_index.get_vectors(np.arange(20))
    rows, scores = dense_index.find_nearest_rows(queries, 50, None if step == 1 else allowed)
    assert rows.shape == (20, min(50, allowed.sum()))
    exact = np.where(allowed, queries @ dense_index.get_vectors(slice(None)).T, -np.inf)
    assert np.array_equal(rows[:, :2], np.argsort(-exact, kind="stable")[:, :2])
    assert allowed[rows].all()
    assert (np.diff(scores) <= 0).all()


@pytest.mark.parametrize(("width", "embedded_count"), [(7, 3), (7, 400), (8, 1000), (1, 1000)])
def test_inverted_file_handles_odd_widths_duplicates_and_missing_vectors(
    tmp_path, capfd, width, embedded_count
):
    vectors = np.random.default_rng(0).normal(size=(50, width))[np.arange(embedded_count) % 50]
    write_vectors(tmp_path, 1000, [(np.arange(embedded_count), vectors)])
    dense = DenseIndex(tmp_path, index_vectors(tmp_path, 512, write_inverted_file))
    queries = dense.get_vectors(np.arange(3))
    rows, scores = dense.find_nearest_rows(queries, 40)
    assert [len(set(query_rows)) for query_rows in rows.tolist()] == [40] * 3
    assert np.array_equal(scores[:, :8], dense.scan_rows(queries, 8, np.arange(1000))[1])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("row_count", "kinds"), [(3000, ["lemma", "definition"]), (5, ["lemma"])])
def test_posting_lists_give_the_scores_of_tantivy(tmp_path, monkeypatch, row_count, kinds):
    monkeypatch.setattr("proofloom.search.index.postings.TOKENIZER_BATCH_SIZE", 1000)
    generator, terms = np.random.default_rng(0), [f"térm{n}" for n in range(200)]
    lengths = [0, *(2 ** generator.uniform(0, 9, row_count - 1)).astype(int)]
    rows = [
        {"kind": kinds[row % len(kinds)], "source": "paper", "number": None}
        | {TERMS_COLUMN: " ".join(terms[n % 200] for n in generator.zipf(1.3, length))}
        for row, length in enumerate(lengths)
    ]
    writer, vocabulary = LexicalWriter(tmp_path, "informal"), np.sort(hash_terms(terms))
    writer.add_entries(rows)
    writer.close()
    write_postings(tmp_path, pa.Table.from_pylist(rows), vocabulary)
    weights = {"térm1": 0.5, "absent": 9.0, "térm7": 2.0, "térm150": 4.0}
    term_ids = find_hashes(vocabulary, hash_terms(weights))
    for name, count, allowed in product(LEXICAL_INDEX_NAMES, (1, 200, 5000), (None, range(2, 900))):
        lexical, postings = (
            LexicalIndex(tmp_path / name),
            PostingLists(tmp_path / "postings" / name),
        )
        hits = lexical.search_terms(weights, row_count, lexical.build_filters(allowed))
        row_mask = allowed and np.isin(np.arange(row_count), allowed)
        top_rows, scores = postings.search_terms(term_ids, weights.values(), count, row_mask)
        assert scores == pytest.approx(hits[1][:count], rel=1e-5)
        expected_scores = dict(zip(*hits, strict=True))
        assert scores == pytest.approx([expected_scores[row] for row in top_rows], rel=1e-5)


@pytest.mark.parametrize("count", [1, 7])
def test_scan_breaks_ties_by_row_index(tmp_path, count):
    vectors = np.random.default_rng(0).normal(size=(5, 8))[np.arange(100) % 5]
    write_vectors(tmp_path, 101, [(np.arange(100), vectors)])
    dense = DenseIndex(tmp_path, index_vectors(tmp_path, 8, write_graph))
    rows, _ = dense.find_nearest_rows(dense.get_vectors(np.arange(2)), count, max_scan_rows=101)
    assert rows.tolist() == [list(range(first, 5 * count, 5)) for first in range(2)]


@pytest.mark.parametrize(
    ("threshold", "width", "noise", "left_count"),
    [
        (0.95, 96, 0.04, 300),
        (0.5, 96, 0.04, 300),
        (0.95, 8, 0.04, 300),
        (0.9, 3, 0.3, 100),
        (0.999, 96, 0, 1000),
        (-1, 8, 0.04, 40),
        (0.5, 8, 0.04, 1),
    ],
)
def test_similarity_join_equals_an_exhaustive_comparison(
    tmp_path, threshold, width, noise, left_count
):
    generator, row_count = np.random.default_rng(0), 2600
    centres = generator.normal(size=(200, width)) / np.arange(1, width + 1) ** 0.7
    vectors = centres[np.arange(row_count) % 200] + generator.normal(0, noise, (row_count, width))
    write_vectors(tmp_path, row_count, [(np.arange(row_count), vectors)])
    dense, (left, right) = DenseIndex(tmp_path, 0), np.split(np.arange(row_count), [left_count])
    sketches = (SketchedRows(dense, rows, fit_basis(dense, left)) for rows in (left, right))
    batches = list(iter_similar_pairs(*sketches, threshold))
    pairs = np.concatenate(batches)
    assert sum(len(set(batch["row"])) for batch in batches) == len(set(pairs["row"]))
    cosines = to_cosines(dense.get_vectors(left) @ dense.get_vectors(right).T)
    expected = [
        (row, left_count + n, cosines[row, n]) for row, n in np.argwhere(cosines >= threshold)
    ]
    assert sorted(pairs.tolist()) == expected


def test_mentions_are_inferred_within_same_root_module():
    rows = [
        ("A.Convex", "definition", "A.Basic", "Prop"),
        ("B.Convex", "definition", "B.Basic", "Prop"),
        ("inter", "theorem", "B.More", "(h : Convex s) : s.Convex"),
        ("other", "theorem", "C", "Convex s"),
    ]
    columns = list(zip(*rows, strict=True))
    entries = pa.table(columns, names=["name", "kind", "source", "text"])
    assert infer_mentions(entries) == [[], [], [1], []]


def test_synonyms_are_learnt_from_docstrings(tmp_path):
    writer, empty = TermMatrixWriter(), FieldTerms._make([[]] * len(FieldTerms._fields))
    for index in range(8):
        summary_term, title_term = ("hausdorff", "t2") if index % 2 else (f"word{index}", "other")
        writer.add_entry(
            empty._replace(title=[title_term], summary=[summary_term]),
            [0] * len(EntryFeatures._fields),
        )
    writer.write(tmp_path, learns_synonyms=True)
    matrix = TermMatrix(tmp_path)
    assert matrix.synonyms == {"hausdorff": ["t2"]}
    term_ids, frequencies = matrix.look_up_terms(hash_terms(["t2", "absent", "word0"]))
    assert frequencies.tolist() == [4, 0, 1]
    masks = matrix.get_field_masks(np.array([0, 3]), term_ids)
    assert masks.tolist() == [[0, 0, FIELD_BITS["summary"]], [FIELD_BITS["title"], 0, 0]]


def test_fixed_point_dot_products_are_exact_at_4096_dimensions():
    vectors = to_fixed_point(np.random.default_rng(0).uniform(size=(20, 4096)))
    assert np.array_equal(vectors @ vectors.T, vectors.astype(int) @ vectors.astype(int).T)


def get_shard_directory(home):
    return next(f for k, f in fetch_current_artefacts(home, "corpus_index").items() if "lib." in k)


def test_shard_digest_is_independent_of_input_order(indexed_home, home):
    add_library(home, declarations=DECLARATIONS[::-1])
    materialize_assets(home, "corpus_index")
    assert get_shard_directory(home).name == get_shard_directory(indexed_home).name
