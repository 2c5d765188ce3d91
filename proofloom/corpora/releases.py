"""Discover and register the releases of a Lake project from the tags of its git remote."""

import logging
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from proofloom.core.errors import InvalidInputError
from proofloom.corpora import git
from proofloom.corpora.add import resolve_origin
from proofloom.corpora.build_inputs import have_same_build_inputs
from proofloom.corpora.libraries import add_library
from proofloom.corpora.manifest import Manifest, read_manifest
from proofloom.home import Home
from proofloom.warehouse import corpus_registry
from proofloom.warehouse.corpus_registry import Revision

logger = logging.getLogger(__name__)

MATHLIB_URL = "https://github.com/leanprover-community/mathlib4"

#: Mathlib patches a release under a tag such as v4.15.0-patch1. Any other suffix is a pre-release.
_RELEASE = re.compile(r"v?([0-9]+(?:\.[0-9]+)+)(?:-patch([0-9]+))?", re.IGNORECASE)


def sort_release_tags(tags: Iterable[str]) -> list[str]:
    """Return the `tags` that name releases, in ascending version order."""
    versions = {}
    for tag in tags:
        if match := _RELEASE.fullmatch(tag):
            versions[tag] = [*map(int, match[1].split("."))], int(match[2] or 0), tag
    return sorted(versions, key=versions.__getitem__)


def select_newer_releases(releases: list[str], seen_tags: Collection[str]) -> list[str]:
    """Return the `releases` after the last one in `seen_tags`.

    A patch to an old version that is published later must not replace a newer version.
    """
    last_seen_index = max(
        (index for index, tag in enumerate(releases) if tag in seen_tags), default=-1
    )
    return releases[last_seen_index + 1 :]


def get_watched_remote(home: Home) -> str:
    settings, manifest = home.settings.releases, _read_watched_manifest(home)
    if remote := settings.remote:
        return remote if git.is_url(remote) else str(home.directory / Path(remote).expanduser())
    if manifest and manifest.origin.kind == "git":
        return manifest.origin.location
    if settings.corpus == "mathlib":
        return MATHLIB_URL
    raise InvalidInputError(
        f"The corpus {settings.corpus} was not added from git, so set releases.remote"
    )


def add_release(home: Home, tag: str = "") -> tuple[str, Revision]:
    """Register the release `tag` (by default the latest) as the newest revision of the corpus.

    The preceding release is read for real breakages, and does not have to be built. If `tag` has
    the same build inputs as the registered commit, the corpus stays at that commit.
    """
    settings, manifest, remote = (
        home.settings.releases,
        _read_watched_manifest(home),
        get_watched_remote(home),
    )
    releases = sort_release_tags(git.list_remote_tags(remote))
    if not releases or (tag and tag not in releases):
        latest_tags = ", ".join(releases[-5:]) or "none"
        raise InvalidInputError(
            f"{remote} has no release {tag or 'tag'}. Its latest releases: {latest_tags}"
        )
    *earlier_tags, tag = releases[: releases.index(tag) + 1] if tag else releases
    prefixes = settings.modules
    if prefixes is None:
        prefixes = manifest.prefixes if manifest else ()
    origin = resolve_origin(remote, f"refs/tags/{tag}")
    if (
        manifest
        and (manifest.origin.kind, manifest.origin.location) == ("git", origin.location)
        and manifest.origin.commit != origin.commit
        and have_same_build_inputs(origin.location, manifest.origin.commit, origin.commit)
    ):
        logger.info(
            f"{tag} changes no Lean file, option or dependency, so {settings.corpus} stays at "
            f"commit {manifest.origin.commit} and Lean {manifest.toolchain}."
        )
        origin = manifest.origin
    previous_tag = earlier_tags[-1] if earlier_tags else ""
    return tag, add_library(
        home.storage,
        home.settings.corpora,
        settings.corpus,
        origin,
        prefixes,
        previous_tag=previous_tag,
    )


def _read_watched_manifest(home: Home) -> Manifest | None:
    corpus = home.settings.releases.corpus
    corpus_registry.validate_name(corpus)
    if not (history := corpus_registry.list_revisions(home.storage, corpus)):
        return None
    if history[-1].kind != "lake":
        raise InvalidInputError(
            f"The corpus {corpus} is not a Lake project, so set another releases.corpus"
        )
    return read_manifest(home.storage, history[-1].key)
