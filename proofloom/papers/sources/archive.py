"""Reads the text files of an archive in memory, without extracting to disk."""

import bz2
import gzip
import lzma
import posixpath
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, NamedTuple, cast

from proofloom.papers.sources.limits import (
    MAX_FILE_COUNT,
    MAX_TEXT_BYTES,
    MAX_UNPACKED_BYTES,
    MB,
    OMITTED_BIBLIOGRAPHY,
    TEX_SUFFIXES,
    InvalidSourceError,
    create_file_count_error,
    create_text_size_error,
    get_suffix,
    is_hidden,
    is_text_candidate,
)

HEADER_BYTES = tarfile.BLOCKSIZE
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_ZIP_MAGIC = b"PK\x03\x04"
_UNSUPPORTED_FORMATS = {
    b"%PDF": "PDF only: there is no LaTeX source",
    b"%!PS": "PostScript only: there is no LaTeX source",
    b"%auto-ignore": "withdrawn: arXiv holds only a stub",
}
# zipfile raises RuntimeError for encryption and for compression methods that it lacks.
_CORRUPTION_ERRORS = (
    OSError,
    RuntimeError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)


class _ArchiveMember(NamedTuple):
    name: str
    size: int
    read: Callable[[], bytes] | None
    """None unless the member is a regular file."""
    link_target: str | None = None


def is_tar(header: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(header, "utf-8", "replace")
    except tarfile.HeaderError:
        return False
    return True


def is_archive(header: bytes) -> bool:
    return header.startswith((*_DECOMPRESSORS, _ZIP_MAGIC)) or is_tar(header)


def check_format_supported(header: bytes) -> None:
    """Raise `InvalidSourceError` if `header` is empty or starts a PDF, PostScript or stub file."""
    if not header:
        raise InvalidSourceError("the file is empty")
    for magic, reason in _UNSUPPORTED_FORMATS.items():
        if header.lstrip().startswith(magic):
            raise InvalidSourceError(reason)


def unpack_archive(file: IO[bytes]) -> dict[str, bytes]:
    """Return the text files in `file`, by relative path.

    The format (zip, tar or a single file, optionally compressed) is detected from the content.
    """
    try:
        header = _peek_header(file)
        if header.startswith(_ZIP_MAGIC):
            return _read_text_files(_iter_zip_members(file))
        for magic, decompress in _DECOMPRESSORS.items():
            if header.startswith(magic):
                file = decompress(file)
        header = _peek_header(file)
        if is_tar(header):
            return _read_text_files(_iter_tar_members(_SizeLimitedReader(file)))
        check_format_supported(header)
        text = file.read(MAX_TEXT_BYTES + 1)
    except (EOFError, tarfile.TarError) as error:
        raise InvalidSourceError(f"truncated or damaged archive: {error}") from error
    except _CORRUPTION_ERRORS as error:
        raise InvalidSourceError(f"damaged archive: {error}") from error
    if len(text) > MAX_TEXT_BYTES:
        raise create_text_size_error()
    return {"main.tex": text}


def _peek_header(file: IO[bytes]) -> bytes:
    header = file.read(HEADER_BYTES)
    file.seek(0)
    return header


class _SizeLimitedReader:
    """A file wrapper that rejects oversized reads and seeks before any data is decompressed."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.tell = file.tell
        self.at_end_marker = False

    def seek(self, position: int) -> int:
        _check_unpacked_size(position)
        return self._file.seek(position)

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_TEXT_BYTES:
            raise create_text_size_error()
        _check_unpacked_size(self.tell() + size)
        data = self._file.read(size)
        self.at_end_marker = data == bytes(HEADER_BYTES)
        return data


def _check_unpacked_size(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InvalidSourceError(f"too large: it unpacks to over {MAX_UNPACKED_BYTES // MB} MB")


def _iter_tar_members(file: _SizeLimitedReader) -> Iterator[_ArchiveMember]:
    with tarfile.open(fileobj=cast(IO[bytes], file), mode="r:", errors="replace") as tar:
        for info in tar:
            if content := tar.extractfile(info) if info.isreg() else None:
                yield _ArchiveMember(info.name, info.size, content.read)
            elif info.issym():
                target = posixpath.join(posixpath.dirname(info.name), info.linkname)
                yield _ArchiveMember(info.name, 0, None, target)
            else:
                yield _ArchiveMember(info.name, 0, None, info.linkname or None)
    # tarfile treats truncation between two members as the end of the archive.
    if not file.at_end_marker:
        raise EOFError("it has no end marker")
    # The decompressor verifies the checksum only at the end of the stream.
    while file.read(MB):
        pass


def _iter_zip_members(file: IO[bytes]) -> Iterator[_ArchiveMember]:
    with zipfile.ZipFile(file) as archive:

        def read_member(info: zipfile.ZipInfo) -> bytes:
            with archive.open(info) as content:
                return content.read(info.file_size)

        for info in archive.infolist():
            is_regular_file = not info.is_dir() and not stat.S_ISLNK(info.external_attr >> 16)
            yield _ArchiveMember(
                info.filename,
                info.file_size,
                partial(read_member, info) if is_regular_file else None,
            )


def _is_bibliography(name: str) -> bool:
    return get_suffix(name) == ".bib"


def _omit_excess_bibliographies(files: dict[str, bytes]) -> None:
    """Omit `.bib` files, largest first, until `files` fits within `MAX_TEXT_BYTES`.

    Raise `InvalidSourceError` if it does not fit without them.
    """
    excess_bytes = sum(map(len, files.values())) - MAX_TEXT_BYTES
    for name in sorted(filter(_is_bibliography, files), key=lambda name: -len(files[name])):
        if excess_bytes > 0:
            excess_bytes -= len(files[name])
            files[name] = OMITTED_BIBLIOGRAPHY
    if excess_bytes > 0:
        raise create_text_size_error()


def _read_text_files(members: Iterator[_ArchiveMember]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    links: dict[str, str] = {}
    text_bytes = bibliography_bytes = unpacked_bytes = 0
    for member_count, member in enumerate(members, 1):
        if member_count > MAX_FILE_COUNT:
            raise create_file_count_error()
        unpacked_bytes += member.size
        _check_unpacked_size(unpacked_bytes)
        name = posixpath.normpath(member.name.replace("\\", "/"))
        if name.partition("/")[0] in ("", ".."):
            raise InvalidSourceError(f"the path {member.name[:200]!r} leaves the paper's folder")
        if any(map(is_hidden, name.split("/"))) or not is_text_candidate(name, member.size):
            continue
        if member.link_target:
            links[name] = posixpath.normpath(member.link_target)
        elif member.read and _is_bibliography(name):
            is_omitted = bibliography_bytes + member.size > MAX_TEXT_BYTES
            files[name] = OMITTED_BIBLIOGRAPHY if is_omitted else member.read()
            bibliography_bytes += len(files[name])
        elif member.read:
            text_bytes += member.size
            if text_bytes > MAX_TEXT_BYTES:
                raise create_text_size_error()
            data = member.read()
            if get_suffix(name) in TEX_SUFFIXES or b"\0" not in data[:HEADER_BYTES]:
                files[name] = data
    files |= {name: files[target] for name, target in links.items() if target in files}
    if not files:
        raise InvalidSourceError("the archive holds no LaTeX source")
    _omit_excess_bibliographies(files)
    if all(data.lstrip().startswith(b"%auto-ignore") for data in files.values()):
        raise InvalidSourceError(_UNSUPPORTED_FORMATS[b"%auto-ignore"])
    common_directory = posixpath.commonpath([posixpath.dirname(name) for name in files])
    return {name.removeprefix(f"{common_directory}/"): data for name, data in sorted(files.items())}
