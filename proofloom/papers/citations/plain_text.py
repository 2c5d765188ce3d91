"""Converts LaTeX titles and author names to plain text."""

import re
import unicodedata

from proofloom.papers.latex.text import decode_letters

_LOGOS = ("TeX", "LaTeX")
_CONTENT = r"(?:[^{}]|\{[^{}]*\})*+"
_MARKUP = re.compile(
    r"(?P<formula>\$[^$]{1,300}\$|\\\(.{1,300}?\\\))"
    rf"|\\ensuremath\s*\{{(?P<math>{_CONTENT})\}}"
    r"|\\(?:thanks|footnote|label|[hv]space\*?|bibinfo|bibfield|begin|end|href|scalebox"
    rf"|(?:text)?color(?:\[\w+\])?|fontsize\s*\{{[^{{}}]*\}})\s*\{{{_CONTENT}\}}"
    r"|\\(?P<command>[a-zA-Z]+)\s*"
    r"|\\(?P<escaped>[&%_#$])|\\[-/]"
    r"|(?P<space>\\\\(?:\[[^\]]{0,20}\])?|\\.|~)"
    r"|[{}]",
    re.S,
)


def to_plain_text(latex: str) -> str:
    """Return `latex` with accents composed and font commands removed. Formulas are preserved."""
    text = _MARKUP.sub(_replace_markup, decode_letters(latex))
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _replace_markup(match: re.Match[str]) -> str:
    match match.lastgroup:
        case "formula" | "escaped":
            return match[match.lastgroup]
        case "math":
            return f"${match['math']}$"
        case "command" if match["command"] in _LOGOS:
            return match["command"]
        case "space":
            return " "
    return ""
