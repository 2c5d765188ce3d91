"""Fit the repair search's learned order of moves, `move_weights.json`.

    python -m benchmarks.fit_moves search-attempts ATTEMPTS.jsonl MATHLIB attempts.trials
    python -m benchmarks.repair_search real --half tuning --trials real.trials
    python -m benchmarks.fit_moves fit attempts.trials real.trials

A trials file has one JSON line for each search: the list of its `AttemptOutcome`s.
"""

import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TextIO

import click

from proofloom.lean_env.lake import load_lake_project
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module
from proofloom.lean_env.settings import LeanSettings
from proofloom.repair.search.mend import mend
from proofloom.repair.search.move_ranking import DEFAULT_WEIGHTS_PATH, AttemptOutcome
from proofloom.repair.search.move_training import train_move_ranker


def write_trials(file: TextIO, outcomes: Iterable[AttemptOutcome]) -> None:
    print(json.dumps(list(outcomes)), file=file, flush=True)


@click.group()
def main() -> None:
    pass


@main.command()
@click.argument("attempts", type=click.File(encoding="utf-8"))
@click.argument("mathlib", type=click.Path(exists=True, path_type=Path))
@click.argument("trials", type=click.File("w"))
@click.option("--seconds", type=float, default=4)
def search_attempts(attempts: TextIO, mathlib: Path, trials: TextIO, seconds: float) -> None:
    """Search each row's `attempt` at its `formal_statement` in the hand-set order of moves."""
    module = Module("Attempt", "Attempt.lean", ("Mathlib",))
    with LeanPool(load_lake_project(mathlib), LeanSettings(workers=1)) as pool:
        for row in map(json.loads, attempts):
            source = f"{row['header']}{row['formal_statement']}  sorry\n".encode()
            mend(
                pool,
                module,
                pool.proofs(module, source=source)[-1],
                source=source,
                text=(row["formal_statement"] + row["attempt"]).rstrip(),
                seconds=seconds,
                on_outcomes=partial(write_trials, trials),
            )


@main.command("fit")
@click.argument("trials", type=click.File(), nargs=-1, required=True)
def fit_weights(trials: tuple[TextIO, ...]) -> None:
    searches = [
        [AttemptOutcome(tuple(features), *rest) for features, *rest in json.loads(line)]
        for file in trials
        for line in file
    ]
    ranker = train_move_ranker(searches)
    DEFAULT_WEIGHTS_PATH.write_bytes(ranker.to_json() + b"\n")
    trial_count = sum(map(len, searches))
    click.echo(
        f"{len(ranker.weights)} weights from {trial_count} trials of {len(searches)} searches"
    )


if __name__ == "__main__":
    main()
