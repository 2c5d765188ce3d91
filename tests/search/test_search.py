import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from proofloom.search.engine import Engine
from proofloom.warehouse.catalog import fetch_current_artefacts
from tests.search.library import (
    LATER_PAPER,
    add_library,
    add_paper,
    materialize_assets,
    query_rows,
    run_cli,
)


def search_names(home, *arguments):
    result = run_cli(home, "search", "--json", *arguments)
    assert result.exit_code == 0, result.output
    return [match["name"] for match in json.loads(result.stdout)["results"]]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("the greatest common divisor is commutative", "Nat.gcd_comm"),
        (r"$x \cdot y = y \cdot x$", "Nat.mul_comm"),
        ("`a ≤ b → b ≤ c → a ≤ c`", "Nat.le_trans"),
        ("Nat.gcd_dvd_right", "Nat.gcd_dvd_right"),
        ("gcd_dvd_lfet", "Nat.gcd_dvd_left"),
        ("gcd", "Nat.gcd"),
        ("wait a while", "IO.sleep"),
    ],
)
def test_expected_declaration_ranks_first_for_each_query_style(indexed_home, query, expected):
    assert search_names(indexed_home, query, "--formality", "formal")[0] == expected


def test_declarations_and_statements_are_ranked_together(indexed_home):
    assert search_names(indexed_home, "a step after a step")[0] == "Lemma 2 (Chains)"
    assert set(search_names(indexed_home, "gcd is commutative")[:2]) == {"Lemma 1", "Nat.gcd_comm"}


def test_filtered_search_returns_all_matching_entries_up_to_limit(indexed_home):
    assert search_names(indexed_home, "gcd", "--corpus", "tiny") == ["IO.sleep"]
    assert search_names(indexed_home, "gcd", "--kind", "inductive") == ["List.Perm"]
    assert search_names(indexed_home, "gcd", "--formality", "informal") == [
        "Lemma 1",
        "Lemma 2 (Chains)",
    ]
    assert len(search_names(indexed_home, "gcd", "--limit", 3)) == 3


@pytest.mark.parametrize(
    ("filters", "sources"),
    [
        ({"corpora": ["tiny"]}, {"System", "divisors"}),
        ({"corpora": ["tiny"], "papers": []}, {"System"}),
        ({"formality": "informal", "papers": ["divisors", "absent"]}, {"divisors"}),
        ({"formality": "informal", "months": ("2024-02", "2030-01")}, set()),
        ({"kinds": ["Inductive", "proposition"]}, {"Perm"}),
        ({"kinds": ["inductives", "corollaries", "classes"]}, {"Perm"}),
        ({"kinds": ["abbrev"]}, {"Gcd", "System"}),
    ],
)
def test_with_filters_restricts_result_sources(indexed_home, filters, sources):
    assert {r.source for r in Engine(indexed_home).with_filters(**filters).search("gcd")} == sources


def test_new_engine_sees_updated_index_and_filters_by_paper(writable_home):
    old_engine = Engine(writable_home, formality="informal")
    add_paper(writable_home, "lists", LATER_PAPER)
    materialize_assets(writable_home, "search")
    new_engine = Engine(writable_home, formality="informal", previous=old_engine)
    assert [len(engine.search("permutation")) for engine in (old_engine, new_engine)] == [2, 3]
    filtered = new_engine.with_filters(formality="informal", papers=["lists"])
    assert [result.id for result in filtered.search("divisor")] == ["lists@length"]


def test_concurrent_searches_equal_sequential_searches(indexed_home):
    queries = ["gcd", "$a b = b a$", "permutations of lists", "gcd_dvd_lfet"] * 5
    with ThreadPoolExecutor(4) as pool:
        concurrent_results = list(pool.map(Engine(indexed_home).search, queries))
    assert concurrent_results == list(map(Engine(indexed_home).search, queries))
    assert 0 < concurrent_results[0][0].similarity <= 1


def test_old_index_format_fails_with_rebuild_hint(writable_home):
    for file in writable_home.directory.rglob("shard.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 1}))
    result = run_cli(writable_home, "search", "gcd")
    assert result.exit_code == 1
    assert "`proofloom run search` rebuilds it" in result.stderr


def test_premise_search_ranks_theorem_first(indexed_home):
    engines = (
        Engine(indexed_home, formality="formal", premises=premises) for premises in (False, True)
    )
    kinds = [engine.search("greatest common divisors")[0].kind for engine in engines]
    assert kinds == ["definition", "theorem"]


@pytest.mark.parametrize(
    "query",
    [
        "???",
        "\\",
        "数学",
        "x " * 9000,
        "asdfgh qwerty",
        "zxqvbnmk",
        "xv kd",
        "qq zz xx",
        "😀",
        "\u200b",
        r"\cite{x}",
    ],
)
def test_nonsense_queries_return_no_results(indexed_home, query):
    assert Engine(indexed_home).search(query) == []


@pytest.mark.parametrize("query", ["gcd:* AND (", "permuttation", "highest common factor"])
def test_query_syntax_typos_and_paraphrases_return_results(indexed_home, query):
    assert len(search_names(indexed_home, query)) == 10


def test_kind_lemma_includes_lean_theorems(indexed_home):
    names = search_names(indexed_home, "gcd is commutative", "--kind", "lemma")
    assert set(names[:2]) == {"Lemma 1", "Nat.gcd_comm"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_query_file_produces_one_output_line_per_query(indexed_home, encoding):
    text = '{"query": "m ∣ n\u2028"}\r\n\r\n{"query": "gcd", "other": 1}\r\n'
    result = run_cli(indexed_home, "search", "--queries", "-", input=text.encode(encoding))
    lines = [json.loads(line) for line in result.stdout_bytes.splitlines()]
    assert [line["query"] for line in lines] == ["m ∣ n\u2028", "gcd"]
    assert lines[1]["results"][0].keys() >= {"id", "name", "score"}


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        ([], "", "either"),
        ([" "], "", "empty"),
        (["x" * 20_001], "", "at most"),
        (["gcd", "--limit", 0], "", "limit"),
        (["gcd", "--corpus", "other"], "", "lib, tiny"),
        (["gcd", "--kind", "thoerem"], "", "Close matches: theorem"),
        (["gcd", "--rewrite"], "", "llm.model"),
        (["--queries", "-"], '{"query": "a"}\n{"q": 1}', "line 2"),
        (["--queries", "-"], "gcd", "not JSON"),
        (["--queries", "-"], b'{"query": "\xe9"}', "UTF-8"),
    ],
)
def test_invalid_input_exits_2_with_cause(indexed_home, arguments, stdin, message):
    result = run_cli(indexed_home, "search", *arguments, input=stdin)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_missing_index_error_names_build_command(home):
    assert "proofloom run search" in run_cli(home, "search", "gcd").stderr


def test_search_does_not_import_heavy_modules(indexed_home):
    script = (
        "import sys; from proofloom.home import Home; from proofloom.search.engine import Engine;"
        "assert Engine(Home.open(sys.argv[1])).search('gcd');"
        "assert not {'torch', 'huggingface_hub', 'litellm', 'dagster', 'pandas', 'duckdb'}"
        " & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, indexed_home.directory], check=True)


def test_search_without_embeddings_finds_lexical_match(home, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_SEARCH__REPRESENTATIONS", "[]")
    add_library(home)
    materialize_assets(home, "search")
    assert query_rows(home, "SELECT count(*) FROM embeddings") == [(0,)]
    assert search_names(home, "commutativity of addition")[0] == "Nat.add_comm"


def test_shards_with_other_embedding_config_are_excluded(writable_home, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_SEARCH__MAX_TOKENS", "16")
    materialize_assets(writable_home, "search", corpora=("tiny",), months=[])
    result = run_cli(writable_home, "search", "gcd sleep")
    assert "another embedder" in result.stderr
    assert "IO.sleep" in result.stdout
    assert "Nat.gcd" not in result.stdout


def test_rewrite_option_appends_llm_reply_to_query(indexed_home, scripted_llm, writable_home):
    scripted_llm.reply = lambda prompt: "Multiplication is commutative."
    assert search_names(writable_home, "swap the factors", "--rewrite")[0] == "Nat.mul_comm"


def test_evaluation_ablates_each_component(writable_home, monkeypatch):
    queries = [
        {"query": "wait a while", "gold": ["IO.sleep"], "style": "loose"},
        {"query": "gcd", "gold": ["Absent"]},
    ]
    (writable_home.directory / "mine.jsonl").write_text("\n".join(map(json.dumps, queries)))
    monkeypatch.setenv("PROOFLOOM_SEARCH__BENCHMARKS", '["mine.jsonl"]')
    materialize_assets(writable_home, "search_evaluation")
    [directory] = fetch_current_artefacts(writable_home, "search_evaluation").values()
    scores = json.loads((directory / "scores.json").read_text())
    ndcg = {(score["without"], score["group"]): score["ndcg_at_10"] for score in scores}
    assert (ndcg[None, "all"], ndcg[None, "style loose"], ndcg["dense", "all"]) == (0.5, 1, 0)
