"""Lists, for each cache in storage, the entries that can be deleted while runs are active."""

from collections.abc import Callable, Iterator

from proofloom.core.storage import StorageEntry
from proofloom.corpora.manifest import read_manifest
from proofloom.home import Home
from proofloom.search.embedding.config import get_embedding_config
from proofloom.warehouse import corpus_registry


def _iter_unused_graphs(home: Home) -> Iterator[StorageEntry]:
    from proofloom.corpora.graph.extraction import get_graph_key

    storage = home.storage
    newest_revisions = [history[-1] for history in corpus_registry.read_corpora(storage).values()]
    libraries = [
        read_manifest(storage, r.key) for r in newest_revisions if r.kind in ("core", "lake")
    ]
    referenced_keys = {
        get_graph_key(module) for library in libraries for module in library.modules.values()
    }
    return (
        entry for entry in storage.list_entries("graph/modules") if entry.key not in referenced_keys
    )


def _iter_unused_embeddings(home: Home) -> Iterator[StorageEntry]:
    space = get_embedding_config(home.settings, home.storage)
    active_prefixes = f"embeddings/{space.cache_key}/", f"embeddings/{space.key}-queries/"
    unused = [
        e for e in home.storage.list_entries("embeddings") if not e.key.startswith(active_prefixes)
    ]
    # A pack's files share one timestamp, so they are deleted together. The keys file sorts first,
    # because readers discover packs by it.
    pack_times = {
        e.key.partition(".")[0]: e.modified_at for e in sorted(unused, key=lambda e: e.modified_at)
    }
    for entry in sorted(unused):
        yield entry._replace(modified_at=pack_times[entry.key.partition(".")[0]])


PRUNABLE_CACHES: dict[str, Callable[[Home], Iterator[StorageEntry]]] = {
    "verdicts": lambda home: home.storage.list_entries("cache/verdicts"),
    "graphs": _iter_unused_graphs,
    "embeddings": _iter_unused_embeddings,
    "llm": lambda home: home.storage.list_entries("cache/llm"),
}
