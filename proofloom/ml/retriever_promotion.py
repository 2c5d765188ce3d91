"""Whether `fix` uses the premise retriever: only the version that won its comparison does."""

from proofloom.core.storage import Storage
from proofloom.home import Home
from proofloom.warehouse.materialization_records import read_record

PROMOTED_RETRIEVER_KEY = "promoted_retriever"


def get_retriever_version(storage: Storage) -> str | None:
    """Return the data version of the asset `premise_retriever`, or None if it has no model."""
    record = read_record(storage, "premise_retriever", "all")
    return record.version if record and record.artefact else None


def set_promoted_retriever(storage: Storage, version: str | None) -> None:
    storage.write_json(PROMOTED_RETRIEVER_KEY, {"version": version})


def is_retriever_enabled(home: Home) -> bool:
    """Return whether `fix` uses the retriever, given `repair.use_retriever` and its promotion."""
    policy = home.settings.repair.use_retriever
    if policy == "never" or not (version := get_retriever_version(home.storage)):
        return False
    promoted = home.storage.read_json(PROMOTED_RETRIEVER_KEY) or {}
    return policy == "always" or promoted.get("version") == version
