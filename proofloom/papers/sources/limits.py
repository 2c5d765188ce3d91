"""File-type filters and size limits for paper sources."""

import posixpath
import re

from proofloom.core.errors import InvalidInputError

MB = 2**20
#: Includes figures and data. arXiv accepts submissions of up to 50 MB.
MAX_UNPACKED_BYTES = 1024 * MB
MAX_TEXT_BYTES = 64 * MB
MAX_FILE_COUNT = 20_000
#: A larger file without a TeX suffix is treated as data.
MAX_NON_TEX_BYTES = 2 * MB

#: Replaces a `.bib` file that does not fit within `MAX_TEXT_BYTES`, so that parsing can report it.
OMITTED_BIBLIOGRAPHY = b"% omitted: too large\n"

DOCUMENT_SUFFIXES = frozenset({".tex", ".ltx", ".latex"})
TEX_SUFFIXES = DOCUMENT_SUFFIXES | {".sty", ".cls", ".clo", ".def", ".cfg", ".bbl", ".bib", ".ltb"}
_EXCLUDED_SUFFIX = re.compile(
    r"\.(pdf|e?psi?|png|jpe?g|gif|tiff?|bmp|svg|webp|dvi|mp4|avi|mov|t?gz|zip|tar|bz2|xz|[ot]tf|"
    r"pfb|tfm|docx?|xlsx|pptx|csv|npy|mat|nb|ipynb|aux|log|bst)"
)


class InvalidSourceError(InvalidInputError):
    """A paper's source cannot be read. The message is stored as the reason in `rejects`."""


def get_suffix(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "node_modules")


def is_text_candidate(name: str, size: int) -> bool:
    suffix = get_suffix(name)
    return suffix in TEX_SUFFIXES or (
        size <= MAX_NON_TEX_BYTES and not _EXCLUDED_SUFFIX.fullmatch(suffix)
    )


def create_text_size_error() -> InvalidSourceError:
    return InvalidSourceError(f"too large: over {MAX_TEXT_BYTES // MB} MB of text")


def create_file_count_error() -> InvalidSourceError:
    return InvalidSourceError(f"too large: over {MAX_FILE_COUNT:,} files")
