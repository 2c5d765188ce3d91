"""Finds the separate LaTeX documents of a directory."""

import os
from collections import Counter
from pathlib import Path

from proofloom.papers.latex.files import PaperFiles
from proofloom.papers.latex.main_file import is_document
from proofloom.papers.sources.limits import DOCUMENT_SUFFIXES, MAX_TEXT_BYTES, get_suffix, is_hidden

ARCHIVE_SUFFIXES = frozenset({".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz"})


def find_paper_paths(directory: Path) -> list[Path]:
    """Return the subdirectories and archives of `directory` that are separate papers.

    A directory that directly contains a document is one paper, including its subdirectories. The
    result is empty if `directory` itself is one paper.
    """
    paper_directories, archives = [], []
    for parent, subdirectories, names in os.walk(directory):
        files = [Path(parent, name) for name in names if _is_candidate(name)]
        files = [file for file in files if file.is_file() and not file.is_symlink()]
        if any(map(_is_document_file, files)):
            paper_directories.append(Path(parent))
            subdirectories.clear()
        else:
            archives += [file for file in files if get_suffix(file.name) in ARCHIVE_SUFFIXES]
            subdirectories[:] = filter(_is_visible, subdirectories)
    if len(paper_directories) == 1:
        return []
    # A paper's root is its highest ancestor with no other paper: `a` for `a/tex/main.tex`.
    paper_counts = Counter(parent for path in paper_directories for parent in path.parents)
    roots = {
        next((parent for parent in reversed(path.parents) if paper_counts[parent] == 1), path)
        for path in paper_directories
    }
    paths = roots.union(file for file in archives if roots.isdisjoint(file.parents))
    return sorted(paths) if len(paths) > 1 else []


def list_skipped_directories(directory: Path, paper_paths: list[Path]) -> list[Path]:
    """Return the subdirectories of `directory` that neither contain nor lie in `paper_paths`."""
    ancestors = {
        ancestor
        for path in paper_paths
        for ancestor in path.parents
        if ancestor.is_relative_to(directory)
    }
    children = {
        child for parent in ancestors for child in parent.iterdir() if _is_visible(child.name)
    }
    return sorted(filter(Path.is_dir, children.difference(ancestors, paper_paths)))


def _is_visible(name: str) -> bool:
    return name.isprintable() and not is_hidden(name)


def _is_candidate(name: str) -> bool:
    return _is_visible(name) and get_suffix(name) in DOCUMENT_SUFFIXES | ARCHIVE_SUFFIXES


def _is_document_file(file: Path) -> bool:
    if get_suffix(file.name) not in DOCUMENT_SUFFIXES:
        return False
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_TEXT_BYTES)
    except OSError:
        # Treat it as a document, so that ingestion reports the error.
        return True
    # Most files are chapters, which this test excludes before they are decoded. UTF-16 has NULs.
    if not any(marker in data for marker in (b"document", rb"\bye", b"\0")):
        return False
    preamble, begin_document, _ = data.partition(rb"\begin{document}")
    return any(
        is_document(PaperFiles({file.name: part}).read_source(file.name))
        for part in ([preamble + begin_document, data] if begin_document else [data])
    )
