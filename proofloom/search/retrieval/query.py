"""Parsing of queries written as prose, LaTeX, Lean or a declaration name."""

import re
from dataclasses import dataclass
from itertools import pairwise

from proofloom.core.errors import InvalidInputError
from proofloom.search.retrieval.locator import QueryLocator, parse_query_locator
from proofloom.search.text.formulas import extract_shape, extract_skeleton, extract_symbol_terms
from proofloom.search.text.spelling import normalize_spelling
from proofloom.search.text.terms import extract_phrases, extract_terms
from proofloom.search.text.words import extract_words, latex_to_text, split_identifiers

MAX_QUERY_LENGTH = 20_000
#: The number of a query's longest formulas that are compared with each conclusion.
MAX_FORMULAS = 3
#: Phrases and compounds are extracted from this many leading words.
MAX_PHRASE_WORDS = 150

_LATEX = re.compile(r"\$[^$]+\$|\\[A-Za-z(\[]")
_OPERATOR = re.compile(r"[=≠≤≥<>↔→∣∈⊆∃∀]")
_DELIMITER = re.compile(
    r"\$\$?|`|\\[()\[\]]|\\(?:begin|end)\{(?:equation|align|gather|multl)[^}]{0,9}\}"
)
_NAME = re.compile(r"[^\W\d][\w.'!?]{0,200}")
_EMPHASIS = re.compile(r"(?:\\(?:emph|textbf|textit)\{|\{\\(?:em|it|bf) |\*\*)([^{}*]{1,100})")
_CONSEQUENCE = re.compile(r"\b[Tt]hen\b|\bwe have\b|\bimplies\b|[⇒⟹]")
_VERBS = (
    "is|are|has|have|iff|equals?|exists?|implies|divides|commutes?|preserves?|converges|tends|"
    "vanishes|contains|lies|forms|holds"
)
_DEFINITION_CUE = re.compile(
    rf"^(a|an|the) +[\w-]{{2}}(?!.*\b({_VERBS})\b)|:=|"
    r"^(a|an|the) ((?!\b(is|are|has|have)\b).)*\b(where|in which|whose|that|satisfying)\b|"
    r"\b(defin(e[ds]?|ing|ition)|called|we say|said to|denote[sd]?|structure|class|typeclass|"
    r"predicate|bundled|consists of)\b",
    re.IGNORECASE | re.DOTALL,
)
_THEOREM_CUE = re.compile(
    rf"[=≠≤≥<>↔∣∈⊆∃∀]|\b({_VERBS}|if|then|every|any|preserved|"
    r"theorem|lemma|inequality|formula|law|rule|principle|criterion)\b",
    re.IGNORECASE,
)
_INSTANCE = re.compile(r"\b(instance|(is|are|forms?|has|carries|as) +an?|inherits?|structure on)\b")
_KIND = re.compile(r"^(?:an? |the )?(instance|inductive|class|structure)\b")


@dataclass(frozen=True)
class ParsedQuery:
    raw_text: str
    text: str
    """The input to the embedder."""
    name: str | None
    """The whole query, if it is a valid Lean name."""
    terms: list[str]
    """Deduplicated, as are `phrases` and `symbols`."""
    phrases: list[str]
    symbols: list[str]
    compounds: list[tuple[str, str]]
    """Pairs of a term and its concatenation with an adjacent word."""
    focus_terms: frozenset[str]
    """The emphasised terms, or else the terms of the conclusion."""
    shapes: list[str]
    """One per formula, as are `skeletons`."""
    skeletons: list[str]
    concept_score: float
    """1 for a definition query, 0 for a theorem query, and 0.7 if ambiguous."""
    is_instance_query: bool
    """Whether the query has the form `X is a Y`."""
    kinds: list[str]
    """The declaration kinds that the query names."""
    locator: QueryLocator | None

    @property
    def is_identifier(self) -> bool:
        """Whether the query is a name that cannot be an English word, such as `gcd_comm`."""
        return bool(self.name and re.search(r"[._]\w", self.name))

    @property
    def length_score(self) -> float:
        """From 0 for a keyword query, which favours exact term matches, to 1 for a paragraph."""
        return min(max(len(self.terms) - 3, 0) / 12, 1)


def validate_query(text: str) -> str:
    if not text.strip():
        raise InvalidInputError("The query is empty")
    if len(text) > MAX_QUERY_LENGTH:
        raise InvalidInputError(
            f"A query may have at most {MAX_QUERY_LENGTH:,} characters, got {len(text):,}"
        )
    if re.search("[\ud800-\udfff]", text):
        raise InvalidInputError("The query is not valid Unicode")
    return text


def parse_query(text: str) -> ParsedQuery:
    text = normalize_spelling(text)
    to_text = latex_to_text if _LATEX.search(text) else str
    plain = to_text(text).replace("`", " ").strip()
    query_terms = extract_terms(plain)
    formulas = sorted(map(to_text, _DELIMITER.split(text)[1::2]), key=len)[-MAX_FORMULAS:]
    formulas += [plain] if formulas or _OPERATOR.search(plain) else []
    emphasized = to_text(" ".join(_EMPHASIS.findall(text)))
    return ParsedQuery(
        text,
        " ".join(split_identifiers(plain).split()),
        plain if _NAME.fullmatch(plain) else None,
        list(dict.fromkeys(query_terms)),
        list(dict.fromkeys(extract_phrases(query_terms[:MAX_PHRASE_WORDS]))),
        list(
            dict.fromkeys(
                term for f in formulas for term in extract_symbol_terms(extract_skeleton(f))
            )
        ),
        [
            (term, compound)
            for pair in pairwise(extract_words(plain)[:MAX_PHRASE_WORDS])
            for compound in extract_terms("".join(pair))[:1]
            for term in extract_terms(" ".join(pair))
        ],
        frozenset(extract_terms(emphasized) or extract_terms(_CONSEQUENCE.split(plain)[-1])),
        [extract_shape(formula)[:400] for formula in formulas],
        [extract_skeleton(formula) for formula in formulas],
        1.0 if _DEFINITION_CUE.search(plain) else 0.0 if _THEOREM_CUE.search(plain) else 0.7,
        bool(_INSTANCE.search(plain)),
        _KIND.findall(plain.lower().replace("typeclass", "class")),
        parse_query_locator(plain),
    )
