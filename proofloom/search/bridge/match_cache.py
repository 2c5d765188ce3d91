"""Storage of the bridge's results per corpus and month, so that only a changed month is matched."""

import io

import numpy as np

from proofloom.core.storage import Storage
from proofloom.search.index.shard import IndexShard, Segment

MATCHES_PREFIX = "bridge"


def get_cache_key(corpus: IndexShard, month: Segment, file_name: str) -> str:
    # Shard directories are content-addressed.
    return f"{MATCHES_PREFIX}/{corpus.directory.name}/{month.digest}/{file_name}"


def read_array(storage: Storage, key: str) -> np.ndarray | None:
    stored = storage.read(key)
    return np.asarray(np.load(io.BytesIO(stored))) if stored else None


def write_array(storage: Storage, key: str, array: np.ndarray) -> None:
    np.save(buffer := io.BytesIO(), array)
    storage.write(key, buffer.getvalue())
