"""Model-free taglines and embedding texts for declarations and statements."""

import re

from proofloom.search.text.signatures import parse_signature
from proofloom.search.text.words import GLOSSARY, extract_words, latex_to_text, split_identifiers

#: In characters; enough for a few sentences.
MAX_TAGLINE_LENGTH = 600
#: The maximum number of words and symbols in an abridged signature.
MAX_SIGNATURE_TOKENS = 28

_NOISE = re.compile(r"\bfun\b[^=]{0,200}=>|_\d+")
_SIGNATURE_TOKEN = re.compile(r"[^\W\d_]+|\d+|[^\w\s(){}⟨⟩⦃⦄↑⇑↥,.'⋯@«»∀≫⋙⟶⟪⟫⌋⌉⁆]")
#: Symbols that are missing from BERT's vocabulary.
_OUT_OF_VOCABULARY = re.compile("[∣∃⋂⋃⊔⨆⊓⨅⊤⊥∑∏∫∮⌊⌈⁅⨁⧸≃≌≅⥤⊣↪ᗮℵ]")


def verbalize_name(name: str) -> str:
    return " ".join(extract_words(name)) or name


def split_paragraphs(docstring: str) -> list[str]:
    return re.split(r"\n\s*\n", docstring.strip())


def extract_summary(docstring: str) -> str:
    """Return the first paragraph of `docstring`, without Markdown or LaTeX markup."""
    first_paragraph = split_paragraphs(docstring)[0]
    plain = re.sub(r"\$\$?([^$]+)\$\$?", lambda formula: latex_to_text(formula[1]), first_paragraph)
    return " ".join(re.sub(r"`|\*\*", "", plain).split())


def build_docstring_tagline(name: str, docstring: str) -> str:
    return _truncate_tagline(f"{verbalize_name(name)}: {extract_summary(docstring)}")


def build_signature_tagline(name: str, signature: str) -> str:
    parts = parse_signature(signature)
    hypotheses = " and ".join(filter(None, map(_verbalize_term, parts.hypotheses)))
    claim = ", ".join(
        filter(None, (_verbalize_term(parts.conclusion), hypotheses and f"given {hypotheses}"))
    )
    return _truncate_tagline(f"{verbalize_name(name)}: {claim}" if claim else verbalize_name(name))


def build_statement_tagline(note: str | None, body: str) -> str:
    return _truncate_tagline(
        ": ".join(filter(None, (latex_to_text(note or ""), latex_to_text(body))))
    )


def format_signature(name: str, signature: str) -> str:
    """Join `name` and `signature`, conclusion first, since embedders truncate long texts."""
    parts = parse_signature(signature)
    text = " , ".join([f"{name} : {parts.conclusion}", *parts.hypotheses, *parts.implicit_binders])
    return " ".join(split_identifiers(re.sub(r"[()↑⇑]", " ", text)).split())


def abridge_signature(name: str, signature: str) -> str:
    """Return `format_signature`'s content in under half the tokens.

    Repeated words, punctuation and implicit binders are removed.
    """
    parts = parse_signature(signature)
    hypotheses = (hypothesis for hypothesis in parts.hypotheses if len(hypothesis) > 2)
    name_words = verbalize_name(".".join(name.split(".")[-2:])).replace("less or equal", "≤")
    text = " ".join([name_words, ":", parts.conclusion, *hypotheses])
    tokens: dict[str | int, str] = {}
    expanded = _OUT_OF_VOCABULARY.sub(
        lambda symbol: f" {GLOSSARY['symbols'][symbol[0]]} ", _NOISE.sub("", text)
    )
    for index, token in enumerate(_SIGNATURE_TOKEN.findall(split_identifiers(expanded))):
        tokens.setdefault(token.lower() if len(token) > 1 else index, token)
    return " ".join(list(tokens.values())[:MAX_SIGNATURE_TOKENS])


def _verbalize_term(lean: str) -> str:
    return " ".join(word for word in extract_words(lean) if len(word) > 1 or word.isdigit())


def _truncate_tagline(text: str) -> str:
    return (
        text
        if len(text) <= MAX_TAGLINE_LENGTH
        else f"{text[:MAX_TAGLINE_LENGTH].rsplit(' ', 1)[0]}…"
    )
