"""Heuristic dependency inference from signatures, for dumps that list no references."""

import re
from collections import defaultdict
from itertools import takewhile

import pyarrow as pa

from proofloom.search.index.fields import CONCEPT_KINDS

_IDENTIFIER = re.compile(r"[^\W\d][\w']{2,}")
#: A short name shared by more definitions, such as `map`, is too ambiguous to resolve.
MAX_HOMONYM_COUNT = 8


def infer_mentions(entries: pa.Table) -> list[list[int]]:
    """Return, for each row, the rows of the definitions that its signature appears to mention.

    An identifier resolves to the definition whose module shares the longest prefix with the row's.
    """
    names, kinds, sources, texts = (
        entries[c].to_pylist() for c in ("name", "kind", "source", "text")
    )
    rows_by_short_name = defaultdict(list)
    for row, (name, kind) in enumerate(zip(names, kinds, strict=True)):
        if kind in CONCEPT_KINDS:
            rows_by_short_name[name.rpartition(".")[2]].append(row)

    def find_mentions(row: int) -> list[int]:
        def count_shared_prefix(other: int) -> int:
            parts = zip(sources[row].split("."), sources[other].split("."), strict=False)
            return len(list(takewhile(lambda pair: pair[0] == pair[1], parts)))

        candidates = (
            rows_by_short_name.get(word, ()) for word in set(_IDENTIFIER.findall(texts[row]))
        )
        nearest = (
            max(rows, key=count_shared_prefix)
            for rows in candidates
            if 0 < len(rows) <= MAX_HOMONYM_COUNT
        )
        return sorted(other for other in nearest if other != row and count_shared_prefix(other))

    return [find_mentions(row) for row in range(len(entries))]
