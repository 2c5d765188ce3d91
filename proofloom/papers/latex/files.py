"""Looks up and decodes a paper's files. Paths are mapping keys, so no other file is accessible."""

import codecs
import posixpath
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from itertools import product

from proofloom.papers.latex.comments import strip_comments

_INPUTENC = re.compile(rb"\\usepackage\s*\[([\w-]+)\]\s*\{inputenc\}")
_CODECS = {
    "applemac": "mac_roman",
    "cp1250": "cp1250",
    "cp1251": "cp1251",
    "cp866": "cp866",
    "iso-8859-7": "iso8859_7",
    "koi8-r": "koi8_r",
    "koi8-u": "koi8_u",
    "latin2": "iso8859_2",
    "latin5": "iso8859_9",
    "latin9": "iso8859_15",
}
_DEFAULT_LEGACY_CODEC = "cp1252"


def _detect_codec(data: bytes, default: str) -> str:
    match = _INPUTENC.search(data)
    return _CODECS.get(match[1].decode(), default) if match else default


def decode_text(data: bytes, fallback_codec: str = _DEFAULT_LEGACY_CODEC) -> str:
    """Decode `data` to NFC text with LF line endings.

    If `data` is not UTF-8 or UTF-16, use the codec that `inputenc` declares, or `fallback_codec`.
    """
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode(_detect_codec(data, fallback_codec), "replace")
    text = unicodedata.normalize("NFC", text)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def is_outside_paper(directory: str, name: str) -> bool:
    """Return whether the path `name`, relative to `directory`, is outside the paper's root."""
    return posixpath.normpath(posixpath.join(directory, name)).startswith(("/", "../", "~"))


class PaperFiles:
    """Resolves LaTeX file names to paths, and caches the comment-stripped sources."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.paths = sorted(files)
        self._files = files
        self._path_index = {path.casefold(): path for path in self.paths} | {
            exact_path: exact_path for exact_path in self.paths
        }
        self.generated_files: dict[str, str] = {}
        self._sources: dict[str, str] = {}
        self._fallback_codec = _DEFAULT_LEGACY_CODEC

    def find_path(
        self, name: str, directories: Iterable[str], suffixes: Iterable[str]
    ) -> str | None:
        """Return the first existing path for `name`, trying each of `directories` and `suffixes`.

        Matching ignores case, but prefers an exact match.
        """
        for directory, suffix in product(directories, suffixes):
            path = posixpath.join(directory, name.strip('" ') + suffix)
            # TeX skips the space in `\input{\prefix name}`, which the engine preserves.
            for variant in (path, path.replace(" ", "")) if " " in path else (path,):
                key = posixpath.normpath(variant)
                if match := self._path_index.get(key) or self._path_index.get(key.casefold()):
                    return match
        return None

    def read_text(self, path: str) -> str:
        """Return the decoded contents of `path`."""
        data = self._files[path]
        self._fallback_codec = _detect_codec(data[:10_000], self._fallback_codec)
        return decode_text(data, self._fallback_codec)

    def read_source(self, path: str) -> str:
        """Return the decoded contents of `path` without comments or reserved control characters."""
        if path not in self._sources:
            self._sources[path] = strip_comments(self._read_with_comments(path))
        return self._sources[path]

    def _read_with_comments(self, path: str) -> str:
        if path in self.generated_files:
            return self.generated_files[path]
        text = self.read_text(path)
        for reserved in "\0\x01\x02":
            text = text.replace(reserved, "") if reserved in text else text
        return text

    def find_line_end(self, path: str, position: int) -> int:
        """Return the first offset from `position` in `read_source(path)` at which a line ended.

        That source lacks the line endings of comments, so the lines are counted in the original.
        """
        text = self._read_with_comments(path)
        line_ends = [match.end() for match in re.finditer(r"\n|\Z", text)]

        def get_source_offset(offset: int) -> int:
            return len(strip_comments(text[:offset]))

        index = bisect_left(line_ends, position, hi=len(line_ends) - 1, key=get_source_offset)
        return get_source_offset(line_ends[index])

    def add_generated_file(self, path: str, text: str, overwrite: bool) -> None:
        """Register `text` as a file that compilation writes, if `path` is new or `overwrite`."""
        if overwrite or path not in self._path_index:
            self._path_index[path] = path
            self.generated_files[path] = text
            self._sources[path] = strip_comments(text)
