"""Compare the twins of a home's Mathlib graph with Mathlib's own translation tables.

    PROOFLOOM_HOME=... python -m benchmarks.twins PATH/mathlib4

The home must have one corpus, with `declarations` built. The tables' names are those of v4.33.0.
"""

import argparse
import os
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

from proofloom.home import Home
from proofloom.lean_env.lake import load_lake_project
from proofloom.pipeline.catalog import open_warehouse

PRINT_TRANSLATIONS = """
import Mathlib.Tactic.ToAdditive
import Mathlib.Tactic.ToDual
open Lean Mathlib.Tactic in
#eval show CoreM Unit from do
  let env ← getEnv
  for (name, table) in [("additive", ToAdditive.translations), ("dual", ToDual.translations)] do
    for index in [:env.header.moduleData.size] do
      for (source, info) in table.getModuleEntries env index do
        IO.println s!"{name}\\t{privateToUserName source}\\t{privateToUserName info.translation}"
"""
Tables = dict[str, dict[str, str]]


def read_translations(directory: Path, modules: list[str]) -> Tables:
    """Return the tables of `to_additive` and `to_dual` after importing `modules`."""
    project = load_lake_project(directory)
    search_path = {"LEAN_PATH": os.pathsep.join(map(str, project.search_path))}
    output = subprocess.run(
        [project.toolchain.lean, "--stdin"],
        input="".join(f"import {module}\n" for module in modules) + PRINT_TRANSLATIONS,
        env=project.toolchain.get_environment() | search_path,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        check=True,
    ).stdout
    tables: Tables = defaultdict(dict)
    for line in output.splitlines():
        if line.count("\t") == 2:
            table, source, translation = line.split("\t")
            tables[table][source] = translation
    return tables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mathlib", type=Path)
    arguments = parser.parse_args()
    with open_warehouse(Home.open()) as warehouse:
        declarations = warehouse.execute("SELECT name, module FROM declarations").fetchall()
        edges = warehouse.execute(
            """
            SELECT name, dep_name, edge_type, written
            FROM formal_references JOIN declarations ON id = src_id
            WHERE edge_type IN ('proof', 'def', 'origin')
            """
        ).fetchall()
    tables = read_translations(arguments.mathlib, sorted({module for _, module in declarations}))
    origins = {name: target for name, target, edge_type, _ in edges if edge_type == "origin"}
    values: dict[str, dict[str, bool | None]] = defaultdict(dict)
    for name, target, edge_type, written in edges:
        if edge_type != "origin":
            values[name][target] = written
    counts: Counter[str] = Counter()
    examples: dict[str, list[str]] = defaultdict(list)

    def record(outcome: str, example: str) -> None:
        counts[outcome] += 1
        examples[outcome].append(example)

    for twin, origin in origins.items():
        table = next((table for table in tables.values() if table.get(origin) == twin), None)
        if table is None:
            uses_origin = origin in values[twin]
            record(f"Twin: no translation, uses its origin: {uses_origin}", f"{twin} < {origin}")
            continue
        record("Twin: the translation of its origin", twin)
        named = {name for name, written in values[origin].items() if written}
        # An occurrence keeps its name if it is on a fixed type, such as the natural numbers.
        expected = {table[name] if table.get(name) in values[twin] else name for name in named}
        for target, written in values[twin].items():
            record(f"Edge: written {written}, expected {target in expected}", f"{twin} > {target}")
    for outcome, count in sorted(counts.items()):
        print(f"{count:>7,}  {outcome}, such as {', '.join(examples[outcome][:5])}")
    print(f"{len(origins):,} of {len(declarations):,} declarations are twins")


if __name__ == "__main__":
    main()
