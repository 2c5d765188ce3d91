"""Split a corpus into shards, so that a change to one module leaves the other shards unchanged."""

import re
from collections.abc import Sequence

from proofloom.core.hashing import digest_values
from proofloom.lean_env.project import Module

#: The maximum size of a shard, as a multiple of the average size.
MAX_SIZE_FACTOR = 3


def split_into_shards(modules: Sequence[Module], average_size: int) -> list[list[Module]]:
    """Split `modules` into consecutive shards by content-defined chunking.

    The hash of a module's name determines whether it starts a shard.
    """
    name_hashes = {module.name: int(digest_values(module.name), 16) for module in modules}
    chunks: list[list[Module]] = []
    for module in modules:
        if not chunks or name_hashes[module.name] % average_size == 0:
            chunks.append([])
        chunks[-1].append(module)

    def split_oversized(chunk: list[Module]) -> list[list[Module]]:
        if len(chunk) <= MAX_SIZE_FACTOR * average_size:
            return [chunk]
        # Splitting at a fixed length would shift every later boundary when a module is added.
        split_index = min(range(1, len(chunk)), key=lambda index: name_hashes[chunk[index].name])
        return split_oversized(chunk[:split_index]) + split_oversized(chunk[split_index:])

    return [shard for chunk in chunks for shard in split_oversized(chunk)]


def compute_shard_key(corpus: str, modules: Sequence[Module], *extra: object) -> str:
    first_name = modules[0].name if modules else ""
    label = re.sub(r"[^A-Za-z0-9_.-]+", "", first_name)[-60:].strip(".") or "shard"
    content = [(module.name, module.path, module.digest, module.context) for module in modules]
    return f"{corpus}.{label}.{digest_values(content, *extra)[:12]}"
