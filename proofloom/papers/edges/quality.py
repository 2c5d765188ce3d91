r"""Scores the extractors against blueprint `\uses` annotations and with an LLM judge."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from proofloom.llm.client import LLMClient, LLMFailure
from proofloom.llm.reply import parse_json_reply
from proofloom.papers.edges.rules import EXTRACTOR_BY_RULE, EXTRACTORS
from proofloom.papers.prompts import EDGE_JUDGE
from proofloom.warehouse.views import Warehouse

Row = dict[str, object]

#: The edge counts by month and set of rules, for the statements with a `\uses` annotation. Only the
#: `uses` rule reads the annotation, so excluding that rule holds out the labels.
BLUEPRINT_COUNTS_QUERY = """
    SELECT "partition", rules, count(*) AS edges FROM informal_edges
    WHERE src_id IN (SELECT src_id FROM informal_edges WHERE list_contains(rules, 'uses'))
        AND starts_with(src_id, dep_paper_id || '@')
    GROUP BY ALL
"""
_SAMPLE_QUERY = """
    WITH sample AS (
        SELECT src_id, dep_id FROM informal_edges
        WHERE dep_id IS NOT NULL AND list_contains(methods, $1)
            AND NOT list_contains(rules, 'imported')
        ORDER BY md5(concat_ws(' ', $2, src_id, dep_id)) LIMIT $3
    )
    SELECT src_id, dep_id, src.paper_id = dep.paper_id AS same_paper,
        right(src.context_before, 600) AS context_before, left(src.proof, 6000) AS proof,
        concat_ws(' ', src.heading, src.ref, '(' || src.note || ')') AS src_heading,
        concat_ws(' ', dep.heading, dep.ref, '(' || dep.note || ')') AS dep_heading,
        left(src.body, 3000) AS src_body, left(dep.body, 3000) AS dep_body,
        dep.labels || dep.proof_labels AS dep_labels
    FROM sample
    JOIN statements AS src ON src.id = src_id JOIN statements AS dep ON dep.id = dep_id
    ORDER BY src_id, dep_id
"""


class Verdict(BaseModel):
    reason: str = ""
    depends: bool


def score_against_blueprints(count_rows: Iterable[Mapping[str, Any]]) -> Iterator[Row]:
    """Yield each extractor's precision, recall and F1 from the rows of `BLUEPRINT_COUNTS_QUERY`."""
    counts = [(set(row["rules"]), row["edges"]) for row in count_rows]
    expected_count = sum(edge_count for rules, edge_count in counts if "uses" in rules)
    for extractor in (*EXTRACTORS, "all") if expected_count else ():
        extractor_rules = {
            rule
            for rule, rule_extractor in EXTRACTOR_BY_RULE.items()
            if extractor in (rule_extractor, "all")
        }
        matching_counts = [
            (rules, edge_count)
            for rules, edge_count in counts
            if rules & extractor_rules - {"uses"}
        ]
        proposed_count = sum(edge_count for _, edge_count in matching_counts)
        correct_count = sum(edge_count for rules, edge_count in matching_counts if "uses" in rules)
        yield _build_score_row("blueprint", extractor, proposed_count, correct_count) | {
            "expected": expected_count,
            "recall": correct_count / expected_count,
            "f1": 2 * correct_count / (proposed_count + expected_count),
        }


def score_with_judge(
    warehouse: Warehouse,
    llm: LLMClient,
    sample_size: int,
    seed: int,
    reject: Callable[[str, str], None],
) -> Iterator[Row]:
    """Yield each extractor's precision, judged by `llm` on `sample_size` edges drawn by `seed`.

    Recall cannot be measured this way.
    """
    for extractor in EXTRACTORS:
        edges = list(warehouse.rows(_SAMPLE_QUERY, extractor, str(seed), sample_size))
        prompts = [EDGE_JUDGE.render(**edge) for edge in edges]
        answers = llm.complete_prompts(
            prompts, _parse_verdict, max_tokens=200, schema=Verdict.model_json_schema()
        )
        verdicts = []
        for edge, answer in zip(edges, answers, strict=True):
            if isinstance(answer, LLMFailure):
                reject(f"{edge['src_id']} -> {edge['dep_id']}", f"not judged: {answer.reason}")
            else:
                verdicts.append(answer.depends)
        if verdicts:
            yield _build_score_row("judge", extractor, len(verdicts), sum(verdicts)) | {
                "judge": llm.model
            }


def _parse_verdict(reply: str) -> Verdict:
    return parse_json_reply(Verdict, reply)


def _build_score_row(
    reference: str, extractor: str, proposed_count: int, correct_count: int
) -> Row:
    return {
        "reference": reference,
        "extractor": extractor,
        "proposed": proposed_count,
        "correct": correct_count,
        "precision": correct_count / proposed_count if proposed_count else None,
    }
