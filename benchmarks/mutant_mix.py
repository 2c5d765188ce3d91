"""Build examples from a library's modules or a dataset, and report CPU time and the mutation mix.

    python -m benchmarks.mutant_mix Init.Data.Nat.Gcd Init.Data.List.Perm
    python -m benchmarks.mutant_mix --library mathlib4 --dataset proofs.jsonl

The baselines are APRIL's shares of the four kinds, and Lean's own CPU time.
"""

import os
import tempfile

import click

from proofloom.cli.output import print_table
from proofloom.corpora.add import add_lean
from proofloom.home import Home
from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.materialise import materialise
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.settings.repair import APRIL_SHARES

STAGES = ("proofs", "mutants", "diagnostics", "annotations", "repair_examples")
KINDS_QUERY = """
    SELECT kind, count(*) AS made, count(error) AS rejected,
        round(100 * rejected / sum(rejected) OVER (), 1) AS percent
    FROM mutants LEFT JOIN diagnostics USING (mutant_id) GROUP BY kind ORDER BY made DESC
"""
METHODS_QUERY = """
    SELECT kind, method, count(*), count(error), round(100 * count(error) / count(*), 1)
    FROM mutants LEFT JOIN diagnostics USING (mutant_id) GROUP BY kind, method ORDER BY kind, method
"""
ERRORS_QUERY = """
    SELECT error_class, round(100 * count(*) / sum(count(*)) OVER (), 1) AS percent,
        round(100 * count(*) FILTER (kind = 'theorem')
            / sum(count(*) FILTER (kind = 'theorem')) OVER (), 1)
    FROM mutants JOIN diagnostics USING (mutant_id) GROUP BY error_class ORDER BY percent DESC
"""
TOTALS_QUERY = """
    SELECT (SELECT count(*) FROM proofs),
        (SELECT count(DISTINCT proof_id) FROM mutants JOIN diagnostics USING (mutant_id)),
        (SELECT count(*) FROM diagnostics),
        (SELECT count(*) FROM repair_examples), (SELECT count(*) FROM rejects)
"""


def measure_stage_cpu(home: Home, corpus: str, stage: str) -> tuple[str, str, str]:
    before = os.times()
    materialise(home, Selection(stages_named([stage]), (corpus,)))
    user, system, lean_user, lean_system, _ = (
        end - start for start, end in zip(before, os.times(), strict=True)
    )
    return stage, f"{user + system:.1f}", f"{lean_user + lean_system:.1f}"


@click.command(help=__doc__)
@click.argument("modules", nargs=-1)
@click.option("--library", default="core", help="`core`, or the directory of a Lake project.")
@click.option("--dataset", help="Mutate this dataset, checked against the library.")
@click.option("--home", "home_directory", help="Write the rows to this new home directory.")
def main(
    modules: tuple[str, ...], library: str, dataset: str | None, home_directory: str | None
) -> None:
    if not modules and not dataset:
        raise click.UsageError("Give MODULES or --dataset.")
    with tempfile.TemporaryDirectory() as temporary_directory:
        home = Home.open(home_directory or temporary_directory)
        revision = add_lean(home, "library", library, modules)
        if dataset:
            revision = add_lean(home, "dataset", dataset, project="library")
        print_table(
            ("stage", "Python, s", "Lean, s"),
            [measure_stage_cpu(home, revision.corpus, stage) for stage in STAGES],
        )
        with open_warehouse(home) as warehouse:
            totals, kinds, methods, errors = (
                warehouse.execute(query).fetchall()
                for query in (TOTALS_QUERY, KINDS_QUERY, METHODS_QUERY, ERRORS_QUERY)
            )
    print_table(
        ("proofs", "with a rejected mutant", "rejected mutants", "examples", "rejects"), totals
    )
    with_april = [(*row, round(100 * APRIL_SHARES[row[0]], 1)) for row in kinds]
    print_table(("kind", "made", "rejected", "%", "APRIL's %"), with_april)
    print_table(("kind", "method", "made", "rejected", "% rejected"), methods)
    print_table(("error class", "%", "% of theorem swaps"), errors)


if __name__ == "__main__":
    main()
