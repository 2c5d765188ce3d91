"""The context in which a stage builds one partition: its input views and output writers."""

import subprocess
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from proofloom.core.errors import ProofloomError
from proofloom.core.hashing import digest_directory, digest_values
from proofloom.home import Home
from proofloom.pipeline.services import Services
from proofloom.settings.llm import Purpose
from proofloom.warehouse.asset_layouts import ASSET_LAYOUTS
from proofloom.warehouse.catalog import Catalog
from proofloom.warehouse.materialization_records import MaterializationRecord
from proofloom.warehouse.month_cache import MonthCache
from proofloom.warehouse.partition_ref import PartitionRef
from proofloom.warehouse.partition_writer import PartitionWriter
from proofloom.warehouse.schema import Table
from proofloom.warehouse.snapshot import FileSizes
from proofloom.warehouse.tables import REJECTS, TABLES
from proofloom.warehouse.views import Warehouse

if TYPE_CHECKING:
    import pyarrow as pa

    from proofloom.llm.client import LLMClient

#: A partition with this many files is rewritten and not appended to, which keeps reads fast.
MAX_PARTITION_FILES = 32

ProcessLauncher = Callable[[Sequence[str]], None]


def run_process(command: Sequence[str]) -> None:
    if exit_code := subprocess.run(command, check=False).returncode:
        raise ProofloomError(f"{' '.join(command)} exited with code {exit_code}")


class StageContext:
    """The inputs and outputs of one build. Not thread-safe.

    `upstream` maps each declared dependency to the partitions that this build reads. Reading any
    other asset is an error. Outputs are committed only after the stage returns.
    """

    def __init__(
        self,
        home: Home,
        catalog: Catalog,
        assets: Sequence[str],
        partition: str,
        upstream: Mapping[str, list[PartitionRef]],
        *,
        stage_version: str,
        fingerprint: str,
        scratch_directory: Path,
        connection: duckdb.DuckDBPyConnection,
        launch_process: ProcessLauncher,
        services: Services,
    ) -> None:
        self.home = home
        self.settings = home.settings
        self.partition = partition
        self.scratch_directory = scratch_directory
        """A temporary directory, deleted when the stage ends."""
        self.launch_process = launch_process
        """Runs a command to completion. Under Dagster, it uses Pipes."""
        self.services = services
        """Factories of Lean pools, LLM clients and embedders. Dagster's resources supply them."""
        self._stage_name = assets[0]
        self._stage_version, self._fingerprint = stage_version, fingerprint
        self._catalog = catalog
        self._upstream = upstream
        declared_tables = {ASSET_LAYOUTS[asset].table for asset in upstream}
        self.inputs = Warehouse(
            home.storage,
            self._list_input_partitions,
            self._list_input_partitions,
            connection,
            load_snapshot=catalog.integrity.load_verified_snapshot,
            forbidden_tables={
                name: self._format_undeclared_error(name)
                for name, table in TABLES.items()
                if not table.query and name not in declared_tables
            },
        )
        """Views over the upstream partitions of the stage's `dependencies`."""
        self.outputs = {
            asset: PartitionWriter(
                TABLES[table], scratch_directory / f".{asset}", connection.cursor()
            )
            for asset in assets
            if (table := ASSET_LAYOUTS[asset].table)
        }
        """The writer of each asset's rows, by asset name."""
        self.rejects = PartitionWriter(REJECTS, scratch_directory / ".rejects", connection.cursor())
        self.artefact_keys: dict[str, str] = {}
        self.linked_files: dict[str, FileSizes] = {}
        """By asset, the stored files that its artefact refers to. Their loss is its damage."""
        self.month_digests: dict[str, dict[str, str]] = {}
        """By asset, the digest of each month that its rows cover. See `list_added_months`."""
        self.metadata: dict[str, dict[str, object]] = defaultdict(dict)

    def _list_input_partitions(self, table: Table) -> list[PartitionRef]:
        assets = (asset for asset in self._upstream if ASSET_LAYOUTS[asset].table == table.name)
        return [ref for asset in assets for ref in self._upstream[asset]]

    def _format_undeclared_error(self, name: str) -> str:
        return (
            f"Stage {self._stage_name} reads {name}, which is not among its declared "
            f"dependencies {list(self._upstream)}"
        )

    def open_llm(self, purpose: Purpose) -> "LLMClient | None":
        """Return a client for the model of `purpose`, or None if no model is configured for it."""
        model = self.settings.llm.get_model(purpose)
        return self.services.create_llm_client(self.home, model) if model else None

    def count_rows(self, query: str) -> int:
        """Return the row count of `query` over `inputs`, as the total of a progress report."""
        [(row_count,)] = self.inputs.execute(f"SELECT count(*) FROM ({query})").fetchall()
        return int(row_count)

    def get_input_records(self, asset: str) -> dict[str, MaterializationRecord]:
        """Return the record of each upstream partition of `asset`, by partition."""
        partitions = (ref.partition for ref in self._upstream[asset])
        return {key: r for key in partitions if (r := self._catalog.get_record(asset, key))}

    def get_month_versions(self, *assets: str) -> dict[str, list[object]]:
        """Return, by month, a value that changes whenever the month's rows of `assets` do."""
        versions: dict[str, list[object]] = defaultdict(list)
        for asset in assets:
            for month, record in self.get_input_records(asset).items():
                # An interrupted commit may have replaced the rows without updating `version`.
                versions[month].append((asset, record.version, record.pending_rows))
        return dict(versions)

    def query_each_month(self, asset: str, query: str) -> list[dict[str, Any]]:
        """Return the rows of `query` over the monthly `asset`, running it only on changed months.

        `query` must return each row's `partition`, and a row must depend on that month alone. A
        stage has one cache for each `asset`, so it should run one such query on it.
        """
        table = str(ASSET_LAYOUTS[asset].table)

        def compute_rows(new: list[str], cached: list[str]) -> "pa.RecordBatchReader":
            return self.inputs.query_partitions(query, {table: new}).to_arrow_reader()

        versions = {month: (v, query) for month, v in self.get_month_versions(asset).items()}
        schema = compute_rows([], []).schema
        cache = MonthCache(f"{self._stage_name}.{asset}", schema, ("partition",))
        files = cache.update_rows(self.home.storage, versions, compute_rows, self.scratch_directory)
        return [row for rows in cache.iter_rows(files) for row in rows.to_pylist()]

    def list_added_months(self, asset: str, versions: Mapping[str, object]) -> list[str] | None:
        """Record that `asset` covers the months of `versions`, and return those that it gains.

        Return None if its stored rows cannot be kept, for example because a month has changed.
        Otherwise the stage may call `keep_stored_rows`, and write only the rows that it adds.
        """
        digests = {month: digest_values(self._stage_version, v) for month, v in versions.items()}
        self.month_digests[asset] = digests
        record = self._catalog.get_record(asset, self.partition)
        # The rebuild of a fresh partition was requested explicitly.
        if not record or not record.month_digests or record.inputs in (None, self._fingerprint):
            return None
        added_months = sorted(digests.keys() - record.month_digests.keys())
        file_count = len(record.get_table_files(self.outputs[asset].table.name) or ())
        is_appendable = (
            record.month_digests.items() <= digests.items()
            and len(added_months) <= len(record.month_digests)
            and file_count < MAX_PARTITION_FILES
            and not self._catalog.integrity.find_damage([(asset, self.partition)])
        )
        return added_months if is_appendable else None

    def keep_stored_rows(self, asset: str) -> None:
        """Make the commit append to `asset`. `list_added_months` must have returned a list."""
        self.outputs[asset].base = self._catalog.get_record(asset, self.partition)

    def fetch_artefacts(self, asset: str) -> dict[str, Path]:
        """Return the artefact directory of each upstream partition of `asset`, by partition."""
        if asset not in self._upstream:
            raise ValueError(self._format_undeclared_error(asset))
        return self._catalog.fetch_artefacts(self._upstream[asset])

    def publish_artefact(self, asset: str, directory: Path) -> str:
        """Store `directory` as this partition's immutable artefact of `asset`. Return its key."""
        key = f"artefacts/{asset}/{self.partition}/{digest_directory(directory)}"
        self.home.storage.write_directory(key, directory)
        self.artefact_keys[asset] = key
        return key

    def reject(self, item: str, reason: str) -> None:
        """Record in `rejects` that `item` could not be processed, with `reason`."""
        self.rejects.add_row({"item": item, "reason": reason})

    def add_metadata(self, asset: str, **values: object) -> None:
        """Attach `values` (numbers, text, JSON or `Markdown`) to the materialisation of `asset`."""
        self.metadata[asset].update(values)
