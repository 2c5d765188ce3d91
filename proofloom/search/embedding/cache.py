"""A cache of vectors in storage, keyed by embedding configuration and text.

Vectors are written in immutable packs, so runs share them without locks and a killed run resumes.
"""

import hashlib
import io
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proofloom.core.hashing import digest_bytes
from proofloom.core.model_pins import ensure_pin
from proofloom.core.storage import Storage
from proofloom.search.embedding.config import EmbeddingConfig, Role, resolve_commit
from proofloom.search.embedding.encoders import Encoder, Vectors, normalize_vectors, open_encoder

KEYS_SUFFIX = ".keys.npy"


class CachedEmbedder:
    def __init__(self, storage: Storage, config: EmbeddingConfig, role: Role = "document") -> None:
        self.config = config
        self.embedded_count = 0
        """The number of cache misses that were encoded."""
        self._storage, self._role = storage, role
        self._prefix = f"embeddings/{config.cache_key}"
        if role == "query":
            self._prefix = f"embeddings/{config.key}-queries"
        names = [
            name for name in storage.list_relative_keys(self._prefix) if name.endswith(KEYS_SUFFIX)
        ]
        storage.fetch_immutable_files(f"{self._prefix}/{name}" for name in names)
        self._packs = {name.removesuffix(KEYS_SUFFIX): self._load_array(name) for name in names}

    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        """Return a unit vector for each of the non-empty sequence `texts`.

        Misses form one new pack.
        """
        hashes = np.array([_hash_text(text) for text in texts], dtype="S16")
        keys, first_indices, inverse = np.unique(hashes, return_index=True, return_inverse=True)
        missing = np.arange(len(keys))
        parts: list[tuple[NDArray[np.intp], NDArray[np.float16]]] = []
        for pack, pack_keys in self._packs.items():
            rows = np.searchsorted(pack_keys, keys[missing]).clip(max=len(pack_keys) - 1)
            if (hits := pack_keys[rows] == keys[missing]).any():
                parts.append(
                    (missing[hits], self._load_array(f"{pack}.npy", memory_map=True)[rows[hits]])
                )
                missing = missing[~hits]
        if len(missing):
            new_vectors = self._open_encoder().encode(
                [texts[row] for row in first_indices[missing]], self._role
            )
            # Round before use, so that cached and freshly computed vectors are identical.
            parts.append((missing, new_vectors.astype(np.float16)))
            self._write_pack(keys[missing], parts[-1][1])
        positions, vectors = map(np.concatenate, zip(*parts, strict=True))
        return normalize_vectors(vectors[positions.argsort()[inverse]])

    def _open_encoder(self) -> Encoder:
        if not self.config.files_digest:
            ensure_pin(self._storage, self.config.model)
        self.config = resolve_commit(self._storage, self.config)
        return open_encoder(self.config)

    def _write_pack(self, keys: NDArray[np.bytes_], vectors: NDArray[np.float16]) -> None:
        pack = digest_bytes(keys.tobytes())
        # Readers discover a pack by its key file, so that file is written last.
        for name, array in ((f"{pack}.npy", vectors), (f"{pack}{KEYS_SUFFIX}", keys)):
            buffer = io.BytesIO()
            np.save(buffer, array)
            self._storage.write(f"{self._prefix}/{name}", buffer.getvalue())
        self._packs[pack] = keys
        self.embedded_count += len(keys)

    def _load_array(self, name: str, memory_map: bool = False) -> NDArray[Any]:
        [file] = self._storage.fetch_immutable_files([f"{self._prefix}/{name}"])
        array: NDArray[Any] = np.load(file, mmap_mode="r" if memory_map else None)
        return array


EmbedderFactory = Callable[[Storage, EmbeddingConfig, Role], CachedEmbedder]


def _hash_text(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
