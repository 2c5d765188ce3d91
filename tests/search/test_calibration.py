"""Calibration, with an embedder whose cosines all lie near 0.9."""

import json
import shutil
from itertools import product

import numpy as np
import pytest

from proofloom.home import Home
from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.executor import build_partition
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.search.calibration.cases import SIGNAL_NAMES, RankingCase
from proofloom.search.calibration.docstrings import build_held_out_shard, extract_query
from proofloom.search.calibration.estimates import estimate_dense_weights
from proofloom.search.calibration.null_distribution import NullDistribution
from proofloom.search.embedding.cache import CachedEmbedder
from proofloom.search.embedding.config import get_embedding_config
from proofloom.search.engine import Engine
from proofloom.search.index.dense import to_fixed_point
from proofloom.search.index.matrix import hash_terms
from proofloom.search.retrieval.fusion import WEIGHTS
from proofloom.search.text.descriptions import abridge_signature
from proofloom.warehouse.catalog import fetch_current_artefacts
from proofloom.warehouse.materialization_records import read_record
from tests.search.library import (
    add_library,
    add_paper,
    make_declaration,
    materialize_assets,
    query_rows,
    replace_json,
)

#: A long shared prefix raises the cosine between all texts.
PREFIX = "zebra " * 10
SETTINGS = f"""
[search]
query_instruction = "{PREFIX}"
document_instruction = "{PREFIX}"
max_tokens = 24
"""
ESTIMATES = "SELECT parameter, value, method, detail FROM search_calibration"
OPERATIONS = ["sum", "product", "union", "limit", "inverse", "closure", "image", "quotient"]
PROPERTIES = ["finite", "compact", "measurable", "convex", "bounded", "connected"]
OBJECTS = ["groups", "rings", "sets", "graphs", "matrices"]


def read_estimates(home):
    return {name: (json.loads(value), *rest) for name, value, *rest in query_rows(home, ESTIMATES)}


@pytest.fixture(scope="module")
def small_home(tmp_path_factory):
    directory = tmp_path_factory.mktemp("small")
    (directory / "proofloom.toml").write_text(SETTINGS)
    add_library(home := Home.open(directory))
    add_paper(home)
    materialize_assets(home, "bridge_edges")
    return home


@pytest.fixture(scope="module")
def large_home(small_home, tmp_path_factory):
    home = Home.open(
        shutil.copytree(small_home.directory, tmp_path_factory.mktemp("large") / "home")
    )
    declarations = [
        make_declaration(
            f"{objects}.{quality}_{operation}",
            objects,
            f"(h : {quality} x) : {quality} ({operation} x)",
            f"The {operation} of {quality} {objects} is {quality} too, by the marker lemma above.",
        )
        for operation, quality, objects in product(OPERATIONS, PROPERTIES, OBJECTS)
    ]
    add_library(home, "large", declarations)
    materialize_assets(home, "bridge_edges")
    return home


def test_default_embedder_uses_shipped_calibration(indexed_home):
    assert {name: estimate[:2] for name, estimate in read_estimates(indexed_home).items()} == {
        "cosine_scale": (1, "shipped"),
        "cosine_offset": (0, "shipped"),
        "dense_weights": (None, "shipped"),
        "bridge_floor": (0.6, "shipped"),
    }


def test_small_home_reports_its_fallbacks(small_home):
    estimates = read_estimates(small_home)
    assert {method for _, method, _ in estimates.values()} == {"fallback"}
    assert "has 2 embedded statements, and 100 are needed" in estimates["bridge_floor"][2]
    assert estimates["cosine_scale"][0] > 1
    notes = build_partition(small_home, STAGE_BY_ASSET["search_calibration"], "all")[
        "search_calibration"
    ].metadata
    assert "too little data" in notes["warning"]


def test_bridge_uses_calibrated_threshold_unless_configured(small_home, tmp_path, monkeypatch):
    home = Home.open(shutil.copytree(small_home.directory, tmp_path / "home"))
    edges = "SELECT similarity FROM bridge_edges WHERE method = 'embedding' ORDER BY ALL"
    calibrated_edges, threshold = query_rows(home, edges), read_estimates(home)["bridge_floor"][0]
    monkeypatch.setenv("PROOFLOOM_SEARCH__BRIDGE_FLOOR", "1")
    materialize_assets(home, "bridge_edges")
    assert max(calibrated_edges)[0] >= threshold > 0.6
    assert query_rows(home, edges) == []


def test_search_scores_rescaled_cosines_and_reports_raw_ones(small_home, tmp_path):
    home = Home.open(shutil.copytree(small_home.directory, tmp_path / "home"))
    [directory] = fetch_current_artefacts(home, "search_index").values()
    calibrated = {result.id: result for result in Engine(home).search("wait a while", 20)}
    manifest = json.loads((directory / "shards.json").read_text())
    assert manifest.pop("calibration")["cosine_scale"] == read_estimates(home)["cosine_scale"][0]
    replace_json(directory / "shards.json", manifest)
    for result in Engine(home).search("wait a while", 20):
        assert result.similarity == calibrated[result.id].similarity
        assert result.score != calibrated[result.id].score
    assert next(iter(calibrated)) == "lib:IO.sleep"


def test_large_home_is_calibrated_on_its_own_data_deterministically(large_home):
    estimates = read_estimates(large_home)
    assert estimates["cosine_scale"][1] == "fitted"
    assert "Held-out nDCG@10" in estimates["dense_weights"][2]
    assert "docstrings" in estimates["dense_weights"][2]
    expected = read_record(large_home.storage, "search_calibration", "all")
    built = build_partition(large_home, STAGE_BY_ASSET["search_calibration"], "all")
    assert built["search_calibration"].record.version == expected.version


def test_held_out_docstring_is_in_neither_the_terms_nor_the_vector(large_home, tmp_path):
    embedder = CachedEmbedder(
        large_home.storage, get_embedding_config(large_home.settings, large_home.storage)
    )
    with open_warehouse(large_home) as warehouse:
        shard, queries = build_held_out_shard(
            warehouse, ["large"], embedder, {"tagline", "signature"}, tmp_path / "shard"
        )
    assert (len(shard.entries), len(queries), embedder.embedded_count) == (240, 120, 0)
    held_out_names = {query["gold"][0] for query in queries}
    for index, entry in enumerate(shard.entries.to_pylist()):
        signature_vector = to_fixed_point(
            embedder.embed_texts([abridge_signature(entry["name"], entry["text"])])
        )
        is_signature_only = np.allclose(
            shard.dense.get_vectors(np.array([index])), signature_vector, atol=1
        )
        is_held_out = entry["name"] in held_out_names
        assert (is_signature_only, "marker" not in entry["tagline"]) == (is_held_out, is_held_out)
    _, [marker_count] = shard.matrix.look_up_terms(hash_terms(["marker"]))
    assert marker_count == 120


@pytest.mark.parametrize(
    "docstring",
    [None, "Too short.", "**Alias** of " + "another lemma " * 9, "See `gcd_comm` " + "here " * 20],
)
def test_unusable_docstring_is_not_a_query(docstring):
    assert extract_query("Nat.gcd_comm", docstring) is None


def make_cases(count, cosine_margin, bm25_margin):
    """Return cases whose first candidate is the answer, and leads by these margins on average."""
    generator = np.random.default_rng(0)
    cases = []
    for index in range(count):
        signals = np.zeros((30, len(SIGNAL_NAMES)), np.float32)
        for name, deviation, margin in (("cosine", 0.1, cosine_margin), ("bm25", 1, bm25_margin)):
            signals[:, SIGNAL_NAMES.index(name)] = generator.normal(0, deviation, 30)
            signals[0, SIGNAL_NAMES.index(name)] += margin
        cases.append(RankingCase("synthetic", index % 2, [1, 0, 0, 0], signals, np.arange(30) == 0))
    return cases


def test_fitted_cosine_weight_increases_with_embedder_quality():
    strong, weak = (estimate_dense_weights(make_cases(400, *m)) for m in ((0.3, 1), (0, 2)))
    assert (strong.method, weak.method) == ("fitted", "fitted")
    assert strong.value["cosine"][0] > WEIGHTS["dense"]["cosine"][0] > weak.value["cosine"][0]
    assert strong.value.keys() == WEIGHTS["dense"].keys()


def test_weights_stay_shipped_without_a_held_out_gain_or_enough_queries():
    assert estimate_dense_weights(make_cases(400, 1, 20))[1:3] == (None, "shipped")
    assert estimate_dense_weights(make_cases(99, 0.3, 1))[1:3] == (None, "fallback")


def test_threshold_is_capped_below_one():
    assert NullDistribution(0.82, 0.02).compute_threshold() == 0.91
    assert NullDistribution(0.7, 0.2).compute_threshold() == 0.99
