"""Measure the throughput and latency of `proofloom serve` on PROOFLOOM_HOME, which this modifies.

    python benchmarks/serving.py [QUERIES.jsonl...] [--seconds 60] [--clients 16] [--month M]

First, one client requests statements with their neighbours; the baseline is the same look-up in the
views. Then the clients search with distinct queries: those in the files, and the first words of
docstrings. Concurrently, a paper is added to a month, which `proofloom run` rewrites.
"""

import argparse
import json
import os
import random
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote, urlencode

import numpy as np
import psutil
import tenacity

from proofloom.corpora.graph.traversal import traverse_graph
from proofloom.home import Home
from proofloom.pipeline.catalog import open_warehouse

COMMAND = [sys.executable, "-m", "proofloom"]
LOOKUP_COUNT, HUB_COUNT, DOCSTRING_QUERIES_PER_SECOND = 1000, 20, 200
PAPER_TEMPLATE = r"""\documentclass{article}\newtheorem{lemma}{Lemma}\begin{document}
\begin{lemma}Every tangled skein of colour %s has a loose end.\end{lemma}\end{document}"""


def send_request(connection: HTTPConnection, path: str) -> tuple[int, bytes, float]:
    """GET `path`, and return the status code, the body and the latency in seconds."""
    start = time.perf_counter()
    connection.request("GET", path)
    response = connection.getresponse()
    return response.status, response.read(), time.perf_counter() - start


@contextmanager
def start_server(*options: str) -> Iterator[tuple[psutil.Process, int]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = psutil.Popen([*COMMAND, "serve", "--port", str(port), *options])
    try:
        retry_condition = tenacity.retry_if_exception_type(ConnectionRefusedError)
        for attempt in tenacity.Retrying(retry=retry_condition, wait=tenacity.wait_fixed(0.2)):
            with attempt:
                assert server.poll() is None, "The server exited"
                send_request(HTTPConnection("127.0.0.1", port), "/graph/sources")
        yield server, port
    finally:
        server.terminate()
        server.wait()


def get_cpu_seconds(server: psutil.Process) -> float:
    return sum(sum(p.cpu_times()[:2]) for p in (server, *server.children(recursive=True)))


def format_latencies(seconds: list[float]) -> str:
    median, p95, maximum = np.percentile(seconds, [50, 95, 100]) * 1000
    return f"median {median:.1f} ms, 95th percentile {p95:.1f} ms, max {maximum:.0f} ms"


def measure_lookups(home: Home, port: int) -> None:
    sample_query = f"SELECT id FROM {{}} ORDER BY md5(id) LIMIT {LOOKUP_COUNT}"
    hub_query = f"""
        SELECT id FROM declarations JOIN (
            SELECT dep_name AS name, count(*) AS n FROM formal_references GROUP BY ALL
        ) USING (name) ORDER BY n DESC LIMIT {HUB_COUNT}
    """
    with open_warehouse(home) as warehouse:
        groups = {
            name: [row["id"] for row in warehouse.rows(query)]
            for name, query in {
                "declarations": sample_query.format("declarations"),
                "statements": sample_query.format("statements"),
                "hubs": hub_query,
            }.items()
        }
        baseline = []
        for id_ in groups["declarations"][:3]:
            start = time.perf_counter()
            list(traverse_graph(warehouse, id_))
            list(traverse_graph(warehouse, id_, dependents=True))
            baseline.append(time.perf_counter() - start)
    connection = HTTPConnection("127.0.0.1", port)
    for name, ids in groups.items():
        offsets = range(0, 5000, 500) if name == "hubs" else [0]
        paths = (f"{quote(i, safe='')}?direction=both&offset={o}" for o in offsets for i in ids)
        if responses := [send_request(connection, f"/graph/statement/{path}") for path in paths]:
            assert {status for status, _, _ in responses} == {200}
            latencies = [seconds for _, _, seconds in responses]
            print(f"{len(responses)} {name}: {format_latencies(latencies)}")
    if baseline:
        print(f"{len(baseline)} declarations from the views (`deps`): {format_latencies(baseline)}")


def load_distinct_queries(home: Home, files: list[Path], seconds: int) -> list[str]:
    file_queries = {json.loads(line)["query"] for f in files for line in f.read_text().splitlines()}
    docstring_query = f"""
        SELECT DISTINCT array_to_string(string_split(docstring, ' ')[:12], ' ') AS query
        FROM declarations WHERE docstring IS NOT NULL
        ORDER BY md5(query) LIMIT {DOCSTRING_QUERIES_PER_SECOND * seconds}
    """
    with open_warehouse(home) as warehouse:
        queries = sorted(
            filter(str.strip, file_queries | {r["query"] for r in warehouse.rows(docstring_query)})
        )
    random.Random(0).shuffle(queries)
    return queries


def rewrite_month(home: Home, month: str, port: int) -> str:
    start, marker = time.monotonic(), uuid.uuid4().hex
    paper = home.directory / "skein.tex"
    paper.write_text(PAPER_TEMPLATE % marker)
    for arguments in (["add", "papers", paper, "--month", month], ["run", "search"]):
        subprocess.run([*COMMAND, *arguments], check=True, capture_output=True)
    write_end_time = time.monotonic()
    path = f"/graph/embedding?{urlencode({'query': f'tangled skein of colour {marker}'})}"
    while marker.encode() not in send_request(HTTPConnection("127.0.0.1", port), path)[1]:
        assert time.monotonic() < write_end_time + 120, (
            "The new paper was not searchable after 120 s"
        )
        time.sleep(0.5)
    delay = time.monotonic() - write_end_time
    return f"rewritten in {write_end_time - start:.0f} s, and searchable {delay:.1f} s later"


def measure_search_load(
    home: Home, server: psutil.Process, port: int, arguments: argparse.Namespace
) -> None:
    queries = load_distinct_queries(home, arguments.files, arguments.seconds)
    paths = iter([f"/graph/embedding?{urlencode({'query': query})}" for query in queries])

    def run_client(_: int) -> list[tuple[bool, float, float]]:
        connection, samples = HTTPConnection("127.0.0.1", port), []
        while time.monotonic() < start + arguments.seconds:
            status, body, seconds = send_request(connection, next(paths))
            samples.append(
                (status == 200 and b'"results"' in body, seconds, time.monotonic() - start)
            )
        return samples

    with ThreadPoolExecutor(arguments.clients + 1) as pool:
        start, server_cpu, client_cpu = (
            time.monotonic(),
            get_cpu_seconds(server),
            time.process_time(),
        )
        start_cpu_times, start_child_cpu = psutil.cpu_times(), sum(os.times()[2:4])
        writer = pool.submit(rewrite_month, home, arguments.month, port)
        samples = [
            sample
            for client_samples in pool.map(run_client, range(arguments.clients))
            for sample in client_samples
        ]
        server_cpu, client_cpu = (
            get_cpu_seconds(server) - server_cpu,
            time.process_time() - client_cpu,
        )
        writer_cpu, end_cpu_times = sum(os.times()[2:4]) - start_child_cpu, psutil.cpu_times()
        total_cpu = (
            end_cpu_times.user
            + end_cpu_times.nice
            + end_cpu_times.system
            - start_cpu_times.user
            - start_cpu_times.nice
            - start_cpu_times.system
        )
        cpu_by_process = {"server": server_cpu, "clients": client_cpu, "writer": writer_cpu}
        cpu_by_process |= {
            "other programs": total_cpu - sum(cpu_by_process.values()),
            "idle": end_cpu_times.idle - start_cpu_times.idle,
        }
    successes, seconds, end_times = zip(*samples, strict=True)
    min_rate = np.histogram(end_times, np.arange(0, arguments.seconds + 1, 5))[0].min() / 5
    print(
        f"{len(samples)} searches, {successes.count(False)} errors: "
        f"{len(samples) / max(end_times):.0f} per second"
    )
    print(
        f"  in the slowest 5 seconds, {min_rate:.0f} per second; {format_latencies(list(seconds))}"
    )
    print(
        "  cores:",
        ", ".join(f"{name} {s / max(end_times):.2f}" for name, s in cpu_by_process.items()),
    )
    server_cpu, client_cpu = 1000 * server_cpu / len(samples), 1000 * client_cpu / len(samples)
    print(f"  CPU per search: server {server_cpu:.1f} ms, clients {client_cpu:.1f} ms")
    print(f"  {arguments.month} was {writer.result()}")
    memory = sum(p.memory_full_info().pss for p in (server, *server.children(recursive=True)))
    print(f"  the server's processes use {memory / 1e9:.1f} GB, mapped files included")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--seconds", type=int, default=60, help="0 for the look-ups alone")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--month", default="1991-08")
    arguments, home = parser.parse_args(), Home.open()
    start = time.monotonic()
    with start_server() as (server, port):
        print(
            f"Started in {time.monotonic() - start:.1f} s ({get_cpu_seconds(server):.1f} s of CPU)"
        )
        measure_lookups(home, port)
        if arguments.seconds:
            measure_search_load(home, server, port, arguments)


if __name__ == "__main__":
    main()
