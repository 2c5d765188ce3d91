"""Lazy access to a paper's files, confined to its directory."""

import os
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from proofloom.papers.sources.limits import (
    MAX_FILE_COUNT,
    MAX_TEXT_BYTES,
    OMITTED_BIBLIOGRAPHY,
    InvalidSourceError,
    create_file_count_error,
    create_text_size_error,
    get_suffix,
    is_hidden,
    is_text_candidate,
)


class PaperDirectory(Mapping[str, bytes]):
    """Maps relative paths to the contents of candidate text files, cached in `loaded_files`."""

    def __init__(self, root: Path, main: str | None = None) -> None:
        self._root = root.resolve()
        self._total_bytes = 0
        self.loaded_files: dict[str, bytes] = {}
        entries = list(islice(self._walk_entries(), MAX_FILE_COUNT + 1))
        # An explicit main file needs only nearby files, so its directory may be of any size.
        if len(entries) > MAX_FILE_COUNT and main is None:
            raise create_file_count_error()
        self._names = dict.fromkeys(sorted(filter(None, [*entries, main])))

    def _walk_entries(self) -> Iterator[str | None]:
        """Yield, breadth first, each candidate text file's path and None for any other entry."""
        pending_prefixes = deque([""])
        while pending_prefixes:
            prefix = pending_prefixes.popleft()
            try:
                with os.scandir(self._root / prefix) as listing:
                    for entry in listing:
                        if is_hidden(entry.name) or not entry.name.isprintable():
                            continue
                        if entry.is_dir(follow_symlinks=False):
                            pending_prefixes.append(f"{prefix}{entry.name}/")
                        yield prefix + entry.name if self._is_included(entry) else None
            except PermissionError:
                continue

    def _is_included(self, entry: os.DirEntry[str]) -> bool:
        if entry.is_symlink():
            target = Path(os.path.realpath(entry))
            if not (target.is_relative_to(self._root) and target.is_file()):
                return False
        return entry.is_file() and is_text_candidate(entry.name, entry.stat().st_size)

    def __getitem__(self, name: str) -> bytes:
        if name not in self._names:
            raise KeyError(name)
        if name not in self.loaded_files:
            path = self._root / name
            try:
                if self._total_bytes + path.stat().st_size <= MAX_TEXT_BYTES:
                    self.loaded_files[name] = path.read_bytes()
                elif get_suffix(name) == ".bib":
                    self.loaded_files[name] = OMITTED_BIBLIOGRAPHY
                else:
                    raise create_text_size_error()
                self._total_bytes += len(self.loaded_files[name])
            except OSError as error:
                raise InvalidSourceError(f"{name} cannot be read: {error.strerror}") from error
        return self.loaded_files[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
