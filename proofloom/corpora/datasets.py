"""Register a proof dataset. Each row becomes a module that is checked against a library."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from proofloom.core.errors import InvalidInputError
from proofloom.core.hashing import digest_values
from proofloom.core.storage import Storage
from proofloom.corpora import sources
from proofloom.corpora.dataset_files import RejectedRow
from proofloom.corpora.layouts import DatasetEntry
from proofloom.corpora.manifest import Manifest, read_manifest, write_manifest
from proofloom.corpora.row_imports import build_row_imports, parse_row_imports
from proofloom.corpora.sharding import compute_shard_key, split_into_shards
from proofloom.corpora.shards import open_project, read_rejected_rows
from proofloom.lean_env.module_names import join_module_name
from proofloom.lean_env.module_scanner import ModuleScanner
from proofloom.lean_env.project import Module
from proofloom.lean_env.settings import LeanSettings
from proofloom.settings.corpora import CorporaSettings
from proofloom.warehouse import corpus_registry
from proofloom.warehouse.corpus_registry import CorpusKind, Revision


def get_project_revision(storage: Storage, corpus: str) -> Revision:
    """Return the newest revision of the library `corpus`, against which a dataset is checked."""
    corpus_registry.validate_name(corpus)
    history = corpus_registry.list_revisions(storage, corpus)
    if not history or history[-1].kind not in ("core", "lake"):
        raise InvalidInputError(
            f"--project {corpus!r} is not a registered library. Register it first: "
            f"`proofloom add lean {corpus} SOURCE`"
        )
    return history[-1]


def add_dataset(
    storage: Storage,
    settings: CorporaSettings,
    lean_settings: LeanSettings,
    name: str,
    entries: Iterable[DatasetEntry | RejectedRow],
    library_revision: Revision,
    kind: CorpusKind,
) -> Revision:
    # Every `run` imports this module, and the worker pool is slow to import.
    from proofloom.corpora.proof_forms import select_proof_forms
    from proofloom.corpora.statement_check import reject_changed_statements

    rejected_rows: list[RejectedRow] = []
    rows: dict[str, tuple[str, str, tuple[str, ...]]] = {}
    project = open_project(read_manifest(storage, library_revision.key).origin)
    entries = parse_row_imports(project.toolchain, entries)
    if kind == "attempts":
        entries = reject_changed_statements(project, lean_settings, entries)
    for entry in select_proof_forms(project, lean_settings, entries):
        if isinstance(entry, RejectedRow):
            rejected_rows.append(entry)
        elif (text_digest := sources.store_source(storage, entry.text)) in rows:
            rejected_rows.append(RejectedRow(entry.location, f"It repeats {rows[text_digest][0]}"))
        else:
            rows[text_digest] = (
                entry.location,
                re.sub(r"[^\w-]+", "_", entry.id, flags=re.ASCII)[:100],
                entry.imports,
            )
    label_counts = Counter(label for _, label, _ in rows.values())
    modules = []
    for text_digest, (_, label, imports) in rows.items():
        unique_label = (
            label if label and label_counts[label] == 1 else f"{label or 'row'}_{text_digest[:10]}"
        )
        row_name = join_module_name(["Row", unique_label])
        modules.append(
            Module(row_name, f"{text_digest}.lean", imports, digest=text_digest, trusted=False)
        )
    return _register_dataset_revision(
        storage, settings, name, modules, rejected_rows, library_revision, kind, allow_empty=False
    )


def refresh_dataset(
    storage: Storage, settings: CorporaSettings, dataset: Revision, library_revision: Revision
) -> Revision:
    """Return the revision of `dataset` for `library_revision`, registering it if it is new.

    A dataset stays pinned to its git commit. It follows a directory, whose previous contents no
    longer exist.
    """
    manifest = read_manifest(storage, dataset.key)
    old, new = manifest.origin, read_manifest(storage, library_revision.key).origin
    is_pinned = old.kind == "git" and old.commit != new.commit
    is_missing = new.kind == "folder" and not Path(new.location).is_dir()
    is_same_library = (dataset.index, old) == (library_revision.key, new)
    if is_pinned or is_missing or (is_same_library and not _has_changed_imports(manifest)):
        return dataset
    unimportable_names = {row.name for row in manifest.unimportable_rows}
    rejected_rows = [
        RejectedRow(item, reason)
        for item, reason in read_rejected_rows(storage, dataset.shards[-1])
        if item not in unimportable_names
    ]
    rows = [*manifest.modules.values(), *manifest.unimportable_rows]
    return _register_dataset_revision(
        storage,
        settings,
        dataset.corpus,
        rows,
        rejected_rows,
        library_revision,
        dataset.kind,
        allow_empty=True,
    )


def _has_changed_imports(manifest: Manifest) -> bool:
    """Return whether a module that a row imports was edited, added or deleted.

    The library's revision does not cover the project's modules that are not in the corpus.
    """
    if manifest.origin.kind != "folder":
        return False
    project = open_project(manifest.origin)
    rows = list({row.imports: row for row in manifest.modules.values()}.values())
    return ModuleScanner(project).add_context_hashes(rows) != rows or any(
        all(map(project.can_import, imports))
        for imports in {row.imports for row in manifest.unimportable_rows}
    )


def _register_dataset_revision(
    storage: Storage,
    settings: CorporaSettings,
    name: str,
    rows: Sequence[Module],
    rejected_rows: Sequence[RejectedRow],
    library_revision: Revision,
    kind: CorpusKind,
    *,
    allow_empty: bool,
) -> Revision:
    library = read_manifest(storage, library_revision.key)
    project = open_project(library.origin)
    scanner = ModuleScanner(project)
    missing = build_row_imports(scanner, (row.imports for row in rows))
    unimportable_rows = sorted(
        (row for row in rows if not missing.isdisjoint(row.imports)), key=lambda row: row.name
    )
    rejected_rows = [*rejected_rows] + [
        RejectedRow(
            row.name,
            f"It imports {min(missing.intersection(row.imports))}, which "
            f"{library_revision.corpus} does not have",
        )
        for row in unimportable_rows
    ]
    rows = [row for row in rows if missing.isdisjoint(row.imports)]
    if not (rows or allow_empty):
        cause = f" {rejected_rows[0].item}: {rejected_rows[0].reason}" if rejected_rows else ""
        raise InvalidInputError(f"The dataset has no usable row.{cause}")
    # Sorting by imports lets a worker load each set of imports once.
    ordered = sorted(scanner.add_context_hashes(rows), key=lambda row: (row.imports, row.name))
    *groups, last_group = split_into_shards(ordered, settings.rows_per_shard) or [[]]
    shards = {compute_shard_key(name, group): group for group in groups}
    shards[last_key := compute_shard_key(name, last_group, rejected_rows)] = last_group
    storage.write_json(f"unread/{last_key}", rejected_rows)
    revision = Revision(
        corpus=name,
        revision=digest_values(library_revision.key, *shards)[:8],
        kind=kind,
        shards=tuple(shards),
        index=library_revision.key,
    )
    manifest = Manifest(
        origin=library.origin,
        toolchain=project.toolchain.version,
        shards=shards,
        unimportable_rows=unimportable_rows,
    )
    write_manifest(storage, revision.key, manifest)
    corpus_registry.register_revision(storage, revision)
    return revision
