"""Builds one partition of a stage, and commits it."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from proofloom.core.errors import ProofloomError, translate_disk_full_errors
from proofloom.core.markdown import Markdown, render_preview
from proofloom.core.progress import report_progress
from proofloom.core.storage import Storage
from proofloom.home import Home
from proofloom.pipeline.inputs import InputResolver
from proofloom.pipeline.services import Services
from proofloom.pipeline.stage import Stage
from proofloom.pipeline.stage_context import ProcessLauncher, StageContext, run_process
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.warehouse import delta, engine
from proofloom.warehouse.catalog import Catalog
from proofloom.warehouse.integrity import get_asset_tables
from proofloom.warehouse.materialization_records import (
    MaterializationRecord,
    compute_version,
    list_artefact_files,
    read_record,
    write_record,
)
from proofloom.warehouse.snapshot import FileSizes
from proofloom.warehouse.tables import REJECTS


@dataclass(frozen=True)
class BuildResult:
    record: MaterializationRecord
    metadata: dict[str, object] = field(default_factory=dict)


class CheckFailedError(ProofloomError):
    def __init__(self, asset: str, check: str, failing_rows: Markdown) -> None:
        super().__init__(
            f"{asset} failed the check {check}, and was not committed:\n{failing_rows}"
        )
        self.asset, self.check, self.failing_rows = asset, check, failing_rows


def build_partition(
    home: Home,
    stage: Stage,
    partition: str,
    *,
    reuse: bool = False,
    connection: duckdb.DuckDBPyConnection | None = None,
    launch_process: ProcessLauncher = run_process,
    services: Services | None = None,
) -> dict[str, BuildResult]:
    """Run `stage`, and commit `partition` of each of its assets. Return the results by asset.

    If `reuse` is true, a fresh and undamaged partition is not rebuilt.
    """
    with translate_disk_full_errors(), ExitStack() as stack:
        stack.enter_context(home.storage.hold_lock(f"{stage.name}/{partition}"))
        resolver = InputResolver(Catalog(home), STAGE_BY_ASSET)
        _require_upstream(resolver, stage, partition)
        if reuse and resolver.is_reusable(stage, partition):
            return read_stored_results(resolver.catalog, stage, partition)
        # Computed first, so that an input that changes during the build leaves the result stale.
        fingerprint = resolver.compute_fingerprint(stage, partition)
        scratch_directory = stack.enter_context(_open_scratch_directory(home, stage, partition))
        connection = connection or stack.enter_context(engine.connect_duckdb())
        context = StageContext(
            resolver.get_home(stage, partition),
            resolver.catalog,
            [asset.name for asset in stage.assets],
            partition,
            resolver.resolve_dependencies(stage, partition),
            stage_version=stage.version,
            fingerprint=fingerprint,
            scratch_directory=scratch_directory,
            connection=connection,
            launch_process=launch_process,
            services=services or Services(),
        )
        with report_progress(f"{stage.name} of {partition}"):
            stage.build(context)
        for writer in (*context.outputs.values(), context.rejects):
            writer.close()
        _run_checks(stage, context, connection)
        return _commit_outputs(stage, context, fingerprint)


def read_stored_results(catalog: Catalog, stage: Stage, partition: str) -> dict[str, BuildResult]:
    """Return the stored results of `partition` by asset, or {} unless every asset has one."""
    results = {
        asset.name: BuildResult(record, {"reused": True})
        for asset in stage.assets
        if (record := catalog.get_record(asset.name, partition))
    }
    return results if len(results) == len(stage.assets) else {}


def _require_upstream(resolver: InputResolver, stage: Stage, partition: str) -> None:
    for asset, key, *_ in resolver.list_upstream_partitions(stage, partition):
        if resolver.catalog.get_record(asset, key) is None:
            raise ProofloomError(
                f"{stage.name} needs {asset} for {key}. Materialise that first, or let "
                f"`proofloom run {stage.name}` build all that is missing."
            )


@contextmanager
def _open_scratch_directory(home: Home, stage: Stage, partition: str) -> Iterator[Path]:
    # The name is deterministic, so the next attempt deletes the files of a killed one.
    directory = home.directory / "scratch" / f"{stage.name}.{partition}"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def _run_checks(stage: Stage, context: StageContext, connection: duckdb.DuckDBPyConnection) -> None:
    with connection.cursor() as cursor:
        for writer in context.outputs.values():
            cursor.register(writer.table.name, writer.read_relation(cursor))
        for asset in stage.assets:
            for check in asset.checks:
                failing_rows = cursor.sql(check.query)
                if failing_rows.limit(1).fetchall():
                    raise CheckFailedError(asset.name, check.name, render_preview(failing_rows))


def _commit_outputs(
    stage: Stage, context: StageContext, fingerprint: str
) -> dict[str, BuildResult]:
    storage, partition = context.home.storage, context.partition
    counts_and_hashes = {
        name: writer.count_and_hash_rows() for name, writer in context.outputs.items()
    }
    reject_count, _ = context.rejects.count_and_hash_rows()
    for asset in stage.assets:
        row_counts = {
            table.name: reject_count if table is REJECTS else counts_and_hashes[asset.name][0]
            for table in get_asset_tables(asset.name)
        }
        _mark_pending(storage, asset.name, partition, row_counts)
    table_files: dict[str, dict[str, FileSizes]] = {asset.name: {} for asset in stage.assets}
    old_rejects = delta.load_snapshot(storage, REJECTS)
    if reject_count or (stage.name, partition) in old_rejects.partitions:
        table_files[stage.name][REJECTS.name] = context.rejects.commit_partition(
            storage, stage.name, partition
        )
    if reject_count:
        context.add_metadata(
            stage.name,
            rejected=reject_count,
            rejects=render_preview(context.rejects.read_relation()),
        )
    results = {}
    for asset in stage.assets:
        row_count, content_hash = counts_and_hashes.get(asset.name, (0, ""))
        if writer := context.outputs.get(asset.name):
            table_files[asset.name][writer.table.name] = writer.commit_partition(
                storage, asset.name, partition
            )
            context.add_metadata(asset.name, preview=render_preview(writer.read_relation()))
        artefact = context.artefact_keys.get(asset.name)
        record = MaterializationRecord(
            fingerprint,
            compute_version(content_hash, artefact),
            row_count,
            artefact,
            table_files[asset.name],
            list_artefact_files(storage, artefact) if artefact else None,
            linked_files=context.linked_files.get(asset.name),
            month_digests=context.month_digests.get(asset.name),
            content_hash=content_hash if asset.name in context.month_digests else None,
        )
        results[asset.name] = BuildResult(record, context.metadata[asset.name])
    for name, result in results.items():
        write_record(storage, name, partition, result.record)
    return results


def _mark_pending(storage: Storage, asset: str, partition: str, row_counts: dict[str, int]) -> None:
    """Mark the record as stale, and add the `row_counts` that are about to be committed.

    After a kill between commits, the partition is then neither fresh nor reported as damaged.
    """
    if record := read_record(storage, asset, partition):
        previous_counts = record.pending_rows or {}
        pending = {
            name: sorted({*previous_counts.get(name, ()), count})
            for name, count in row_counts.items()
        }
        write_record(storage, asset, partition, record._replace(inputs=None, pending_rows=pending))
