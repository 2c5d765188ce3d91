"""Search filters, and their application to index shards."""

from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from proofloom.core.errors import InvalidInputError
from proofloom.papers.latex.kinds import infer_named_kind
from proofloom.search.index.shard import IndexShard
from proofloom.search.retrieval.candidates import FilteredShard
from proofloom.warehouse.corpus_registry import get_corpus_name
from proofloom.warehouse.tables.graph import DECLARATION_KINDS, KIND_ALIASES


class SearchFilters(NamedTuple):
    formality: str | None
    corpora: Collection[str]
    kinds: Collection[str]
    papers: "Collection[str] | pa.Array | None"
    months: tuple[str, str] | None
    premises: bool


def filter_shards(
    shards: Mapping[str, IndexShard], filters: SearchFilters
) -> Iterator[FilteredShard]:
    """Apply `filters` to `shards`, which are keyed as in `IndexManifest`."""
    formal = {key: shard for key, shard in shards.items() if shard.formality == "formal"}
    indexed_corpora = set(map(get_corpus_name, formal))
    kinds = {kind for name in filters.kinds for kind in _resolve_kind(name, shards.values())}
    if unknown := sorted(set(filters.corpora) - indexed_corpora):
        raise InvalidInputError(
            f"The index has no corpus named {unknown[0]!r}. "
            f"Indexed corpora: {', '.join(sorted(indexed_corpora)) or '-'}"
        )
    if filters.formality != "informal":
        selected_corpora = filters.corpora or indexed_corpora
        # Lean records a `lemma` as a theorem, and an `abbrev` as a definition.
        formal_kinds = {KIND_ALIASES.get(kind, kind) for kind in kinds}
        yield from (
            FilteredShard(s, formal_kinds, ())
            for key, s in formal.items()
            if get_corpus_name(key) in selected_corpora
        )
    if filters.formality != "formal":
        informal = {key: shard for key, shard in shards.items() if key not in formal}
        selections = list(_select_months(informal, *(filters.months or ("0000-00", "9999-99"))))
        if filters.papers is None:
            yield from (FilteredShard(shard, kinds, (), rows) for shard, rows in selections)
        else:
            yield from _filter_by_paper(selections, kinds, filters.papers)


def _resolve_kind(name: str, shards: Collection[IndexShard]) -> set[str]:
    """Return the kinds that `name` may denote. It may be abbreviated or in the plural."""
    word = name.strip().lower()
    spellings = {word, word.removesuffix("s"), word.removesuffix("es")}
    if kind := infer_named_kind(word):
        return {word, kind}
    if spellings.isdisjoint({*DECLARATION_KINDS, *KIND_ALIASES}):
        # Papers define kinds of their own, such as `algorithm`.
        indexed_kinds = set[str]().union(*(shard.kinds for shard in shards))
        if spellings.isdisjoint(indexed_kinds):
            raise InvalidInputError(
                f"The index has no kind named {name!r}. "
                f"Close matches: {', '.join(get_close_matches(word, indexed_kinds)) or '-'}"
            )
    return spellings


def _select_months(
    shards: Mapping[str, IndexShard], first: str, last: str
) -> Iterator[tuple[IndexShard, range | None]]:
    """Yield each shard with months from `first` to `last`, and their rows (None for all rows)."""
    for key, shard in shards.items():
        months = list(shard.month_rows) or [key]
        selected = [month for month in months if first <= month <= last]
        if selected == months:
            yield shard, None
        elif selected:
            month_rows = shard.month_rows
            yield shard, range(month_rows[selected[0]].start, month_rows[selected[-1]].stop)


def _filter_by_paper(
    selections: list[tuple[IndexShard, range | None]],
    kinds: Collection[str],
    papers: "Collection[str] | pa.Array",
) -> Iterator[FilteredShard]:
    paper_ids = pa.array(papers if isinstance(papers, pa.Array) else list(papers), pa.string())
    # `papers` may contain a million ids, so one hash set is built for all shards.
    indexed_ids = pa.chunked_array([s.sources.dictionary for s, _ in selections], pa.string())
    is_selected, start = pc.is_in(indexed_ids, paper_ids), 0
    for shard, rows in selections:
        shard_ids = shard.sources.dictionary
        sources = shard_ids.filter(is_selected.slice(start, len(shard_ids))).to_pylist()
        start += len(shard_ids)
        if sources:
            yield FilteredShard(
                shard, kinds, () if len(sources) == len(shard_ids) else sources, rows
            )
