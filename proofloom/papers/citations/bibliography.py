"""Parses bibliography entries from inline bibliographies, `.bbl` files and `.bib` files."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from heapq import nsmallest
from itertools import pairwise
from typing import NamedTuple

from proofloom.papers.arxiv.ids import find_arxiv_id
from proofloom.papers.citations.fields import parse_fields
from proofloom.papers.citations.plain_text import to_plain_text
from proofloom.papers.latex.files import decode_text
from proofloom.papers.latex.records import Bibliography
from proofloom.papers.latex.stream import find_group_end
from proofloom.papers.sources.limits import OMITTED_BIBLIOGRAPHY, create_text_size_error, get_suffix

#: In characters; large enough for an entry that includes an abstract.
MAX_ENTRY_LENGTH = 8000
MAX_UNREFERENCED_FILES = 4

_COMMENT = re.compile(r"%(?<!\\%)(?![0-9A-F]{2}).*\n?")
_COMMENTED_ENTRY = re.compile(r"(?m)^[ \t]*+%[% \t]*+(?:@|\\bibitem).*")
_COMMENT_BLOCK = re.compile(r"(?i)@\s*+comment\s*+\{")
_STRING_DEFINITION = re.compile(r"(?i)@\s*+string\s*+[{(]")
_BIBTEX_ENTRY = re.compile(r"@\s*+\w++\s*+[{(]\s*+([^,\s{}@]++)\s*+,")
_EMPHASIS = re.compile(
    r"(?:\\(?:emph|textit|textsl)\s*\{|\{\s*\\(?:em|it|sl|itshape)\b)((?:[^{}]|\{[^{}]*\})++)"
)
_QUOTED = re.compile(r"(?:``|[“«]|(?<![\\\w])\"|\\enquote\{)(.{4,400}?)(?:''|[”»]|(?<!\\)\"|\}\s)")
_TAGGED_TITLE = re.compile(
    r"\\(?:bibinfo\s*\{title\}|batitle|bibtitle|showarticletitle)\s*\{((?:[^{}]|\{[^{}]*\})++)"
)
_CLAUSE_END = re.compile(r"[,;]\s|(?<=[\w)$]{2})[.?]\s|(?<=[\w)$]{2}):\s(?=[A-Z])|(?<=\.):\s")
_INITIAL = re.compile(r"(?<![\w.$])[^\W\d_a-z]\.|\bet al\b")
_NAME_PARTICLES = frozenset({"and", "van", "von", "de", "der", "den", "la", "le", "da", "di", "du"})


class BibliographyEntry(NamedTuple):
    arxiv_id: str | None
    title: str | None
    text: str
    """The entry as plain text, including the authors' names."""


def read_entries(
    files: Mapping[str, bytes],
    bibliography: Bibliography,
    keys: Collection[str],
    reject: Callable[[str], object],
) -> dict[str, BibliographyEntry]:
    """Return the entries for `keys`, by lower-case key, since BibTeX ignores case.

    Inline and `.bbl` entries take precedence over `.bib` entries. `reject` receives the reason for
    each needed file that was omitted for its size.
    """
    requested_keys = {key.lower() for key in keys}
    entries: dict[str, BibliographyEntry] = {}
    texts = _iter_bibliography_texts(files, bibliography, reject)
    for text, formats in texts if requested_keys else ():
        for entry_pattern, parse_entry in formats:
            for match, next_match in pairwise([*entry_pattern.finditer(text), None]):
                if (
                    match
                    and (key := match[1].strip().lower()) in requested_keys
                    and key not in entries
                ):
                    end = next_match.start() if next_match else len(text)
                    entries[key] = parse_entry(
                        text[match.end() : min(end, match.end() + MAX_ENTRY_LENGTH)]
                    )
        if len(entries) == len(requested_keys):
            break
    return entries


def _parse_field_entry(strings: Mapping[str, str], text: str) -> BibliographyEntry:
    fields = parse_fields(text, strings)
    title = ": ".join(
        to_plain_text(part) for name in ("title", "subtitle") for part in fields[name][:1]
    )
    authors = to_plain_text(" and ".join(fields["author"] or fields["editor"]))
    names = [name for name in fields if name not in ("abstract", "annote", "file", "title")]
    # A note may mention another paper, such as an erratum.
    names.sort(key=lambda name: name != "eprint")
    searchable_text = " ".join(f"{name} {value}" for name in names for value in fields[name])
    return BibliographyEntry(find_arxiv_id(searchable_text), title or None, f"{authors}. {title}")


def _parse_biblatex_entry(text: str) -> BibliographyEntry:
    title_match = re.search(r"\\field\{title\}\{(.*)\}", text)
    title = to_plain_text(title_match[1]) if title_match else ""
    authors = to_plain_text(" and ".join(re.findall(r"family=\{(.*)\}", text)))
    return BibliographyEntry(
        find_arxiv_id(text.replace("\\verb", "")), title or None, f"{authors}. {title}"
    )


def _parse_bibitem_entry(text: str) -> BibliographyEntry:
    text = " ".join(_COMMENT.sub("", text.partition("\\end{thebibliography}")[0]).split())
    # `\bysame` denotes the authors of the previous entry.
    plain_text = to_plain_text(text.replace("\\bysame", "—"))
    return BibliographyEntry(
        find_arxiv_id(text), _extract_title(text, plain_text).strip(" .,;:") or None, plain_text
    )


def _extract_title(text: str, plain_text: str) -> str:
    if tagged_match := _TAGGED_TITLE.search(text):
        return to_plain_text(tagged_match[1])
    if len(blocks := text.split("\\newblock")) > 1:
        block = blocks[1].strip()
        title_match = _QUOTED.match(block) or _EMPHASIS.match(block)
        return to_plain_text(title_match[1] if title_match else block)
    # Quoted or emphasised text is the title if it follows the authors, else the journal.
    for match in filter(None, [_QUOTED.search(text), *_EMPHASIS.finditer(text)]):
        preceding_clauses = _CLAUSE_END.split(to_plain_text(text[: match.start()]))
        if all(map(_is_author_clause, preceding_clauses)) and (
            any(preceding_clauses) or not _is_author_clause(to_plain_text(match[1]))
        ):
            return to_plain_text(match[1])
    return next((part for part in _CLAUSE_END.split(plain_text) if not _is_author_clause(part)), "")


def _is_author_clause(clause: str) -> bool:
    """Return whether `clause` can precede a title: it is empty, a year or a list of authors."""
    words = re.findall(r"[^\W\d_]{2,}", clause)
    if any(word.islower() and word not in (*_NAME_PARTICLES, "et", "al") for word in words):
        return False
    return len(words) <= 3 + 3 * words.count("and") or bool(_INITIAL.search(clause))


_EntryFormat = tuple[re.Pattern[str], Callable[[str], BibliographyEntry]]
_BIBITEM = r"\\bibitem(?:\s|%\n)*+(?:\[(?:[^\[\]]|\[[^\[\]]*+\]){0,2000}+\](?:\s|%\n)*+)?"
_BBL_FORMATS: list[_EntryFormat] = [
    (re.compile(_BIBITEM + r"\{([^{}]++)\}"), _parse_bibitem_entry),
    (re.compile(r"\\bib\*?\s*+\{([^{}]++)\}\s*+\{\w++\}\s*+\{"), partial(_parse_field_entry, {})),
    (re.compile(r"\\entry\{([^{}]++)\}"), _parse_biblatex_entry),
]


def _split_comment_blocks(text: str) -> tuple[str, str]:
    """Return the BibTeX `text` outside its `@comment{..}` blocks, and the text inside them."""
    outside, inside, position = [], [], 0
    while (block := _COMMENT_BLOCK.search(text, position)) and (
        end := find_group_end(text, block.end() - 1)
    ):
        outside.append(text[position : block.start()])
        inside.append(text[block.end() : end])
        position = end
    return "".join(outside) + text[position:], "".join(inside)


def _add_string_definitions(text: str, strings: dict[str, str]) -> None:
    for definition in _STRING_DEFINITION.finditer(text):
        body = text[definition.end() : definition.end() + MAX_ENTRY_LENGTH]
        strings |= {name: values[0] for name, values in parse_fields(body, strings).items()}


def _iter_bibliography_texts(
    files: Mapping[str, bytes], bibliography: Bibliography, reject: Callable[[str], object]
) -> Iterator[tuple[str, list[_EntryFormat]]]:
    yield from ((text, _BBL_FORMATS) for text in bibliography.inline)
    names = [name for name in (bibliography.bbl, *bibliography.bibs) if name]
    if not names and not bibliography.inline:
        # A missing class file references the bibliography, or the main file was renamed.
        candidate_names = (name for name in files if get_suffix(name) in (".bbl", ".bib"))
        names = nsmallest(
            MAX_UNREFERENCED_FILES, candidate_names, key=lambda name: (name.count("/"), name)
        )
    strings: dict[str, str] = {}
    bibtex_formats: list[_EntryFormat] = [(_BIBTEX_ENTRY, partial(_parse_field_entry, strings))]
    comment_texts = []
    for name in names:
        if name in bibliography.generated:
            text = bibliography.generated[name]
        elif (data := files[name]) == OMITTED_BIBLIOGRAPHY:
            reject(f"no bibliography entries from {name}: the paper is {create_text_size_error()}")
            continue
        else:
            text = _COMMENTED_ENTRY.sub("", decode_text(data))
        if get_suffix(name) == ".bbl":
            yield text, _BBL_FORMATS
        else:
            _add_string_definitions(text, strings)
            text, comment_text = _split_comment_blocks(text)
            comment_texts.append(comment_text)
            yield text, bibtex_formats
    # Biber skips the entries in a comment block, but BibTeX reads them, so they are a fallback.
    yield from ((text, bibtex_formats) for text in comment_texts)
