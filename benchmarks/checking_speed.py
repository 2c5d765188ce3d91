"""Measures the CPU time per mutant of the pool, two REPLs and one Lean process per mutant.

    python -m benchmarks.checking_speed MUTANTS.jsonl --repl PATH --fork PATH [--project PATH]

`benchmarks.stored_mutants` writes the file. `--repl` and `--fork` are built checkouts of
leanprover-community/repl and augustepoiroux/repl. Each checker gets the same mutants, and is timed
warm, in the state just before each proof. The REPLs run with the module's options and linters off,
on one thread, and the fork in its incremental mode.

The pool stops a mutant at its heartbeat budget, and a REPL only at Lean's own limit. A few such
mutants can dominate a REPL's time, so the times are also reported without them.
"""

import json
import os
import re
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import groupby, takewhile
from pathlib import Path
from random import Random
from typing import Any

import click
import psutil

from benchmarks.stored_mutants import (
    Mutant,
    compile_with_plain_lean,
    get_lint_free_options,
    jobs_option,
    load_project,
    project_option,
    read_mutants,
)
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module, Project
from proofloom.lean_env.records import Candidate, Verdict, VerdictStatus
from proofloom.lean_env.settings import LeanSettings

PROOFLOOM = "proofloom"
FILE_OPENING = "opening files"
WITHIN_BUDGET = " within budget"
#: A REPL that does not respond within this time is killed.
REPL_TIMEOUT_SECONDS = 900
HEADER_LINE = re.compile(rb"^(prelude|(public )?(meta )?import (all )?[\w.]+)( *--.*)?\n", re.M)


def get_descendant_cpu_seconds(process: psutil.Process) -> float:
    """Return the CPU time of the running and exited descendants of `process`."""
    running_seconds = sum(sum(child.cpu_times()[:4]) for child in process.children(recursive=True))
    return float(sum(process.cpu_times()[2:4]) + running_seconds)


@contextmanager
def measure_cpu_time(seconds: Counter[str], name: str) -> Iterator[None]:
    """Add the CPU time of this process and its descendants, without that of listing them."""
    descendant_start = get_descendant_cpu_seconds(psutil.Process())
    start = time.process_time()
    yield
    elapsed = time.process_time() - start
    elapsed += get_descendant_cpu_seconds(psutil.Process()) - descendant_start
    seconds[name] += elapsed  # type: ignore[assignment]


@contextmanager
def start_repl(
    project: Project, checkout: Path, timeout: float = REPL_TIMEOUT_SECONDS
) -> Iterator[tuple[Callable[..., dict[str, Any]], psutil.Process]]:
    """Yield a function that sends a request to a new REPL, and the REPL's process."""
    # Without LEAN_SYSROOT, a REPL starts `lean` to ask for it on every request.
    env = project.toolchain.get_environment() | {"LEAN_SYSROOT": str(project.toolchain.prefix)}
    env["LEAN_PATH"] = os.pathsep.join(map(str, project.search_path))
    program, pipe = checkout / ".lake/build/bin/repl", subprocess.PIPE
    with subprocess.Popen(program, env=env, stdin=pipe, stdout=pipe, encoding="utf-8") as process:

        def send_request(**request: object) -> dict[str, Any]:
            assert process.stdin and process.stdout
            process.stdin.write(json.dumps(request, ensure_ascii=False) + "\n\n")
            process.stdin.flush()
            watchdog = threading.Timer(timeout, process.kill)
            watchdog.start()
            reply = "".join(takewhile(str.strip, process.stdout))
            watchdog.cancel()
            if not reply:
                raise ChildProcessError(f"{checkout.name} hung or died")
            return dict(json.loads(reply))

        try:
            yield send_request, psutil.Process(process.pid)
        finally:
            process.kill()


def time_repl(
    send_request: Callable[..., dict[str, Any]],
    module: Module,
    data: bytes,
    mutants: list[Mutant],
    runaways: set[Mutant],
) -> tuple[Counter[str], list[bool]]:
    """Return a REPL's CPU seconds for `runaways` and for the other `mutants`, and which fail."""
    seconds: Counter[str] = Counter()
    offset = max(match.end() for match in HEADER_LINE.finditer(data, 0, mutants[0].span.start))
    options = "".join(
        f"set_option {name.removeprefix('weak.')} {value}\n"
        for name, value in get_lint_free_options(module).items()
    )
    state = send_request(cmd=options, env=send_request(cmd=data[:offset].decode())["env"])["env"]
    has_errors = []
    for span, proof_mutants in groupby(mutants, lambda mutant: mutant.span):
        # The text before the proof is not timed, so its proofs are skipped.
        prefix = f"set_option debug.proofAsSorry true\n{data[offset : span.start].decode()}"
        state = send_request(cmd=prefix, env=state)["env"]
        proof_state = send_request(cmd="set_option debug.proofAsSorry false", env=state)["env"]
        for is_runaway, group in groupby(proof_mutants, runaways.__contains__):
            with measure_cpu_time(seconds, "runaway" if is_runaway else WITHIN_BUDGET):
                for mutant in group:
                    reply = send_request(cmd=mutant.text, env=proof_state, incrementality=True)
                    has_errors.append(
                        any(m["severity"] == "error" for m in reply.get("messages", ()))
                    )
        offset = span.start
    return seconds, has_errors


def time_module(
    project: Project, repl_checkouts: dict[str, Path], module: Module, mutants: list[Mutant]
) -> tuple[Counter[str], Counter[str]]:
    """Return each checker's CPU seconds for `mutants`, and its count of errors or mismatches.

    The count of a REPL is of the mutants for which only it or only the pool reports an error.
    """
    seconds: Counter[str] = Counter()

    def time_pool(selected: list[Mutant], name: str, opening_name: str) -> list[Verdict]:
        with LeanPool(project, LeanSettings(workers=1)) as pool:
            with measure_cpu_time(seconds, opening_name):
                pool.proofs(module)
            with measure_cpu_time(seconds, name):
                candidates = [Candidate(mutant.span, mutant.text) for mutant in selected]
                return pool.check(module, candidates, limit_heartbeats=True)

    verdicts = time_pool(mutants, PROOFLOOM, FILE_OPENING)
    runaways = {
        m for m, v in zip(mutants, verdicts, strict=True) if v.status is VerdictStatus.TIMEOUT
    }
    if runaways:
        time_pool([m for m in mutants if m not in runaways], PROOFLOOM + WITHIN_BUDGET, "reopening")
    else:
        seconds[PROOFLOOM + WITHIN_BUDGET] = seconds[PROOFLOOM]
    counts = Counter({PROOFLOOM: sum(v.status is VerdictStatus.ERROR for v in verdicts)})
    counts["runaway"] = len(runaways)
    data = (project.root / module.path).read_bytes()
    for name, checkout in repl_checkouts.items():
        with start_repl(project, checkout) as (send_request, _):
            repl_seconds, has_errors = time_repl(send_request, module, data, mutants, runaways)
        counts[name] = sum(
            has_error != (verdict.status is VerdictStatus.ERROR)
            for has_error, verdict in zip(has_errors, verdicts, strict=True)
            if verdict.status is not VerdictStatus.TIMEOUT
        )
        seconds[name] = repl_seconds.total()
        seconds[name + WITHIN_BUDGET] = repl_seconds[WITHIN_BUDGET]
    return seconds, counts


@click.command(help=__doc__)
@click.argument("mutants_file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--repl", "community", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--fork", type=click.Path(exists=True, path_type=Path), required=True)
@project_option
@click.option(
    "--proofs", default=4, help="Maximum proofs sampled per module, each with all its mutants."
)
@click.option(
    "--processes", default=20, help="Number of mutants checked with one Lean process each."
)
@click.option("--seed", default=0)
@jobs_option
def main(
    mutants_file: Path,
    community: Path,
    fork: Path,
    project_directory: Path | None,
    proofs: int,
    processes: int,
    seed: int,
    job_count: int,
) -> None:
    random, project = Random(seed), load_project(project_directory)
    repl_checkouts = {"repl": community, "fork": fork}
    seconds: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    checked, jobs = [], []
    # Each job has its own process, because `measure_cpu_time` counts all descendants.
    with ProcessPoolExecutor(job_count) as executor:
        for module, stored in read_mutants(mutants_file, project):
            spans = sorted({mutant.span for mutant in stored})
            sampled_spans = set(random.sample(spans, min(proofs, len(spans))))
            mutants = [mutant for mutant in stored if mutant.span in sampled_spans]
            future = executor.submit(time_module, project, repl_checkouts, module, mutants)
            jobs.append((module, mutants, future))
        for module, mutants, future in jobs:
            try:
                module_seconds, module_counts = future.result()
            except ChildProcessError as error:
                click.echo(f"Skipped {module.name} for all checkers: {error}")
                continue
            timings = "  ".join(
                f"{1000 * module_seconds[n] / len(mutants):6.1f}"
                for n in (PROOFLOOM, *repl_checkouts)
            )
            click.echo(
                f"{timings} ms  {len(mutants):4} mutants  {module.name} {dict(+module_counts)}",
                err=True,
            )
            checked += [(module, mutant) for mutant in mutants]
            seconds += module_seconds
            counts += module_counts
    process_sample = random.sample(checked, min(processes, len(checked)))
    with measure_cpu_time(seconds, "alone"):
        for module, mutant in process_sample:
            compile_with_plain_lean(project, module, [mutant], stop_byte=mutant.span.end)
    baseline = seconds[PROOFLOOM] / len(checked)
    click.echo(f"{len(checked)} mutants; opening their files took {seconds[FILE_OPENING]:.1f} s")
    for name in (PROOFLOOM, *repl_checkouts):
        cost = seconds[name] / len(checked)
        label = "rejected" if name == PROOFLOOM else "other verdicts"
        click.echo(
            f"{name:20}{1000 * cost:8.1f} ms {cost / baseline:7.2f}x  {counts[name]} {label}"
        )
    click.echo(f"Without the {counts['runaway']} mutants that exceeded their budget:")
    for name in (PROOFLOOM, *repl_checkouts):
        total = seconds[name + WITHIN_BUDGET]
        cost, ratio = (
            total / (len(checked) - counts["runaway"]),
            total / seconds[PROOFLOOM + WITHIN_BUDGET],
        )
        click.echo(f"{name:20}{1000 * cost:8.1f} ms {ratio:7.2f}x")
    if process_sample:
        cost = seconds["alone"] / len(process_sample)
        click.echo(
            f"{'a process each':20}{1000 * cost:8.1f} ms {cost / baseline:7.2f}x  "
            f"of {len(process_sample)}"
        )


if __name__ == "__main__":
    main()
