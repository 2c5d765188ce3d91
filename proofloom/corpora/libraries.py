"""Register the toolchain's library or a Lake project as a corpus."""

import re
from collections.abc import Sequence

from proofloom.core.errors import ProofloomError
from proofloom.core.hashing import digest_values
from proofloom.core.storage import Storage
from proofloom.corpora import git, sources
from proofloom.corpora.manifest import Manifest, Origin, read_manifest, write_manifest
from proofloom.corpora.sharding import compute_shard_key, split_into_shards
from proofloom.corpora.shards import open_project
from proofloom.corpora.sources import EarlierText, EarlierTexts
from proofloom.lean_env.lake import build_modules
from proofloom.lean_env.module_scanner import ModuleScanner
from proofloom.lean_env.project import Module, Project
from proofloom.settings.corpora import CorporaSettings
from proofloom.warehouse import corpus_registry
from proofloom.warehouse.corpus_registry import Revision


def add_library(
    storage: Storage,
    settings: CorporaSettings,
    name: str,
    origin: Origin,
    prefixes: Sequence[str] = (),
    history: int = 0,
    previous_tag: str = "",
) -> Revision:
    """Register the modules of `origin` under `prefixes` as the newest revision of corpus `name`.

    Earlier texts come from earlier revisions, the last `history` commits and `previous_tag`.
    """
    project = open_project(origin)
    scanner = ModuleScanner(project)
    modules = scanner.select_modules(prefixes)
    groups = split_into_shards(modules, settings.modules_per_shard)
    shards = {compute_shard_key(name, group): group for group in groups}
    version = project.toolchain.version
    manifest = Manifest(origin=origin, prefixes=tuple(prefixes), toolchain=version, shards=shards)
    registered = corpus_registry.list_revisions(storage, name)
    identical_revision = next(
        (revision for revision in registered if revision.shards == tuple(shards)), None
    )
    is_unchanged = bool(registered) and identical_revision is registered[-1]
    if identical_revision and is_unchanged and not (history or previous_tag):
        write_manifest(storage, identical_revision.key, manifest)
        return identical_revision

    replaced = list(git.iter_earlier_versions(project.root, history)) if history else []
    replaced += (
        git.iter_versions_at_tag(origin.location, origin.commit, previous_tag)
        if previous_tag
        else []
    )
    from_git = (
        sources.store_texts_from_git(storage, project.root, modules, replaced) if replaced else {}
    )
    if not is_unchanged:
        build_modules(project, scanner.get_import_closure(module.name for module in modules))
    _store_sources(storage, project, modules)
    last_texts, older_texts = _collect_previous_texts(storage, registered, modules)
    sources.write_earlier_texts(storage, shards, last_texts, from_git, older_texts)
    label = f"v{version}" if origin.kind == "core" else git.describe_head(project.root)
    revision = identical_revision or Revision(
        corpus=name,
        revision=re.sub(
            r"[^A-Za-z0-9_.]+", "-", f"{label[:40]}-{digest_values(*shards)[:8]}"
        ).strip("-"),
        kind="core" if origin.kind == "core" else "lake",
        shards=tuple(shards),
    )
    write_manifest(storage, revision.key, manifest)
    corpus_registry.register_revision(storage, revision)
    return revision


def _store_sources(storage: Storage, project: Project, modules: Sequence[Module]) -> None:
    for module in modules:
        file = project.root / module.path
        is_stored = storage.exists(sources.get_source_key(module.digest))
        if not is_stored and sources.store_source(storage, file.read_bytes()) != module.digest:
            raise ProofloomError(f"{file} changed while it was being registered. Run this again.")


def _collect_previous_texts(
    storage: Storage, registered: Sequence[Revision], modules: Sequence[Module]
) -> tuple[EarlierTexts, EarlierTexts]:
    """Return the last registered text of each of `modules`, and the earlier texts stored with it.

    Each comes from the newest of the `registered` revisions that contains the module.
    """
    last_texts: EarlierTexts = {}
    older_texts: EarlierTexts = {}
    pending_names = {module.name for module in modules}
    for revision in reversed(registered):
        if not pending_names or revision.kind not in ("core", "lake"):
            continue
        for key, shard in read_manifest(storage, revision.key).shards.items():
            matches = [module for module in shard if module.name in pending_names]
            stored_texts = sources.read_earlier_texts(storage, key) if matches else {}
            for module in matches:
                pending_names.remove(module.name)
                last_texts[module.name] = [EarlierText(module.digest, revision.revision)]
                older_texts[module.name] = stored_texts.get(module.name, [])
    return last_texts, older_texts
