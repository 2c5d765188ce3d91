"""`proofloom fix` on datasets of proof attempts."""

import logging
import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import click

from proofloom.cli.interrupts import exit_if_stopped, handle_stop_signals
from proofloom.cli.output import print_json
from proofloom.core.errors import InvalidInputError
from proofloom.core.formatting import format_count

logger = logging.getLogger(__name__)


def is_dataset_run(paths: Sequence[Path], write: bool, options: Mapping[str, object]) -> bool:
    """Return whether `paths` are dataset files, to which alone the dataset `options` apply."""
    from proofloom.corpora.dataset_files import SUFFIXES

    datasets = [path for path in paths if path.name.lower().endswith(SUFFIXES) and path.is_file()]
    if not datasets:
        if names := [name for name, value in options.items() if value is not None]:
            raise InvalidInputError(f"--{names[0]} applies only to JSON Lines and Parquet files")
        return False
    if len(datasets) < len(paths):
        raise InvalidInputError(f"Pass the dataset {datasets[0]} and Lean sources in separate runs")
    if write:
        raise InvalidInputError(
            "--write does not apply to a dataset. Redirect standard output to a new file."
        )
    return True


def fix_dataset_rows(paths: Sequence[Path], keep: Path | None, **options: Any) -> None:
    """Print the JSON result of each row of `paths`. `options` are those of `fix_attempts`."""
    from proofloom.fix.bulk import fix_attempts
    from proofloom.fix.example_export import export_examples
    from proofloom.fix.records import Finding

    _reject_output_to_input(paths)
    status_counts: Counter[str] = Counter()
    findings: list[Finding] = []
    stop_reason = None
    try:
        with handle_stop_signals(), closing(fix_attempts(paths, **options)) as results:
            for result in results:
                print_json(result.to_json())
                status_counts[result.status] += 1
                findings += result.findings if keep and result.repaired else ()
    except KeyboardInterrupt:
        stop_reason = "signal"
    counts = ", ".join(f"{count:,} {status}" for status, count in status_counts.most_common())
    logger.info(f"{format_count(status_counts.total(), 'row')}: {counts or 'the run stopped'}.")
    if keep:
        logger.info(f"New examples in {keep}: {export_examples(findings, keep)}")
    exit_if_stopped(stop_reason)
    if status_counts.keys() - {"repaired", "valid"}:
        raise click.exceptions.Exit(1)


def _reject_output_to_input(paths: Sequence[Path]) -> None:
    # A replaced `sys.stdout` may have no file descriptor.
    with suppress(OSError):
        output = os.fstat(sys.stdout.fileno())
        for path in paths:
            if os.path.samestat(output, path.stat()):
                raise InvalidInputError(f"Standard output is the input file {path}")
