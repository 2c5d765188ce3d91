"""Resolution of blueprints' `\\lean` tags, each within the projects that its blueprint is about."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proofloom.search.bridge.pairs import BridgePair, EntryRef
from proofloom.search.index.shard import IndexShard
from proofloom.search.row import Row

#: The root modules of the libraries that any project may depend on.
FOUNDATION_ROOTS = frozenset({"Init", "Std", "Lean", "Batteries", "Mathlib"})
#: Another project must declare this share of a blueprint's tags. Fewer are taken for coincidences.
MIN_TAG_SHARE = 0.1


def find_author_pairs(
    tags: Sequence[Row],
    corpora: Iterable[IndexShard],
    months: Iterable[IndexShard],
    packages: Mapping[str, str],
) -> Iterator[tuple[Row, list[BridgePair]]]:
    """Yield each of `tags` (`id`, `paper_id` and a Lean `name`) with its pairs, possibly none.

    `packages` gives the Lake package by declaration id. The default is the root module.
    """
    declarations = _locate_entries(corpora, "name", [tag["name"] for tag in tags])
    statements = _locate_entries(months, "id", [tag["id"] for tag in tags])

    def get_root(declaration: EntryRef) -> str:
        return str(declaration.read_column("source")).partition(".")[0]

    def get_project(declaration: EntryRef) -> str:
        return (packages.get(declaration.read_column("id")) or get_root(declaration)).lower()

    tag_counts = Counter(tag["paper_id"] for tag in tags)
    votes = Counter(
        (tag["paper_id"], project)
        for tag in tags
        for project in set(map(get_project, declarations[tag["name"]]))
    )
    for tag in tags:
        shares = {
            declaration: votes[tag["paper_id"], get_project(declaration)]
            / tag_counts[tag["paper_id"]]
            for declaration in declarations[tag["name"]]
        }
        eligible = [
            d for d in shares if shares[d] >= MIN_TAG_SHARE or get_root(d) in FOUNDATION_ROOTS
        ]
        best_share = max((shares[declaration] for declaration in eligible), default=0)
        best = (declaration for declaration in eligible if shares[declaration] == best_share)
        yield tag, [BridgePair(d, s) for d in best for s in statements[tag["id"]]]


def _locate_entries(
    shards: Iterable[IndexShard], column: str, values: list[str]
) -> dict[str, list[EntryRef]]:
    entries = defaultdict(list)
    for shard in shards if values else ():
        column_values = shard.entries[column]
        for row in np.flatnonzero(pc.is_in(column_values, pa.array(values)).to_numpy()).tolist():
            entries[column_values[row].as_py()].append(EntryRef(shard, row))
    return entries
