"""Register a repair model that was trained elsewhere."""

import json
import re
from pathlib import Path
from typing import Any, TypeVar

import jinja2
from pydantic import BaseModel, PositiveInt, TypeAdapter, ValidationError

from proofloom.core.errors import InvalidInputError, format_first_error
from proofloom.core.hashing import digest_file, digest_values
from proofloom.core.model_files import download_snapshot
from proofloom.core.storage import Storage
from proofloom.ml.base_model import ADAPTER_CONFIG, resolve_model_name
from proofloom.ml.checkpoints import (
    ADDED_CHECKPOINTS_KEY,
    CHECKPOINT_PATTERNS,
    CONFIG_PATTERNS,
    METADATA_FILE,
    NO_CHECKPOINT,
    SUBDIRECTORY_PATTERN,
    TRAINED_ON_FILE,
    WEIGHTS_PATTERN,
    Checkpoint,
)
from proofloom.ml.formats import ChatFormat
from proofloom.ml.problem import SAMPLE_PROBLEM
from proofloom.settings.training import FormatName
from proofloom.warehouse.corpus_registry import validate_name

T = TypeVar("T")
_HUB_ID = re.compile(r"(?:\w[\w.-]*/)?\w[\w.-]*")


class _RecordedRecipe(BaseModel):
    format: FormatName = "whole"
    explanations: bool = False
    lemmas: int = 0
    max_reply_tokens: PositiveInt | None = None


class _RecordedMetadata(BaseModel):
    """The fields of `METADATA_FILE` that say how to prompt the model."""

    recipe: _RecordedRecipe = _RecordedRecipe()
    retriever_version: str | None = None


def add_checkpoint(
    storage: Storage,
    name: str,
    source: str,
    *,
    format: FormatName | None = None,
    explanations: bool | None = None,
    base_model: str | None = None,
    system: Path | None = None,
    user: Path | None = None,
) -> Checkpoint:
    """Register the model at `source` under `name`, and return its checkpoint.

    A directory is copied into the storage. A hub model is pinned to its current commit.
    """
    validate_name(name)
    if name == NO_CHECKPOINT:
        raise InvalidInputError(
            f"{NO_CHECKPOINT!r} is reserved to mean no checkpoint. Choose another name."
        )
    directory, hub = _locate_model(source)
    metadata = _read_json(directory / METADATA_FILE, _RecordedMetadata) or _RecordedMetadata()
    # An invalid file would otherwise fail each later evaluation and promotion.
    _read_json(directory / TRAINED_ON_FILE, list[str])
    overrides = {"format": format, "explanations": explanations}
    chat_options = metadata.recipe.model_dump(exclude={"max_reply_tokens"})
    chat_options |= {key: value for key, value in overrides.items() if value is not None}
    model = _resolve_model_name(directory, source, base_model)
    files = [] if hub else sorted(f for p in CHECKPOINT_PATTERNS for f in directory.glob(p))
    if not hub and not any(file.match(WEIGHTS_PATTERN) for file in files):
        raise InvalidInputError(
            f"{source} has no .safetensors file, the only supported weight format."
        )
    templates = _store_templates(storage, system, user)
    content = hub or [(file.name, digest_file(file)) for file in files]
    key = None if hub else f"models/{digest_values(content)}"
    for file in files:
        storage.write(f"{key}/{file.name}", file)
    checkpoint_id = digest_values(
        content, (directory / ADAPTER_CONFIG).exists() and model, chat_options, templates
    )
    checkpoint = Checkpoint.model_validate(
        {"checkpoint_id": checkpoint_id, "name": name, "model": model, "key": key, "hub": hub}
        | {
            "templates": templates,
            "max_reply_tokens": metadata.recipe.max_reply_tokens,
            "uses_retriever": bool(metadata.retriever_version),
            **chat_options,
        }
    )
    entry = checkpoint.model_dump(mode="json")
    storage.update_json(
        ADDED_CHECKPOINTS_KEY,
        lambda entries: [
            *(
                c
                for c in entries or []
                if c["name"] != name and c["checkpoint_id"] != checkpoint_id
            ),
            entry,
        ],
    )
    return checkpoint


def _locate_model(source: str) -> tuple[Path, tuple[str, str] | None]:
    path = Path(source).expanduser()
    if source and path.is_dir():
        return path, None
    # A mistyped path is not sent to the hub.
    if not _HUB_ID.fullmatch(source) or path.parent.is_dir():
        raise InvalidInputError(
            f"{source!r} is neither a model directory nor a hub id such as owner/model"
        )
    directory = download_snapshot(source, None, CONFIG_PATTERNS, SUBDIRECTORY_PATTERN)
    return directory, (source, directory.name)


def _resolve_model_name(directory: Path, source: str, base_model: str | None) -> str:
    if adapter_config := _read_json(directory / ADAPTER_CONFIG, dict[str, Any]):
        if not (base := base_model or adapter_config.get("base_model_name_or_path")):
            raise InvalidInputError(
                f"{source} does not name its base model. Give it with --base-model."
            )
        model = resolve_model_name(str(base))
        if not (Path(model).is_dir() or _HUB_ID.fullmatch(model)):
            raise InvalidInputError(
                f"The base model {base!r} is neither a directory nor a hub id. Give it with "
                "--base-model."
            )
        return model
    if not _read_json(directory / "config.json", dict[str, Any]):
        raise InvalidInputError(
            f"{source} has neither {ADAPTER_CONFIG} nor config.json, so it is not a model"
        )
    if base_model:
        raise InvalidInputError(
            f"{source} is a full model, and --base-model applies only to an adapter"
        )
    return source


def _read_json(file: Path, value_type: type[T]) -> T | None:
    """Return the content of `file` as a `value_type`, or None if the file does not exist."""
    if not file.exists():
        return None
    try:
        return TypeAdapter(value_type).validate_python(json.loads(file.read_bytes()))
    except ValidationError as error:
        raise InvalidInputError(f"{file} is invalid: {format_first_error(error)}") from error
    except (OSError, ValueError) as error:
        raise InvalidInputError(f"{file} cannot be read as JSON: {error}") from error


def _store_templates(storage: Storage, system: Path | None, user: Path | None) -> str | None:
    if not user:
        if system:
            raise InvalidInputError("--system needs --user")
        return None
    try:
        texts = {
            role: file.read_text("utf-8-sig") if file else ""
            for role, file in (("system", system), ("user", user))
        }
        key = f"models/prompts/{digest_values(texts)}"
        for role, text in texts.items():
            storage.write(f"{key}/{role}.jinja", text.encode())
        prompt = ChatFormat("whole", templates=storage.fetch(key)).render_prompt(SAMPLE_PROBLEM)
    except (OSError, UnicodeDecodeError, jinja2.TemplateError) as error:
        raise InvalidInputError(f"A prompt must be a Jinja template in UTF-8: {error}") from error
    if not any(SAMPLE_PROBLEM.window in message["content"] for message in prompt):
        raise InvalidInputError(
            "The --user prompt does not show the proof. Add {{ problem.proof }}."
        )
    return key
