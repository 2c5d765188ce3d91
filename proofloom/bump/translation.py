"""Predict the names that Mathlib's `to_additive` and `to_dual` attributes generate."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_WORD = re.compile(r"[_'.]|[A-Z]+[^A-Z_'.]*|[^A-Z_'.]+")
_WORD_ENTRY = re.compile(r'\("([^"]+)",\s*\[([^\]]+)\]\)')
_ABBREVIATION_ENTRY = re.compile(r'\("([^"]+)",\s*"([^"]+)"\)')
MAX_ABBREVIATION_WORDS = 5


def _decapitalize(text: str) -> str:
    return re.sub(r"\A[A-Z]+", lambda match: match[0].lower(), text)


def _match_case(text: str, original: str) -> str:
    return text if original[0].isupper() else _decapitalize(text)


@dataclass(frozen=True)
class NameTranslator:
    attribute: str
    words: Mapping[str, str]
    """The translation of each word, keyed in lower case."""
    abbreviations: Mapping[str, str]
    """The replacement of each sequence of translated words, such as `zero_le`."""

    def translate_name(self, name: str) -> str:
        translated = (
            _match_case(self.words[word.lower()], word) if word.lower() in self.words else word
            for word in _WORD.findall(name)
        )
        words, result = _WORD.findall("".join(translated)), ""
        while words:
            count, replacement = 1, words[0]
            for length in range(1, min(len(words), MAX_ABBREVIATION_WORDS) + 1):
                if short := self.abbreviations.get(_decapitalize("".join(words[:length]))):
                    count, replacement = length, _match_case(short, words[0])
                    break
            result, words = result + replacement, words[count:]
        return result

    def list_translations(self, full_name: str) -> list[str]:
        """Return `full_name` translated with and without its namespace, which may have no twin."""
        namespace, dot, component = full_name.rpartition(".")
        names = self.translate_name(full_name), namespace + dot + self.translate_name(component)
        return list(dict.fromkeys(names))


def parse_translator(path: str, text: str) -> NameTranslator:
    """Return the translator that `text` defines. `path`, such as `ToDual.lean`, names it."""
    stem = path.rpartition("/")[2].removesuffix(".lean")
    words = {
        word: "".join(re.findall(r'"([^"]*)"', parts)) for word, parts in _WORD_ENTRY.findall(text)
    }
    attribute = "_".join(_WORD.findall(stem)).lower()
    return NameTranslator(attribute, words, dict(_ABBREVIATION_ENTRY.findall(text)))
