"""pass@1 by kind, with confidence intervals."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args

from proofloom.settings.training import ExampleKind
from proofloom.warehouse.tables.attempts import ATTEMPT_KIND, REAL_FAILURE_KINDS


def compute_scores(attempts: Sequence[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
    """Yield one model's rows of `evaluations`. The kind `all` totals the mutants."""
    mutants = (row for row in attempts if row["kind"] not in REAL_FAILURE_KINDS)
    yield compute_pass_rate("all", [row["repaired"] for row in mutants])
    for kind in (*get_args(ExampleKind), ATTEMPT_KIND):
        if outcomes := [a["repaired"] for a in attempts if a["kind"] == kind]:
            yield compute_pass_rate(kind, outcomes)


def compute_pass_rate(kind: str, outcomes: list[bool]) -> dict[str, Any]:
    attempted, repaired = len(outcomes), sum(outcomes)
    row = {"kind": kind, "attempted": attempted, "repaired": repaired}
    if not attempted:
        return row
    from scipy.stats import binomtest

    low, high = binomtest(repaired, attempted).proportion_ci(method="wilson")
    return row | {"pass_rate": repaired / attempted, "ci_low": float(low), "ci_high": float(high)}
