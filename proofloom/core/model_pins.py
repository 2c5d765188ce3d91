"""Pins each hub model (embedder or base model) to one commit per home.

A model is pinned when it is first loaded, and only `update_pin` changes its commit. Fingerprints
and cache keys omit a model's initial commit. They can therefore be computed offline, and pinning
invalidates nothing that was stored before the model had a pin.
"""

import time
from functools import lru_cache
from typing import Any, NamedTuple

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError
from proofloom.core.storage import Storage

PINS_KEY = "model_pins"


class ModelPin(NamedTuple):
    repository: str
    commit: str
    initial_commit: str
    """The first commit that was pinned. Output that records no commit is attributed to it."""

    @property
    def is_updated(self) -> bool:
        return self.commit != self.initial_commit


def read_pins(storage: Storage) -> dict[str, ModelPin]:
    """Return the pins by model name, without contacting the hub."""
    if storage.is_remote:
        # The planner calls this once per partition, so reads of a bucket are cached for 1 s.
        return _read_pins_cached(storage, int(time.monotonic()))
    return _read_stored_pins(storage)


def _read_stored_pins(storage: Storage) -> dict[str, ModelPin]:
    return {model: ModelPin(**pin) for model, pin in (storage.read_json(PINS_KEY) or {}).items()}


@lru_cache(maxsize=1)
def _read_pins_cached(storage: Storage, second: int) -> dict[str, ModelPin]:
    return _read_stored_pins(storage)


def ensure_pin(storage: Storage, model: str) -> ModelPin:
    """Return the pin of `model`, creating it if there is none.

    A new pin prefers the commit in this machine's hub cache to the hub's current one, because the
    cached commit is the one that produced the output of a home without pins.
    """
    if pin := read_pins(storage).get(model):
        return pin
    repository, commit = find_cached_commit(model) or _fetch_default_commit(model)
    new_pin = ModelPin(repository, commit, commit)._asdict()
    # A pin that a concurrent run stored first takes precedence.
    storage.update_json(PINS_KEY, lambda pins: {model: new_pin} | (pins or {}))
    _read_pins_cached.cache_clear()
    return read_pins(storage)[model]


def update_pin(storage: Storage, model: str, revision: str = "main") -> ModelPin:
    """Pin `model` to the commit that `revision` (a branch, tag or commit) has on the hub now."""
    from huggingface_hub import HfApi
    from huggingface_hub.errors import RevisionNotFoundError

    repository = ensure_pin(storage, model).repository
    try:
        # `resolve_revision` would return the cached commit when offline. It would also update the
        # cache's `main` ref, from which other homes take their initial commit.
        commit = HfApi().model_info(repository, revision=revision).sha
    except RevisionNotFoundError as error:
        raise InvalidInputError(
            f"The hub model {repository} has no revision {revision!r}."
        ) from error
    except Exception as error:
        raise _build_hub_error(model, error) from error

    def set_commit(pins: dict[str, Any]) -> dict[str, Any]:
        return pins | {model: pins[model] | {"commit": commit}}

    storage.update_json(PINS_KEY, set_commit)
    _read_pins_cached.cache_clear()
    return read_pins(storage)[model]


def find_cached_commit(model: str) -> tuple[str, str] | None:
    """Return the repository of `model` and its `main` commit in this machine's hub cache."""
    from huggingface_hub import HfApi
    from huggingface_hub.errors import HFValidationError, RevisionResolutionError

    for repository in _list_repositories(model):
        try:
            return repository, HfApi().resolve_revision(repository, local_files_only=True).resolved
        except (RevisionResolutionError, HFValidationError):
            continue
    return None


def _fetch_default_commit(model: str) -> tuple[str, str]:
    from huggingface_hub import HfApi

    errors = []
    for repository in _list_repositories(model):
        try:
            return repository, HfApi().resolve_revision(repository).resolved
        except Exception as error:
            errors.append(error)
    raise _build_hub_error(model, errors[0]) from errors[0]


def _list_repositories(model: str) -> list[str]:
    # sentence-transformers accepts the names of its own models without their owner.
    return [model] if "/" in model else [model, f"sentence-transformers/{model}"]


def _build_hub_error(model: str, error: Exception) -> EnvironmentSetupError:
    return EnvironmentSetupError(
        f"The commit of the model {model!r} could not be resolved. Check that it is a directory "
        f"or a hub id, and that this machine can reach the model hub. {error}"
    )
