"""Ranking signals. Each signal is an array with one value per candidate."""

from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import fuzz, process
from rapidfuzz.distance import LCSseq

from proofloom.search.index.features import EntryFeatures
from proofloom.search.index.fields import FIELD_BITS
from proofloom.search.retrieval.candidate_rows import CandidateRows
from proofloom.search.retrieval.candidates import SHARD_STRIDE
from proofloom.search.retrieval.query import ParsedQuery
from proofloom.search.retrieval.query_terms import QueryTerms

SignalValues = NDArray[Any]
Signals = dict[str, SignalValues]

#: Names with a lower `fuzz.ratio` (0 to 100) are treated as unrelated.
MIN_NAME_SIMILARITY = 75

_FIELD_INDICES = {field: place for place, field in enumerate(FIELD_BITS)}
_NAME_FIELDS = ("title", "namespace")
_TEXT_FIELDS = (*_NAME_FIELDS, "summary", "claim", "given", "setting", "notes", "place")
_SYMBOL_FIELDS = ("claim_symbols", "other_symbols")


class TermMatches:
    """The fields in which each of `rows` contains each query term."""

    def __init__(self, query_terms: QueryTerms, rows: CandidateRows) -> None:
        self._query_terms = query_terms
        self._idf_totals = rows.gather_values(lambda s, r: s.matrix.idf_totals.take(r, axis=0))
        self._field_masks = np.concatenate(
            [s.matrix.get_field_masks(r, query_terms.shard_term_ids[n]) for n, s, r in rows.groups]
        )
        # A term may be a synonym of several words, but counts once per field.
        terms = query_terms.terms
        weights = np.array([terms.index(term) == n for n, term in enumerate(terms)], np.float32)
        weights[query_terms.synonyms] *= 0.6
        # Each field's total is stored with the IDF values of its own shard.
        self._shard_idf = (np.array(query_terms.shard_idf) * weights)[
            rows.candidates // SHARD_STRIDE
        ]

    def match_terms(self, columns: slice, *fields: str) -> SignalValues:
        return self._field_masks[:, columns] & reduce(or_, map(FIELD_BITS.__getitem__, fields)) > 0

    def match_with_synonyms(self, *fields: str) -> SignalValues:
        """Return, for each row and query word, whether `fields` contain the word or a synonym."""
        words, synonyms = (
            self.match_terms(c, *fields)
            for c in (self._query_terms.words, self._query_terms.synonyms)
        )
        rows, columns = synonyms.nonzero()
        words[rows, self._query_terms.synonym_origins[columns]] = True
        return words

    def compute_field_coverage(self, field: str) -> tuple[SignalValues, SignalValues]:
        """Return the IDF fraction of `field` that the query matches, and the unmatched IDF sum."""
        total = self._idf_totals[:, _FIELD_INDICES[field]]
        matched = np.minimum(
            np.einsum("ij,ij->i", self.match_terms(slice(None), field), self._shard_idf), total
        )
        return matched / np.maximum(total, 1e-6), total - matched


def compute_lexical_signals(
    query: ParsedQuery, query_terms: QueryTerms, matches: TermMatches, rows: CandidateRows
) -> Signals:
    words, phrases, symbols = query_terms.words, query_terms.phrases, query_terms.symbols
    idf = query_terms.idf[words]

    def compute_coverage(
        is_matched: SignalValues, weights: SignalValues = idf, min_total: float = 1e-6
    ) -> SignalValues:
        return np.asarray(np.einsum("ij,j", is_matched, weights) / max(weights.sum(), min_total))

    def compute_word_coverage(*fields: str) -> SignalValues:
        return compute_coverage(matches.match_terms(words, *fields))

    exact_matches, synonym_matches = (
        matches.match_terms(words, *_TEXT_FIELDS),
        matches.match_with_synonyms(*_TEXT_FIELDS),
    )
    statement_matches = matches.match_with_synonyms("title", "claim")
    signals = {
        f"found_in_{field}": compute_word_coverage(field) for field in ("title", "summary", "claim")
    }
    focus_idf = idf * [term in query.focus_terms for term in query_terms.terms[words]]
    symbol_matches = matches.match_terms(symbols, *_SYMBOL_FIELDS)
    signals |= {
        "found": compute_coverage(exact_matches),
        "found_rarest": compute_coverage(exact_matches, idf**3),
        "found_loosely": compute_coverage(synonym_matches),
        "found_or_meant": compute_coverage(synonym_matches | matches.match_terms(words, "meaning")),
        "found_in_name": compute_coverage(matches.match_with_synonyms(*_NAME_FIELDS)),
        "found_in_front": compute_coverage(
            matches.match_with_synonyms(*_NAME_FIELDS, "summary", "claim")
        ),
        "found_in_signature": compute_coverage(
            matches.match_with_synonyms("claim", "given", "setting")
        ),
        "found_in_notes": compute_word_coverage("notes"),
        "found_in_place": compute_word_coverage("place"),
        "focus_stated": compute_coverage(statement_matches, focus_idf),
        "symbols_found": compute_coverage(symbol_matches, query_terms.idf[symbols], 30),
        "symbols_claimed": compute_coverage(
            matches.match_terms(symbols, "claim_symbols"), query_terms.idf[symbols], 30
        ),
        # Other candidates in the same source provide context for a short entry.
        "found_beside": compute_coverage(_compute_source_maximum(exact_matches, rows)),
        "symbols_beside": compute_coverage(
            _compute_source_maximum(symbol_matches, rows), query_terms.idf[symbols], 30
        ),
    }
    signals["found_nearly_all"] = signals["found_loosely"] ** 3
    for field in ("name_phrases", "text_phrases"):
        is_matched = matches.match_terms(phrases, field)
        signals[field] = compute_coverage(is_matched, query_terms.idf[phrases], idf.sum() + 1e-6)
    for field in (*_NAME_FIELDS, "summary", "claim", "given", "notes", "claim_symbols"):
        signals[f"{field}_asked"], unmatched_idf = matches.compute_field_coverage(field)
        if field in _NAME_FIELDS:
            signals[f"{field}_unasked"] = np.minimum(unmatched_idf / 20, 1)
    for field, suffix in (("title", "name"), ("summary", "summary"), ("claim", "claim")):
        signals[f"{field}_fits"] = np.sqrt(
            signals[f"{field}_asked"] * signals[f"found_in_{suffix}"]
        )
    signals["title_all_asked"] = signals["title_asked"] ** 3
    signals["symbols_fit"] = np.sqrt(signals["claim_symbols_asked"] * signals["symbols_claimed"])
    return signals


def compute_formula_signals(query: ParsedQuery, rows: CandidateRows) -> Signals:
    if not query.shapes:
        return dict.fromkeys(("like_shape", "like_skeleton", "holds_skeleton"), np.zeros(len(rows)))
    shapes, skeletons = map(rows.read_column, ("shape", "skeleton"))
    lcs_lengths = process.cdist(query.skeletons, skeletons, scorer=LCSseq.similarity)
    query_lengths, entry_lengths = (
        np.array([*map(len, texts)]) for texts in (query.skeletons, skeletons)
    )
    # Short formulas match by chance, so the denominators are smoothed.
    return {
        "like_shape": (process.cdist(query.shapes, shapes, scorer=fuzz.ratio).max(0) / 100) ** 2,
        "like_skeleton": (2 * lcs_lengths / (query_lengths[:, None] + entry_lengths + 6)).max(
            axis=0
        )
        ** 2,
        "holds_skeleton": (lcs_lengths.max(axis=0) / (entry_lengths + 4)) ** 2,
    }


def compute_name_signals(
    query: ParsedQuery, rows: CandidateRows, lexical_signals: Signals
) -> Signals:
    if not (query_name := query.name):
        # A statement's heading or note, such as "Marriage theorem", is its name.
        text, zeros = query.text.casefold(), np.zeros(len(rows))
        titles = [(title or "").casefold() for title in rows.read_column("prose")]
        is_contained = lexical_signals["title_asked"] > 0.999
        like_name = np.array([*map(bool, titles)]) * np.maximum(
            [title == text for title in titles],
            is_contained * lexical_signals["found_in_title"] ** 2,
        )
        return {"same_name": zeros, "same_title": zeros, "like_name": like_name}
    names, component_count = rows.read_column("name"), 1 + query_name.count(".")
    # Queries often omit namespaces.
    suffixes = [".".join(name.split(".")[-component_count:]) for name in names]
    similarity = process.cdist([query_name], suffixes, scorer=fuzz.ratio, processor=str.lower)[0]
    return {
        "same_name": np.array([name == query_name for name in names]),
        "same_title": np.array([suffix == query_name for suffix in suffixes]),
        "like_name": (similarity - MIN_NAME_SIMILARITY).clip(0) / (100 - MIN_NAME_SIMILARITY),
    }


def compute_locator_signals(
    query: ParsedQuery,
    query_terms: QueryTerms,
    matches: TermMatches,
    rows: CandidateRows,
) -> Signals:
    """Score the statements that have the query's printed number, by the rest of the query."""
    if not (locator := query.locator):
        return {"same_number": np.zeros(len(rows))}
    numbers, kinds = map(rows.read_column, ("number", "kind"))
    # Readers often misremember the kind of a numbered statement.
    scores = np.array(
        [
            (number == locator.number) * (1.0 if locator.kind in (kind, None) else 0.5)
            for number, kind in zip(numbers, kinds, strict=True)
        ]
    )
    words = query_terms.words
    idf = query_terms.idf[words] * [t in locator.other_terms for t in query_terms.terms[words]]
    if locator.arxiv_id:
        scores *= [locator.arxiv_id in source for source in rows.read_column("source")]
    elif locator.other_terms:
        is_found = matches.match_with_synonyms("place").astype(np.float32)
        # A number without a kind may be a decimal, unless the rest of the query names a paper.
        if locator.kind:
            is_found = np.maximum(is_found, 0.9 * matches.match_terms(words, *_TEXT_FIELDS))
        scores *= (is_found @ idf / max(idf.sum(), 1e-6)) ** 2
    return {"same_number": scores}


def compute_feature_signals(query: ParsedQuery, rows: CandidateRows) -> Signals:
    features = rows.gather_values(lambda s, r: s.matrix.features.take(r, axis=0))
    signals = dict(zip(EntryFeatures._fields, features.T, strict=True))
    return signals | {
        "instance_wanted": signals["is_instance"] * query.is_instance_query,
        "kind_named": np.isin(rows.read_column("kind"), query.kinds)
        if query.kinds
        else np.zeros(len(rows)),
    }


def compute_graph_signals(rows: CandidateRows, signals: Signals) -> Signals:
    """Propagate match scores in both directions along the mention edges between candidates."""
    sources, targets = rows.list_mentions()
    specificity = 1 - 0.8 * signals["uses"][targets]
    from_dependents, from_dependencies = np.zeros((2, len(rows)))
    np.add.at(from_dependents, targets, signals["found_loosely"][sources] ** 4 * specificity)
    np.maximum.at(from_dependencies, sources, signals["title_fits"][targets] * specificity)
    return {"backed": np.log1p(from_dependents) / 2, "leaning": from_dependencies}


def _compute_source_maximum(values: SignalValues, rows: CandidateRows) -> SignalValues:
    """Return, for each row, the maximum of `values` over the rows with the same source."""
    starts, groups, _ = rows.source_groups
    return np.asarray(np.maximum.reduceat(values, starts)[groups])


def compute_source_signals(cosine: SignalValues, rows: CandidateRows) -> Signals:
    _, groups, counts = rows.source_groups
    return {
        "cosine_beside": _compute_source_maximum(cosine, rows),
        "company": np.log(counts)[groups] / 4,
    }
