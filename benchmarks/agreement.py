"""Compares the pool's verdicts, first errors and positions with those of plain `lean`.

    python -m benchmarks.agreement MUTANTS.jsonl [--project PATH]

`benchmarks.stored_mutants` writes the file. The sample is one random mutant of each of `--mutants`
random proofs. The pool checks all mutants of those proofs, as the `diagnostics` stage does. One run
of `lean` takes a module with all its sampled mutants in place of their proofs. A mutant that then
disagrees is run again alone, because a broken proof before it may be the cause.
"""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from random import Random

import click

from benchmarks.stored_mutants import (
    Mutant,
    compile_with_plain_lean,
    jobs_option,
    load_project,
    project_option,
    read_mutants,
)
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module, Project
from proofloom.lean_env.records import Candidate, Diagnostic, Span, VerdictStatus
from proofloom.lean_env.settings import LeanSettings

UNDECIDED_STATUSES = (VerdictStatus.TIMEOUT, VerdictStatus.CRASHED)


def _run_plain_lean(
    project: Project, module: Module, mutants: list[Mutant]
) -> dict[Span, Diagnostic | None]:
    """Return the first error of plain `lean` for each of `mutants`.

    The file is truncated at a blank line after the last proof, because parser errors quote the
    token that follows a proof.
    """
    data = (project.root / module.path).read_bytes()
    stop = data.find(b"\n\n", max(mutant.span.end for mutant in mutants) + 2)
    while stop >= 0 and data.count(b"/-", 0, stop) > data.count(b"-/", 0, stop):
        stop = data.find(b"\n\n", stop + 2)
    return compile_with_plain_lean(project, module, mutants, stop if stop >= 0 else len(data))


def compare_verdicts(
    pool: LeanPool, module: Module, mutants: list[Mutant], random: Random
) -> Counter[str]:
    """Compare the verdict on one random mutant of each proof in `mutants` with that of `lean`."""
    candidates = [Candidate(mutant.span, mutant.text) for mutant in mutants]
    verdicts = dict(
        zip(mutants, pool.check(module, candidates, limit_heartbeats=True), strict=True)
    )
    decided = [mutant for mutant in mutants if verdicts[mutant].status not in UNDECIDED_STATUSES]
    sample = list({mutant.span: mutant for mutant in random.sample(decided, len(decided))}.values())
    counts = Counter({"undecided, so not sampled": len(mutants) - len(decided)})
    diagnostics = _run_plain_lean(pool.project, module, sample) if sample else {}
    for mutant in sample:
        error = verdicts[mutant].diagnostic
        actual, expected = error and replace(error, goal=""), diagnostics[mutant.span]
        if actual != expected:
            counts["run alone"] += 1
            expected = _run_plain_lean(pool.project, module, [mutant])[mutant.span]
        counts["agree" if actual == expected else "disagree"] += 1
        counts["rejected"] += expected is not None
        line = mutant.text.split("\n")[expected.line - 1 : expected.line] if expected else []
        counts["error on a non-ASCII line"] += not "".join(line).isascii()
        if actual != expected:
            click.echo(f"{module.name}\n{mutant.text}\n  pool: {actual}\n  lean: {expected}")
    return counts


@click.command(help=__doc__)
@click.argument("mutants_file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@project_option
@click.option("--mutants", "mutant_count", default=300)
@click.option("--seed", default=0)
@jobs_option
def main(
    mutants_file: Path, project_directory: Path | None, mutant_count: int, seed: int, job_count: int
) -> None:
    project = load_project(project_directory)
    modules = read_mutants(mutants_file, project)
    proofs = sorted({(module.name, m.span) for module, mutants in modules for m in mutants})
    sampled_proofs = set(Random(seed).sample(proofs, min(mutant_count, len(proofs))))

    def compare_module(item: tuple[Module, list[Mutant]]) -> Counter[str]:
        module, mutants = item
        sampled = [mutant for mutant in mutants if (module.name, mutant.span) in sampled_proofs]
        counts = compare_verdicts(pool, module, sampled, Random(seed))
        click.echo(f"{module.name}: {dict(+counts)}", err=True)
        return counts

    with LeanPool(project, LeanSettings(workers=job_count)) as pool:
        counts = sum(pool.map(compare_module, modules), Counter[str]())
    click.echo(f"{len(sampled_proofs)} proofs of {len(modules)} modules: {dict(counts)}")
    if counts["disagree"]:
        raise click.exceptions.Exit(1)


if __name__ == "__main__":
    main()
