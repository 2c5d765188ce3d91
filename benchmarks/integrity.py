"""Times the commands that plan and check stored data, on a new home with many one-row partitions.

python -m benchmarks.integrity HOME_DIRECTORY MONTH_COUNT SHARD_COUNT
"""

import os
import resource
import subprocess
import sys
from pathlib import Path

import duckdb

from benchmarks.synthetic_tables import store_partitions
from proofloom.home import Home
from proofloom.papers.months import list_months_between
from proofloom.pipeline.inputs import InputResolver
from proofloom.pipeline.stage import Asset
from proofloom.pipeline.stages import STAGE_BY_ASSET, STAGES
from proofloom.warehouse.asset_layouts import Scope
from proofloom.warehouse.catalog import Catalog
from proofloom.warehouse.corpus_registry import Revision, register_revision
from proofloom.warehouse.materialization_records import (
    MaterializationRecord,
    list_artefact_files,
    read_record,
    write_record,
)

COMMANDS = (
    ["status"],
    ["run", "month_index"],
    ["sql", "SELECT count(*) FROM statements"],
    ["sql", "SELECT count(*) FROM declarations"],
)
FILES_PER_INDEX = 25
REPETITIONS = 3


def store_asset(home: Home, asset: Asset, partitions: list[str]) -> None:
    """Store one row or index directory for each of `partitions`."""
    if asset.table:
        query = 'SELECT unnest(?) AS "partition"'
        store_partitions(home, asset.name, duckdb.sql(query, params=[partitions]))
        return
    for partition in partitions:
        key = f"artefacts/{asset.name}/{partition}/0"
        for index in range(FILES_PER_INDEX):
            home.storage.write(f"{key}/{index}", b"0")
        files = list_artefact_files(home.storage, key)
        record = MaterializationRecord("", partition, 0, key, {}, files)
        write_record(home.storage, asset.name, partition, record)


def populate_home(home: Home, month_count: int, shard_count: int) -> None:
    shards = [f"library.Module{index}.0" for index in range(shard_count)]
    revision = Revision(corpus="library", revision="0", kind="core", shards=tuple(shards))
    register_revision(home.storage, revision)
    partitions = {
        Scope.MONTH: (list_months_between(None, "2026-12") or [])[:month_count],
        Scope.SHARD: shards,
        Scope.REVISION: [revision.key],
    }
    for stage in (stage for stage in STAGES if stage.scope in partitions):
        resolver = InputResolver(Catalog(home), STAGE_BY_ASSET)
        for asset in stage.assets:
            store_asset(home, asset, partitions[stage.scope])
            for key in partitions[stage.scope]:
                record = read_record(home.storage, asset.name, key)
                fresh = record._replace(inputs=resolver.compute_fingerprint(stage, key))
                write_record(home.storage, asset.name, key, fresh)


def measure_cpu_seconds(directory: Path, arguments: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"PROOFLOOM_HOME": str(directory)}
    command = [sys.executable, "-m", "proofloom", *arguments]
    subprocess.run(command, env=environment, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    directory = Path(sys.argv[1])
    directory.mkdir()
    populate_home(Home.open(directory), int(sys.argv[2]), int(sys.argv[3]))
    for arguments in COMMANDS:
        seconds = min(measure_cpu_seconds(directory, arguments) for _ in range(REPETITIONS))
        print(f"{' '.join(arguments)}: {seconds:.2f} CPU seconds")


if __name__ == "__main__":
    main()
