"""A Lean file's normalized text, and the conversion between its offsets and those on disk."""

import codecs
import re
from bisect import bisect_left, bisect_right

from proofloom.core.errors import LeanRequestError
from proofloom.lean_env.records import Span


class SourceText:
    """A file's bytes, `data`, and the `text` that the worker receives.

    `text` has LF line endings and no byte order mark, so Lean's offsets differ from the file's.
    """

    def __init__(self, data: bytes, name: str) -> None:
        self.data = data
        try:
            self.text = normalize_newlines(data.decode("utf-8-sig"))
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise LeanRequestError(
                f"{name} is not UTF-8, which Lean requires: see line {line}"
            ) from None
        self._bom_length = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
        self._crlf_file_offsets = [match.start() for match in re.finditer(b"\r\n", data)]
        self._crlf_lean_offsets = [
            offset - self._bom_length - index
            for index, offset in enumerate(self._crlf_file_offsets)
        ]

    def to_lean_offset(self, offset: int) -> int:
        return offset - self._bom_length - bisect_right(self._crlf_file_offsets, offset - 1)

    def to_file_span(self, start: int, end: int) -> Span:
        """Convert the Lean offsets `start` and `end` to a span of `data`."""
        return Span(
            start + self._bom_length + bisect_left(self._crlf_lean_offsets, start),
            end + self._bom_length + bisect_left(self._crlf_lean_offsets, end),
        )


def normalize_newlines(text: str) -> str:
    return text.replace("\r\n", "\n")
