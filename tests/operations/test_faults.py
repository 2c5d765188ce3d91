"""Fault injection (SIGKILL and a full disk), compared with a reference home on the same inputs."""

import json
import os
import random
import shutil
import subprocess
import time
from collections import Counter
from contextlib import suppress
from itertools import count

import psutil
import pytest

from proofloom.corpora.add import add_lean
from proofloom.home import Home
from proofloom.papers.add import add_papers
from proofloom.pipeline.stages import ASSETS
from proofloom.warehouse.catalog import Catalog
from proofloom.warehouse.views import Warehouse
from tests.support.cli import COMMAND
from tests.support.small_inputs import BRIEF_TRAINING, write_inputs

pytestmark = [pytest.mark.operations, pytest.mark.timeout(7200)]

KILL_COUNT = 50
RUN_COMMAND = [*COMMAND, "run", "all"]
#: Suffixes of the timing columns, which differ between runs.
TIMING_SUFFIXES = ("seconds", "per_second")
#: Runs a command with its home on a disk of the given size, and copies the home out afterwards.
SMALL_DISK_SCRIPT = """
size=$1 copy=$2; shift 2
mount -t tmpfs -o size=$size none "$PROOFLOOM_HOME" && cp -a "$copy/." "$PROOFLOOM_HOME" || exit 99
"$@"; code=$?
rm -r "$copy" && cp -a "$PROOFLOOM_HOME" "$copy" && exit $code
"""


def read_asset_rows(directory):
    """Return the multiset of rows of each asset in the home at `directory`, without timings."""
    home = Home.open(directory)
    catalog, rows_by_asset = Catalog(home), {}
    for asset in (asset for asset in ASSETS.values() if asset.table):
        partitions = catalog.list_current_partitions(asset.name)
        with Warehouse(
            home.storage, lambda _, partitions=partitions: partitions, lambda _: []
        ) as warehouse:
            rows = [
                {name: value for name, value in row.items() if not name.endswith(TIMING_SUFFIXES)}
                for row in warehouse.rows(f"SELECT * FROM {asset.table}")
            ]
        rows_by_asset[asset.name] = Counter(
            json.dumps(row, default=str).replace(str(directory), "") for row in rows
        )
    return rows_by_asset


def build_environment(directory):
    return os.environ | {"PROOFLOOM_HOME": str(directory), "PROOFLOOM_TRAINING": BRIEF_TRAINING}


def iter_started_stages(directory, process):
    """Yield each stage's name when it creates its scratch directory, until `process` exits."""

    def list_scratch_entries():
        with suppress(FileNotFoundError):
            return {
                (entry.name, entry.stat().st_ctime_ns)
                for entry in os.scandir(directory / "scratch")
            }
        return set()

    initial_entries, started_names = list_scratch_entries(), set()
    while process.poll() is None:
        for name in {name for name, _ in list_scratch_entries() - initial_entries} - started_names:
            started_names.add(name)
            yield name
        time.sleep(0.005)


class HomePair:
    """A reference home, and a home that receives the same inputs and the injected faults."""

    def __init__(self, directory):
        self.directory, self.reference, self.faulty = (
            directory,
            directory / "reference",
            directory / "faulty",
        )
        self._input_versions, self.new_rows, self.stage_seconds = count(1), None, {}
        self.advance_inputs()
        shutil.rmtree(self.faulty)
        shutil.copytree(self.reference, self.faulty)

    def advance_inputs(self):
        """Register new inputs in both homes, and build only the reference home."""
        project, papers = write_inputs(self.directory, next(self._input_versions))
        for home in map(Home.open, (self.reference, self.faulty)):
            add_lean(home, "tiny", str(project))
            for month, paper in papers.items():
                list(add_papers(home, [paper], month))
        with subprocess.Popen(RUN_COMMAND, env=build_environment(self.reference)) as process:
            starts = [
                (name, time.monotonic()) for name in iter_started_stages(self.reference, process)
            ]
        assert process.returncode == 0
        ends = [*(start for _, start in starts[1:]), time.monotonic()]
        self.stage_seconds = {
            name: end - start for (name, start), end in zip(starts, ends, strict=True)
        }
        self.old_rows, self.new_rows = self.new_rows, read_asset_rows(self.reference)

    def assert_rows_are_old_or_new(self):
        for asset, rows in read_asset_rows(self.faulty).items():
            assert rows in (self.old_rows[asset], self.new_rows[asset]), asset

    def assert_rerun_matches_reference(self):
        subprocess.run(RUN_COMMAND, env=build_environment(self.faulty), check=True)
        assert read_asset_rows(self.faulty) == self.new_rows
        assert not list((self.faulty / "scratch").iterdir())


@pytest.fixture(scope="module")
def home_pair(tmp_path_factory):
    return HomePair(tmp_path_factory.mktemp("faults"))


def kill_process(process):
    """Kill only `process`, and return the command lines of the descendants that outlive it."""
    parent = psutil.Process(process.pid)
    parent.suspend()
    descendants = parent.children(recursive=True)
    process.kill()
    process.wait()
    _, survivors = psutil.wait_procs(descendants, timeout=30)
    return [child.cmdline() for child in survivors if child.status() != psutil.STATUS_ZOMBIE]


def test_fifty_kills_leave_consistent_rows_and_no_process(home_pair):
    generator, kill_counts = random.Random(0), Counter()
    while kill_counts.total() < KILL_COUNT:
        home_pair.advance_inputs()
        attempt_counts = Counter()
        while True:
            process = subprocess.Popen(RUN_COMMAND, env=build_environment(home_pair.faulty))
            if stage := next(iter_started_stages(home_pair.faulty, process), None):
                attempt_counts[stage] += 1
                # The delay grows with each attempt, so that the run eventually progresses.
                max_delay = (
                    home_pair.stage_seconds.get(stage, 0.1) * 1.5 * attempt_counts[stage] ** 2
                )
                with suppress(subprocess.TimeoutExpired):
                    process.wait(generator.uniform(0, max_delay))
            if process.poll() is not None:
                assert process.returncode == 0
                break
            assert kill_process(process) == []
            kill_counts[stage.partition(".")[0]] += 1
            home_pair.assert_rows_are_old_or_new()
            if (
                kill_counts.total() > KILL_COUNT
                and attempt_counts.keys() >= home_pair.stage_seconds.keys()
            ):
                break
        home_pair.assert_rerun_matches_reference()
    print(
        f"{kill_counts.total()} kills, by the stage at which the run resumed: {dict(kill_counts)}"
    )


def test_full_disk_fails_run_with_message_and_without_data_loss(home_pair):
    home_pair.advance_inputs()
    home, copy = home_pair.faulty, home_pair.directory / "copy"
    for free_kib in (0, 40, 100, 200, 300, 400, 600):
        page_count = sum(
            -(-file.stat().st_size // 4096) for file in home.rglob("*") if file.is_file()
        )
        home.rename(copy)
        home.mkdir()
        script = [
            "sh",
            "-c",
            SMALL_DISK_SCRIPT,
            "sh",
            f"{page_count * 4 + free_kib}k",
            copy,
            *RUN_COMMAND,
        ]
        result = subprocess.run(
            ["unshare", "--map-root-user", "--mount", *script],
            env=build_environment(home),
            capture_output=True,
            text=True,
        )
        home.rmdir()
        copy.rename(home)
        assert result.returncode == 1, result.stderr
        assert "disk is full" in result.stderr.splitlines()[-1], result.stderr
        assert "Traceback" not in result.stderr
        home_pair.assert_rows_are_old_or_new()
    home_pair.assert_rerun_matches_reference()
