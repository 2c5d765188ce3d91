import json
from base64 import b64decode
from collections import Counter
from xml.etree import ElementTree

import pytest

from proofloom.search.bridge.edges import parse_verdict
from proofloom.search.engine import Engine
from proofloom.search.plots import plot_stacked_bars
from proofloom.warehouse.catalog import fetch_current_artefacts
from tests.search.library import (
    LATER_PAPER,
    PAPER,
    add_library,
    add_paper,
    make_declaration,
    materialize_assets,
    query_rows,
)

EDGES = "SELECT declaration_id, statement_id, method, verdict, judge FROM bridge_edges ORDER BY ALL"


def test_without_a_judge_edges_have_no_verdict(indexed_home):
    edges = query_rows(indexed_home, EDGES)
    assert ("lib:Nat.gcd_comm", "divisors@comm", "embedding", None, None) in edges
    assert ("lib:Nat.le_trans", "divisors@chain", "author", None, None) in edges
    assert not [edge for edge in edges if "sleep" in edge[0] or "List" in edge[0]]
    query = "SELECT statement_id, confidence >= 0.5 FROM bridge_edges ORDER BY ALL"
    assert query_rows(indexed_home, query) == [("divisors@chain", None), ("divisors@comm", True)]


def test_lean_tag_resolves_within_the_project_of_the_other_tags(home):
    names = {"entropy": ["rho", *(f"fact{n}" for n in range(10))], "crypto": ["rho", "tau"]}
    declarations = [
        make_declaration(name, f"{project}.Basic", ": True") | {"project": project}
        for project in names
        for name in names[project]
    ]
    add_library(home, declarations=declarations)
    tags = ", ".join([*names["entropy"], "tau", *(f"unloaded{n}" for n in range(10))])
    add_paper(home, text=PAPER.replace("Nat.le_trans, Nat.not_declared", tags))
    materialize_assets(home, "bridge_edges")
    query = """
        SELECT name, package FROM bridge_edges JOIN declarations ON id = declaration_id
        WHERE method = 'author' AND name NOT LIKE 'fact%'
    """
    assert query_rows(home, query) == [("rho", "entropy")]


def test_edge_lists_dependencies_of_both_endpoints(indexed_home):
    query = "SELECT declaration_context, statement_context FROM bridge_edges WHERE declaration_id ="
    assert query_rows(indexed_home, f"{query} 'lib:Nat.gcd_comm'") == [(["lib:Nat.gcd"], [])]
    assert query_rows(indexed_home, f"{query} 'lib:Nat.le_trans'") == [([], ["divisors@comm"])]


def test_unknown_lean_tag_is_rejected(indexed_home):
    rejected = query_rows(indexed_home, "SELECT item FROM rejects WHERE asset = 'bridge_edges'")
    assert rejected == [("Nat.not_declared divisors@chain",)]


def test_new_month_sends_only_new_pairs_to_judge(writable_home, scripted_llm, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_LLM__MODELS", '{"taglines": "", "notation": ""}')
    monkeypatch.setenv("PROOFLOOM_LLM__RETRIES", "0")
    monkeypatch.setenv("PROOFLOOM_SEARCH__BRIDGE_CONFIDENCE", "0.3")
    scripted_llm.reply = lambda prompt: "Exact. They agree."
    materialize_assets(writable_home, "bridge_edges")
    old_edges = query_rows(writable_home, EDGES)
    assert {edge[3:] for edge in old_edges} == {("exact", "openai/scripted")}

    scripted_llm.prompts.clear()
    scripted_llm.reply = lambda prompt: "Who can say?"
    add_paper(writable_home, "lists", LATER_PAPER, "2023-06")
    materialize_assets(writable_home, "bridge_edges")
    new_edges = set(query_rows(writable_home, EDGES)) - set(old_edges)
    assert new_edges == {("lib:List.Perm.length_eq", "lists@length", "embedding", None, None)}
    assert all("List.Perm" in prompt for prompt in scripted_llm.prompts)
    assert query_rows(
        writable_home, "SELECT count(*) FROM rejects WHERE reason LIKE '%unjudged%'"
    ) == [(1,)]


def test_real_llm_returns_valid_verdict(writable_home, real_llm, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_LLM__MODELS", '{"taglines": "", "notation": ""}')
    monkeypatch.setenv("PROOFLOOM_SEARCH__BRIDGE_FLOOR", "1")
    materialize_assets(writable_home, "bridge_edges")
    assert (
        query_rows(writable_home, "SELECT reason FROM rejects WHERE reason LIKE '%unjudged%'") == []
    )
    [(verdict, judge)] = query_rows(writable_home, "SELECT verdict, judge FROM bridge_edges")
    assert verdict in ("exact", "inexact", "wrong")
    assert "SmolLM2" in judge


def test_bridge_evaluation_scores_author_tagged_pairs(indexed_home):
    [directory] = fetch_current_artefacts(indexed_home, "bridge_evaluation").values()
    scores = json.loads((directory / "scores.json").read_text())
    assert (scores["declarations"], scores["statements"]) == (1, 2)
    assert (scores["hit_at_10"], scores["bridged"]) == (1, 0)


def test_near_duplicate_statements_are_linked_across_papers(writable_home):
    reworded = PAPER.replace("natural numbers", "two natural numbers").replace("a step", "no sheaf")
    add_paper(writable_home, "echo", reworded, "2024-01")
    add_paper(
        writable_home,
        "older",
        PAPER.replace("By Lemma", "Every compact space, by Lemma"),
        "2023-06",
    )
    materialize_assets(writable_home, "similar_statements")
    assert query_rows(
        writable_home, "SELECT statement_id, other_id FROM similar_statements ORDER BY ALL"
    ) == [
        ("divisors@comm", "older@comm"),
        ("echo@comm", "divisors@comm"),
        ("echo@comm", "older@comm"),
    ]


def test_bar_chart_stacks_counts_and_escapes_labels():
    counts = Counter({("0.60", "wrong"): 3, ("0.60", "<b>"): 1, ("0.90", "<b>"): 2})
    svg = ElementTree.fromstring(b64decode(plot_stacked_bars("Edges", counts).split(",")[1][:-1]))
    assert [float(r.get("width")) for r in svg.findall("{*}rect")[1:]] == [100, 300, 200, 0]
    assert "■ <b>" in svg.itertext()


def test_month_without_statements_yields_no_edges_or_results(home):
    add_paper(home, "prose", r"\documentclass{article}\begin{document}Only prose.\end{document}")
    materialize_assets(home, "bridge_edges", "bridge_evaluation", "similar_statements")
    assert query_rows(home, EDGES) == Engine(home).search("prose") == []


@pytest.mark.parametrize(
    "reply",
    [
        "inexact: More general.",
        "**Inexact**\n\nMore general.",
        "Verdict: INEXACT. More general.",
        "`inexact` - More general.",
        "Inexact match: More general.",
    ],
)
def test_parse_verdict_accepts_formatting_variants(reply):
    assert parse_verdict(reply) == ("inexact", "More general.")


@pytest.mark.parametrize(
    "reply",
    [
        "Not exact.",
        "Exactly wrong.",
        "",
        "Exact? No.",
        "Exact equality fails, so wrong.",
        "exact, inexact or wrong: wrong",
        "Exact match: no",
    ],
)
def test_parse_verdict_raises_without_leading_verdict(reply):
    with pytest.raises(ValueError, match="begin"):
        parse_verdict(reply)
