"""Train the reranker's term model on descriptions, and write it into the package.

    python -m benchmarks.fit_term_model LIBRARY_DIRECTORY DUMP...

PROOFLOOM_HOME has the index of the declarations in DUMP, with or without embeddings. Each docstring
is a query for the rest of its own declaration. Each description in a module docstring under
LIBRARY_DIRECTORY, such as `mathlib4/Mathlib`, is a query for a whole declaration. No benchmark's
query is used.
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import Parameter, functional

from benchmarks.module_descriptions import iter_module_descriptions
from proofloom.corpora.graph.dump_files import read_dump_entries
from proofloom.home import Home
from proofloom.search.embedding.config import get_embedding_config
from proofloom.search.embedding.encoders import normalize_vectors, open_encoder
from proofloom.search.index.fields import FIELD_BITS
from proofloom.search.index.matrix import compute_idf, find_hashes, hash_terms
from proofloom.search.index.shard import IndexShard
from proofloom.search.reranking.term_model import (
    FIELD_INDICATORS,
    FORMAL_FIELD_MASK,
    LENGTH_SMOOTHING,
    MODEL_FIELD_MASK,
    TERM_MODEL_PATH,
    WORD_FIELD_MASK,
    EntryTerms,
    TermModel,
    list_query_terms,
    read_entry_terms,
)
from proofloom.search.retrieval.query import ParsedQuery, parse_query
from proofloom.search.text.descriptions import split_paragraphs
from proofloom.search.text.terms import extract_terms
from proofloom.search.text.words import extract_words
from proofloom.warehouse.catalog import fetch_current_artefacts

DIMENSION_COUNT, EPOCH_COUNT, BATCH_SIZE = 128, 4, 256
VECTOR_LEARNING_RATE, OTHER_LEARNING_RATE, LOGIT_SCALE, TERM_DROPOUT = 0.007, 0.015, 15, 0.2
#: The vocabulary has the words, and the phrases and symbols, that occur this often.
MIN_WORD_COUNT, MIN_OTHER_TERM_COUNT = 2, 30
MAX_DOCSTRING_LENGTH = 300
#: Rows are ordered by module, so adjacent rows are hard negatives. A batch consists of runs of
#: `RUN_LENGTH` described rows, and of any rows within `NEGATIVE_DISTANCE` of those.
RUN_LENGTH, NEGATIVE_DISTANCE = 4, 40
#: Each described row also brings negatives from its cluster under the previous epoch's model.
CLUSTER_COUNT, CLUSTER_NEGATIVE_COUNT = 5000, 2
#: By field: the initial weight in an entry's vector, and in the three scores of late interaction.
INITIAL_FIELD_WEIGHTS = {
    "title": (1.0, 5.0, 1.2, 1.8),
    "namespace": (0.5, 1.5, 0.7, 1.0),
    "summary": (0.8, 2.0, 0.5, 0.3),
    "claim": (0.4, 1.5, 0.2, 0.8),
    "given": (0.4, 1.0, 0.1, 0.3),
    "setting": (0.3, 0.7, 0.1, 0.2),
    "notes": (0.3, 0.7, 0.1, 0.1),
    "place": (0.2, 1.0, 0.2, 0.2),
    "name_phrases": (0.8, 0, 0, 0),
    "claim_symbols": (0.7, 0, 0, 0),
}
#: The initial logarithms of `TermModel.word_parameters`: their intercepts, and their slopes in IDF.
INITIAL_WORD_COEFFICIENTS = ((-0.5, 1.8, -0.1, -1.3, -0.3), (0.7, 2.3, 0.6, 0.8, 0.6))


class TrainingPair(NamedTuple):
    row: int
    word_hashes: np.ndarray
    term_hashes: np.ndarray
    """The words, phrases and symbols."""


class TermNetwork(torch.nn.Module):
    """The differentiable form of `TermModel`, which scores a batch of queries at once."""

    def __init__(self, vocabulary: np.ndarray, vectors: np.ndarray, idf: np.ndarray) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.is_known = torch.arange(len(vocabulary) + 1)[:, None] < len(vocabulary)
        self.idf = torch.tensor(np.append(idf, idf.max()) / 5).float()[:, None]
        self.vectors = Parameter(functional.pad(torch.tensor(vectors).float(), (0, 0, 0, 1)))
        self.entry_offsets = Parameter(torch.zeros_like(self.vectors))
        weights = torch.tensor([INITIAL_FIELD_WEIGHTS.get(f, (0, 0, 0, 0)) for f in FIELD_BITS]).T
        self.field_weights = Parameter(weights[0].clone())
        self.log_match_weights = Parameter(weights[1:].clamp(1e-6).log().contiguous())
        self.length_exponents = Parameter(torch.full(weights[1:].shape, 0.7))
        self.word_coefficients = Parameter(torch.tensor(INITIAL_WORD_COEFFICIENTS))
        self.word_offsets = Parameter(torch.zeros(len(self.vectors), 5))
        self.log_kernel = Parameter(torch.tensor([15.0, 6.0, 2.0]).log())

    def compute_tables(self) -> tuple[torch.Tensor, ...]:
        """Return the fields of `TermModel` after `vocabulary`."""
        intercepts, slopes = self.word_coefficients
        return (
            self.vectors * self.is_known,
            (self.vectors + self.entry_offsets) * self.is_known,
            self.field_weights,
            (self.word_offsets + intercepts + slopes * self.idf).exp(),
            self.log_match_weights.exp(),
            self.length_exponents,
            self.log_kernel.exp() * torch.tensor([1, -1, 1]),
        )

    def export_model(self) -> TermModel:
        tables = (table.detach().numpy() for table in self.compute_tables())
        model = TermModel(self.vocabulary, *tables)
        # Only directions matter, so each table of vectors is quantised without its scale.
        query_vectors, entry_vectors = (
            np.rint(table * 127 / np.abs(table).max()).astype(np.int8) for table in model[1:3]
        )
        return model._replace(
            query_vectors=query_vectors,
            entry_vectors=entry_vectors,
            word_parameters=model.word_parameters.astype(np.float16),
        )

    def forward(self, pairs: Sequence[TrainingPair], entries: EntryTerms) -> list[torch.Tensor]:
        """Return the logits of the dual encoder and of late interaction, by query and entry."""
        model = TermModel(self.vocabulary, *self.compute_tables())
        return [
            LOGIT_SCALE * compute_cosines(model, [pair.term_hashes for pair in pairs], entries),
            match_words(model, [pair.word_hashes for pair in pairs], entries),
        ]


def sum_cells(terms: EntryTerms, table: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """Return the product of the sparse matrix of `terms` with `weights`, and `table`."""
    indices, offsets = torch.tensor(terms.columns), torch.tensor(terms.compute_offsets()[:-1])
    return functional.embedding_bag(indices, table, offsets, mode="sum", per_sample_weights=weights)


def sample_query_terms(queries: Sequence[np.ndarray]) -> EntryTerms:
    """Return the term hashes `queries` as a matrix, without a share `TERM_DROPOUT` of its cells."""
    rows = np.repeat(np.arange(len(queries)), [*map(len, queries)])
    is_kept = (torch.rand(len(rows)) >= TERM_DROPOUT).numpy()
    hashes = np.concatenate(queries)[is_kept]
    return EntryTerms.from_cells(len(queries), rows[is_kept], hashes, np.ones(len(hashes), "H"))


def compute_cosines(
    model: TermModel, queries: Sequence[np.ndarray], entries: EntryTerms
) -> torch.Tensor:
    def encode_terms(terms: EntryTerms, table: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        vectors = table[find_hashes(model.vocabulary, terms.term_hashes)]
        return functional.normalize(sum_cells(terms, vectors, weights))

    query_terms = sample_query_terms(queries)
    weights = torch.tensor(FIELD_INDICATORS[entries.masks]) @ model.field_weights
    return (
        encode_terms(query_terms, model.query_vectors, torch.ones(len(query_terms.rows)))
        @ encode_terms(entries, model.entry_vectors, weights).T
    )


def match_words(
    model: TermModel, queries: Sequence[np.ndarray], entries: EntryTerms
) -> torch.Tensor:
    """Return the two coverages of `TermModel.match_words` minus its cost, by query and entry."""
    words, entries = sample_query_terms(queries), entries.select_fields(WORD_FIELD_MASK)
    query_ids, entry_ids = (find_hashes(model.vocabulary, t.term_hashes) for t in (words, entries))
    slope, offset, equality_bonus = model.kernel
    entry_vectors = slope * functional.normalize(model.entry_vectors[entry_ids])
    query_vectors = functional.normalize(model.query_vectors[query_ids])
    equal_cells = np.intersect1d(entries.term_hashes, words.term_hashes, True, True)[1:]
    similarities = torch.addmm(offset, entry_vectors, query_vectors.T).sigmoid()
    similarities = similarities.index_put([*map(torch.tensor, equal_cells)], equality_bonus, True)

    fields, rows = torch.tensor(FIELD_INDICATORS[entries.masks]), torch.tensor(entries.rows)
    lengths = torch.zeros(entries.row_count, len(FIELD_BITS)).index_add(0, rows, fields)
    divisors = (lengths[:, None] + LENGTH_SMOOTHING) ** model.length_exponents
    weights = ((model.match_weights / divisors).index_select(0, rows) * fields[:, None]).sum(2).T

    query_weights, query_saturations = model.word_parameters[query_ids, :2].split(1, dim=1)
    entry_weights, entry_saturations, costs = model.word_parameters[entry_ids, 2:].split(1, dim=1)
    ones = torch.ones(len(words.rows))
    query_norms = torch.tensor(np.diff(words.compute_offsets())).clamp(1).sqrt()
    query_matches = (query_saturations * sum_cells(entries, similarities, weights[0]).T).log1p()
    totals = sum_cells(words, similarities.T.contiguous(), ones).T
    entry_matches = entry_weights * (entry_saturations * totals / query_norms).log1p()
    return (
        sum_cells(words, (query_weights * query_matches).contiguous(), ones)
        + sum_cells(entries, entry_matches.contiguous(), weights[1]).T
        - sum_cells(entries, costs.contiguous(), weights[2]).T
    )


def read_docstrings(dumps: Sequence[Path]) -> dict[str, str]:
    """Return the start of each docstring that a person wrote, by declaration name."""
    return {
        entry.name: split_paragraphs(entry.doc)[0][:MAX_DOCSTRING_LENGTH]
        for dump in dumps
        for entry in read_dump_entries(dump)
        if entry.doc and entry.doc.strip() and not entry.doc.startswith("**Alias")
    }


def select_words(texts: Sequence[str]) -> dict[str, str]:
    """Return the most frequent spelling of each frequent word of `texts`, by its term."""
    spellings: dict[str, str] = {}
    for word, count in Counter(w for text in texts for w in extract_words(text)).most_common():
        if count >= MIN_WORD_COUNT and len(terms := extract_terms(word)) == 1:
            spellings.setdefault(terms[0], word)
    return spellings


def initialize_vectors(word_vectors: np.ndarray, idf: np.ndarray) -> np.ndarray:
    """Return a row per `idf` value: the principal components of `word_vectors`, and then noise."""
    left, singular_values, _ = np.linalg.svd(word_vectors - word_vectors.mean(axis=0), False)
    vectors = np.random.default_rng(0).normal(size=(len(idf), DIMENSION_COUNT))
    vectors *= 0.25 / DIMENSION_COUNT**0.5
    vectors[: len(left)] = normalize_vectors((left * singular_values**0.5)[:, :DIMENSION_COUNT])
    return vectors * idf[:, None] / 6


def build_network(
    shard: IndexShard, queries: Sequence[ParsedQuery], words: list[str], word_vectors: np.ndarray
) -> TermNetwork:
    """Return an untrained network for `words` and the frequent terms of `queries`."""
    counts = Counter(term for query in queries for term in list_query_terms(query))
    frequent_terms = (term for term, count in counts.items() if count >= MIN_OTHER_TERM_COUNT)
    term_hashes = hash_terms(dict.fromkeys([*words, *frequent_terms]))
    idf = compute_idf(shard.matrix.look_up_terms(term_hashes)[1] + 20, len(shard.entries))
    order = term_hashes.argsort()
    return TermNetwork(term_hashes[order], initialize_vectors(word_vectors, idf)[order], idf[order])


def cluster_rows(shard: IndexShard, model: TermModel, centers: np.ndarray) -> np.ndarray:
    """Return, for each row of `shard`, the index of the nearest of the rows `centers`."""

    def encode_rows(rows: np.ndarray) -> np.ndarray:
        return model.encode_entries(read_entry_terms(shard.matrix, rows), FORMAL_FIELD_MASK)[0]

    center_vectors = encode_rows(centers)
    chunks = np.array_split(np.arange(len(shard.entries)), len(shard.entries) // 4096 + 1)
    return np.concatenate([(encode_rows(rows) @ center_vectors.T).argmax(1) for rows in chunks])


def sample_rows(
    answers: np.ndarray, clusters: np.ndarray, order: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """Return `answers` and their negatives, as sorted rows. `order` sorts `clusters`."""
    distances = generator.integers(-NEGATIVE_DISTANCE, NEGATIVE_DISTANCE, len(answers))
    bounds = (clusters.searchsorted(clusters[answers], side, order) for side in ("left", "right"))
    similar_rows = order[generator.integers(*bounds, (CLUSTER_NEGATIVE_COUNT, len(answers)))]
    return np.unique([answers, (answers + distances) % len(clusters), *similar_rows])


def iter_batches(
    pairs: Sequence[TrainingPair], generator: np.random.Generator
) -> Iterator[list[TrainingPair]]:
    indices = np.roll(np.argsort([pair.row for pair in pairs]), generator.integers(RUN_LENGTH))
    runs = indices[: len(pairs) // BATCH_SIZE * BATCH_SIZE].reshape(-1, RUN_LENGTH)
    for batch in generator.permutation(runs).reshape(-1, BATCH_SIZE):
        yield [pairs[index] for index in batch]


def train_network(
    network: TermNetwork, shard: IndexShard, datasets: Sequence[tuple[list[TrainingPair], int]]
) -> None:
    """Minimise the cross-entropy of finding each pair's row within a batch.

    A dataset is a list of pairs, and the mask of the fields that they are compared with.
    """
    rates = {"vectors": VECTOR_LEARNING_RATE, "entry_offsets": VECTOR_LEARNING_RATE / 2}
    groups = [
        {"params": [parameter], "lr": rates.get(name, OTHER_LEARNING_RATE)}
        for name, parameter in network.named_parameters()
    ]
    optimizer, generator = torch.optim.Adam(groups, fused=True), np.random.default_rng(0)
    step_count = EPOCH_COUNT * sum(len(pairs) // BATCH_SIZE for pairs, _ in datasets)
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.05, step_count)
    torch.manual_seed(0)
    for epoch in range(EPOCH_COUNT):
        centers = generator.choice(len(shard.entries), CLUSTER_COUNT, replace=False)
        clusters, losses = cluster_rows(shard, network.export_model(), centers), []
        order = clusters.argsort()
        batches = [(b, mask) for pairs, mask in datasets for b in iter_batches(pairs, generator)]
        for index in generator.permutation(len(batches)):
            pairs, field_mask = batches[index]
            answers = np.array([pair.row for pair in pairs])
            rows = sample_rows(answers, clusters, order, generator)
            logits = network(pairs, read_entry_terms(shard.matrix, rows).select_fields(field_mask))
            targets = torch.tensor(rows.searchsorted(answers))
            loss = sum(functional.cross_entropy(part, targets) for part in logits)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            scheduler.step()
            losses.append(loss.item())
        print(f"Epoch {epoch + 1}: mean loss {np.mean(losses):.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("dumps", type=Path, nargs="+")
    arguments, home = parser.parse_args(), Home.open()
    [shard] = map(IndexShard, fetch_current_artefacts(home, "corpus_index").values())
    modules = dict(zip(*(shard.entries[c].to_pylist() for c in ("name", "source")), strict=True))
    rows = {name: row for row, name in enumerate(shard.entries["name"].to_pylist())}
    docstrings, descriptions = (
        [(name, parse_query(text[:MAX_DOCSTRING_LENGTH])) for name, text in texts]
        for texts in (
            read_docstrings(arguments.dumps).items(),
            iter_module_descriptions(arguments.library, modules),
        )
    )
    spellings = select_words([f"{query.text} {name}" for name, query in docstrings + descriptions])
    encoder = open_encoder(get_embedding_config(home.settings, home.storage))
    queries, vectors = [q for _, q in docstrings], encoder.encode(list(spellings.values()))
    network = build_network(shard, queries, list(spellings), vectors)
    docstring_pairs, description_pairs = (
        [
            TrainingPair(rows[n], hash_terms(q.terms), hash_terms(list_query_terms(q)))
            for n, q in part
        ]
        for part in (docstrings, descriptions)
    )
    # A docstring is its entry's summary, so only descriptions train that field. They count twice.
    datasets = [(docstring_pairs, FORMAL_FIELD_MASK), *[(description_pairs, MODEL_FIELD_MASK)] * 2]
    # Saturated sigmoids produce denormal gradients, which are slow.
    torch.set_flush_denormal(True)
    train_network(network, shard, datasets)
    np.savez_compressed(TERM_MODEL_PATH, **network.export_model()._asdict())
    print(f"{len(docstrings):,} docstrings and {len(descriptions):,} descriptions", end=", ")
    print(f"{len(network.vocabulary):,} terms")


if __name__ == "__main__":
    main()
