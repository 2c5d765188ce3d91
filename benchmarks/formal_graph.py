"""Compare CPU time and output with the TheoremGraph extractor.

    python -m benchmarks.formal_graph --peer PATH/lean-graph/.lake/build/bin Init Std
    python -m benchmarks.formal_graph --peer ... --project PATH/mathlib4 --sample 20 Mathlib

The peer (github.com/aurasoph/lean-graph) must be built with the default toolchain. It extracts the
whole environment, so `--sample` needs a build of it whose loops over the constants are restricted
to the modules in the environment variable PEER_MODULES. Without --peer, only our own time and
memory are measured.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from proofloom.corpora.add import add_lean
from proofloom.home import Home
from proofloom.lean_env.lake import load_lake_project
from proofloom.lean_env.module_scanner import ModuleScanner
from proofloom.lean_env.project import Project, get_core_project
from proofloom.lean_env.self_test import ensure_self_test_passed
from proofloom.pipeline.catalog import open_warehouse

EXTRACTION_SCRIPT = """
import os, sys
from proofloom.corpora.graph.extraction import extract_shard_graph
from proofloom.home import Home

home = Home.open(sys.argv[1])
for shard in sys.argv[2:]:
    extract_shard_graph(home.storage, home.settings.lean, shard)
print(f"{sum(os.times()[2:4]):.1f} s in Lean and {sum(os.times()[:2]):.1f} s in Python")
"""
STORING_SCRIPT = """
import sys
from proofloom.home import Home
from proofloom.pipeline.materialise import materialise
from proofloom.pipeline.selection import Selection, stages_named

sys.exit(len(materialise(Home.open(sys.argv[1]), Selection(stages_named(["declarations"])))))
"""


class ResourceUsage(NamedTuple):
    cpu: float
    wall: float
    memory_mb: float


def measure_command(label: str, *command: object) -> ResourceUsage:
    """Run `command`, and return its resource usage, including child processes.

    Memory is the peak RSS of the largest process, including mapped files.
    """
    started = time.monotonic()
    process = subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed")
    resource_usage = ResourceUsage(
        usage.ru_utime + usage.ru_stime, time.monotonic() - started, usage.ru_maxrss / 1024
    )
    print(
        f"{label}: {resource_usage.cpu:.1f} s CPU, {resource_usage.wall:.1f} s wall, "
        f"{resource_usage.memory_mb:.0f} MB"
    )
    return resource_usage


def print_differences(home: Home, dot: Path, statements: Path, *, has_all_targets: bool) -> None:
    """Print counts of differing nodes and edges, mapping the peer's members to their types."""
    edges = dot.with_suffix(".tsv")
    arrows = re.findall(r'^  "(.*)" -> "(.*)" \[.*?kind=(\w+)', dot.read_text(), re.MULTILINE)
    edges.write_text("".join(f"{src}\t{dep}\t{kind}\n" for dep, src, kind in arrows))
    tables = f"""
        WITH theirs AS (FROM read_json('{statements}')),
        ours AS (FROM declarations WHERE NOT is_private),
        members AS (SELECT unnest(members) AS member, name AS type FROM ours),
        their_edges AS (
            SELECT DISTINCT src, coalesce(type, dep) AS dep, edge_type
            FROM read_csv('{edges}', sep = '\t', quote = '', header = false,
                names = ['src', 'dep', 'edge_type'])
            LEFT JOIN members ON member = dep
            WHERE src IN (SELECT name FROM ours) AND src != coalesce(type, dep)
        ),
        our_edges AS (
            SELECT src_id[6:] AS src, dep_id[6:] AS dep, edge_type FROM formal_edges
            WHERE src_id[6:] IN (SELECT name FROM theirs)
        )
    """
    queries = {
        "Nodes": """
            SELECT CASE WHEN d.name IS NULL AND t.name IN (SELECT member FROM members)
                    THEN 'theirs only: field or constructor'
                WHEN d.name IS NULL THEN 'theirs only: other'
                WHEN is_private THEN 'ours only: private'
                WHEN t.name IS NULL THEN 'ours only: other'
                WHEN kind != decl_type THEN 'both: their ' || decl_type || ' is our ' || kind
                ELSE 'both' END, count(*), min(coalesce(d.name, t.name), 4)
            FROM declarations d FULL JOIN theirs t ON d.id = 'core:' || t.name
        """,
        "Signatures": r"""
            SELECT if(ends_with(regexp_replace(t.signature, '\n *', ' ', 'g'), ' ' || o.signature),
                'equal', 'different'), count(*), min(name, 4)
            FROM ours o JOIN theirs t USING (name)
        """,
        "Edges": """
            SELECT edge_type || ', ' || CASE WHEN o.src IS NULL THEN 'theirs only'
                WHEN t.src IS NULL THEN 'ours only' ELSE 'both' END,
                count(*), min(coalesce(o.src || ' > ' || o.dep, t.src || ' > ' || t.dep), 2)
            FROM our_edges o FULL JOIN their_edges t USING (src, dep, edge_type)
        """,
    }
    if not has_all_targets:
        del queries["Edges"]
    with open_warehouse(home) as warehouse:
        for title, query in queries.items():
            print(title)
            rows = warehouse.execute(f"{tables} {query} GROUP BY 1 ORDER BY 1").fetchall()
            for label, count, examples in rows:
                print(f"  {count:>9,}  {label}, such as {', '.join(examples)}")


def sample_modules(project: Project, roots: list[str], count: int, seed: int) -> list[str]:
    """Return `count` random modules of `project` that `roots` import.

    A module with submodules is excluded, because `--modules` would select those too.
    """
    names = [
        module.name
        for module in ModuleScanner(project).get_import_closure(roots)
        if module.package == project.package
        and not (project.root / module.path).with_suffix("").is_dir()
    ]
    return sorted(random.Random(seed).sample(names, count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("roots", nargs="+", help="root modules, such as Init, Std or Mathlib")
    parser.add_argument("--project", type=Path, help="a built Lake project; by default `core`")
    parser.add_argument("--sample", type=int, help="the number of random modules to extract")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--peer", type=Path, help="the directory of `graph` and `export_statements`"
    )
    parser.add_argument("--keep", type=Path, help="a new directory for both outputs")
    arguments = parser.parse_args()
    project = load_lake_project(arguments.project) if arguments.project else get_core_project()
    source, modules = str(arguments.project or "core"), arguments.roots
    if arguments.sample:
        modules = sample_modules(project, modules, arguments.sample, arguments.seed)
        print(*modules)
    ensure_self_test_passed(project.toolchain)
    with tempfile.TemporaryDirectory() as scratch:
        directory = arguments.keep or Path(scratch)
        home = Home.open(directory / "home")
        shards = add_lean(home, "core", source, modules).shards
        python = sys.executable, "-c"
        to_files = measure_command("To files", *python, EXTRACTION_SCRIPT, home.directory, *shards)
        storing = measure_command("Storing the shards", *python, STORING_SCRIPT, home.directory)
        with open_warehouse(home) as warehouse:
            for view in ("declarations", "formal_references", "rejects"):
                (count,) = warehouse.execute(f"SELECT count(*) FROM {view}").fetchall()[0]
                print(f"  {count:,} {view}")
        os.environ["PROOFLOOM_HOME"] = str(directory / "second home")
        add_lean(Home.open(), "core", source, modules)
        with_dagster = measure_command(
            "`proofloom run declarations`", sys.executable, "-m", "proofloom", "run", "declarations"
        )
        if peer := arguments.peer:
            os.environ.update(project.toolchain.get_environment())
            os.environ["LEAN_PATH"] = os.pathsep.join(map(str, project.search_path))
            os.environ["PEER_MODULES"] = ",".join(modules)
            target_options = "--to", ",".join(modules)
            dot, statements = directory / "graph.dot", directory / "statements.jsonl"
            commands = {
                "Peer's graph": (peer / "graph", "--mode", "unified", *target_options, dot),
                "Its signatures": (
                    peer / "export_statements",
                    *target_options,
                    "--output",
                    statements,
                ),
            }
            peer_cpu = sum(measure_command(label, *commands[label]).cpu for label in commands)
            print(f"To files, our CPU time is {to_files.cpu / peer_cpu:.2f} of the peer's")
            print(f"With storing it is {(to_files.cpu + storing.cpu) / peer_cpu:.2f}")
            print(f"Through Dagster it is {with_dagster.cpu / peer_cpu:.2f}")
            print_differences(home, dot, statements, has_all_targets=not arguments.project)


if __name__ == "__main__":
    main()
