"""Both storage backends, with a real S3 server. Separate homes simulate separate machines."""

import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from threading import Barrier

import duckdb
import pyarrow as pa
import pytest

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError
from proofloom.core.storage import Storage, workspace
from proofloom.home import Home
from proofloom.pipeline.upkeep.prune import prune_storage
from proofloom.warehouse import delta
from proofloom.warehouse.corpus_registry import Revision, list_revisions, register_revision
from proofloom.warehouse.partition_ref import PartitionRef
from proofloom.warehouse.tables import REJECTS, TABLES
from proofloom.warehouse.views import Warehouse
from tests.support.object_store import KEY_ID, SECRET

LOCK_HOLDER_SCRIPT = """
from proofloom.home import Home
storage = Home.open().storage
with storage.hold_lock("key"):
    print("held", flush=True)
    input()
    storage.write("written", b"by the first holder")
"""


def open_from_other_machine(home, name="other"):
    """Return the storage of `home`, opened with a separate local cache directory."""
    settings = home.settings.model_copy(update={"storage": home.storage.url})
    return replace(home, directory=home.directory.with_name(name), settings=settings).storage


def read_files(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {file.relative_to(directory).as_posix(): file.read_bytes() for file in files}


def test_keys_are_written_listed_and_deleted(any_home):
    storage = any_home.storage
    for key in ("a/é x%20#a", "a/b/c", "ab", "a/empty"):
        storage.write(key, b"" if "empty" in key else b"123")
    assert storage.list_relative_keys("a") == ["b/c", "empty", "é x%20#a"]
    assert (storage.read("a/é x%20#a"), storage.read("a/empty")) == (b"123", b"")
    assert storage.read("missing") is None
    assert [storage.exists(key) for key in ("ab", "a", "missing")] == [True, False, False]
    [entry] = storage.list_entries("a/b")
    assert entry[:2] == ("a/b/c", 3)
    assert abs((datetime.now(UTC) - entry.modified_at).total_seconds()) < 300
    for key in ("a", "missing"):
        storage.delete(key)
    assert sorted(entry.key for entry in storage.list_entries()) == ["ab", "format.json"]
    assert pickle.loads(pickle.dumps(storage)).read("ab") == b"123"


def test_fetch_reflects_writes_and_deletes_from_another_machine(any_home):
    storage, other = any_home.storage, open_from_other_machine(any_home)
    assert not storage.fetch("directory").exists()
    for text in (b"one", b"two"):
        other.write("directory/deep/file", text)
        assert storage.fetch("directory/deep/file").read_bytes() == text
    other.write("directory/kept", b"kept")
    unchanged_status = (storage.fetch("directory") / "kept").stat()
    other.delete("directory/deep/file")
    other.write("directory/new", b"new")
    assert read_files(storage.fetch("directory")) == {"kept": b"kept", "new": b"new"}
    assert storage.fetch("directory/kept").stat().st_ino == unchanged_status.st_ino
    for location in (storage.fetch("directory"), other.get_url("directory")):
        assert storage.get_key(location) == "directory"
    other.delete("directory")
    assert not storage.fetch("directory").exists()


def test_multipart_upload_round_trips_and_is_downloaded_once(s3_home, tmp_path):
    data = bytes(range(256)) * 50_000
    (tmp_path / "large").write_bytes(data)
    s3_home.storage.write("large", tmp_path / "large")
    first = s3_home.storage.fetch("large").stat()
    assert s3_home.storage.fetch("large").read_bytes() == data
    assert s3_home.storage.fetch("large").stat().st_ino == first.st_ino


def test_cache_over_size_limit_is_evicted_only_when_unused(s3_home, monkeypatch):
    def fetch_in_subprocess(*keys):
        script = "from proofloom.home import Home; "
        script += f"Home.open().storage.fetch_immutable_files({keys})"
        subprocess.run([sys.executable, "-c", script], check=True)
        return sorted(path.name for path in s3_home.directory.glob("copies/*/files/*"))

    monkeypatch.setenv("PROOFLOOM_S3__COPIES_GB", "0.000001")
    for key in "abc":
        s3_home.storage.write(key, bytes(600))
    assert fetch_in_subprocess("a") == ["a"]
    assert fetch_in_subprocess("b") == ["a", "b"]
    assert fetch_in_subprocess("c") == ["b", "c"]
    s3_home.storage.fetch("a")
    assert fetch_in_subprocess("b") == ["a", "b", "c"]


def test_concurrent_updates_and_locked_writes_lose_no_increment(any_home):
    def increment_counters(storage):
        for _ in range(8):
            storage.update_json("updated", lambda old: (old or 0) + 1)
            with storage.hold_lock("locked"):
                storage.write_json("locked", (storage.read_json("locked") or 0) + 1)

    with ThreadPoolExecutor(4) as threads:
        list(
            threads.map(
                increment_counters,
                [open_from_other_machine(any_home, f"machine{n}") for n in range(4)],
            )
        )
    assert [any_home.storage.read_json(key) for key in ("updated", "locked")] == [32, 32]


@pytest.fixture
def lock_holder(s3_home, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_S3__LEASE_SECONDS", "2")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-c", LOCK_HOLDER_SCRIPT], text=True, **pipes
    ) as process:
        assert process.stdout.readline() == "held\n"
        yield process
        process.kill()


def test_lock_is_released_only_after_holder_is_killed(s3_home, lock_holder):
    def acquire_lock():
        with s3_home.storage.hold_lock("key"):
            return True

    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(acquire_lock)
        time.sleep(5)
        was_blocked = not future.done()
        lock_holder.kill()
    assert was_blocked and future.result()


def test_write_fails_after_lease_expires(s3_home, lock_holder):
    lock_holder.send_signal(signal.SIGSTOP)
    with s3_home.storage.hold_lock("key"):
        lock_holder.send_signal(signal.SIGCONT)
        assert "another process acquired it" in lock_holder.communicate("\n")[1]
        s3_home.storage.verify_locks()
    assert not s3_home.storage.exists("written")


def test_workspace_is_restored_on_another_machine(s3_home, monkeypatch):
    monkeypatch.setattr(workspace, "SAVE_INTERVAL_SECONDS", 0.05)
    with s3_home.storage.open_workspace("job") as directory:
        (directory / "saves").mkdir()
        (directory / "saves" / "1").write_bytes(b"weights")
        for _ in range(600):
            with open_from_other_machine(s3_home).open_workspace("job") as resumed:
                if (restored_files := read_files(resumed)) == read_files(directory):
                    break
            time.sleep(0.05)
        assert restored_files == {"saves/1": b"weights"}
    assert not directory.exists()


def write_rejects(storage, partition, **columns):
    rows = pa.table(columns | {"asset": ["papers"], "partition": [partition]})
    delta.replace_partition(storage, REJECTS, "papers", partition, rows.to_reader())


def read_rejects(storage, *partitions):
    def list_partitions(table):
        return [PartitionRef("papers", partition) for partition in partitions]

    with Warehouse(storage, list_partitions, list_partitions) as warehouse:
        return warehouse.execute("SELECT item, reason FROM rejects ORDER BY item").fetchall()


def test_concurrent_commits_to_one_table_all_succeed(any_home):
    def write_partition(name):
        storage = open_from_other_machine(any_home, name)
        for iteration in range(3):
            write_rejects(storage, name, item=[name], reason=[str(iteration)])

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write_partition, "abcd"))
    assert read_rejects(any_home.storage, *"abcd") == [(name, "2") for name in "abcd"]


def test_concurrent_table_creation_and_column_addition_succeed(tmp_path):
    barrier = Barrier(4, timeout=120)

    def write_partition(storage, name):
        for columns in ({"item": [name]}, {"item": [name], "reason": ["wider"]}):
            barrier.wait()
            try:
                write_rejects(storage, name, **columns)
            except Exception:
                barrier.abort()
                raise

    with ThreadPoolExecutor(4) as threads:
        for storage in (Storage(str(tmp_path / str(iteration))) for iteration in range(8)):
            list(threads.map(write_partition, [storage] * 4, "abcd"))
            assert read_rejects(storage, *"abcd") == [(name, "wider") for name in "abcd"]


def test_concurrent_registrations_keep_all_revisions(any_home):
    def add_revision(name):
        revision = Revision(corpus="lib", revision=name, kind="lake", shards=())
        register_revision(open_from_other_machine(any_home, name), revision)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(add_revision, "abcdefgh"))
    assert sorted(r.revision for r in list_revisions(any_home.storage, "lib")) == [*"abcdefgh"]


def test_only_tables_referenced_by_query_are_downloaded(s3_home):
    write_rejects(s3_home.storage, "a", item=["a"], reason=["why"])

    def list_partitions(table):
        return [PartitionRef("papers", "a")]

    with Warehouse(s3_home.storage, list_partitions, list_partitions) as warehouse:
        assert {name for (name,) in warehouse.execute("SHOW TABLES").fetchall()} == set(TABLES)
        assert not list(s3_home.directory.rglob("*.parquet"))
        with pytest.raises(duckdb.Error, match="name it in the query"):
            warehouse.execute("FROM query_table(?)", "rejects").fetchall()
        assert warehouse.execute("SELECT reason FROM rejects").fetchall() == [("why",)]


def test_prune_deletes_superseded_files_in_bucket(s3_home):
    for reason in ("old", "new"):
        write_rejects(s3_home.storage, "a", item=["a"], reason=[reason])
    assert [pruned.files for pruned in prune_storage(s3_home, 0)] == [1, 0]
    assert read_rejects(s3_home.storage, "a") == [("a", "new")]


def test_added_column_is_null_in_older_files(home):
    assert [column.name for column in TABLES["rejects"].stored_columns] == ["item", "reason"]
    write_rejects(home.storage, "old", reason=["first"])
    assert read_rejects(home.storage, "old") == [(None, "first")]
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda n: write_rejects(home.storage, n, item=[n], reason=["new"]), "abc"))
    assert read_rejects(home.storage, "old", "a") == [("a", "new"), (None, "first")]
    assert read_rejects(home.storage, "old") == [(None, "first")]


@pytest.mark.parametrize(
    ("name", "value", "error_type", "message"),
    [
        (
            "S3__SECRET_ACCESS_KEY",
            f"{SECRET}-wrong",
            EnvironmentSetupError,
            "credentials were rejected",
        ),
        ("STORAGE", f"s3://{KEY_ID}:{SECRET}@bucket/x", InvalidInputError, "not in its URL"),
        ("STORAGE", "s3:///x", InvalidInputError, "s3://BUCKET/PREFIX"),
        ("STORAGE", f"gs://{KEY_ID}:{SECRET}@bucket", InvalidInputError, "not gs://"),
        ("S3__ENDPOINT", f"http://{KEY_ID}:{SECRET}@127.0.0.1", InvalidInputError, "s3.endpoint"),
        ("S3__SECRET_ACCESS_KEY", "", InvalidInputError, "Set both"),
    ],
)
def test_invalid_setting_error_omits_credentials(
    s3_home, monkeypatch, name, value, error_type, message
):
    monkeypatch.setenv(f"PROOFLOOM_{name}", value)
    with pytest.raises(error_type, match=message) as caught:
        Home.open().storage.read("key")
    output = f"{caught.value} {s3_home!r} {s3_home.settings.model_dump_json()}"
    assert KEY_ID not in output and SECRET not in output
