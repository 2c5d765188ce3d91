"""Extraction of an entry's index terms, grouped by field."""

import re
from typing import NamedTuple

from proofloom.search.row import Formality, Row
from proofloom.search.text.descriptions import extract_summary, split_paragraphs
from proofloom.search.text.formulas import extract_shape, extract_skeleton, extract_symbol_terms
from proofloom.search.text.signatures import parse_signature
from proofloom.search.text.spelling import normalize_spelling
from proofloom.search.text.terms import extract_phrases, extract_terms
from proofloom.search.text.words import latex_to_text

TYPE_KINDS = frozenset({"class", "structure", "inductive"})
CONCEPT_KINDS = TYPE_KINDS | {"definition", "opaque", "notation"}

MAX_SHAPE_LENGTH = 200
#: The maximum indexed characters of a docstring's later paragraphs, and of a structure's fields.
MAX_NOTES_LENGTH = 1500
#: The number of docstring terms that a declaration contributes to entries that mention it.
MAX_GLOSS_TERMS = 12


class FieldTerms(NamedTuple):
    title: list[str]
    """The last component of a name, or a statement's note (its body if it has no note)."""
    namespace: list[str]
    summary: list[str]
    """The start of a docstring or a statement's body, and an LLM's tagline."""
    claim: list[str]
    """A declaration's conclusion, a structure's fields and parents, or a statement's body."""
    given: list[str]
    """Explicit binders."""
    setting: list[str]
    """Implicit binders."""
    notes: list[str]
    """The later paragraphs of a docstring, and the text of a structure's fields."""
    place: list[str]
    """The module name, or a paper's id, title and authors."""
    name_phrases: list[str]
    text_phrases: list[str]
    claim_symbols: list[str]
    other_symbols: list[str]
    meaning: list[str]
    """Terms from the docstrings of the declarations that the entry mentions."""

    def to_bm25_document(self) -> str:
        """Join the terms for BM25, with the title doubled and the formula terms deduplicated."""
        rest = dict.fromkeys(term for field in self[3:-1] for term in field)
        return " ".join([*self.title, *self.title, *self.namespace, *self.summary, *rest])


#: Each field's bit in the mask of the fields that contain a term.
FIELD_BITS = {name: 1 << place for place, name in enumerate(FieldTerms._fields)}


class AnalyzedEntry(NamedTuple):
    fields: FieldTerms
    shape: str
    """The shape of the conclusion or the defining formula. `skeleton` has the same source."""
    skeleton: str


def extract_gloss(prose: str | None) -> list[str]:
    return extract_terms(extract_summary(prose or ""))[:MAX_GLOSS_TERMS]


def list_lookup_names(entry: Row, formality: Formality) -> list[str]:
    """Return the exact-match keys of `entry`: the suffixes of a name, or a printed number."""
    if formality == "informal":
        return [entry["number"]] if entry["number"] else []
    # Queries often omit namespaces.
    parts = entry["name"].lower().split(".")
    return [f"={entry['name']}", *(".".join(parts[n:]) for n in range(len(parts)))]


def analyze_entry(
    entry: Row, formality: Formality, parents: list[str], gloss_terms: list[str]
) -> AnalyzedEntry:
    prose = entry["prose"] or ""
    llm_tagline = entry["tagline"] if entry["method"] not in _MODEL_FREE_METHODS else ""
    if formality == "informal":
        claim, note, paper = (
            latex_to_text(normalize_spelling(text))
            for text in (entry["text"], prose, entry["paper"] or "")
        )
        formula, formulas = claim, ""
        notes, place = _list_mixed_case_words(note), f"{paper} {_list_mixed_case_words(paper)}"
        texts = (note or claim, "", f"{claim} {llm_tagline}", claim, "", "", notes, place)
    else:
        namespace, _, title = entry["name"].rpartition(".")
        signature, summary_text = parse_signature(entry["text"]), extract_summary(prose)
        inherited = parents if entry["kind"] in ("class", "structure") else []
        members = [name.rpartition(".")[2] for name in [*(entry["members"] or ()), *inherited]]
        claim = signature.conclusion or " ".join(members)
        hypotheses, implicit_binders = (
            " ".join(signature.hypotheses),
            " ".join(signature.implicit_binders),
        )
        members_text = (entry["members_text"] or "")[:MAX_NOTES_LENGTH]
        notes = f"{' '.join(split_paragraphs(prose)[1:])[:MAX_NOTES_LENGTH]} {members_text}"
        formulas = f"{title} {summary_text} {hypotheses} {members_text}"
        # A definition's type is uninformative, so prefer a formula from its docstring or fields.
        formula = (
            claim
            if entry["kind"] not in CONCEPT_KINDS
            else _find_defining_formula(prose, members_text) or claim
        )
        module = entry["source"]
        texts = (
            title,
            namespace,
            f"{summary_text} {llm_tagline}",
            claim,
            hypotheses,
            implicit_binders,
            notes,
            module,
        )
    # A statement's body is in up to three fields.
    terms_by_text = {text: extract_terms(text) for text in set(map(str.strip, texts))}
    field_terms = [terms_by_text[text.strip()] for text in texts]
    phrase_terms = (
        extract_phrases(field_terms[1] + field_terms[0]),
        extract_phrases(*field_terms[2:5], field_terms[6]),
    )
    skeletons = {text: extract_skeleton(text) for text in {claim, formulas, formula}}
    symbols = (extract_symbol_terms(skeletons[text]) for text in (claim, formulas))
    fields = [*field_terms, *phrase_terms, *symbols, gloss_terms]
    return AnalyzedEntry(
        FieldTerms._make(fields),
        extract_shape(formula)[:MAX_SHAPE_LENGTH],
        skeletons[formula],
    )


def _list_mixed_case_words(text: str) -> str:
    """Return words such as `McKay` in lower case, in which tokenisation does not split them."""
    return " ".join(word for word in text.split() if _INNER_CAPITAL.search(word)).lower()


def _find_defining_formula(docstring: str, members: str) -> str:
    quoted = map(latex_to_text, _QUOTED.findall(split_paragraphs(docstring)[0]))
    conclusions = (parse_signature(line).conclusion for line in members.splitlines())
    return max(
        (text for text in (*quoted, *conclusions) if _OPERATOR.search(text)), key=len, default=""
    )


_INNER_CAPITAL = re.compile("[a-z][A-Z]")
_QUOTED = re.compile(r"[`$]+([^`$]+)[`$]+")
_OPERATOR = re.compile(r"[=≠≤≥<↔↦∣∈⊆∃∀+*/^∑∫]")
_MODEL_FREE_METHODS = ("docstring", "signature", "statement")
