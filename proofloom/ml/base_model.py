"""Identify, download and locate the version of a base model that an adapter was trained on."""

import json
from pathlib import Path

from proofloom.core.errors import EnvironmentSetupError
from proofloom.core.hashing import digest_file, digest_values
from proofloom.core.machine import get_cache_directory
from proofloom.core.model_files import MODEL_FILES, TORCH_WEIGHTS, download_model
from proofloom.core.model_pins import ensure_pin
from proofloom.core.storage import Storage

ADAPTER_CONFIG = "adapter_config.json"
#: In the directory of an adapter whose base model is a directory: `{model: digest}`.
BASE_DIGEST_FILE = "base_digest.json"


def resolve_model_name(model: str) -> str:
    """Return the absolute path of `model` if it is a directory, and otherwise its hub id."""
    path = Path(model).expanduser()
    return str(path.resolve()) if path.is_dir() else model


def digest_local_model(model: str) -> str | None:
    """Return a hash of the model files in the directory `model`, or None if it is a hub id.

    The planner calls this, so the hash is cached until a file's size or change time changes.
    """
    if not (directory := Path(model)).is_dir():
        return None
    patterns = (*MODEL_FILES, TORCH_WEIGHTS)
    files = sorted({file for p in patterns for file in directory.glob(p) if file.is_file()})
    stats = [(str(file), file.stat().st_size, file.stat().st_ctime_ns) for file in files]
    cache_file = get_cache_directory("model_digests") / digest_values(stats)
    if not (digest := cache_file.exists() and cache_file.read_text()):
        digest = digest_values([(file.name, digest_file(file)) for file in files])
        cache_file.write_text(digest)
    return digest


def pin_base_model(storage: Storage, model: str) -> str | None:
    """Return the commit to train on, or None if `model` is a directory."""
    return None if Path(model).is_dir() else ensure_pin(storage, model).commit


def download_base_model(model: str, commit: str | None) -> str:
    """Return the directory to load for `model` and the `commit` that `pin_base_model` gave."""
    return str(download_model(model, commit)) if commit else model


def record_base_model(adapter: Path, model: str, commit: str | None) -> None:
    """Write `model` and `commit` to the config of `adapter`, where peft reads them.

    The trainer writes the path of a local snapshot there, which is invalid on other machines. A
    directory has no commit, so its digest is recorded in `BASE_DIGEST_FILE`.
    """
    if digest := digest_local_model(model):
        (adapter / BASE_DIGEST_FILE).write_text(json.dumps({model: digest}))
    config = json.loads((adapter / ADAPTER_CONFIG).read_bytes())
    config |= {"base_model_name_or_path": model, "revision": commit}
    (adapter / ADAPTER_CONFIG).write_text(json.dumps(config, indent=2, sort_keys=True), "utf-8")


def locate_base_model(storage: Storage, model: str, adapter: Path) -> str:
    """Return the directory of `model` at the commit that `adapter` was trained on.

    An adapter that records no revision of `model` gets the model's initial commit. A directory
    that has changed since the training raises `EnvironmentSetupError`.
    """
    if Path(model).is_dir():
        digest_path = adapter / BASE_DIGEST_FILE
        recorded = json.loads(digest_path.read_bytes()) if digest_path.exists() else {}
        if model in recorded and recorded[model] != digest_local_model(model):
            raise EnvironmentSetupError(
                f"The files of the base model {model} have changed since this adapter was trained. "
                "Restore them, or train again with `proofloom run checkpoints`."
            )
        return model
    config = json.loads((adapter / ADAPTER_CONFIG).read_bytes())
    revision = config.get("revision") if config.get("base_model_name_or_path") == model else None
    return str(download_model(model, revision or ensure_pin(storage, model).initial_commit))
