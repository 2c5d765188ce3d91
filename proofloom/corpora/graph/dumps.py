"""Registration of a declaration dump as a corpus, which makes a library searchable unbuilt."""

import gzip
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import orjson

from proofloom.core.errors import InvalidInputError
from proofloom.core.garbage_collection import disable_garbage_collection
from proofloom.core.hashing import digest_bytes, digest_values
from proofloom.core.storage import Storage
from proofloom.corpora.graph.dump_files import DumpEntry, read_dump_entries
from proofloom.corpora.graph.module_graph import LinkType, ModuleGraph, ShardGraph, Target
from proofloom.corpora.sharding import compute_shard_key, split_into_shards
from proofloom.lean_env.project import Module
from proofloom.warehouse import corpus_registry
from proofloom.warehouse.corpus_registry import Revision
from proofloom.warehouse.tables.graph import KIND_ALIASES

#: Dump shards do not run Lean, so they can be much larger than the shards of a Lean corpus.
MODULES_PER_SHARD = 500


@disable_garbage_collection()
def add_declarations(storage: Storage, corpus: str, files: Sequence[Path]) -> tuple[Revision, int]:
    """Register `files` as the latest revision of `corpus`. Return it and its declaration count."""
    check_dump_name(storage, corpus)
    modules, rejects = _group_by_module(
        entry for file in files for entry in read_dump_entries(file)
    )
    if not modules:
        raise InvalidInputError(f"There are no declarations in {', '.join(map(str, files))}")
    resolver = _NameResolver(entry for entries in modules.values() for entry in entries)
    keys = []
    for shard in split_into_shards(
        [Module(name, "") for name in sorted(modules)], MODULES_PER_SHARD
    ):
        entries = [entry for module in shard for entry in modules[module.name]]
        shard_rejects = [reject for module in shard for reject in sorted(rejects[module.name])]
        repeated = sorted(resolver.repeated_names.intersection(entry.name for entry in entries))
        graph = _build_graph(entries, resolver)
        keys.append(store_dump_shard(storage, corpus, shard[0], graph, shard_rejects, repeated))
    return register_dump(storage, corpus, keys), sum(map(len, modules.values()))


def check_dump_name(storage: Storage, corpus: str) -> None:
    corpus_registry.validate_name(corpus)
    if any(old.kind != "declarations" for old in corpus_registry.list_revisions(storage, corpus)):
        raise InvalidInputError(
            f"{corpus} is already a Lean corpus. Choose another name for the dump."
        )


def store_dump_shard(
    storage: Storage,
    corpus: str,
    first_module: Module,
    graph: ModuleGraph,
    rejects: list[tuple[str, str]],
    repeated_names: list[str],
) -> str:
    """Write one shard of a dump to `storage`, and return its key."""
    content = orjson.dumps([graph, rejects, repeated_names])
    key = compute_shard_key(corpus, [first_module], digest_bytes(content))
    storage.write(f"graph/dumps/{key}", gzip.compress(content, 1))
    return key


def register_dump(storage: Storage, corpus: str, keys: list[str]) -> Revision:
    revision = Revision(
        corpus=corpus, revision=digest_values(keys)[:12], kind="declarations", shards=tuple(keys)
    )
    corpus_registry.register_revision(storage, revision)
    return revision


@disable_garbage_collection()
def load_dump_shard(storage: Storage, key: str) -> ShardGraph:
    content = gzip.decompress(storage.fetch(f"graph/dumps/{key}").read_bytes())
    graph, rejects, repeated = orjson.loads(content)
    return ShardGraph([graph], rejects, frozenset(repeated))


def _group_by_module(
    entries: Iterable[DumpEntry],
) -> tuple[dict[str, list[DumpEntry]], dict[str, set[tuple[str, str]]]]:
    by_module: dict[str, dict[str, DumpEntry]] = defaultdict(dict)
    rejects: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for entry in entries:
        existing = by_module[entry.module].setdefault(entry.name, entry)
        if existing is not entry and existing != entry:
            # Selected by content, so that the result does not depend on file order.
            retained, dropped = sorted((entry, existing), key=DumpEntry.model_dump_json)
            by_module[entry.module][entry.name] = retained
            reason = f"{entry.module} has another entry of this name. Left out: {dropped.signature}"
            rejects[entry.module].add((entry.name, reason))
    return {
        name: [by_name[n] for n in sorted(by_name)] for name, by_name in by_module.items()
    }, rejects


class _NameResolver:
    """Resolves names to dump entries. A field or constructor resolves to its type."""

    def __init__(self, entries: Iterable[DumpEntry]) -> None:
        declared: dict[str, list[Target]] = defaultdict(list)
        members: dict[str, list[Target]] = defaultdict(list)
        for entry in entries:
            target = entry.project, entry.module, entry.name
            declared[entry.name].append(target)
            for member in entry.members or ():
                members[member.name].append(target)
        self._targets = members | declared
        self.repeated_names = {name for name, targets in declared.items() if len(targets) > 1}

    def resolve_name(self, name: str, source: DumpEntry) -> Target:
        targets = self._targets.get(name, [])
        if len(targets) > 1:
            same_project = [target for target in targets if target[0] == source.project]
            targets = [
                target for target in same_project if target[1] == source.module
            ] or same_project
        return targets[0] if len(targets) == 1 else (None, None, name)


def _build_graph(entries: list[DumpEntry], resolver: _NameResolver) -> ModuleGraph:
    indices: dict[Target, int] = {}
    links: list[tuple[int, int, list[int]]] = []
    for entry_index, entry in enumerate(entries):
        for link_type, references in (
            (LinkType.EXTENDS, entry.extends),
            (LinkType.FIELD, entry.member_refs),
            (LinkType.SIG, entry.sig_refs),
            (LinkType.DOCREF, entry.doc_refs),
        ):
            if references:
                targets = dict.fromkeys([resolver.resolve_name(name, entry) for name in references])
                targets.pop((entry.project, entry.module, entry.name), None)
                links.append(
                    (entry_index, link_type, [indices.setdefault(t, len(indices)) for t in targets])
                )
    rows = [build_declaration_row(entry) for entry in entries]
    return ModuleGraph(declarations=rows, targets=list(indices), links=links, guesses=[])


def build_declaration_row(entry: DumpEntry) -> dict[str, Any]:
    kind = entry.kind.lower()
    signature = " ".join((entry.signature or "").split())
    member_texts = (
        text
        for member_entry in entry.members or ()
        for text in (member_entry.signature, member_entry.doc)
        if text
    )
    return {
        "name": entry.name,
        "kind": KIND_ALIASES.get(kind, kind),
        "package": entry.project,
        "module": entry.module,
        "signature": signature,
        "docstring": (entry.doc or "").strip() or None,
        "members": [member.name for member in entry.members or ()],
        "members_text": "\n".join(member_texts) or None,
        "is_private": False,
        "is_protected": False,
        "is_deprecated": bool(entry.deprecated),
        "is_anonymous_instance": kind == "instance" and ".inst" in f".{entry.name}",
        "is_tactic_object": signature.endswith("ParserDescr"),
        "type_hash": digest_bytes(signature.encode())[:8],
    }
