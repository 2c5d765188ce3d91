"""The registry of repair checkpoints, and the default that `fix` uses. It does not import torch."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from proofloom.core.errors import DamagedDataError, InvalidInputError
from proofloom.core.model_files import download_snapshot
from proofloom.core.storage import Storage
from proofloom.ml.base_model import ADAPTER_CONFIG, locate_base_model
from proofloom.settings.training import Device, FormatName

if TYPE_CHECKING:
    from proofloom.ml.repairer import Repairer

ADDED_CHECKPOINTS_KEY = "added_checkpoints"
PROMOTION_STATE_KEY = "default_checkpoint"
#: Files in a trained adapter's directory: its metadata, and its training statement hashes.
METADATA_FILE = "proofloom.json"
TRAINED_ON_FILE = "trained_on.json"
#: The reserved name that selects no checkpoint.
NO_CHECKPOINT = "none"
#: The top-level files of an added checkpoint. Pickled weights and code are never read.
CONFIG_PATTERNS = ("*.json", "*.jinja", "merges.txt", "vocab.txt", "tokenizer.model")
WEIGHTS_PATTERN = "*.safetensors"
CHECKPOINT_PATTERNS = (*CONFIG_PATTERNS, WEIGHTS_PATTERN)
SUBDIRECTORY_PATTERN = "*/*"


class Checkpoint(BaseModel):
    checkpoint_id: str
    name: str
    """The name that it was added under, or the key of its training run."""
    model: str
    """The base model of an adapter, or the source of a full model."""
    format: FormatName
    explanations: bool
    lemmas: int = 0
    """The maximum number of candidate lemmas in its prompt."""
    uses_retriever: bool = False
    """Whether it was trained on candidate lemmas that the premise retriever helped to select."""
    max_reply_tokens: int | None = None
    key: str | None = None
    """The storage key of its files."""
    hub: tuple[str, str] | None = None
    """The repository and commit of a checkpoint that is loaded from the model hub."""
    templates: str | None = None
    """The storage key of its custom prompt templates."""

    def load_repairer(self, storage: Storage, device: Device | None = None) -> "Repairer":
        """Load the checkpoint on `device`, which defaults to a GPU if one is available."""
        from proofloom.ml.formats import ChatFormat
        from proofloom.ml.repairer import Repairer

        templates = storage.fetch(self.templates) if self.templates else None
        chat = ChatFormat(self.format, self.explanations, templates)
        directory = self._fetch_directory(storage)
        if not (directory / ADAPTER_CONFIG).exists():
            return Repairer(str(directory), chat, device, self.max_reply_tokens)
        base_directory = locate_base_model(storage, self.model, directory)
        repairer = Repairer(base_directory, chat, device, self.max_reply_tokens)
        repairer.load_adapter(directory)
        return repairer

    def _fetch_directory(self, storage: Storage) -> Path:
        if self.hub:
            return download_snapshot(*self.hub, CHECKPOINT_PATTERNS, SUBDIRECTORY_PATTERN)
        return storage.fetch(str(self.key))

    def read_statement_hashes(self, storage: Storage) -> list[str]:
        """Return the hashes of the training examples' statements, or [] if none are recorded."""
        if not self.hub:
            return storage.read_json(f"{self.key}/{TRAINED_ON_FILE}") or []
        path = download_snapshot(*self.hub, CONFIG_PATTERNS, SUBDIRECTORY_PATTERN) / TRAINED_ON_FILE
        return list(json.loads(path.read_bytes())) if path.exists() else []


class PromotionResult(BaseModel):
    """A comparison of a checkpoint with the default (the rival): a row of `promotions`."""

    checkpoint_id: str
    rival_id: str | None
    attempted: int
    repaired: int
    rival_repaired: int
    promoted: bool
    gain: float | None = None
    """With its interval, None in the comparisons of earlier releases, which were on mutants."""
    gain_low: float | None = None
    gain_high: float | None = None


class PromotionState(BaseModel):
    defaults: list[Checkpoint | None] = []
    """A stack whose last entry is the current default. Undoing pops it."""
    contests: dict[str, PromotionResult] = {}

    @classmethod
    def read(cls, storage: Storage) -> "PromotionState":
        return cls.model_validate(storage.read_json(PROMOTION_STATE_KEY) or {})

    @property
    def default(self) -> Checkpoint | None:
        return self.defaults[-1] if self.defaults else None


def get_default_checkpoint(storage: Storage) -> Checkpoint | None:
    return PromotionState.read(storage).default


def list_added_checkpoints(storage: Storage) -> list[Checkpoint]:
    return [Checkpoint(**item) for item in storage.read_json(ADDED_CHECKPOINTS_KEY) or []]


def read_trained_checkpoint(storage: Storage, run_key: str) -> Checkpoint | None:
    from proofloom.warehouse.materialization_records import read_record

    record = read_record(storage, "checkpoints", run_key)
    if not record:
        return None
    metadata = storage.read_json(f"{record.artefact}/{METADATA_FILE}")
    if metadata is None:
        raise DamagedDataError(
            f"{record.artefact}/{METADATA_FILE} is missing. "
            "`proofloom run checkpoints` rebuilds it."
        )
    recipe = metadata["recipe"]
    return Checkpoint(
        checkpoint_id=metadata["checkpoint_id"],
        name=run_key,
        model=recipe["base_model"],
        key=record.artefact,
        uses_retriever=bool(metadata.get("retriever_version")),
        **recipe,
    )


def list_checkpoints(storage: Storage) -> list[Checkpoint]:
    """Return the trained checkpoints, the added ones, and earlier defaults that were replaced.

    Training is deterministic, so runs with the same training examples share a `checkpoint_id`.
    Each is listed under its own name.
    """
    from proofloom.warehouse.training_runs import list_training_runs

    trained = (read_trained_checkpoint(storage, run.key) for run in list_training_runs(storage))
    current = [*filter(None, trained), *list_added_checkpoints(storage)]
    current_ids = {c.checkpoint_id for c in current}
    defaults = filter(None, PromotionState.read(storage).defaults)
    replaced = (c for c in defaults if c.checkpoint_id not in current_ids)
    return list({(c.checkpoint_id, c.name): c for c in (*replaced, *current)}.values())


def find_checkpoint(storage: Storage, name_or_id: str) -> Checkpoint:
    """Return the checkpoint whose name equals `name_or_id`, or whose id starts with it.

    Of several with that name or id, the result is the last of `list_checkpoints`.
    """
    checkpoints = list_checkpoints(storage)
    if name_matches := [c for c in checkpoints if c.name == name_or_id]:
        return name_matches[-1]
    id_matches = [
        c for c in checkpoints if name_or_id and c.checkpoint_id.startswith(name_or_id.lower())
    ]
    if len({c.checkpoint_id for c in id_matches}) != 1:
        quantifier = "More than one" if id_matches else "No"
        raise InvalidInputError(
            f"{quantifier} checkpoint matches {name_or_id!r}. See `proofloom checkpoint list`."
        )
    return id_matches[-1]
