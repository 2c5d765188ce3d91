"""One spelling for the letters that LaTeX, PDF viewers and input methods encode differently."""

import re
import unicodedata

from proofloom.papers.latex.text import decode_letters

#: Ligatures, full-width ASCII and typographic spaces. Full NFKC would also fold `ℕ` and `⁻¹`.
_COMPATIBILITY_CHARACTERS = re.compile("[\ufb00-\ufb06\uff01-\uff5e\xa0\u2000-\u200a\u202f\u3000]")
_INVISIBLE_CHARACTERS = re.compile("[\xad\u200b-\u200f\u2060\ufeff]")


def normalize_spelling(text: str) -> str:
    """Return `text` in NFC, with LaTeX's letters decoded and without typographic variants."""
    text = _COMPATIBILITY_CHARACTERS.sub(
        lambda match: unicodedata.normalize("NFKC", match[0]), _INVISIBLE_CHARACTERS.sub("", text)
    )
    return unicodedata.normalize("NFC", decode_letters(text))
