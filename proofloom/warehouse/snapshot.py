"""One version of a Delta table, as plain data that needs no import of `deltalake`."""

from collections.abc import Mapping
from typing import NamedTuple

#: Sizes in bytes, by storage key.
FileSizes = dict[str, int]


class PartitionFiles(NamedTuple):
    sizes: FileSizes
    row_count: int


class TableSnapshot(NamedTuple):
    partitions: Mapping[tuple[str, str], PartitionFiles]
    """Files by (asset, partition). A partition with no rows is absent."""
    log_error: str | None = None
    """The error message if the Delta log is corrupt, in which case `partitions` is empty."""

    def get_files(self, asset: str, partition: str) -> PartitionFiles:
        return self.partitions.get((asset, partition), PartitionFiles({}, 0))
