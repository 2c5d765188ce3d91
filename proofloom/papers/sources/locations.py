"""Resolves an input path to the papers that it contains, and derives their names."""

import io
import re
import tarfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from proofloom.core.errors import InvalidInputError
from proofloom.papers.arxiv.ids import parse_arxiv_id
from proofloom.papers.latex.files import PaperFiles
from proofloom.papers.latex.main_file import find_main_file
from proofloom.papers.sources.archive import (
    HEADER_BYTES,
    check_format_supported,
    is_archive,
    is_tar,
    unpack_archive,
)
from proofloom.papers.sources.directory import PaperDirectory
from proofloom.papers.sources.discovery import find_paper_paths
from proofloom.papers.sources.limits import (
    DOCUMENT_SUFFIXES,
    MAX_UNPACKED_BYTES,
    MB,
    InvalidSourceError,
    get_suffix,
)

_FILE_EXTENSIONS = re.compile(r"(\.(tex|ltx|latex|tar|gz|tgz|bz2|xz|zip|pdf))+$", re.I)
#: File and directory names that do not identify a paper.
GENERIC_NAMES = frozenset({"main", "paper", "article", "ms", "index", "print", "src", "source"})


@dataclass(frozen=True)
class PaperLocation:
    """The location of one paper's source on the local file system."""

    path: Path
    name: str
    """The arXiv id, or else a name derived from `path`."""
    arxiv_id: str | None
    member_span: tuple[int, int] | None = None
    """The offset and size of a bulk tar's member."""
    refusal: str | None = None
    version: str = ""
    """The arXiv version in the file name, such as `v3`."""
    collection: Path | None = None
    """The enclosing directory of papers, whose shared files this paper may include."""

    def open(self) -> tuple[Mapping[str, bytes], str | None]:
        """Return the paper's files, and the path of the main file if it is already known."""
        if self.refusal:
            raise InvalidSourceError(self.refusal)
        try:
            return self._open_files()
        except OSError as error:
            raise InvalidSourceError(f"it cannot be read: {error.strerror}") from error

    def _open_files(self) -> tuple[Mapping[str, bytes], str | None]:
        if self.path.is_dir():
            return self._open_directory()
        with self.path.open("rb") as file:
            if self.member_span:
                offset, size = self.member_span
                if size > MAX_UNPACKED_BYTES:
                    raise InvalidSourceError(f"too large: over {MAX_UNPACKED_BYTES // MB} MB")
                file.seek(offset)
                return unpack_archive(io.BytesIO(file.read(size))), None
            header = file.read(HEADER_BYTES)
            if is_archive(header):
                file.seek(0)
                return unpack_archive(file), None
        check_format_supported(header)
        return PaperDirectory(self.path.parent, self.path.name), self.path.name

    def _open_directory(self) -> tuple[PaperDirectory, str | None]:
        directory = PaperDirectory(self.path)
        sources = (directory[name] for name in directory if get_suffix(name) in DOCUMENT_SUFFIXES)
        if not (self.collection and any(b"../" in source for source in sources)):
            # Use a new `PaperDirectory`, since each instance records the files read through it.
            return PaperDirectory(self.path), None
        main_file = self.path / find_main_file(PaperFiles(directory), None)
        main = main_file.relative_to(self.collection).as_posix()
        return PaperDirectory(self.collection, main), main


def locate_papers(input_path: Path | str) -> list[PaperLocation]:
    """Return the papers at `input_path`: one paper, a bulk tar or a directory of papers."""
    if not input_path:
        raise InvalidInputError("The path is empty")
    try:
        path = Path(input_path).expanduser().resolve(strict=True)
        if not (path.is_dir() or path.is_file()):
            raise InvalidInputError(f"{input_path} is neither a file nor a directory")
        if path.is_file() and (members := list(_iter_bulk_members(path))):
            return members
        if path.is_dir() and (paper_paths := find_paper_paths(path)):
            return [
                replace(location, collection=path)
                for paper_path in paper_paths
                for location in locate_papers(paper_path)
            ]
    except FileNotFoundError as error:
        raise InvalidInputError(f"{input_path} does not exist") from error
    except (OSError, RuntimeError) as error:
        raise InvalidInputError(f"{input_path} cannot be read: {error}") from error
    names = (_FILE_EXTENSIONS.sub("", part) for part in reversed(path.parts[1:]))
    name = next((name for name in names if name and name.lower() not in GENERIC_NAMES), "paper")
    if arxiv_id := parse_arxiv_id(name):
        return [PaperLocation(path, arxiv_id.id, arxiv_id.id, version=arxiv_id.version)]
    return [PaperLocation(path, re.sub(r"[^\w.+-]+", "-", name)[:100], None)]


def _iter_bulk_members(path: Path) -> Iterator[PaperLocation]:
    """Yield the papers of the bulk tar at `path`.

    Yield nothing unless the first member's name follows the convention of arXiv's bulk tars.
    """
    with path.open("rb") as file:
        if not is_tar(file.read(HEADER_BYTES)):
            return
        file.seek(0)
        is_bulk = False
        try:
            with tarfile.open(fileobj=file, mode="r:", errors="replace") as tar:
                for info in filter(tarfile.TarInfo.isreg, tar):
                    name = info.name.rpartition("/")[2]
                    arxiv_id = parse_arxiv_id(_FILE_EXTENSIONS.sub("", name))
                    if arxiv_id and (is_bulk or name.endswith((".gz", ".pdf"))):
                        is_bulk, span = True, (info.offset_data, info.size)
                        yield PaperLocation(
                            path, arxiv_id.id, arxiv_id.id, span, version=arxiv_id.version
                        )
                    elif is_bulk:
                        yield PaperLocation(path, name, None, (0, 0), "its name is not an arXiv id")
                    elif not name.startswith("."):
                        return
                file.seek(tar.offset)
                is_complete = file.read(HEADER_BYTES) == bytes(HEADER_BYTES)
        except tarfile.TarError:
            is_complete = False
        if is_bulk and not is_complete:
            reason = "truncated bulk tar: the papers after the cut are missing"
            yield PaperLocation(path, path.name, None, (0, 0), reason)
