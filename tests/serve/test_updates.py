"""Tests of serving while the warehouse changes."""

import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proofloom.core.errors import DamagedDataError, InvalidInputError
from proofloom.home import Home
from proofloom.papers.add import add_papers
from proofloom.serve.errors import IndexUnavailableError, NotFoundError
from proofloom.serve.lookup.key_value_table import KeyValueTable, write_index, write_segment
from proofloom.serve.lookup.snapshot import MANIFEST_FILE_NAME, get_lookup_directory
from proofloom.serve.lookup.update import update_lookup_tables
from proofloom.serve.parameters import (
    BridgeParameters,
    ExampleParameters,
    SearchParameters,
    TraversalParameters,
)
from proofloom.serve.service import GraphService
from proofloom.warehouse.catalog import Catalog
from tests.search.library import add_library, make_declaration
from tests.support.papers import materialize_assets, write_paper
from tests.support.served import ARXIV_ID, COMMAND, overwrite_partition, start_server_process

NEW_LEMMA = r"\begin{lemma}\label{new} Every tangled skein has a loose end. \end{lemma}"


@pytest.fixture
def copied_home(served_home, tmp_path):
    return Home.open(shutil.copytree(served_home.directory, tmp_path / "copy"))


@pytest.mark.operations
def test_server_reloads_rewritten_month_and_sigkill_leaves_no_child_process(copied_home, tmp_path):
    def rewrite_month():
        list(add_papers(copied_home, [write_paper(tmp_path / ARXIV_ID, NEW_LEMMA)], None))
        materialize_assets(copied_home, "search")

    with (
        start_server_process(copied_home) as (process, url),
        httpx.Client(base_url=url, timeout=60) as client,
        ThreadPoolExecutor() as pool,
    ):
        rewrite_future, best_id = pool.submit(rewrite_month), None
        deadline = time.monotonic() + 120
        while best_id != f"{ARXIV_ID}@new":
            assert time.monotonic() < deadline
            assert not (rewrite_future.done() and rewrite_future.exception())
            response = client.get("/graph/embedding", params={"query": "a loose end of a skein"})
            best_id = response.raise_for_status().json()["results"][0]["statement_id"]
            client.get("/graph/statement/notes@cor:order?direction=both").raise_for_status()
            time.sleep(0.3)
        assert client.get(f"/graph/statement/{ARXIV_ID}@lem:comm").status_code == 404
        # The cross-paper edges were not rebuilt, and still refer to the removed statement.
        edges = client.get("/graph/statement/notes@cor:order").json()["edges"]
        assert [edge["dep_id"] for edge in edges] == ["notes@lem:length"]
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        _, survivors = psutil.wait_procs(children, timeout=30)
        assert [child for child in survivors if child.status() != psutil.STATUS_ZOMBIE] == []


def test_update_extracts_only_changed_tables_and_keeps_open_snapshot_valid(copied_home):
    service = GraphService.open(copied_home)
    before = set(get_lookup_directory(copied_home).glob("*.arrow"))
    overwrite_partition(
        copied_home, "bridge_edges", "all", "FROM bridge_edges WHERE verdict = 'exact'"
    )
    update_lookup_tables(copied_home)
    after = set(get_lookup_directory(copied_home).glob("*.arrow"))
    for changed in (before - after, after - before):
        assert {file.name.split("-")[0] for file in changed} == {"bridge", "counterparts"}
    assert len(service.list_bridge_matches(BridgeParameters()).matches) > 1
    service.refresh()
    assert service.list_bridge_matches(BridgeParameters()).total == 1


def test_lookup_manifest_of_previous_version_is_replaced(home):
    directory = get_lookup_directory(home)
    directory.mkdir(parents=True)
    manifest = '{"shelves": {"nodes": ["nodes-old.arrow"]}, "corpora": {}, "index": null}'
    (directory / "listing.json").write_text(manifest)
    (directory / "nodes-old.arrow").touch()
    assert GraphService.open(home).get_sources().statements == 0
    assert not (directory / "nodes-old.arrow").exists()


def test_service_handles_empty_home_and_graph_without_index(home):
    service = GraphService.open(home)
    assert (service.get_sources().corpora, service.get_sources().searchable) == ([], False)
    assert (
        service.list_bridge_matches(BridgeParameters()).total
        == service.list_examples(ExampleParameters()).total
        == 0
    )
    with pytest.raises(NotFoundError):
        service.get_neighbourhood("a", TraversalParameters())
    add_library(home, "one", [make_declaration(n, "M", ": p", refs=["b", "c"]) for n in "abc"])
    add_library(home, "two", [make_declaration("c", "N", ": p")])
    materialize_assets(home, "formal_edges")
    [shard, _] = Catalog(home).list_current_partitions("formal_edges")
    select_clause = "SELECT * REPLACE ('proof' AS edge_type, dep_name = 'c' AS written)"
    overwrite_partition(
        home, "formal_edges", shard.partition, f"{select_clause} FROM formal_references"
    )
    update_lookup_tables(home)
    service.refresh()
    all_edges = service.get_neighbourhood("a", TraversalParameters()).edges
    assert [(edge.dep_id, edge.written) for edge in all_edges] == [
        ("one:c", True),
        ("one:b", False),
    ]
    assert service.get_neighbourhood("a", TraversalParameters(written=True)).edges == all_edges[:1]
    cycle = service.get_neighbourhood("one:b", TraversalParameters(direction="both", depth=5))
    assert (len(cycle.nodes), len(cycle.edges)) == (3, 4)
    with pytest.raises(InvalidInputError, match="one:c, two:c"):
        service.get_neighbourhood("c", TraversalParameters())
    with pytest.raises(IndexUnavailableError, match="proofloom run search"):
        service.search(SearchParameters(query="a"))


@settings(max_examples=30)
@given(st.lists(st.lists(st.sampled_from(["", "a", "a\0", "∀", *map(str, range(6))])), max_size=3))
def test_key_value_table_returns_rows_of_key_in_insertion_order(tmp_path_factory, segment_keys):
    directory = tmp_path_factory.mktemp("table")
    paths = [directory / f"{number}.arrow" for number in range(len(segment_keys))]
    all_keys = [key for keys in segment_keys for key in keys]
    indices = iter(range(len(all_keys)))
    for path, keys in zip(paths, segment_keys, strict=True):
        columns = pa.array(keys, pa.string()), pa.array([next(indices) for _ in keys], pa.int64())
        write_segment(path, pa.table(columns, names=["key", "index"]).to_reader(3))
    write_index(directory / "directory.npy", paths)
    table = KeyValueTable(directory / "directory.npy", paths)
    for key in {*all_keys, "absent"}:
        rows = table.get_rows(key)
        actual = rows["index"].to_pylist() if rows else []
        assert actual == [index for index, other in enumerate(all_keys) if other == key]


@pytest.mark.parametrize("pattern", ["*.arrow", "*.npy"])
def test_truncated_lookup_file_is_reported_with_its_remedy(copied_home, pattern):
    update_lookup_tables(copied_home)
    for file in get_lookup_directory(copied_home).glob(pattern):
        os.truncate(file, 20)
    with pytest.raises(DamagedDataError, match="Delete that directory"):
        GraphService.open(copied_home)
    shutil.rmtree(get_lookup_directory(copied_home))
    assert GraphService.open(copied_home).get_sources()


@contextmanager
def spawn_server(home):
    """Yield the process of `serve` and its only worker, as soon as that worker exists."""

    def find_worker():
        children = sorted(psutil.Process(process.pid).children(), key=lambda child: child.pid)
        workers = [child for child in children if "spawn_main" in " ".join(child.cmdline())]
        # The updater is spawned first.
        return workers[-1] if len(workers) == 2 else None

    with subprocess.Popen(
        [*COMMAND, "serve", "--port", "0", "--workers", "1"],
        env=os.environ | {"PROOFLOOM_HOME": str(home.directory)},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            while not (worker := find_worker()):
                assert process.poll() is None
                time.sleep(0.02)
            yield process, worker
        finally:
            process.kill()


def test_server_exits_1_when_a_worker_is_killed_during_startup(copied_home):
    with spawn_server(copied_home) as (process, worker):
        worker.kill()
        _, stderr = process.communicate(timeout=120)
    assert process.returncode == 1
    assert "exited with code -9 on start" in stderr


def test_interrupt_during_worker_imports_prints_no_traceback(copied_home):
    with spawn_server(copied_home) as (process, worker):
        while not any("_asyncio" in mapping.path for mapping in worker.memory_maps()):
            time.sleep(0.005)
        os.killpg(process.pid, signal.SIGINT)
        _, stderr = process.communicate(timeout=120)
    assert process.returncode == 0 and "Traceback" not in stderr


@pytest.mark.operations
def test_sigterm_ends_a_worker_that_is_loading(copied_home):
    with spawn_server(copied_home) as (process, worker):
        # The parent has finished with the manifest, and the worker blocks when it reads it.
        manifest = get_lookup_directory(copied_home) / MANIFEST_FILE_NAME
        manifest.unlink()
        os.mkfifo(manifest)
        with manifest.open("r+b", buffering=0):
            while manifest not in map(Path.resolve, Path(f"/proc/{worker.pid}/fd").iterdir()):
                time.sleep(0.02)
            process.terminate()
            process.communicate(timeout=60)
    assert process.returncode == 0 and not worker.is_running()
