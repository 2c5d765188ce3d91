import math
import random
import shutil

import numpy as np
import pytest

from proofloom.core.errors import DamagedDataError
from proofloom.home import Home
from proofloom.pipeline.executor import build_partition
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.pipeline.upkeep.prune import prune_storage
from proofloom.search.bridge import candidates, matching, pairs, similar
from proofloom.search.embedding.config import get_embedding_config
from proofloom.search.engine import Engine
from proofloom.search.index.fields import analyze_entry
from proofloom.search.index.manifest import read_shard_keys
from proofloom.search.index.tiers import MAX_TIER_ROWS, group_months, publish_tier
from proofloom.search.retrieval.query import parse_query
from proofloom.serve.parameters import SearchParameters
from proofloom.serve.service import GraphService
from proofloom.warehouse.catalog import fetch_current_artefacts
from proofloom.warehouse.materialization_records import read_record
from tests.search.library import (
    LATER_PAPER,
    PAPER,
    add_paper,
    materialize_assets,
    query_rows,
    run_cli,
)

MONTHS = [f"{1991 + n // 12}-{n % 12 + 1:02}" for n in range(7, 407)]
PAPERS = {
    "graphs": ("2019-03", "Pearls of Matchings", "Ada Okonkwo", "bipartite graph", "planar"),
    "rings": ("2020-11", "Notes on Ideals", "Bo Lindqvist", "principal ring", "noetherian"),
    "spaces": ("2022-06", "Elementary Coverings", "Cy Marchetti", "compact space", "normal"),
}
TEMPLATE = r"""\documentclass{article}\newtheorem{theorem}{Theorem}[section]
\title{%s}\author{%s}\begin{document}\maketitle\section{Results}
\begin{theorem}\label{first}Every finite %s is %s.\end{theorem}
\begin{theorem}\label{second}By Theorem~\ref{first}, the converse is false.\end{theorem}
\end{document}"""


def add_named_paper(home, name, *replacements):
    month, *fields = PAPERS[name]
    add_paper(home, name, TEMPLATE % (*fields[: 4 - len(replacements)], *replacements), month)


def get_shard_keys(home):
    [directory] = fetch_current_artefacts(home, "search_index").values()
    return read_shard_keys(directory)


@pytest.fixture(scope="module")
def merged_home(tmp_path_factory):
    home = Home.open(tmp_path_factory.mktemp("merged"))
    for name in PAPERS:
        add_named_paper(home, name)
    materialize_assets(home, "similar_statements")
    return home


@pytest.fixture
def merged_copy(merged_home, tmp_path):
    return Home.open(shutil.copytree(merged_home.directory, tmp_path / "copy"))


@pytest.mark.parametrize("seed", range(20))
def test_groups_partition_the_months_into_few_bounded_tiers(seed):
    generator = random.Random(seed)
    months = generator.sample(MONTHS, generator.randint(1, 400))
    row_counts = {month: generator.randint(1, 10 ** (1 + seed % 5)) for month in months}
    groups = group_months(row_counts)
    assert [month for group in groups for month in group] == sorted(months)
    sizes = [sum(row_counts[month] for month in group) for group in groups]
    assert max(sizes) <= MAX_TIER_ROWS
    assert len(groups) <= 2 * math.log2(512) + 3 * sum(sizes) / MAX_TIER_ROWS


@pytest.mark.parametrize("months", [MONTHS, MONTHS[::-1]])
def test_backfill_in_either_direction_merges_each_month_logarithmically_often(months):
    tiers = {
        tuple(group)
        for count in range(1, 401)
        for group in group_months(dict.fromkeys(months[:count], 2500))
    }
    assert sum(map(len, tiers)) <= 400 * math.log2(400)


def test_adding_a_small_month_merges_few_months():
    before, after = (group_months(dict.fromkeys(MONTHS[:count], 10)) for count in (399, 400))
    assert [len(group) for group in after if group not in before] == [16]


def test_tier_is_independent_of_backfill_order(merged_home, home):
    for name in reversed(PAPERS):
        add_named_paper(home, name)
        materialize_assets(home, "search_index")
    assert get_shard_keys(home) == get_shard_keys(merged_home)
    assert list(get_shard_keys(home)) == ["2019-03..2022-06"]


@pytest.mark.parametrize(
    ("filters", "sources"),
    [
        ({"months": ("2019-04", "2022-05")}, {"rings"}),
        ({"months": ("2020-11", "2030-01")}, {"rings", "spaces"}),
        ({"months": ("2021-01", "2021-12")}, set()),
        ({"months": ("2019-01", "2020-12"), "papers": ["graphs", "spaces"]}, {"graphs"}),
    ],
)
def test_filters_select_rows_within_a_tier(merged_home, filters, sources):
    results = Engine(merged_home).with_filters(**filters).search("finite converse")
    assert {result.source for result in results} == sources
    assert len(results) == 2 * len(sources)


def test_tier_keeps_each_statements_dependencies_and_vector(merged_home):
    [shard] = Engine(merged_home)._shards.values()
    ids, parents = (shard.entries[column].to_pylist() for column in ("id", "parents"))
    assert {ids[row]: [ids[n] for n in rows] for row, rows in enumerate(parents) if rows} == {
        f"{name}@second": [f"{name}@first"] for name in PAPERS
    }
    best = Engine(merged_home, without=["lexical"]).search("Every finite compact space is normal")
    assert (best[0].id, best[0].similarity > 0.95) == ("spaces@first", True)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Theorem 1.2 in Notes on Ideals", "rings@second"),
        ("Marchetti, thm. 1.1", "spaces@first"),
        ("pearls of matchings lemma 1.2", "graphs@second"),
        ("Lindqvist", "rings@"),
        ("Théorème\xa0(1.2) in the paper by Okonkwo et al.", "graphs@second"),
        ("Marchetti 1.2", "spaces@second"),
        ("Theorem 1.2 in the RiNgs book", "rings@second"),
        ("Lindqvis\xadt, Satz １.２", "rings@second"),
        ("Theorem 1.2. Every finite compact space is normal", "spaces@first"),
    ],
)
def test_number_title_and_author_identify_a_statement(merged_home, query, expected):
    assert Engine(merged_home).search(query)[0].id.startswith(expected)


def test_heading_that_names_a_theorem_is_searchable_with_its_uncertainty(home):
    named = r"\begin{hall}\label{hall}Each subset has enough neighbours.\end{hall}\end{document}"
    named = r"\begin{theorem}Apply the marriage theorem.\end{theorem}" + named
    text = TEMPLATE.replace(r"\title", r"\newtheorem{hall}[theorem]{Marriage theorem}\title")
    text = text.replace("{article}", "{unknownclass}")
    add_paper(home, "graphs", text.replace(r"\end{document}", named) % PAPERS["graphs"][1:])
    materialize_assets(home, "search_index")
    engine = Engine(home)
    for query in ("marriage theorem", "the Marriage Theorem", "Hall’s marriage theorem"):
        assert engine.search(query)[0].name == "Marriage theorem 1.4"
    result = engine.search("marriage theorem")[0]
    hit = GraphService.open(home).search(SearchParameters(query="marriage theorem")).results[0]
    assert (hit.name, hit.ref_uncertainty) == (result.name, result.ref_uncertainty)
    assert "unknownclass" in result.ref_uncertainty
    assert "1.4 [number uncertain]" in run_cli(home, "search", "marriage theorem").stdout


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("lemma a.0.6 of arXiv:2405.13916v2, p. 3", ("lemma", "a.0.6", set(), "2405.13916")),
        ("https://arxiv.org/abs/2405.13916 3.1", (None, "3.1", set(), "2405.13916")),
        ("Lemma 2, 0704.0001", ("lemma", "2", set(), "0704.0001")),
        ("math.AG/0611800v3 Thm 1.2", ("theorem", "1.2", set(), "math/0611800")),
        ("Tao (2019), Theorem 4", ("theorem", "4", {"tao"}, None)),
        ("Theorem B, Tao et al.", ("theorem", "b", {"tao"}, None)),
        ("Ex. 4", ("example", "4", set(), None)),
        ("n le 2", None),
        ("a theorem a student knows", None),
        ("2405.13916", None),
    ],
)
def test_locator_is_separated_from_the_terms_of_its_paper(query, expected):
    assert parse_query(query).locator == expected


@pytest.mark.parametrize(
    ("indexed", "queries"),
    [
        (r"Erd{\H o}s", ["Erdős", "Erdo\u030bs", "erdos", r"Erd\H{o}s"]),
        (r"\L o\'s", ["Łoś", "los"]),
        ("Mustață", ["Mustata", "Mustață", r"Musta\c{t}\u{a}"]),
        ("Nguyễn", ["Nguyen", "NGUYỄN"]),
        ("McKay", ["McKay", "mckay", "MCKAY"]),
        ("Gri\ufb03ths", ["Griffiths", "Gri\ufb03ths"]),
    ],
)
def test_each_spelling_of_a_name_matches_its_index_terms(indexed, queries):
    entry = {"text": "", "prose": indexed, "paper": indexed, "method": "statement"}
    fields = analyze_entry(entry, "informal", [], []).fields
    for query in queries:
        assert set() < set(parse_query(query).terms) <= {*fields.title, *fields.notes}
        assert set(parse_query(query).terms) <= set(fields.place)


def test_changed_index_dimensions_make_the_tiers_stale(merged_copy, monkeypatch):
    old_keys = get_shard_keys(merged_copy)
    monkeypatch.setenv("PROOFLOOM_SEARCH__INDEX_DIMENSIONS", "64")
    materialize_assets(merged_copy, "search_index")
    assert get_shard_keys(merged_copy) != old_keys


def test_damaged_tier_is_reported_and_rebuilt(merged_copy):
    [key] = get_shard_keys(merged_copy).values()
    merged_copy.storage.delete(f"{key}/vectors.npy")
    with pytest.raises(DamagedDataError, match="proofloom run search_index"):
        Engine(merged_copy)
    materialize_assets(merged_copy, "search_index")
    assert Engine(merged_copy).search("planar graph")[0].id == "graphs@first"


def test_pinning_the_embedder_does_not_rebuild_a_tier(merged_copy, tmp_path):
    months = fetch_current_artefacts(merged_copy, "month_index")
    unpinned = get_embedding_config(merged_copy.settings, merged_copy.storage)._replace(commit=None)
    key = publish_tier(merged_copy.storage, months, unpinned, 512, tmp_path)
    assert [key] == list(get_shard_keys(merged_copy).values())


def test_prune_deletes_only_superseded_tiers_and_matches(writable_home):
    add_named_paper(writable_home, "rings")
    materialize_assets(writable_home, "bridge_edges")
    add_named_paper(writable_home, "rings", "factorial")
    materialize_assets(writable_home, "bridge_edges")
    list(prune_storage(writable_home, 0))
    tiers, matches = map(writable_home.storage.list_relative_keys, ("tiers", "bridge"))
    assert {f"tiers/{key.split('/')[0]}" for key in tiers} < {
        *get_shard_keys(writable_home).values()
    }
    months = fetch_current_artefacts(writable_home, "month_index").values()
    assert {key.split("/")[1] for key in matches} == {month.name for month in months}
    for prefix in ("tiers", "artefacts/month_index", "artefacts/search_index"):
        directories = writable_home.storage.fetch(prefix).glob("**/")
        assert [path for path in directories if not any(path.iterdir())] == []
    assert "factorial" in Engine(writable_home).search("principal ring")[0].text


def test_tier_has_the_term_statistics_of_one_month_with_the_same_papers(merged_home, home):
    for name, (_, *fields) in PAPERS.items():
        add_paper(home, name, TEMPLATE % tuple(fields))
    materialize_assets(home, "search_index")
    merged, single = Engine(merged_home), Engine(home)
    [tier], [month] = merged._shards.values(), single._shards.values()
    for file in (month.directory / "matrix").iterdir():
        assert np.array_equal(np.load(file), np.load(tier.directory / "matrix" / file.name))
    for query in ("finite planar graph", "Theorem 1.2 Lindqvist"):
        assert merged.search(query) == single.search(query)


def test_only_a_large_month_gets_a_vector_index_through_a_tier(home, monkeypatch):
    monkeypatch.setattr("proofloom.search.index.tiers.MAX_UNINDEXED_ROWS", 1)
    monkeypatch.setattr("proofloom.pipeline.stages.bodies.search.MAX_UNINDEXED_ROWS", 1)
    add_named_paper(home, "graphs")
    materialize_assets(home, "search_index")
    keys = [key for key in home.storage.list_relative_keys("") if key.endswith((".faiss", ".bin"))]
    assert keys == [f"{get_shard_keys(home)['2019-03..2019-03']}/ivfpq.faiss"]
    engine = Engine(home).with_filters(months=("2019-03", "2019-03"))
    assert engine.search("planar graph")[0].id == "graphs@first"


def record_calls(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: calls.append(args) or function(*args))
    return calls


def test_merge_repeats_no_matching_of_earlier_months(writable_home, monkeypatch):
    assets = "bridge_edges", "similar_statements"
    add_paper(writable_home, "echo", PAPER.replace(r"\lean", r"\emph"), "2024-02")
    materialize_assets(writable_home, *assets)
    old_rows = {asset: query_rows(writable_home, f"FROM {asset}") for asset in assets}
    scans = record_calls(monkeypatch, pairs, "_iter_best_matches")
    rankings = record_calls(monkeypatch, candidates, "rank_candidates")
    scorings = record_calls(monkeypatch, matching, "compute_confidences")
    cache_reads = record_calls(monkeypatch, matching, "get_cached_candidates")
    joins = record_calls(monkeypatch, similar, "iter_similar_pairs")
    # An earlier month shifts every row of the tier.
    add_paper(writable_home, "lists", LATER_PAPER, "2023-06")
    materialize_assets(writable_home, *assets)
    assert {month.rows for _, month, _ in scans} == {range(1)}
    assert [rows.tolist() for *_, rows in rankings] == [[0]]
    assert (len(scorings), len(cache_reads), len(joins)) == (1, 1, 3)
    for asset, rows in old_rows.items():
        new_rows = query_rows(writable_home, f"FROM {asset}")
        assert rows
        assert [row for row in new_rows if "lists@length" not in row] == rows


@pytest.mark.operations
def test_new_month_rescores_only_the_paper_that_loses_a_match(writable_home, monkeypatch):
    add_paper(writable_home, "lists", LATER_PAPER, "2024-01")
    materialize_assets(writable_home, "bridge_edges")
    scorings = record_calls(monkeypatch, matching, "compute_confidences")
    cache_reads = record_calls(monkeypatch, matching, "get_cached_candidates")
    # Ties go to the earliest month, so this copy takes the matches of `lists`.
    add_paper(writable_home, "earlier", LATER_PAPER, "2023-06")
    materialize_assets(writable_home, "bridge_edges")
    assert (len(cache_reads), len(scorings)) == (2, 1)


def test_added_month_appends_only_its_own_links(writable_home):
    def get_record():
        return read_record(writable_home.storage, "similar_statements", "all")

    add_paper(writable_home, "echo", PAPER, "2024-02")
    materialize_assets(writable_home, "similar_statements")
    old_files = get_record().table_files["similar_statements"].keys()
    add_paper(writable_home, "older", PAPER.replace("a step", "no sheaf"), "2023-06")
    materialize_assets(writable_home, "similar_statements")
    appended, rows = get_record(), query_rows(writable_home, "FROM similar_statements ORDER BY ALL")
    assert old_files < appended.table_files["similar_statements"].keys()
    writable_home.storage.delete("cache/months")
    build_partition(writable_home, STAGE_BY_ASSET["similar_statements"], "all")
    assert (get_record().version, get_record().rows) == (appended.version, len(rows))
    assert query_rows(writable_home, "FROM similar_statements ORDER BY ALL") == rows
