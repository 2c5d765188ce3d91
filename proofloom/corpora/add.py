"""Register Lean corpora, and register new revisions when their sources change."""

import logging
import re
from collections.abc import Callable, Container, Iterable, Sequence
from functools import partial
from pathlib import Path

from proofloom.core.errors import InvalidInputError
from proofloom.corpora import dataset_files, git, layouts
from proofloom.corpora.attempt_layouts import iter_attempt_entries
from proofloom.corpora.dataset_files import DatasetRow, RejectedRow
from proofloom.corpora.datasets import add_dataset, get_project_revision, refresh_dataset
from proofloom.corpora.libraries import add_library
from proofloom.corpora.manifest import Origin, read_manifest
from proofloom.home import Home
from proofloom.lean_env.toolchain import DEFAULT_VERSION
from proofloom.warehouse import corpus_registry
from proofloom.warehouse.corpus_registry import CorpusKind, Revision

logger = logging.getLogger(__name__)

HUB_PREFIX = "hf://datasets/"


def add_lean(
    home: Home,
    name: str,
    source: str,
    prefixes: Sequence[str] = (),
    *,
    revision: str | None = None,
    history: int = 0,
    project: str | None = None,
    column: str | None = None,
    header: str | None = None,
) -> Revision:
    """Register `source` as the newest revision of the corpus `name`, and return that revision.

    An unchanged `source` creates no revision. If `project` is given, `source` is a proof dataset
    that is checked against that corpus. The other arguments are the options of `add lean`.
    """
    # A built library can replace the dump that stood in for it.
    library_kinds = "core", "lake", "declarations"
    _validate_arguments(home, name, source, library_kinds if project is None else ("dataset",))
    if project is None:
        _reject_inapplicable_options("a library", {"--column": column, "--header": header})
        if source == "core":
            _reject_inapplicable_options("`core`", {"--revision": revision, "--history": history})
        return add_library(
            home.storage,
            home.settings.corpora,
            name,
            resolve_origin(source, revision),
            prefixes,
            history,
        )
    _reject_inapplicable_options("a dataset", {"--modules": prefixes, "--history": history})
    convert_rows = partial(layouts.iter_entries, column=column, header=header)
    return _add_rows(home, name, source, project, revision, "dataset", convert_rows)


def add_attempts(
    home: Home,
    name: str,
    source: str,
    project: str,
    *,
    revision: str | None = None,
    column: str | None = None,
    header: str | None = None,
) -> Revision:
    """Register the failed proof attempts in `source` as the newest revision of the corpus `name`.

    They are checked against the corpus `project`. The other arguments are those of `add_lean`.
    """
    _validate_arguments(home, name, source, ("attempts",))
    convert_rows = partial(iter_attempt_entries, column=column, header=header)
    return _add_rows(home, name, source, project, revision, "attempts", convert_rows)


def _validate_arguments(
    home: Home, name: str, source: str, replaceable_kinds: Container[str]
) -> None:
    corpus_registry.validate_name(name)
    if not source.strip():
        raise InvalidInputError(f"The source of the corpus {name!r} is empty")
    history = corpus_registry.list_revisions(home.storage, name)
    if history and history[-1].kind not in replaceable_kinds:
        raise InvalidInputError(
            f"The corpus {name!r} already has kind {history[-1].kind!r}. Choose another name."
        )


def _add_rows(
    home: Home,
    name: str,
    source: str,
    project: str,
    revision: str | None,
    kind: CorpusKind,
    convert_rows: Callable[
        [Iterable[DatasetRow | RejectedRow]], Iterable[layouts.DatasetEntry | RejectedRow]
    ],
) -> Revision:
    if project == name:
        raise InvalidInputError(f"The dataset name {name!r} must differ from --project {project!r}")
    library_revision = get_project_revision(home.storage, project)
    files = _resolve_dataset_files(source, revision)
    rows = (row for label, file in files.items() for row in dataset_files.read_rows(label, file))
    return add_dataset(
        home.storage,
        home.settings.corpora,
        home.settings.lean,
        name,
        convert_rows(rows),
        library_revision,
        kind,
    )


def _reject_inapplicable_options(source_kind: str, options: dict[str, object]) -> None:
    for option, value in options.items():
        if value:
            raise InvalidInputError(f"{option} does not apply to {source_kind}")


def resolve_origin(source: str, revision: str | None) -> Origin:
    if source == "core":
        return Origin(kind="core")
    if not git.is_url(source):
        path = Path(source).expanduser()
        if not path.is_dir():
            raise InvalidInputError(
                f"{source} is not `core`, a directory or a git URL. If it is a proof dataset, name "
                "the corpus to check it against with --project."
            )
        source = str(path.resolve())
        if revision is None:
            return Origin(kind="folder", location=source)
    return Origin(kind="git", location=source, commit=git.resolve_commit(source, revision))


def _resolve_dataset_files(source: str, revision: str | None) -> dict[str, Path]:
    path = Path(source).expanduser()
    if path.exists():
        _reject_inapplicable_options("a dataset on disk", {"--revision": revision})
        return dataset_files.list_local_files(path)
    repository = layouts.PRESETS.get(source.lower(), source.removeprefix(HUB_PREFIX))
    # A mistyped path is not sent to the Hub.
    looks_local = source.lower().endswith(dataset_files.SUFFIXES) or path.parent.is_dir()
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repository) or (
        looks_local and repository == source
    ):
        raise InvalidInputError(
            f"{source} is not a file, a directory, a Hub id or one of {', '.join(layouts.PRESETS)}"
        )
    return dataset_files.download_hub_files(repository, revision)


def refresh_corpora(home: Home, names: Sequence[str] = ()) -> list[Revision]:
    """Register and return a new revision of each corpus whose files or toolchain changed."""
    newest = {
        name: history[-1] for name, history in corpus_registry.read_corpora(home.storage).items()
    }
    selected = [revision for name, revision in newest.items() if not names or name in names]
    projects = {
        corpus_registry.get_corpus_name(revision.index) for revision in selected if revision.index
    }
    refreshed = {
        name: _refresh_library(home, revision)
        for name, revision in newest.items()
        if revision.kind in ("core", "lake") and (revision in selected or name in projects)
    }
    for dataset in selected:
        library_revision = (
            refreshed.get(corpus_registry.get_corpus_name(dataset.index)) if dataset.index else None
        )
        if library_revision:
            refreshed[dataset.corpus] = refresh_dataset(
                home.storage, home.settings.corpora, dataset, library_revision
            )
    return [revision for name, revision in refreshed.items() if revision != newest[name]]


def _refresh_library(home: Home, revision: Revision) -> Revision:
    manifest = read_manifest(home.storage, revision.key)
    origin = manifest.origin
    if origin.kind == "core" and manifest.toolchain == DEFAULT_VERSION:
        return revision
    if origin.kind == "folder" and not Path(origin.location).is_dir():
        logger.warning(f"{origin.location} no longer exists, so {revision.corpus} is not refreshed")
        return revision
    return add_library(
        home.storage, home.settings.corpora, revision.corpus, origin, manifest.prefixes
    )
