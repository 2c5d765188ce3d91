"""Formats printed Lean signatures for the web page and for search clients."""

import re

from proofloom.lean_env.syntax import split_signature

_UNIVERSES = re.compile(r"^\.\{[^{}]*\}")


def split_binder_texts(signature: str) -> tuple[list[str], str]:
    """Return the text of each binder of `signature`, and its conclusion.

    An `extends` clause counts as one binder. Text with no top-level colon is all conclusion.
    """
    text = _UNIVERSES.sub("", signature)
    if (parts := split_signature(text)) is None:
        return [], text.strip()
    binder_texts, start = [], 0
    for binder in parts.binders:
        if not (binder_text := text[start : binder.stop].strip()).startswith("extends"):
            binder_texts.append(binder_text)
            start = binder.stop
    remainder = text[start : parts.colon_offset].strip()
    return [*binder_texts, *filter(None, [remainder])], parts.conclusion


def convert_to_type(signature: str) -> str:
    """Convert `(n : ℕ) : p n` to `∀ (n : ℕ), p n`, which `#leansearch` inserts in a `have`."""
    binders, conclusion = split_binder_texts(signature)
    quantified = " ".join(binder for binder in binders if not binder.startswith("extends"))
    return f"∀ {quantified}, {conclusion}" if quantified else conclusion
