"""Tokenisation of names, signatures, LaTeX and prose into one shared vocabulary."""

import re
import tomllib
import unicodedata
from functools import lru_cache
from pathlib import Path

GLOSSARY = tomllib.loads(Path(__file__).with_name("glossary.toml").read_text(encoding="utf-8"))

_SYMBOLS: dict[str, str] = GLOSSARY["symbols"]
#: The Latin letters, with the extended blocks that Romanian and Vietnamese need.
_LETTERS = "A-Za-zÀ-ÖØ-öø-ɏḀ-ỿ"
# A subscript is part of a variable name, not a number.
_NUMBER = "(?<![_0-9])[0-9]+"
_TOKEN = re.compile(
    "|".join(
        [rf"[{_LETTERS}]+|{_NUMBER}", *map(re.escape, sorted(_SYMBOLS, key=len, reverse=True))]
    )
)
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")

# Unicode spells the letter "lamda".
_GREEK = {
    prefix + spell(name): spell(unicodedata.lookup(f"greek small letter {name.replace('mb', 'm')}"))
    for name in GLOSSARY["typesetting"]["greek"].split()
    for spell in (str.lower, str.capitalize)
    for prefix in ("", "var")
}
_COMMANDS: dict[str, str] = (
    _GREEK | GLOSSARY["commands"] | dict.fromkeys(GLOSSARY["typesetting"]["commands"].split(), "")
)
_IGNORED_COMMAND = re.compile(
    rf"\\(?:{'|'.join(GLOSSARY['typesetting']['with_argument'].split())})\*?"
    r"(?:\[[^\[\]]*\])?\{[^{}]*\}"
)
_NUMBER_SET = re.compile(r"\\(?:mathbb|mathbf|Bbb|bb) ?\{? ?([NZQRC])(?![A-Za-z])")
#: Common names of user-defined macros for a letter in a special font.
_FONT_MACRO = re.compile(r"(?:bb|bf|b|cal|mc|c|scr|sc|rm)([A-Z])|(?:frak|mf|f)([A-Za-z])")
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\$\\([A-Za-z]+)\$-", r"\1-"),
        (r"\^\{ ?- ?1 ?\}", "⁻¹"),
        (r"\\[dt]?frac ?\{((?:[^{}]|\{[^{}]*\}){0,200})\}", r"\1 / "),
        (r"\\mathbb ?\{? ?E\b", "𝔼"),
        (r"\\mathbb ?\{? ?P\b", "ℙ"),
        (r"(?<![A-Za-z]{2})(?<=[\w)}])-(?![A-Za-z-]{2})", " - "),
    )
]
_ACCENT = re.compile(r"""\{\\["'`^~]\{?(\w)\}?\}|\\["'`^~]\{?(\w)\}?""")
_COMMAND = re.compile(r"\\([A-Za-z]+|.)", re.DOTALL)


def split_identifiers(text: str) -> str:
    """Split identifiers at dots, underscores and capitals: `Nat.gcd_comm` to `Nat gcd comm`."""
    return _CAMEL_CASE_BOUNDARY.sub(" ", re.sub(r"(?<=\w)[._](?=\w)", " ", text))


def extract_words(text: str) -> list[str]:
    """Split `text` into lowercase words, expanding names, abbreviations and symbols."""
    return [word for token in _TOKEN.findall(text) for word in _expand_token(token)]


@lru_cache(maxsize=1 << 17)
def _expand_token(token: str) -> tuple[str, ...]:
    if token in _SYMBOLS:
        return tuple(_SYMBOLS[token].lower().split())
    parts = _CAMEL_CASE_BOUNDARY.sub(" ", token).lower().split()
    return tuple(" ".join(GLOSSARY["abbreviations"].get(p, p) for p in parts).lower().split())


def latex_to_text(latex: str) -> str:
    """Strip the markup from `latex`, and replace its commands with Lean's symbols."""
    text = _NUMBER_SET.sub(r"\\\1 ", _IGNORED_COMMAND.sub(" ", latex))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = _COMMAND.sub(_replace_command, _ACCENT.sub(r"\1\2", text))
    return " ".join(re.sub(r"[{}$&~]", " ", text.replace("_{", "_")).split())


def _replace_command(match: re.Match[str]) -> str:
    name = match[1]
    if name not in _COMMANDS and (macro := _FONT_MACRO.fullmatch(name)):
        return f" {macro[1] or macro[2]} "
    return f" {_COMMANDS.get(name, name if name.isalpha() else '')} "
