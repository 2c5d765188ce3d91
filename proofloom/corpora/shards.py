"""Open a registered shard for the stages that run Lean on it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from proofloom.core.errors import EnvironmentSetupError
from proofloom.core.storage import Storage
from proofloom.corpora import git, sources
from proofloom.corpora.manifest import Origin, read_manifest
from proofloom.lean_env.lake import build_modules, load_lake_project
from proofloom.lean_env.module_names import has_name_prefix
from proofloom.lean_env.module_scanner import ModuleScanner, get_transitive_imports
from proofloom.lean_env.project import Module, Project, get_core_project
from proofloom.warehouse.corpus_registry import Revision, find_revision


class Shard(NamedTuple):
    project: Project
    modules: list[Module]


def open_project(origin: Origin) -> Project:
    match origin.kind:
        case "core":
            return get_core_project()
        case "git":
            return load_lake_project(git.ensure_checkout(origin.location, origin.commit))
        case "folder":
            if not Path(origin.location).is_dir():
                raise EnvironmentSetupError(
                    f"The registered project {origin.location} no longer exists"
                )
            return load_lake_project(Path(origin.location))


def open_shard(storage: Storage, key: str) -> Shard:
    """Build and return the modules of the shard `key`, checking that they match the manifest.

    A Lean pool on the returned project fails on exit if a module or an import was edited since.
    """
    revision, manifest = find_revision(storage, key), read_manifest(storage, key)
    modules = manifest.shards[key]
    project = open_project(manifest.origin)
    scanner = ModuleScanner(project)
    if revision.index:
        closure = scanner.get_import_closure(name for row in modules for name in row.imports)
        files = sources.fetch_source_files(storage, (row.digest for row in modules))
        scanned = scanner.add_context_hashes(modules)
        root = files[0].parent if files else project.root
    else:
        scanned = closure = scanner.get_import_closure(module.name for module in modules)
        root = project.root
    scanned_by_name = {module.name: module for module in scanned}
    for module in modules:
        if scanned_by_name.get(module.name) != module:
            raise EnvironmentSetupError(
                f"{module.name}, what it imports or its toolchain has changed in {project.root} "
                f"since it was registered. `proofloom run` registers {revision.corpus} again."
            )
    project = project.watch_sources(closure)
    build_modules(project, closure)
    return Shard(replace(project, root=root), modules)


def get_proof_table(revision: Revision) -> str:
    """Return the name of the table that has the theorems of `revision`."""
    return "failed_attempts" if revision.kind == "attempts" else "proofs"


def find_visible_modules(
    storage: Storage, key: str, other_modules: Mapping[str, Module] | None = None
) -> dict[str, frozenset[str]]:
    """Map each module of the shard `key` to the corpus modules that it imports transitively.

    For a dataset, these are modules of the library that it is checked against. `other_modules` are
    those of other corpora, which it may import too.
    """
    modules = read_manifest(storage, key).shards[key]
    library_key = find_revision(storage, key).index or key
    library = {**(other_modules or {}), **read_manifest(storage, library_key).modules}
    import_lists = {module.imports for module in modules}
    # `Init` imports every module under it, but `--modules` may have left it out of the corpus.
    init_modules = [name for name in other_modules or () if has_name_prefix(name, "Init")]
    closures = {
        imports: frozenset(get_transitive_imports(library, imports)).union(
            init_modules if "Init" in imports else ()
        )
        for imports in import_lists
    }
    return {module.name: closures[module.imports] for module in modules}


def read_rejected_rows(storage: Storage, key: str) -> list[tuple[str, str]]:
    """Return the location and reason of each rejected dataset row. The last shard has them all."""
    return [(item, reason) for item, reason in storage.read_json(f"unread/{key}") or []]
