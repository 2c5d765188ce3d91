"""Benchmark the repair search on real breakages or mutants, against an automation baseline.

    python -m benchmarks.repair_search real --seconds 60 --lean
    python -m benchmarks.repair_search mutants --sample 300 --seconds 60

A hash of the module name assigns each case to the tuning half or the held-out half. Mutants are
sampled in APRIL's mix of kinds. The search receives the broken text and its position, but not the
correct proof. Each repair is verified again by `LeanPool.check` and, with `--lean`, by the `lean`
executable. Times are CPU seconds.
"""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import groupby
from random import Random
from statistics import median
from typing import Any, NamedTuple, TextIO

import click
import psutil
from scipy.stats import binomtest

from benchmarks.fit_moves import write_trials
from benchmarks.stored_mutants import Mutant, compile_with_plain_lean
from proofloom.corpora.manifest import read_manifest
from proofloom.corpora.shards import open_project
from proofloom.home import Home
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.process import WorkerTerminatedError
from proofloom.lean_env.project import Module
from proofloom.lean_env.proof_session import TrialRequest
from proofloom.lean_env.records import Candidate, Span
from proofloom.lean_env.settings import LeanSettings
from proofloom.pipeline.catalog import open_warehouse
from proofloom.repair.search.edit_rules import EditRuleIndex
from proofloom.repair.search.lexing import compute_token_distance
from proofloom.repair.search.mend import mend
from proofloom.repair.search.move_ranking import NO_RANKER, load_default_move_ranker
from proofloom.repair.search.rule_mining import RepairPair, mine_edit_rules
from proofloom.settings.repair import APRIL_SHARES
from proofloom.warehouse.corpus_registry import read_corpora

AUTOMATION_TACTICS = ("omega", "simp_all", "grind")
_PROOF_COLUMNS = "p.corpus, p.module, p.name, start_byte, end_byte, p.text AS correct"
QUERIES = {
    "real": f"""SELECT {_PROOF_COLUMNS}, 'real' AS kind, incorrect_proof AS broken
        FROM real_breakages JOIN proofs p USING (proof_id) ORDER BY ALL""",
    "mutants": f"""SELECT {_PROOF_COLUMNS}, kind, m.text AS broken
        FROM proofs p JOIN mutants m USING (proof_id) SEMI JOIN diagnostics USING (mutant_id)
        ORDER BY mutant_id""",
}


class ProofLocation(NamedTuple):
    name: str
    span: Span
    text: str = ""


@dataclass
class CaseResult:
    kind: str
    is_repaired: bool
    is_automated: bool
    seconds: float
    edit_size: int
    """The size of the repair, in tokens."""
    reference_edit_size: int
    """The size of the edit from the broken to the correct proof, in tokens."""


class CpuClock:
    """The CPU time of this process and its worker, equal to wall time on an idle machine."""

    def __init__(self) -> None:
        self._workers: list[psutil.Process] = []

    def __call__(self) -> float:
        if not self._workers or not all(worker.is_running() for worker in self._workers):
            self._workers = psutil.Process().children()
        return sum(os.times()[:4]) + sum(sum(worker.cpu_times()[:2]) for worker in self._workers)


def assign_half(module: str) -> str:
    return "tuning" if hashlib.sha256(f"0 {module}".encode()).digest()[0] % 2 else "held-out"


def sample_cases(
    rows: list[dict[str, Any]], count: int | None, random: Random
) -> list[dict[str, Any]]:
    by_kind = defaultdict(list)
    for row in rows:
        by_kind[row["kind"]].append(row)
    shares: dict[Any, float] = {"real": 1, **APRIL_SHARES}
    if count:
        rows = [
            row
            for kind, kind_rows in sorted(by_kind.items())
            for row in random.sample(kind_rows, min(round(count * shares[kind]), len(kind_rows)))
        ]
    return sorted(rows, key=lambda row: (row["module"], row["start_byte"]))


def _try_automation(pool: LeanPool, module: Module, span: Span, broken: str) -> tuple[str, bool]:
    """Return the statement, and whether a baseline tactic proves it within 20,000 heartbeats.

    That is a tenth of Lean's default limit.
    """
    with pool.open_session(module, span) as session:
        statement = broken[: session.analyze_failure(TrialRequest(broken, 1)).value_offset]
        try:
            requests = [
                TrialRequest(f"{statement}:= by {tactic}", 20_000) for tactic in AUTOMATION_TACTICS
            ]
            return statement, session.run_trials(requests)[-1].kind == "accepted"
        except WorkerTerminatedError:
            return statement, False


def benchmark_module(
    pool: LeanPool,
    module: Module,
    rows: list[Any],
    seconds: float,
    use_plain_lean: bool,
    log: TextIO | None,
    **search_options: Any,
) -> Iterator[CaseResult]:
    clock = CpuClock()
    repairs: dict[Span, list[Mutant]] = defaultdict(list)
    for row in rows:
        span, broken = Span(row["start_byte"], row["end_byte"]), row["broken"]
        with pool.open_session(module, span):
            start_seconds = clock()
        result = mend(
            pool,
            module,
            ProofLocation(row["name"], span),
            text=broken,
            seconds=seconds,
            **search_options,
        )
        result = replace(result, seconds=clock() - start_seconds)
        statement, is_automated = _try_automation(pool, module, span, broken)
        if text := result.text:
            (verdict,) = pool.check(module, [Candidate(span, text)])
            if not (verdict.accepted and text.startswith(statement)):
                raise click.ClickException(f"The repair of {row['name']} is wrong: {verdict}")
            if (repair := Mutant(span, text)) not in repairs[span]:
                repairs[span].append(repair)
        if log:
            print(
                json.dumps(row | asdict(result) | {"automated": is_automated}), file=log, flush=True
            )
        sizes = (
            compute_token_distance(broken, text or broken),
            compute_token_distance(broken, row["correct"]),
        )
        yield CaseResult(row["kind"], result.repaired, is_automated, result.seconds, *sizes)
    while use_plain_lean and repairs:
        batch = [span_repairs.pop() for span_repairs in repairs.values()]
        data = (pool.project.root / module.path).read_bytes()
        end = max(repair.span.end for repair in batch)
        stop = end + len(re.split(rb"\n", data[end:], maxsplit=1)[0])
        if errors := list(
            filter(None, compile_with_plain_lean(pool.project, module, batch, stop).values())
        ):
            click.echo(f"Plain `lean` REJECTS a repair in {module.name}: {errors}")
        repairs = {span: span_repairs for span, span_repairs in repairs.items() if span_repairs}


def format_report(kind: str, results: list[CaseResult]) -> str:
    repaired = [result for result in results if result.is_repaired]
    low, high = binomtest(len(repaired), len(results)).proportion_ci(method="wilson")
    edit_size = median(case.edit_size for case in repaired or results)
    reference_size = median(case.reference_edit_size for case in repaired or results)
    return (
        f"{kind:10} {len(repaired):4} of {len(results):4} repaired: "
        f"{len(repaired) / len(results):4.0%} "
        f"({low:.0%} to {high:.0%}); automation {sum(case.is_automated for case in results):4}; "
        f"median {median(case.seconds for case in results):5.2f} s; "
        f"median edit {edit_size:g} tokens, where the correct proof's is {reference_size:g}"
    )


@click.command()
@click.argument("case_source", type=click.Choice(list(QUERIES)))
@click.option("--half", type=click.Choice(["held-out", "tuning"]), default="held-out")
@click.option("--sample", type=int, help="Number of cases to sample. Default: all.")
@click.option("--seconds", type=float, default=60)
@click.option("--seed", type=int, default=0)
@click.option("--lean", is_flag=True, help="Compile each repair in its file with plain `lean`.")
@click.option("--learned-order", is_flag=True, help="Try the moves in the learned order.")
@click.option("--edit-rules", is_flag=True, help="Use edit rules learned from the other half.")
@click.option("--log", type=click.File("w"), help="Write each case and its result as JSON Lines.")
@click.option("--trials", type=click.File("w"), help="Write the input of `benchmarks.fit_moves`.")
def main(
    case_source: str,
    half: str,
    sample: int | None,
    seconds: float,
    seed: int,
    lean: bool,
    learned_order: bool,
    edit_rules: bool,
    log: TextIO,
    trials: TextIO,
) -> None:
    home = Home.open()
    with open_warehouse(home) as warehouse:
        rows = list(warehouse.rows(QUERIES[case_source]))
    rules = mine_edit_rules(
        RepairPair(row["name"], row["broken"], row["correct"])
        for row in rows
        if edit_rules and assign_half(row["module"]) != half
    )
    rule_index = EditRuleIndex(rules) if rules else None
    rows = [row for row in rows if assign_half(row["module"]) == half]
    rows = sample_cases(rows, sample, Random(seed))
    if not rows:
        raise click.ClickException(f"No {case_source!r} cases were selected from the {half} half.")
    results: list[CaseResult] = []
    for corpus, revisions in read_corpora(home.storage).items():
        if corpus_rows := [row for row in rows if row["corpus"] == corpus]:
            manifest = read_manifest(home.storage, revisions[-1].key)
            with LeanPool(open_project(manifest.origin), LeanSettings(workers=1)) as pool:
                for name, module_rows in groupby(corpus_rows, lambda row: row["module"]):
                    module = manifest.modules[name]
                    results += benchmark_module(
                        pool,
                        module,
                        list(module_rows),
                        seconds,
                        lean,
                        log,
                        move_ranker=load_default_move_ranker() if learned_order else NO_RANKER,
                        edit_rules=rule_index,
                        on_outcomes=trials and partial(write_trials, trials),
                    )
    for kind in sorted({result.kind for result in results}):
        click.echo(format_report(kind, [result for result in results if result.kind == kind]))
    click.echo(format_report("all", results))


if __name__ == "__main__":
    main()
