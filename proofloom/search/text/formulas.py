"""Normal forms of formulas that are the same for Lean and LaTeX."""

import re
import unicodedata
from itertools import pairwise

#: The maximum number of symbols in a skeleton.
MAX_SKELETON_LENGTH = 80

_VARIABLE = re.compile(r"\b[A-Za-zα-ω](?:_\w|[₀-₉'])*(?!\w)")
_TYPED = re.compile(r"\((\w+(?: \w+){0,9}) : [^()]{0,200}\)")
_SCRIPT = re.compile(r"[ʰ-˿ᴬ-ᶿ⁰-ₜⱼ¹²³]")
_PROSE = re.compile(r"\b[aA] (?=[a-z]{3})|(?<=\w)-(?=\w\w)|=>|'s\b|\b[a-z]\.[a-z]\.")
_SYMBOL = re.compile(r"(?<![^\W\d_])[^\W\d_](?![^\W\d_])|\d|[^\w\s(){}⟨⟩⦃⦄↑⇑↥,.:;#⋯@«»`\"\\]")


def extract_shape(formula: str) -> str:
    """Return `formula` without brackets or spaces, and with every variable renamed to `x`."""
    untyped = _TYPED.sub(r"\1", formula)
    return re.sub(r"[\s(){}\[\].↑⇑]", "", _VARIABLE.sub("x", untyped)).lower()


def extract_skeleton(text: str) -> str:
    """Return the variables, digits and operators of `text`: `ℭ₂ k ⊆ ball s` gives `C2k⊆s`."""
    stripped = _PROSE.sub(" ", _TYPED.sub(r"\1", text))
    normalized = unicodedata.normalize("NFKC", _SCRIPT.sub(r" \g<0> ", stripped))
    return "".join(_SYMBOL.findall(normalized)[:MAX_SKELETON_LENGTH])


def extract_symbol_terms(symbols: str) -> list[str]:
    """Return the unigrams and bigrams of `symbols`, prefixed with `$` to differ from words."""
    return [f"${gram}" for gram in (*symbols, *map("".join, pairwise(symbols)))]
