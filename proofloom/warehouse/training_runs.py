"""The registry of training runs. Each run has immutable corpus revisions and settings."""

from dataclasses import replace

from pydantic import BaseModel

from proofloom.core.errors import InvalidInputError
from proofloom.core.hashing import digest_values
from proofloom.core.settings_section import Profile
from proofloom.core.storage import Storage
from proofloom.home import Home
from proofloom.settings.training import TrainingSettings
from proofloom.warehouse.corpus_registry import Revision, get_corpus_name

REQUESTS_KEY = "requested_training_runs"


class TrainingRun(BaseModel):
    key: str
    revisions: tuple[str, ...]
    """The keys of its corpus revisions."""
    profile: Profile
    seed: int
    training: TrainingSettings

    @classmethod
    def from_revisions(cls, home: Home, revisions: list[Revision]) -> "TrainingRun":
        """Return the run for `revisions` under the current settings of `home`."""
        keys = sorted(revision.key for revision in revisions)
        run_settings = home.settings.model_dump(
            mode="json", include={"profile", "seed", "training"}
        )
        name = "-".join(map(get_corpus_name, keys))[:64]
        return cls(
            key=f"{name}.{digest_values(keys, run_settings)[:10]}",
            revisions=tuple(keys),
            **run_settings,
        )

    def apply_settings(self, home: Home) -> Home:
        """Return a copy of `home` with this run's profile, seed and training settings."""
        run_settings = {"profile": self.profile, "seed": self.seed, "training": self.training}
        return replace(home, settings=home.settings.model_copy(update=run_settings))


def list_training_runs(storage: Storage) -> list[TrainingRun]:
    """Return the registered training runs, oldest first."""
    return [TrainingRun(**item) for item in storage.read_json("training_runs") or []]


def get_training_run(storage: Storage, key: str) -> TrainingRun:
    for run in list_training_runs(storage):
        if run.key == key:
            return run
    raise InvalidInputError(f"No training run has the key {key}")


def register_training_run(storage: Storage, run: TrainingRun) -> None:
    """Register `run` as the newest run, replacing any earlier entry with its key."""
    serialized = run.model_dump(mode="json")
    storage.update_json(
        "training_runs",
        lambda runs: [*(item for item in runs or [] if item["key"] != run.key), serialized],
    )


def restore_training_run(storage: Storage, run: TrainingRun) -> None:
    """Make the registered `run` the newest again, if its corpora have returned to its revisions."""
    corpora = list(map(get_corpus_name, run.revisions))
    runs = [
        other
        for other in list_training_runs(storage)
        if list(map(get_corpus_name, other.revisions)) == corpora
    ]
    if run in runs and runs[-1].revisions != run.revisions:
        register_training_run(storage, run)


def request_training_run(storage: Storage, run: TrainingRun) -> None:
    """Register `run`, and queue it for the `requested_training` sensor."""
    register_training_run(storage, run)
    storage.update_json(REQUESTS_KEY, lambda keys: list(dict.fromkeys([*(keys or []), run.key])))


def list_requested_runs(storage: Storage) -> list[TrainingRun]:
    return [get_training_run(storage, key) for key in storage.read_json(REQUESTS_KEY) or []]


def delete_training_request(storage: Storage, key: str) -> None:
    storage.update_json(REQUESTS_KEY, lambda keys: [other for other in keys if other != key])


def unregister_training_runs(storage: Storage, keys: list[str]) -> None:
    """Delete the runs with `keys`, their requests and their unfinished training state."""
    storage.update_json(
        REQUESTS_KEY, lambda requested: [other for other in requested or [] if other not in keys]
    )
    for key in keys:
        storage.delete(f"unfinished/{key}")
    storage.update_json(
        "training_runs", lambda runs: [run for run in runs or [] if run["key"] not in keys]
    )
