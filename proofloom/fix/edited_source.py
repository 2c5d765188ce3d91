"""A file's bytes with some declarations replaced, and the mapping back to original offsets."""

import codecs
from collections.abc import Iterator, Mapping

from proofloom.lean_env.records import Span


class EditedSource:
    def __init__(self, original: bytes, edits: Mapping[Span, str]) -> None:
        """Apply `edits`, whose spans are disjoint byte ranges of `original`."""
        self._original = original
        self._spans: list[tuple[Span, Span]] = []
        """Each edit's span in the original and in the edited source."""
        data, copied_end = bytearray(), 0
        for span, text in sorted(edits.items()):
            data += original[copied_end : span.start]
            start = len(data)
            data += text.encode()
            self._spans.append((span, Span(start, len(data))))
            copied_end = span.end
        self.data = bytes(data + original[copied_end:])

    def get_original_offset(self, offset: int) -> int:
        """Map `offset` to the original. An offset inside an edit maps to the edit's start."""
        for old, new in reversed(self._spans):
            if offset >= new.start:
                return old.start if offset < new.end else old.end + offset - new.end
        return offset

    def get_original_line(self, offset: int) -> int:
        return self._original.count(b"\n", 0, self.get_original_offset(offset)) + 1

    def iter_edits_at(self, offset: int) -> Iterator[Span]:
        """Yield the original span of the edit that contains `offset`, if there is one."""
        return (old for old, new in self._spans if new.start <= offset < new.end)

    def iter_edits_after(self, offset: int) -> Iterator[Span]:
        return (old for old, new in self._spans if offset < new.end)

    def list_edit_offsets(self) -> list[int]:
        """Return the start of each edit, in the edited source."""
        return [new.start for _, new in self._spans]

    def get_byte_offset(self, line: int, column: int) -> int:
        """Convert Lean's 1-based `line` and 0-based code point `column` to a byte offset."""
        text = self.data.removeprefix(codecs.BOM_UTF8)
        remainder = text.split(b"\n", line - 1)[-1]
        line_prefix = remainder.partition(b"\n")[0].decode(errors="ignore")[:column]
        return len(self.data) - len(remainder) + len(line_prefix.encode())
