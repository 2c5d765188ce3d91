import numpy as np
import pytest

from proofloom.search.engine import Engine
from proofloom.search.index.fields import FIELD_BITS
from proofloom.search.index.matrix import hash_terms
from proofloom.search.reranking import proposals, reranker
from proofloom.search.reranking.kind_model import KIND_CLASSES, load_kind_model
from proofloom.search.reranking.term_model import (
    FORMAL_FIELD_MASK,
    EntryTerms,
    load_term_model,
    read_entry_terms,
)
from proofloom.search.retrieval.candidates import SHARD_STRIDE, group_by_shard
from proofloom.search.retrieval.query import parse_query
from proofloom.search.retrieval.query_terms import QueryTerms


@pytest.fixture(scope="module")
def ranker(indexed_home):
    return Engine(indexed_home)._ranker


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("every closed subset of a compact space is compact", "theorem"),
        ("a ring equipped with a compatible topology and order", "type"),
        ("the canonical map from a module to its localization", "definition"),
        ("`instance : Field (Foo K)`", "instance"),
    ],
)
def test_kind_model_predicts_described_kind(query, expected):
    probabilities = load_kind_model().predict_probabilities(query)
    assert KIND_CLASSES[probabilities.argmax()] == expected
    assert probabilities.sum() == pytest.approx(1)


@pytest.fixture(scope="module")
def library_shard(ranker):
    return max(ranker.retriever.shards, key=lambda shard: len(shard.entries))


def score_entries(shard, text):
    """Return each entry's formal term cosine and three late-interaction scores, by name."""
    model, query = load_term_model(), parse_query(text)
    terms = read_entry_terms(shard.matrix, np.arange(len(shard.entries)))
    cosines = model.encode_entries(terms, FORMAL_FIELD_MASK)[0] @ model.encode_query(query)
    scores = np.column_stack([cosines, model.match_words(query, terms)])
    return dict(zip(shard.entries["name"].to_pylist(), scores, strict=True))


def list_proposed_names(ranker, text):
    candidates = np.sort(proposals.propose_declarations(ranker.retriever, parse_query(text)))
    return [
        name
        for shard_index, rows in group_by_shard(candidates)
        for name in ranker.retriever.shards[shard_index].entries["name"].take(rows).to_pylist()
    ]


@pytest.mark.parametrize("column", [0, 1, 2], ids=["cosine", "query_coverage", "entry_coverage"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [("transitivity of the order", "Nat.le_trans"), ("addition commutes", "Nat.add_comm")],
)
def test_term_model_matches_prose_to_declaration_without_docstring(
    library_shard, column, text, expected
):
    scores = score_entries(library_shard, text)
    assert max(scores, key=lambda name: scores[name][column]) == expected


def test_late_interaction_matches_word_outside_vocabulary_exactly():
    model, query = load_term_model(), parse_query("zxqvb")
    hashes = hash_terms(["zxqvb", "qqwzk"])
    assert not np.isin(hashes, model.vocabulary).any()
    # The third entry has no terms.
    terms = EntryTerms.from_cells(3, np.arange(2), hashes, np.full(2, FIELD_BITS["title"], "H"))
    equal, different, empty = model.match_words(query, terms)
    assert (equal[:2] > 3 * different[:2]).all()
    assert equal[2] == different[2] > 0
    assert not empty.any()


def test_proposals_respect_filters(indexed_home, monkeypatch):
    monkeypatch.setattr(proposals, "PROPOSAL_COUNT", 1)
    engine, text = Engine(indexed_home), "addition commutes"
    assert list_proposed_names(engine._ranker, text) == ["Nat.add_comm"]
    assert list_proposed_names(engine.with_filters(kinds=["inductive"])._ranker, text) == [
        "List.Perm"
    ]
    assert list_proposed_names(engine.with_filters(formality="informal")._ranker, text) == []
    assert list_proposed_names(engine._ranker, "zxqvbnmk") == []


def test_scan_table_keeps_types_and_most_used_entries(library_shard, monkeypatch):
    monkeypatch.setattr(proposals, "SCAN_ROW_COUNT", 2)
    rows = proposals.build_scan_table(library_shard).rows
    assert library_shard.entries["name"].take(rows).to_pylist() == ["Nat.gcd", "List.Perm"]


def test_search_returns_proposal_that_first_stage_misses(indexed_home):
    engine, text = Engine(indexed_home, corpora=["lib"], without=["dense"]), "reordering"
    assert engine._ranker.score_candidates(parse_query(text), 10) is None
    # The sole indexed word makes the query answerable, and does not occur in `List.Perm`.
    assert "List.Perm" in [result.name for result in engine.search(f"{text} thread")]


def test_plural_of_abbreviation_is_expanded(library_shard):
    assert {"common", "divisor"} <= set(QueryTerms(parse_query("gcds"), [library_shard]).terms)


@pytest.mark.parametrize("text", ["zxqvbnmk", "数学", "``"])
def test_query_without_known_terms_has_finite_signals(ranker, text):
    scored = ranker.score_candidates(parse_query(text), 10)
    indices = ranker.reranker.select_declarations(scored)
    probabilities = load_kind_model().predict_probabilities(text)
    signals = ranker.reranker.compute_signals(scored, indices, probabilities)
    assert not signals["term_cosine"].any()
    assert all(np.isfinite(values).all() for values in signals.values())


def test_reranking_permutes_only_the_scores_of_the_best_declarations(ranker, monkeypatch):
    monkeypatch.setattr(reranker, "RERANK_COUNT", 7)
    scored = ranker.score_candidates(parse_query("gcd is commutative"), 10)
    # Negated scores make the first stage's order wrong, so that the reranker has to change it.
    scored = scored._replace(scores=-scored.scores / 1000)
    shards = [ranker.retriever.shards[index] for index in scored.candidates // SHARD_STRIDE]
    declarations = np.flatnonzero([shard.formality == "formal" for shard in shards])
    best = declarations[np.argsort(-scored.scores[declarations], kind="stable")[:7]]
    scores = ranker.reranker.rerank_scores(scored)
    assert len(best) < len(declarations) < len(scores)
    assert set() < set(np.flatnonzero(scores != scored.scores)) <= set(best)
    assert sorted(scores) == sorted(scored.scores)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("gcd_comm", True), ("Nat.gcd", True), ("lattice", False), ("lattice.", False)],
)
def test_only_qualified_or_snake_case_names_are_identifiers(text, expected):
    assert parse_query(text).is_identifier is expected


def test_every_reranker_signal_has_weights(ranker):
    scored = ranker.score_candidates(parse_query("gcd is commutative: $a + b = b + a$"), 10)
    indices = ranker.reranker.select_declarations(scored)
    signals = ranker.reranker.compute_signals(scored, indices, np.full(4, 0.25))
    weighted_names = {name for table in reranker.WEIGHTS.values() for name in table}
    assert signals.keys() - scored.signals.keys() <= weighted_names <= signals.keys()
