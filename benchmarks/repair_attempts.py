"""Compare `proofloom fix` on provers' failed attempts with automation, and with the learned order.

    python -m benchmarks.repair_attempts run ATTEMPTS.jsonl MATHLIB OUTPUT fix
    python -m benchmarks.repair_attempts run ATTEMPTS.jsonl MATHLIB OUTPUT one-line
    python -m benchmarks.repair_attempts report ATTEMPTS.jsonl OUTPUT

A row has `id`, `problem`, `header`, `formal_statement` and `attempt`. Each arm appends its results
to `OUTPUT/ARM.jsonl`, and skips the rows that are there. The report leaves out the rows that need
no repair.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import mean
from typing import Any

import click
from scipy.stats import binomtest

from proofloom.lean_env.lake import load_lake_project
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.process import WorkerTerminatedError
from proofloom.lean_env.project import Module
from proofloom.lean_env.proof_session import TrialRequest
from proofloom.lean_env.settings import LeanSettings
from proofloom.ml.gains import PairedOutcome, compute_gain

Row = dict[str, Any]
_TACTICS = ("omega", "linarith", "nlinarith", "norm_num", "grind", "simp_all")
#: In `one-line`, a tactic that changes the goal without closing it prevents the later ones.
AUTOMATION_ARMS = {
    "one-line": f"first | {' | '.join(_TACTICS)}",
    "each-tactic": f"first | {' | '.join(f'({tactic}; done)' for tactic in _TACTICS)}",
}
FIX_ARMS = {"learned-order": {"PROOFLOOM_REPAIR__LEARNED_ORDER": "true"}, "fix": {}}
#: Twice the budget of `fix`.
AUTOMATION_HEARTBEATS = 60_000


def read_rows(file: Path) -> dict[str, Row]:
    lines = file.read_bytes().splitlines() if file.exists() else []
    return {row["id"]: row for row in map(json.loads, lines)}


def run_fix(rows: list[Row], mathlib: Path, settings: dict[str, str]) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as home:
        file = Path(home, "attempts.jsonl")
        file.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        command = [sys.executable, "-m", "proofloom", "fix", file, "--project", mathlib]
        with subprocess.Popen(
            [*command, "--seconds", "10"],
            stdout=subprocess.PIPE,
            env=os.environ | settings | {"PROOFLOOM_HOME": home},
        ) as process:
            yield from map(json.loads, process.stdout)


def run_automation(rows: list[Row], mathlib: Path, tactic: str) -> Iterator[Row]:
    module = Module("Attempt", "Attempt.lean", ("Mathlib",))

    @cache
    def is_proved(header: str, statement: str) -> bool:
        source = f"{header}{statement}  sorry\n".encode()
        span = pool.proofs(module, source=source)[-1].span
        with pool.open_session(module, span, source=source) as session:
            try:
                request = TrialRequest(f"{statement}  {tactic}", AUTOMATION_HEARTBEATS)
                return session.run_trials([request])[0].kind == "accepted"
            except WorkerTerminatedError:
                return False

    with LeanPool(load_lake_project(mathlib), LeanSettings(workers=1)) as pool:
        for row in rows:
            yield {"id": row["id"], "repaired": is_proved(row["header"], row["formal_statement"])}


def format_rate(count: int, total: int) -> str:
    low, high = binomtest(count, max(total, 1)).proportion_ci(method="wilson")
    return f"{count} of {total} ({count / max(total, 1):.0%}; {low:.0%} to {high:.0%})"


@click.group()
def main() -> None:
    pass


@main.command()
@click.argument("attempts", type=click.Path(exists=True, path_type=Path))
@click.argument("mathlib", type=click.Path(exists=True, path_type=Path))
@click.argument("output", type=click.Path(file_okay=False, path_type=Path))
@click.argument("arm", type=click.Choice([*FIX_ARMS, *AUTOMATION_ARMS]))
def run(attempts: Path, mathlib: Path, output: Path, arm: str) -> None:
    output.mkdir(exist_ok=True)
    done = read_rows(file := output / f"{arm}.jsonl")
    rows = [row for key, row in read_rows(attempts).items() if key not in done]
    results = (
        run_fix(rows, mathlib, FIX_ARMS[arm])
        if arm in FIX_ARMS
        else run_automation(rows, mathlib, AUTOMATION_ARMS[arm])
    )
    with file.open("a") as stream:
        for result in results:
            print(json.dumps(result), file=stream, flush=True)


@main.command()
@click.argument("attempts", type=click.Path(exists=True, path_type=Path))
@click.argument("output", type=click.Path(exists=True, path_type=Path))
def report(attempts: Path, output: Path) -> None:
    results = {arm: read_rows(output / f"{arm}.jsonl") for arm in (*FIX_ARMS, *AUTOMATION_ARMS)}
    rows = read_rows(attempts)
    keys = [key for key in rows if results["fix"][key]["status"] != "valid"]
    repaired = {
        arm: {key for key in keys if arm_rows[key]["repaired"]}
        for arm, arm_rows in results.items()
        if arm_rows.keys() >= set(keys)
    }
    problem_count = len({rows[key]["problem"] for key in keys})
    ring_count = sum("ring" in rows[key]["attempt"] for key in keys)
    click.echo(f"{len(keys)} attempts at {problem_count} problems; {ring_count} contain `ring`")
    for arm, arm_keys in repaired.items():
        click.echo(f"{arm}: {format_rate(len(arm_keys), len(keys))}")
        if arm in AUTOMATION_ARMS:
            rest = format_rate(len(repaired["fix"] - arm_keys), len(keys) - len(arm_keys))
            click.echo(f"  fix misses {len(arm_keys - repaired['fix'])}; of the rest, {rest}")
        else:
            seconds = [results[arm][key]["seconds"] or 0 for key in keys]
            click.echo(f"  wall seconds: mean {mean(seconds):.1f}, maximum {max(seconds):.1f}")
    if "learned-order" in repaired:
        outcomes = [
            PairedOutcome(rows[key]["problem"], *(key in repaired[arm] for arm in FIX_ARMS))
            for key in keys
        ]
        summary = "{gain:+.1%} ({gain_low:+.1%} to {gain_high:+.1%})"
        click.echo(f"gain of the learned order: {summary.format(**compute_gain(outcomes))}")


if __name__ == "__main__":
    main()
