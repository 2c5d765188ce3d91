"""Measures premise selection on held-out modules of one corpus of PROOFLOOM_HOME.

    python -m benchmarks.premises collect CORPUS DIRECTORY --split test --modules 16 --interval 6
    python -m benchmarks.premises train CORPUS DIRECTORY
    python -m benchmarks.premises evaluate CORPUS DIRECTORY --split test

Run `proofloom run declarations` first. `collect` elaborates modules to print their goals.
`train` trains a retriever without the proofs of the development and test modules.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.premises.goals import collect_goals, get_split, hash_module
from proofloom.corpora.manifest import read_manifest
from proofloom.home import Home
from proofloom.search.premises.graph_rows import read_imports, read_theorems, read_uses
from proofloom.warehouse.catalog import Catalog


def collect_split(catalog: Catalog, arguments: argparse.Namespace) -> None:
    manifest = read_manifest(catalog.home.storage, catalog.corpora[arguments.corpus][-1].key)
    with catalog.open_views() as warehouse:
        modules = set(read_theorems(warehouse)["module"].to_pylist()) & manifest.modules.keys()
    names = sorted(
        (name for name in modules if get_split(name) == arguments.split), key=hash_module
    )
    (directory := arguments.directory / arguments.split).mkdir(parents=True, exist_ok=True)
    for name in names[: arguments.modules]:
        print(name, flush=True)
        collect_goals(manifest, name, directory / f"{name}.jsonl", arguments.interval)


def train_retriever(catalog: Catalog, arguments: argparse.Namespace) -> None:
    from proofloom.search.premises.library import PremiseLibrary
    from proofloom.search.premises.retriever import PremiseRetriever
    from proofloom.search.premises.training import train_ranker

    with catalog.open_views() as warehouse:
        theorems, uses = read_theorems(warehouse), read_uses(warehouse)
    shard_keys = [ref.partition for ref in catalog.list_current_partitions("declarations")]
    is_training_theorem = np.array(
        [
            row["corpus"] != arguments.corpus or get_split(row["module"]) == "train"
            for row in theorems.select(["corpus", "module"]).to_pylist()
        ]
    )
    uses = uses.filter(is_training_theorem[uses["user"].to_numpy()])
    library = PremiseLibrary.build(theorems, uses, read_imports(catalog.home.storage, shard_keys))
    (directory := arguments.directory / "retriever").mkdir(parents=True, exist_ok=True)
    PremiseRetriever(library, train_ranker(library)).save(directory)
    print(f"{len(theorems):,} theorems, {library.written.nnz:,} pairs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["collect", "train", "evaluate"])
    parser.add_argument("corpus")
    parser.add_argument("directory", type=Path)
    parser.add_argument("--split", choices=["development", "test"], default="development")
    parser.add_argument("--modules", type=int, default=16)
    parser.add_argument("--interval", type=int, default=6)
    arguments = parser.parse_args()
    if arguments.command == "evaluate":
        from benchmarks.premises.evaluation import evaluate_split

        evaluate_split(arguments.directory / "retriever", arguments.directory / arguments.split)
    else:
        run_command = collect_split if arguments.command == "collect" else train_retriever
        run_command(Catalog(Home.open()), arguments)


if __name__ == "__main__":
    main()
