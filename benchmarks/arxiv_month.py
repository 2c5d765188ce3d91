"""Measures the ingestion of one synthetic month of bulk tars, built from sample documents.

    python benchmarks/arxiv_month.py DIRECTORY [--papers 4000]

DIRECTORY has one document per subdirectory. Documents are sampled by the size of their `.tex` files
according to SIZE_DISTRIBUTION, and each copy gets a unique comment to prevent deduplication. One
paper in 14 is a PDF. Memory is the resident size of the whole process tree.
"""

import argparse
import gzip
import io
import os
import random
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from proofloom.home import Home
from proofloom.pipeline.catalog import open_warehouse

#: The upper bound in kB of each size bucket, and its fraction of the papers.
SIZE_DISTRIBUTION = {60: 0.35, 120: 0.40, 250: 0.20, 500: 0.045, 10_000: 0.005}
FIGURE_BYTES = 100_000
PAPERS_PER_TAR = 1000
TARGET_STATEMENTS = 11_700_000


def add_member(archive, name, data):
    info = tarfile.TarInfo(name)
    info.size = len(data)
    archive.addfile(info, io.BytesIO(data))


def compress_members(files, with_end_marker):
    """Return `files` as a gzipped tar fragment.

    gzip streams can be concatenated, so the files that copies share are compressed only once.
    """
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            add_member(archive, name, data)
        unterminated_tar = buffer.getvalue()
    return gzip.compress(buffer.getvalue() if with_end_marker else unterminated_tar)


def build_bulk_tars(directory, paper_count, output_directory):
    generator = random.Random(0)
    buckets = {bound: [] for bound in SIZE_DISTRIBUTION}
    for document in sorted(path for path in directory.iterdir() if path.is_dir()):
        paths = sorted(path for path in document.rglob("*") if path.is_file())
        files = {str(path.relative_to(document)): path.read_bytes() for path in paths}
        size = sum(len(data) for name, data in files.items() if name.endswith(".tex"))
        shared_data = compress_members(
            files | {"figure.png": generator.randbytes(FIGURE_BYTES)}, with_end_marker=False
        )
        buckets[min(bound for bound in SIZE_DISTRIBUTION if size < bound * 1000)].append(
            (size, shared_data)
        )
    bounds = [bound for bound in SIZE_DISTRIBUTION if buckets[bound]]
    tars, total_bytes = [], 0
    for start in range(0, paper_count, PAPERS_PER_TAR):
        tars.append(output_directory / f"arXiv_src_2401_{len(tars) + 1:03}.tar")
        with tarfile.open(tars[-1], "w") as archive:
            for number in range(start, min(paper_count, start + PAPERS_PER_TAR)):
                name = f"2401/2401.{number:05}"
                if number % 14 == 13:
                    add_member(archive, f"{name}.pdf", b"%PDF-1.5" + bytes(FIGURE_BYTES))
                    continue
                (bound,) = generator.choices(bounds, [SIZE_DISTRIBUTION[bound] for bound in bounds])
                size, shared_data = generator.choice(buckets[bound])
                unique_data = compress_members(
                    {"copy.txt": f"% {name}".encode()}, with_end_marker=True
                )
                add_member(archive, f"{name}.gz", shared_data + unique_data)
                total_bytes += size
    return tars, total_bytes


def measure_command(arguments, home):
    def get_cpu_seconds():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    cpu_before, start_time, peak_bytes = get_cpu_seconds(), time.monotonic(), 0
    command = [sys.executable, "-m", "proofloom", *map(str, arguments)]
    with subprocess.Popen(
        command, env=os.environ | {"PROOFLOOM_HOME": str(home)}, stderr=subprocess.PIPE
    ) as process:
        root = psutil.Process(process.pid)
        while True:
            with suppress(psutil.Error):
                tree = [root, *root.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in tree))
            with suppress(subprocess.TimeoutExpired):
                _, log = process.communicate(timeout=0.2)
                break
    if process.returncode:
        sys.exit(log.decode())
    durations = get_cpu_seconds() - cpu_before, time.monotonic() - start_time
    print(
        f"{arguments[0]}: {durations[0]:.0f} s CPU, {durations[1]:.0f} s wall, "
        f"peak {peak_bytes / 1e6:.0f} MB"
    )
    return durations


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--papers", type=int, default=4000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        tars, size = build_bulk_tars(options.directory, options.papers, Path(temporary_directory))
        print(
            f"{size / 1e6:.0f} MB of .tex in {sum(tar.stat().st_size for tar in tars) / 1e6:.0f} MB"
        )
        home = Path(temporary_directory, "home")
        durations = [
            measure_command(["add", "papers", *tars], home),
            measure_command(["run", "informal_edges"], home),
        ]
        with open_warehouse(Home.open(home)) as warehouse:
            views = ("papers", "statements", "informal_edges", "citations")
            row_counts = {
                view: warehouse.execute(f"SELECT count(*) FROM {view}").fetchone()[0]
                for view in views
            }
    print(row_counts)
    for clock, seconds in zip(("CPU", "wall"), map(sum, zip(*durations, strict=True)), strict=True):
        hours = seconds * TARGET_STATEMENTS / row_counts["statements"] / 3600
        print(
            f"{clock}: {row_counts['papers'] / seconds:.1f} papers/s; "
            f"11.7M statements in {hours:.1f} h"
        )


if __name__ == "__main__":
    main()
