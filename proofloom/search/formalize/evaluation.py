"""Comparison of formalisation with and without retrieval, on the same statements and imports."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from proofloom.core.errors import InvalidInputError
from proofloom.core.hashing import digest_values
from proofloom.llm.client import LLMClient
from proofloom.search.engine import SearchResult
from proofloom.search.formalize.checking import DraftChecker
from proofloom.search.formalize.drafting import formalize_statements
from proofloom.search.retrieval.query_file import read_query_file
from proofloom.search.row import Row
from proofloom.settings.formalize import FormalizeSettings
from proofloom.warehouse.views import Warehouse

SUMMARY_HEADER = (
    "benchmark",
    "retrieval",
    "statements",
    "type-check",
    "judged",
    "faithful",
    "tokens",
)
_PAPER_SAMPLE_SQL = """
    SELECT id, body, coalesce(lean, []) FROM statements
    WHERE kind IN ('theorem', 'lemma', 'proposition', 'corollary')
        AND length(body) BETWEEN 1 AND 4000
    ORDER BY md5(? || id) LIMIT ?
"""


class EvaluationItem(NamedTuple):
    benchmark: str
    id: str
    text: str
    excluded: list[str]
    """The declarations that already formalise `text`, which are excluded from retrieval."""


def sample_paper_items(warehouse: Warehouse, count: int, seed: int) -> list[EvaluationItem]:
    rows = warehouse.execute(_PAPER_SAMPLE_SQL, str(seed), count).fetchall()
    return [EvaluationItem("papers", *row) for row in rows]


def sample_benchmark_items(path: Path, count: int, seed: int) -> Iterator[EvaluationItem]:
    lines = read_query_file(path)
    if not all(isinstance(line.get("gold", []), list) for line in lines):
        raise InvalidInputError(f"In {path}, `gold` must be a list of names")
    for line in sorted(lines, key=lambda line: digest_values(seed, line["query"]))[:count]:
        item_id = str(line.get("id") or digest_values(line["query"]))
        yield EvaluationItem(path.name, item_id, line["query"], line.get("gold", []))


def formalize_both_arms(
    items: Sequence[EvaluationItem],
    retrieved: Sequence[Sequence[SearchResult]],
    checker: DraftChecker,
    llm: LLMClient,
    judge: LLMClient | None,
    settings: FormalizeSettings,
) -> Iterator[Row]:
    """Yield a row for each of `items` without retrieval, and then one with its `retrieved`."""
    for use_retrieval in (False, True):
        tasks = [
            (item.text, declarations if use_retrieval else [])
            for item, declarations in zip(items, retrieved, strict=True)
        ]
        results = formalize_statements(tasks, checker, llm, judge, settings)
        for item, result in zip(items, results, strict=True):
            yield asdict(result) | {
                "benchmark": item.benchmark,
                "item": item.id,
                "retrieval": use_retrieval,
                "context": [declaration.id for declaration in result.context],
                "faithful": result.faithful,
                "judge": judge.model if judge and result.verdict else None,
            }


def summarize_arms(rows: Iterable[Row]) -> Iterator[tuple[object, ...]]:
    """Yield the values of `SUMMARY_HEADER` for each benchmark, without and with retrieval."""
    get_arm = itemgetter("benchmark", "retrieval")
    for arm, group in groupby(sorted(rows, key=get_arm), get_arm):
        arm_rows, columns = list(group), ("type_checks", "verdict", "faithful")
        counts = [sum(bool(row[column]) for row in arm_rows) for column in columns]
        mean_tokens = fmean(row["input_tokens"] + row["output_tokens"] for row in arm_rows)
        yield *arm, len(arm_rows), *counts, f"{mean_tokens:.0f} each"
