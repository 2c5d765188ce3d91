"""Parses arXiv identifiers in old-style, new-style, URL and file-name form."""

import re
from typing import NamedTuple

_ARCHIVES = (
    "acc-phys|adap-org|alg-geom|ao-sci|astro-ph|atom-ph|bayes-an|chao-dyn|chem-ph|cmp-lg|comp-gas|"
    "cond-mat|cs|dg-ga|funct-an|gr-qc|hep-ex|hep-lat|hep-ph|hep-th|math|math-ph|mtrl-th|nlin|"
    "nucl-ex|nucl-th|patt-sol|physics|plasm-ph|q-alg|q-bio|quant-ph|solv-int|supr-con"
)
_YYMM = "[0-9]{2}(?:0[1-9]|1[0-2])"
_NEW_STYLE_ID = rf"(?P<new>{_YYMM}\.[0-9]{{4,5}})"
_OLD_STYLE_ID = rf"(?P<archive>{_ARCHIVES})(?:\.[a-z-]{{2,9}})?[/_]?(?P<old>{_YYMM}[0-9]{{3}})"
_VERSION = r"(?P<version>v[0-9]+)?"
_PREFIX = r"(?:arxiv[:_-]\s*|(?:https?://)?(?:\w+\.)?arxiv\.org/(?:abs|pdf|e-print|src)/)?"

_FULL_ID = re.compile(rf"{_PREFIX}(?:{_NEW_STYLE_ID}|{_OLD_STYLE_ID}){_VERSION}(?:\.pdf)?/?", re.I)
_ID_IN_TEXT = re.compile(
    rf"(?<![0-9a-z])(?<![0-9]\.)(?:{_NEW_STYLE_ID}|{_OLD_STYLE_ID}){_VERSION}(?!\.?[0-9])", re.I
)
# Many DOIs also end in a number such as 1234.5678, so an arXiv prefix is required.
_PREFIXED_ID = re.compile(rf"(?:arxiv|\babs/|eprint)[^0-9]{{0,30}}?{_NEW_STYLE_ID}(?![0-9])", re.I)
_OLD_STYLE_DIGITS = re.compile(r"/[0-9]{7}(?![0-9])")
_OLD_STYLE_ID_AT_END = re.compile(rf"(?<![a-z-]){_OLD_STYLE_ID}$", re.I)


class ArxivId(NamedTuple):
    id: str
    """The id without version or subject class: `2307.00073`, `math/0611800`."""
    version: str = ""


def parse_arxiv_id(text: str) -> ArxivId | None:
    """Parse `text` as an arXiv id, URL or file name. Return None if it does not match."""
    match = _FULL_ID.fullmatch(text.strip())
    return match and ArxivId(_format_canonical_id(match), (match["version"] or "").lower())


def normalize_paper_id(text: str) -> str:
    """Return the arXiv id in `text` without its prefix, URL or version, or else `text` itself."""
    return arxiv_id.id if (arxiv_id := parse_arxiv_id(text)) else text


def find_arxiv_id(text: str) -> str | None:
    """Return the first arXiv id in the bibliography entry `text`, or None."""
    if match := _PREFIXED_ID.search(text):
        return match["new"]
    for digits in _OLD_STYLE_DIGITS.finditer(text):
        if match := _OLD_STYLE_ID_AT_END.search(text, max(0, digits.start() - 20), digits.end()):
            return _format_canonical_id(match)
    return None


def split_arxiv_id(text: str) -> tuple[str | None, str]:
    """Return the first arXiv id in `text`, which needs no prefix, and `text` without it."""
    if match := _ID_IN_TEXT.search(text):
        return _format_canonical_id(match), f"{text[: match.start()]}; {text[match.end() :]}"
    return None, text


def get_arxiv_month(arxiv_id: str) -> str:
    yymm = arxiv_id.rpartition("/")[2]
    century = "19" if "/" in arxiv_id and yymm >= "91" else "20"
    return f"{century}{yymm[:2]}-{yymm[2:4]}"


def _format_canonical_id(match: re.Match[str]) -> str:
    return f"{match['archive'].lower()}/{match['old']}" if match["old"] else match["new"]
