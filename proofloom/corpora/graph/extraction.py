"""Extraction of module graphs by the Lean worker, with a cache in storage.

Importing costs far more than extracting one shard, so the first shard of a batch extracts the whole
batch. This is sound because a module's graph depends only on its imports.
"""

import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import orjson

from proofloom.core.errors import LeanRequestError, ProofloomError
from proofloom.core.garbage_collection import disable_garbage_collection
from proofloom.core.hashing import digest_values
from proofloom.core.machine import count_usable_cores
from proofloom.core.storage import Storage
from proofloom.corpora.graph import FORMAT_VERSION
from proofloom.corpora.graph.module_graph import ShardGraph, build_module_graph
from proofloom.corpora.graph.usages import SourceLines, read_usages
from proofloom.corpora.manifest import read_manifest
from proofloom.corpora.shards import open_shard
from proofloom.lean_env.lake import build_modules
from proofloom.lean_env.module_scanner import ModuleScanner
from proofloom.lean_env.pool import LeanPool, PoolFactory
from proofloom.lean_env.project import Module
from proofloom.lean_env.protocol import DuplicateNamesRequest, ExtractedModule, ExtractGraphRequest
from proofloom.lean_env.settings import LeanSettings
from proofloom.warehouse.corpus_registry import find_revision

#: The approximate batch size. Each batch is imported once, on one machine.
MODULES_PER_BATCH = 700


@disable_garbage_collection()
def extract_shard_graph(
    storage: Storage, settings: LeanSettings, key: str, create_pool: PoolFactory = LeanPool
) -> ShardGraph:
    """Return the graph of the shard `key`, extracting the uncached modules of its batch."""
    manifest = read_manifest(storage, key)
    shard_modules = manifest.shards[key]
    batch = next(
        batch
        for batch in _split_into_batches(list(manifest.shards.values()))
        if shard_modules[0] in batch
    )
    repeated_key = f"graph/repeated/{find_revision(storage, key).key}"
    failures: dict[str, str] = {}
    missing: list[Module] = []

    def is_missing(module: Module) -> bool:
        return not storage.exists(get_graph_key(module))

    with storage.hold_lock(get_graph_key(batch[0])):
        if any(map(is_missing, shard_modules)) or storage.read(repeated_key) is None:
            project = open_shard(storage, key).project
            on_disk = ModuleScanner(project).get_import_closure(manifest.modules)
            project = project.watch_sources(on_disk)
            build_modules(project, on_disk)
            unchanged = {m.name for m in on_disk if manifest.modules.get(m.name) == m}
            missing = [m for m in batch if m.name in unchanged and is_missing(m)]
            thread_count = settings.workers or count_usable_cores()
            with create_pool(project, settings, None) as pool:
                if storage.read(repeated_key) is None:
                    request = DuplicateNamesRequest(list(manifest.modules))
                    repeated_names = pool.send_request(request).names
                    project.verify_sources()
                    storage.write_json(repeated_key, repeated_names)
                failures = dict(_extract_modules(storage, pool, missing, thread_count))
    stored = [
        storage.read(get_graph_key(module))
        for module in shard_modules
        if module.name not in failures
    ]
    graphs = [orjson.loads(data) for data in stored if data]
    if len(graphs) < len(stored):
        raise ProofloomError("The graph of a module was pruned while it was in use. Run again.")
    rejects = [
        (module.name, failures[module.name]) for module in shard_modules if module.name in failures
    ]
    rejects += [
        (row["name"], "Lean could not print its signature, which is left null")
        for graph in graphs
        for row in graph["declarations"]
        if row["signature"] is None
    ]
    return ShardGraph(graphs, rejects, frozenset(storage.read_json(repeated_key)), len(missing))


def get_graph_key(module: Module) -> str:
    content = FORMAT_VERSION, module.package, module.name, module.digest, module.context
    return f"graph/modules/{digest_values(*content)}"


def _split_into_batches(shards: list[list[Module]]) -> Iterator[list[Module]]:
    module_count = sum(map(len, shards))
    batch_size = module_count / -(-module_count // MODULES_PER_BATCH)
    batch: list[Module] = []
    for shard in shards:
        batch += shard
        if len(batch) >= batch_size:
            yield batch
            batch = []
    yield batch


def _extract_modules(
    storage: Storage, pool: LeanPool, modules: Sequence[Module], thread_count: int
) -> Iterator[tuple[str, str]]:
    """Store the graphs of `modules`, and yield the name and reason of each that fails.

    Modules that declare the same name cannot be imported together, so a failed batch is bisected.
    """
    if not modules:
        return
    project, failed, reason = pool.project, [], "Lean skipped it"
    get_package = cache(project.get_package)
    with tempfile.TemporaryDirectory(prefix="proofloom-") as directory:
        names = [module.name for module in modules]
        try:
            pool.send_request(ExtractGraphRequest(names, directory, thread_count))
        except LeanRequestError as failure:
            reason = str(failure)
        project.verify_sources()
        for index, module in enumerate(modules):
            file = Path(directory, f"{index}.json")
            if not file.exists():
                failed.append(module)
                continue
            ilean_paths = project.find_build_artifacts(module.name, ".ilean")
            usages = read_usages(ilean_paths[0]) if ilean_paths else None
            text = SourceLines(project.root / module.path)
            graph = build_module_graph(
                ExtractedModule.from_json(file.read_bytes()), text, usages, get_package
            )
            storage.write(get_graph_key(module), orjson.dumps(graph))
    if len(modules) == 1:
        yield from ((module.name, reason) for module in failed)
    else:
        yield from _extract_modules(storage, pool, failed[: len(failed) // 2], thread_count)
        yield from _extract_modules(storage, pool, failed[len(failed) // 2 :], thread_count)
