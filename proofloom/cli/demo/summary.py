"""Summarises the demo's results by querying the views."""

from collections.abc import Iterator
from textwrap import indent, shorten

from proofloom.cli.demo.inputs import CORPUS, MONTH
from proofloom.warehouse.views import Warehouse

NEXT_STEPS = """\
Try next:
  proofloom fix PATH_TO_A_LEAN_FILE_OR_PROJECT
  proofloom search "the gcd divides both numbers"
  proofloom deps Nat.gcd_comm
  proofloom sql "SELECT kind, count(*) FROM mutants JOIN diagnostics USING (mutant_id) GROUP BY 1"
  proofloom serve
  proofloom ui
  proofloom add lean mine PATH_TO_A_LAKE_PROJECT && proofloom run search"""


def summarize_demo(warehouse: Warehouse, training_run: str) -> Iterator[str]:
    yield from _describe_sample_failure(warehouse)
    yield from _describe_scores(warehouse, training_run)
    yield from _describe_bridge_edges(warehouse)
    yield NEXT_STEPS


def _describe_sample_failure(warehouse: Warehouse) -> Iterator[str]:
    query = """
        SELECT m.text, d.error, a.fix_suggestion FROM proofs AS p
        JOIN mutants AS m USING (proof_id)
        JOIN diagnostics AS d USING (mutant_id) JOIN annotations AS a USING (mutant_id)
        WHERE p.corpus = ? AND m.kind = 'theorem' AND length(m.text) < 160 AND length(d.error) < 240
        ORDER BY mutant_id LIMIT 1
    """
    for row in warehouse.rows(query, CORPUS):
        yield f"A broken proof:\n{indent(row['text'], '  ')}"
        yield f"Lean's error:\n{indent(row['error'], '  ')}"
        yield f"The fix: {row['fix_suggestion']}"


def _describe_scores(warehouse: Warehouse, training_run: str) -> Iterator[str]:
    query = """
        SELECT protocol, checkpoint_id, attempted, repaired FROM evaluations
        WHERE training_run = ? AND kind = 'all' ORDER BY checkpoint_id NULLS FIRST
    """
    rows = list(warehouse.rows(query, training_run))
    lines = [
        f"  {'tuned' if row['checkpoint_id'] else 'base'} model: "
        f"{row['repaired']} of {row['attempted']}"
        for row in rows
        if row["protocol"] == "single_shot"
    ]
    yield "\n".join(["Held-out mutants repaired in one attempt, after brief training:", *lines])
    for row in rows:
        if row["protocol"] == "search":
            yield f"And by the search of `proofloom fix`: {row['repaired']} of {row['attempted']}"


def _describe_bridge_edges(warehouse: Warehouse) -> Iterator[str]:
    query = """
        SELECT d.name, s.body, b.similarity FROM bridge_edges AS b
        JOIN declarations AS d ON d.id = b.declaration_id
        JOIN statements AS s ON s.id = b.statement_id JOIN papers AS p USING (paper_id)
        WHERE d.corpus = ? AND p.month = ?
        QUALIFY row_number() OVER (PARTITION BY s.id ORDER BY b.similarity DESC) = 1
        ORDER BY b.similarity DESC LIMIT 3
    """
    lines = [
        f"  {row['similarity']:.2f}  {row['name']}: {shorten(row['body'], 72)}"
        for row in warehouse.rows(query, CORPUS, MONTH)
    ]
    yield "\n".join(["Lean declarations and their nearest statements in the samples:", *lines])
