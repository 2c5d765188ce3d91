"""Index terms: stemmed words without stop words."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from proofloom.search.text.words import GLOSSARY, extract_words

_STEMMER = (
    TextAnalyzerBuilder(Tokenizer.raw())
    .filter(Filter.ascii_fold())
    .filter(Filter.stemmer("english"))
    .build()
)
_STOP_WORDS = frozenset(GLOSSARY["terms"]["empty"].split())
_CANONICAL_WORDS: dict[str, str] = GLOSSARY["terms"]["same"]


def extract_terms(text: str) -> list[str]:
    return [term for term in map(_stem_word, extract_words(text)) if term]


def extract_phrases(*fields: Iterable[str]) -> list[str]:
    """Return an order-independent bigram term for each pair of adjacent terms in `fields`."""
    pairs = (pair for field in fields for pair in pairwise(field))
    return [f"{a}_{b}" if a < b else f"{b}_{a}" for a, b in pairs]


@lru_cache(maxsize=1 << 17)
def _stem_word(word: str) -> str:
    word = _CANONICAL_WORDS.get(word, word)
    if word in _STOP_WORDS or (len(word) == 1 and not word.isdigit()):
        return ""
    return _STEMMER.analyze(word)[0]
