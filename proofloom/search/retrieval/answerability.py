"""Detection of queries that nothing in the index answers, such as random characters."""

import math
import re
from collections.abc import Sequence

from proofloom.search.embedding.config import EmbeddingConfig
from proofloom.search.embedding.encoders import open_encoder
from proofloom.search.index.matrix import hash_terms
from proofloom.search.index.shard import IndexShard
from proofloom.search.retrieval.query import ParsedQuery
from proofloom.search.retrieval.query_terms import GLOSSARY_SYNONYMS, MAX_TERMS
from proofloom.search.retrieval.signals import Signals

#: Over n entries, the best calibrated cosine of random letters rarely exceeds
#: `CHANCE_COSINE_OFFSET + CHANCE_COSINE_SLOPE * ln(n)`. That underestimates it on a small index, so
#: n is at least `MIN_REPRESENTATIVE_ENTRY_COUNT`.
CHANCE_COSINE_OFFSET, CHANCE_COSINE_SLOPE = 0.16, 0.035
#: A word counts as misspelt if it is within one edit of an indexed word per this many characters.
CHARACTERS_PER_EDIT = 6
#: A smaller index lacks most ordinary words, so only text that is not language is rejected there.
MIN_REPRESENTATIVE_ENTRY_COUNT = 1000
#: A tokenizer splits random letters into more tokens per word than this.
MAX_TOKENS_PER_WORD = 1.5
#: Most pairs of letters are one token, so only a longer token indicates a word. BPE's space is `Ġ`.
_WORD_TOKEN = re.compile(r"[^\W\d_Ġ]{4}")


def is_answerable(
    query: ParsedQuery,
    signals: Signals,
    shards: Sequence[IndexShard],
    config: EmbeddingConfig | None,
) -> bool:
    """Return whether the candidates with `signals` may answer `query`, given all of `shards`.

    A query with no indexed word needs a cosine above chance. That requirement falls linearly to 0
    with the share of its words that are indexed. `config` is the embedder of the cosines.
    """
    tokens = open_encoder(config).tokenize_text(query.text) if config else []
    # Unknown tokens, such as emoji, are near every entry that has some, whatever they mean.
    has_cosines = any(tokens)
    best_cosine, entry_count = signals["cosine"].max(), sum(len(s.entries) for s in shards)
    log_entry_count = math.log(max(entry_count, MIN_REPRESENTATIVE_ENTRY_COUNT))
    chance_cosine = CHANCE_COSINE_OFFSET + CHANCE_COSINE_SLOPE * log_entry_count
    if has_cosines and best_cosine >= chance_cosine:
        return True
    if any(signals[name].any() for name in ("like_name", "same_number", "symbols_found")):
        return True
    words = query.terms[:MAX_TERMS]
    known_share = sum(_is_indexed(word, shards) for word in words) / max(len(words), 1)
    if not has_cosines:
        return known_share > 0
    is_language = (
        bool(words)
        and len(tokens) <= MAX_TOKENS_PER_WORD * len(query.text.split())
        and any(_WORD_TOKEN.search(token or "") for token in tokens)
    )
    if is_language and entry_count < MIN_REPRESENTATIVE_ENTRY_COUNT:
        return True
    return known_share == 1 or bool(best_cosine >= chance_cosine * (1 - known_share))


def _is_indexed(word: str, shards: Sequence[IndexShard]) -> bool:
    term_hashes = hash_terms([word, *GLOSSARY_SYNONYMS.get(word, ())])
    if any(shard.matrix.look_up_terms(term_hashes)[1].any() for shard in shards):
        return True
    max_distance = min(len(word) // CHARACTERS_PER_EDIT, 2)
    return max_distance > 0 and any(
        index.has_similar_term(word, max_distance)
        for shard in shards
        for index in shard.lexical.values()
    )
