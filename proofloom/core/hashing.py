"""Short, stable hashes, for ids, cache keys and data versions."""

import hashlib
import json
from pathlib import Path

DIGEST_LENGTH = 20


def digest_values(*values: object) -> str:
    """Return a hash of the JSON encoding of `values`, independent of dictionary key order."""
    return digest_bytes(json.dumps(values, sort_keys=True).encode())


def digest_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:DIGEST_LENGTH]


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_LENGTH]


def digest_directory(directory: Path) -> str:
    """Return a hash of the relative paths and contents of all files under `directory`."""
    files = sorted(path for path in directory.rglob("*") if path.is_file())
    return digest_values(
        [(path.relative_to(directory).as_posix(), digest_file(path)) for path in files]
    )
