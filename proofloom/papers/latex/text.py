"""String functions for LaTeX: whitespace normalisation and markup stripping."""

import re
import unicodedata
from functools import lru_cache

TOKEN_BOUNDARY = "\0"
"""Separates a control word from a letter made adjacent by expansion or comment removal."""

COMMAND_NAME_PATTERN = r"[A-Za-z@]++|\x01[^\x01\x02]*+\x02|[\s\S]"
r"""Matches the name after a backslash. Names from `\csname` are delimited by U+0001 and U+0002."""

COMMAND = re.compile(rf"\\({COMMAND_NAME_PATTERN})")
LABEL_NAME_PATTERN = r"(?:[^{}]++|\{[^{}]*+\})*+"
"""Matches a label, which may contain groups, as in `lem:L^{2}`."""
LABEL = re.compile(rf"\\label\{{({LABEL_NAME_PATTERN})\}}")
REFERENCE = re.compile(
    rf"\\(?:[A-Za-z]*ref\*?\s*\{{({LABEL_NAME_PATTERN})\}}|hyperref\s*\[([^\][]*)\])"
)

# An expansion ends in `TOKEN_BOUNDARY`, and keeps the spaces that TeX skips after a macro's name.
_SKIPPED_SPACE = re.compile(r"\0\s++")
_REFERENCE_WITH_EXPANSION = re.compile(
    rf"ref(?:(?:range|s|eq)?\*?\s*(?:\{{(?=[^}}]{{0,200}}\0){LABEL_NAME_PATTERN}\}}){{1,2}}"
    r"|(?<=hyperref)\s*\[[^\][]*\])"
)
_ESCAPES = {ord(char): "\\" + char for char in "{}%#$&_"} | {ord("\\"): r"\textbackslash{}"}
_COMMAND_BEFORE_LETTER = re.compile(r"(\\[A-Za-z@]++)\0++(?=[A-Za-z])")
_BOUNDARY_BETWEEN_LETTERS = re.compile(r"\0(?<=[A-Za-z@]\0)\0*+[A-Za-z]")
_DELIMITED_NAME = re.compile(r"\\\x01([^\x01\x02]*)\x02")
_PARAGRAPH = re.compile(r"\n[ \t]*\n")
_MIN_PROSE_LENGTH = 80
_ACCENTS = {
    "`": "\u0300", "'": "\u0301", "^": "\u0302", "~": "\u0303", "=": "\u0304", "u": "\u0306",
    ".": "\u0307", '"': "\u0308", "r": "\u030a", "H": "\u030b", "v": "\u030c", "d": "\u0323",
    "c": "\u0327", "k": "\u0328",
}  # fmt: skip
_LETTERS = {
    "ss": "ß", "o": "ø", "O": "Ø", "l": "ł", "L": "Ł", "ae": "æ", "AE": "Æ", "oe": "œ", "OE": "Œ",
    "aa": "å", "AA": "Å", "i": "ı", "j": "ȷ", "dj": "đ", "DJ": "Đ", "dh": "ð", "DH": "Ð",
    "th": "þ", "TH": "Þ",
}  # fmt: skip
# TeX ignores the spaces after a control word.
_END_OF_WORD = r"(?![A-Za-z@]) *+(?:\{\})?"
_ENCODED_LETTER = re.compile(
    r"(?P<skipped>\\\\|\\\$|\$\$[^$]*+\$\$|\$[^$]*+\$)|(?P<group>\{)?\\(?:"
    r"(?P<accent>['`^\"~=.]|[urHvdck](?![A-Za-z]))\s*+(?P<argument>\{\s*+)?"
    rf"(?P<base>[A-Za-z]|\\[ij]{_END_OF_WORD})(?(argument)\}})"
    rf"|(?P<letter>{'|'.join(_LETTERS)}){_END_OF_WORD})(?(group)\}})"
)
_LAYOUT = re.compile(
    r"\\(?:begin|end|[vh]space|addvspace|color|textcolor|rule)\*?\s*\{[^{}]*\}"
    rf"|\\label\s*\{{{LABEL_NAME_PATTERN}\}}"
    r"|\\(?:[vh]skip|kern|penalty|parindent)[\s=]*-?[\d.]+\s*(?:pt|mm|cm|em|ex|in)?"
)
_PLAIN_NUMBER = re.compile(r"[0-9A-Z.\0]*")
_SYMBOLS = {"prime": "'", "ast": "*", "star": "*", "dagger": "†", "S": "§"}
_MARKUP = re.compile(r"\\([A-Za-z@]+)|\\.?|[{}$^]")


def escape_verbatim(text: str) -> str:
    r"""Return `text` in `\texttt`, with all special characters escaped."""
    return r"\texttt{" + text.translate(_ESCAPES) + "}"


def format_command(name: str) -> str:
    """Return the control sequence for `name`."""
    if len(name) == 1 or (name.isascii() and name.replace("@", "a").isalpha()):
        return "\\" + name
    return f"\\\x01{name}\x02"


def get_command_name(token: str) -> str:
    """Return the name of the control sequence `token`, or an empty string if it is not one."""
    token = token.strip(" \t\n\0")
    return token[1:].strip("\x01\x02") if token[:1] == "\\" else ""


def collapse_whitespace(text: str) -> str:
    """Return `text` without `TOKEN_BOUNDARY` markers, and with whitespace runs as single spaces."""
    return " ".join(text.replace(TOKEN_BOUNDARY, "").split())


def normalize_name(text: str) -> str:
    r"""Return the expanded name `text` as TeX reads it: `\prefix a` has no space."""
    return collapse_whitespace(_SKIPPED_SPACE.sub("", text))


def normalize_references(text: str) -> str:
    """Return the expanded `text` without the spaces that TeX skips in its references' labels."""
    return _REFERENCE_WITH_EXPANSION.sub(lambda match: _SKIPPED_SPACE.sub("\0", match[0]), text)


def join_words(text: str) -> str:
    """Return the words of `text`, separated by single spaces."""
    if len(text) < _MIN_PROSE_LENGTH:
        return " ".join(text.split())
    # Splitting prose at each word takes three times as long.
    for space in "\n\t\f\u00a0\u3000":
        if space in text:
            text = text.replace(space, " ")
    return " ".join(filter(None, map(str.strip, text.split("  "))))


def normalize_text(text: str) -> str:
    """Return `text` without internal markers, as one-line paragraphs separated by blank lines."""
    if TOKEN_BOUNDARY in text:
        text = normalize_references(text)
        # This search for a literal is much faster than the substitution, and seldom succeeds.
        if _BOUNDARY_BETWEEN_LETTERS.search(text):
            text = _COMMAND_BEFORE_LETTER.sub(lambda match: match[1] + " ", text)
        text = text.replace(TOKEN_BOUNDARY, "")
    if "\x01" in text:
        text = _DELIMITED_NAME.sub(r"\\csname \1\\endcsname ", text)
    if "\n" not in text:
        return join_words(text)
    return "\n\n".join(filter(None, map(join_words, _PARAGRAPH.split(text))))


def decode_letters(text: str) -> str:
    r"""Return `text` with accents and letters such as `\H{o}` and `{\l}` in Unicode.

    Formulas between dollar signs are unchanged.
    """
    return _ENCODED_LETTER.sub(_decode_letter, text) if "\\" in text else text


def _decode_letter(match: re.Match[str]) -> str:
    if accent := match["accent"]:
        return unicodedata.normalize("NFC", match["base"].lstrip("\\")[0] + _ACCENTS[accent])
    return match["skipped"] or _LETTERS[match["letter"]]


@lru_cache(maxsize=4096)
def strip_markup(text: str) -> str:
    """Return the heading or number `text` as plain text."""
    if _PLAIN_NUMBER.fullmatch(text):
        return text.replace(TOKEN_BOUNDARY, "")
    text = decode_letters(_LAYOUT.sub(" ", normalize_text(text)))
    text = _MARKUP.sub(lambda match: _SYMBOLS.get(match[1], " " if match[0] == "\\ " else ""), text)
    return unicodedata.normalize("NFC", collapse_whitespace(text.replace("~", " ")))


def split_list(text: str) -> list[str]:
    """Split `text` at commas outside braces, and return the non-empty items."""
    items, depth, start = [], 0, 0
    for match in re.finditer(r"\\.|[{},]", text):
        depth += (match[0] == "{") - (match[0] == "}")
        if match[0] == "," and depth <= 0:
            items.append(text[start : match.start()])
            start = match.end()
    return [item for item in map(collapse_whitespace, [*items, text[start:]]) if item]


def parse_options(text: str) -> dict[str, str]:
    """Parse `text` of the form `key=value, key={value}, key` into a dictionary."""
    options = {}
    for item in split_list(text):
        key, _, value = (part.strip() for part in item.partition("="))
        options[key] = value[1:-1] if value[:1] == "{" and value[-1] == "}" else value
    return options
