"""Detects the main file of a paper."""

import json
import posixpath
import re
from functools import cache

from proofloom.papers.latex.files import PaperFiles
from proofloom.papers.latex.records import NotLatex

_MAX_CANDIDATES = 32
_DOCUMENT_SUFFIXES = (".tex", ".ltx", ".latex")
_DOCUMENT_CLASS = re.compile(r"\\document(?:class|style)\s*(?:\[[^\][]*\])?\s*\{\s*([^{}]*?)\s*\}")
_BEGIN_DOCUMENT = re.compile(r"\\begin\s*\{document\}")
_INCLUDE = re.compile(
    r"\\(?=in|im|sub)(?:(?:sub)?(?:import|inputfrom|includefrom)\*?\s*\{([^{}]*)\}|input|include|subfile)"
    r"(?![A-Za-z])\s*(?:\{([^{}]*)\}|([\w./-]+))"
)
_BEGIN_ENVIRONMENT = re.compile(r"\\begin\s*\{[A-Za-z*]+\}")
_AMSTEX = re.compile(
    r"\\(?:endproclaim|topmatter|enddocument|input\s*\{?amstex|documentstyle\s*\{amsppt)\b"
)
_PLAIN_TEX = re.compile(rf"\\(?:bye|magnification|proclaim|input\s+harvmac)\b|{_AMSTEX.pattern}")
_PLAIN_TEX_END = re.compile(r"(?m)\\(?:bye|enddocument)\b|\\end(?<=^\\end)[ \t]*$")
_COMPLETE_PLAIN_TEX = re.compile(r"(?m)\\(?<=^\\)(?:bye|enddocument)[ \t]*$")
_AUXILIARY_CLASSES = {"subfiles", "standalone", "beamer", "letter"}
_AUXILIARY_FILE_NAME = re.compile(
    r"suppl|response|rebuttal|cover|reply|template|sample|(?<![a-z])(old|diff)"
)


def _read_toplevel_paths(files: PaperFiles) -> list[str]:
    names: list[str] = []
    if path := files.find_path("00README.json", [""], [""]):
        try:
            sources = json.loads(files.read_text(path))["sources"]
            names = [
                str(entry["filename"]) for entry in sources if entry.get("usage") == "toplevel"
            ]
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            # arXiv also falls back on detection if this file is invalid.
            names = []
    elif path := files.find_path("00README", [""], [".XXX", ""]):
        names = re.findall(r"(?m)^[ \t]*(\S+)[ \t]+toplevelfile", files.read_text(path))
    return [
        resolved_path
        for name in names
        if (resolved_path := files.find_path(name, [""], ["", ".tex"]))
    ]


class _IncludeGraph:
    """The include relation between files, found by regular expressions without expansion."""

    def __init__(self, files: PaperFiles) -> None:
        self.files = files
        self.included_paths: set[str] = set()
        self.get_include_names = cache(self._scan_include_names)

    def _scan_include_names(self, path: str) -> list[str]:
        matches = _INCLUDE.findall(self.files.read_source(path))
        return sorted(
            {
                posixpath.join(directory, braced_name or unbraced_name)
                for directory, braced_name, unbraced_name in matches
            }
        )

    def list_included_paths(self, path: str, root: str) -> list[str]:
        directories = list(dict.fromkeys([posixpath.dirname(root), posixpath.dirname(path), ""]))
        resolved_paths = (
            self.files.find_path(name, directories, [".tex", ""])
            for name in self.get_include_names(path)
        )
        return [child for child in resolved_paths if child]

    def list_reachable_paths(self, root: str) -> list[str]:
        """Return `root` and the files that it transitively includes by literal name."""
        paths, seen = [root], {root}
        for path in paths:
            new_paths = sorted(set(self.list_included_paths(path, root)) - seen)
            seen.update(new_paths)
            paths += new_paths
        return paths

    def compute_rank(self, path: str) -> tuple[int, ...]:
        """Return a key that is greater for likelier main files, or `()` if `path` is not TeX."""
        sources = [
            self.files.read_source(reachable_path)
            for reachable_path in self.list_reachable_paths(path)
        ]
        has_body = any(map(_BEGIN_DOCUMENT.search, sources))
        class_match = next(filter(None, map(_DOCUMENT_CLASS.search, sources)), None)
        is_plain = not has_body and any(map(is_plain_tex, sources))
        if not (has_body or is_plain or any(map(_BEGIN_ENVIRONMENT.search, sources))):
            return ()
        stem = posixpath.splitext(path)[0]
        return (
            has_body + (class_match is not None),
            is_plain and any(map(_PLAIN_TEX_END.search, sources)),
            class_match is None or class_match[1] not in _AUXILIARY_CLASSES,
            not _AUXILIARY_FILE_NAME.search(stem.lower()),
            self.files.find_path(stem, [""], [".bbl"]) is not None,
            path not in self.included_paths,
            stem.lower() in ("main", "ms"),
            sum(len(source) - source.count("\n") - source.count(" ") for source in sources),
        )


def _list_candidates(files: PaperFiles, graph: _IncludeGraph) -> list[str]:
    paths = [path for path in files.paths if path.lower().endswith(_DOCUMENT_SUFFIXES)]
    paths = paths or [
        other_path
        for other_path in files.paths
        if posixpath.splitext(other_path)[1].lower() in ("", ".txt")
    ]
    paths = [path for path in paths if not posixpath.basename(path).startswith("._")]
    paths_with_class = {path for path in paths if _DOCUMENT_CLASS.search(files.read_source(path))}
    for path in paths:
        graph.included_paths |= set(graph.list_included_paths(path, path)) - {path}
    roots = [
        path for path in paths if path in paths_with_class or path not in graph.included_paths
    ] or paths
    roots.sort(
        key=lambda path: (
            path not in paths_with_class,
            path.count("/"),
            -len(graph.get_include_names(path)),
        )
    )
    return roots[:_MAX_CANDIDATES]


def find_main_file(files: PaperFiles, explicit_main: str | None) -> str:
    """Return `explicit_main`, else the file in arXiv's 00README, else the best-ranked document."""
    graph = _IncludeGraph(files)
    paths = (
        [explicit_main]
        if explicit_main
        else _read_toplevel_paths(files)[:1] or _list_candidates(files, graph)
    )
    if len(paths) == 1 and _BEGIN_DOCUMENT.search(files.read_source(paths[0])):
        return paths[0]
    if ranks := {path: rank for path in paths if (rank := graph.compute_rank(path))}:
        return max(ranks, key=ranks.__getitem__)
    raise NotLatex("not LaTeX: no file holds a LaTeX document")


def list_included_sources(files: PaperFiles, main: str) -> list[str]:
    """Return the sources of `main` and of the files that it includes by literal name."""
    return list(map(files.read_source, _IncludeGraph(files).list_reachable_paths(main)))


def is_plain_tex(source: str) -> bool:
    """Return whether `source` is in plain TeX or AMS-TeX."""
    return bool(_PLAIN_TEX.search(source) or _PLAIN_TEX_END.search(source)) and not (
        _BEGIN_DOCUMENT.search(source)
    )


def is_amstex(source: str) -> bool:
    return bool(_AMSTEX.search(source))


def is_document(source: str) -> bool:
    """Return whether `source` is a full document, and not a subfile, figure, talk or letter."""
    if not _BEGIN_DOCUMENT.search(source):
        return bool(_COMPLETE_PLAIN_TEX.search(source))
    class_match = _DOCUMENT_CLASS.search(source)
    return not (class_match and class_match[1] in _AUXILIARY_CLASSES)


def list_other_documents(files: PaperFiles, explicit_main: str | None) -> list[str]:
    """Return the documents in `files` that the main file neither is nor includes."""
    paths = [path for path in files.paths if path.lower().endswith(_DOCUMENT_SUFFIXES)]
    documents = [path for path in paths if is_document(files.read_source(path))]
    if len(documents) < 2:
        return []
    reachable_paths = _IncludeGraph(files).list_reachable_paths(
        find_main_file(files, explicit_main)
    )
    return sorted(set(documents).difference(reachable_paths))
