"""Resolution of query terms against the index: IDF weights and synonym expansion."""

from collections.abc import Iterator, Sequence

import numpy as np

from proofloom.search.index.matrix import compute_idf, hash_terms
from proofloom.search.index.shard import IndexShard
from proofloom.search.retrieval.query import ParsedQuery
from proofloom.search.text.terms import extract_terms
from proofloom.search.text.words import GLOSSARY

#: The maximum number of words, of phrases and of symbols per query. The rarest are kept.
MAX_TERMS = 64
#: Weights in candidate retrieval, relative to a word with the same IDF.
SYNONYM_WEIGHT, PHRASE_WEIGHT, SYMBOL_WEIGHT = 0.6, 0.25, 0.2
#: Retrieval uses the highest-weighted terms, up to these limits on clauses and on postings per
#: entry. Frequent terms dominate the latency and barely affect the results.
MAX_CLAUSES, MAX_POSTINGS_PER_ENTRY = 40, 0.6

GLOSSARY_SYNONYMS = {
    extract_terms(word)[0]: extract_terms(near) for word, near in GLOSSARY["terms"]["near"].items()
}


class QueryTerms:
    """The terms of a query, as columns in the order: words, synonyms, phrases, symbols."""

    def __init__(self, query: ParsedQuery, shards: Sequence[IndexShard]) -> None:
        self._entry_count = sum(len(shard.entries) for shard in shards)
        query_words = query.terms[: 8 * MAX_TERMS]
        synonym_pairs = list(dict.fromkeys(_iter_synonyms(query_words, query, shards)))
        groups = (
            query_words,
            [synonym for _, synonym in synonym_pairs],
            query.phrases,
            query.symbols,
        )
        all_terms = [term for group in groups for term in group]
        term_hashes = hash_terms(all_terms)
        shard_lookups = [shard.matrix.look_up_terms(term_hashes) for shard in shards]
        frequencies = np.sum([shard_frequencies for _, shard_frequencies in shard_lookups], axis=0)
        idf = np.where(frequencies > 0, compute_idf(frequencies, self._entry_count), 0)
        words, synonyms, *rest = np.split(
            np.arange(len(all_terms)), np.cumsum([*map(len, groups[:-1])])
        )
        word_indices = {term: index for index, term in enumerate(query_words)}
        origins = np.array([word_indices[term] for term, _ in synonym_pairs], np.intp)
        # A word that is absent from the index takes the highest IDF of its synonyms.
        np.maximum.at(idf, origins, idf[synonyms] * (frequencies[origins] == 0))
        words, phrases, symbols = (
            np.sort(indexed[np.argsort(-idf[indexed], kind="stable")[:MAX_TERMS]])
            for indexed in (group[idf[group] > 0] for group in (words, *rest))
        )
        is_usable = (frequencies[synonyms] > 0) & np.isin(origins, words)
        idf[synonyms] = np.minimum(idf[synonyms], idf[origins])
        selected_groups = (words, synonyms[is_usable], phrases, symbols)
        columns, ends = np.concatenate(selected_groups), np.cumsum([0, *map(len, selected_groups)])
        self.words, self.synonyms, self.phrases, self.symbols = map(slice, ends, ends[1:])
        self.synonym_origins = words.searchsorted(origins[is_usable])
        """For each synonym, the index of the word that it expands."""
        self.terms = [all_terms[column] for column in columns]
        self.idf = idf[columns].astype(np.float32)
        self.shard_term_ids = [shard_term_ids[columns] for shard_term_ids, _ in shard_lookups]
        """The term ids in each shard. `shard_idf` is indexed in the same way."""
        self.shard_idf = [
            compute_idf(shard_frequencies[columns], len(shard.entries)).astype(np.float32)
            for shard, (_, shard_frequencies) in zip(shards, shard_lookups, strict=True)
        ]
        self._document_frequencies = frequencies[columns]

    def select_clauses(self) -> dict[str, float]:
        """Return the terms for candidate retrieval, with their weights."""
        weights = self.idf * (self._document_frequencies > 0)
        weights[self.synonyms] *= SYNONYM_WEIGHT
        weights[self.phrases] *= PHRASE_WEIGHT
        weights[self.symbols] *= SYMBOL_WEIGHT
        order = np.argsort(-weights, kind="stable")[:MAX_CLAUSES]
        preceding_postings = (
            self._document_frequencies[order].cumsum() - self._document_frequencies[order]
        )
        order = order[preceding_postings <= max(MAX_POSTINGS_PER_ENTRY * self._entry_count, 50_000)]
        return {self.terms[n]: float(weights[n]) for n in order[::-1] if weights[n]}


def _iter_synonyms(
    query_words: list[str], query: ParsedQuery, shards: Sequence[IndexShard]
) -> Iterator[tuple[str, str]]:
    word_set = set(query_words)
    learned_synonyms = [shard.matrix.synonyms for shard in shards if shard.formality == "formal"]
    for term in query_words:
        # Lean names abbreviate words, as in `approx`.
        prefixes = (term[:end] for end in range(4, min(len(term) - 1, 9)))
        learned = (synonym for synonyms in learned_synonyms for synonym in synonyms.get(term, ()))
        # Tokenisation expands an abbreviation such as `gcd`, but not its plural.
        singular = term.removesuffix("s")
        expansion = extract_terms(singular) if singular in GLOSSARY["abbreviations"] else ()
        candidates = (*GLOSSARY_SYNONYMS.get(term, ()), *expansion, *learned, *prefixes)
        yield from ((term, candidate) for candidate in candidates if candidate not in word_set)
    yield from (
        (t, compound)
        for t, compound in query.compounds
        if t in word_set and compound not in word_set
    )
