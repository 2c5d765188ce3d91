"""Downloads one commit of a hub model, so that libraries load it from a directory.

Given a hub id, transformers queries the hub on every load, even for a cached commit.
"""

from collections.abc import Sequence
from pathlib import Path

from proofloom.core.errors import EnvironmentSetupError

#: The files that transformers and sentence-transformers read. A wider pattern would make a snapshot
#: that they downloaded appear incomplete, and fail offline.
MODEL_FILES = (
    "config.json",
    "generation_config.json",
    "model*.safetensors*",
    "adapter_config.json",
    "adapter_model.safetensors",
    "tokenizer*",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.*",
    "merges.txt",
    "*.model",
    "*.tiktoken",
    "chat_template.*",
    "*processor_config.json",
    "modules.json",
    "config_sentence_transformers.json",
    "sentence_*_config.json",
    "router_config.json",
    # The directories of sentence-transformers modules, such as `1_Pooling`.
    "*[0-9]_[A-Z]*/*",
)
#: Both libraries load these with `weights_only`, which runs no code.
TORCH_WEIGHTS = "pytorch_model*.bin*"


def download_model(repository: str, revision: str) -> Path:
    """Return the snapshot directory of `revision`. A cached commit needs no request."""
    directory = download_snapshot(repository, revision, MODEL_FILES)
    if not any(directory.glob("*.safetensors")):
        download_snapshot(repository, revision, [TORCH_WEIGHTS])
    return directory


def download_snapshot(
    repository: str,
    revision: str | None,
    patterns: Sequence[str],
    ignore_pattern: str | None = None,
) -> Path:
    """Download the files that match `patterns` but not `ignore_pattern`; return their directory.

    The directory's name is the commit. `revision` defaults to the repository's main branch.
    """
    from huggingface_hub import snapshot_download

    try:
        directory = snapshot_download(
            repository,
            revision=revision,
            allow_patterns=[*patterns],
            ignore_patterns=ignore_pattern,
        )
    except Exception as error:
        raise EnvironmentSetupError(
            f"The model {repository} could not be downloaded at revision {revision or 'main'}: "
            f"{error}"
        ) from error
    return Path(directory)
