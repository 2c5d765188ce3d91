"""Commit pinning for an embedder whose weights are replaced on a loopback hub."""

import json
import logging
import shutil

import pytest

from proofloom.core.errors import EnvironmentSetupError
from proofloom.core.model_pins import PINS_KEY, ensure_pin, read_pins
from proofloom.home import Home
from proofloom.pipeline.planner import Plan
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.search.embedding import encoders
from proofloom.search.embedding.config import get_embedding_config
from proofloom.search.embedding.encoders import open_encoder
from proofloom.search.engine import Engine
from tests.search.library import (
    DECLARATIONS,
    add_library,
    materialize_assets,
    query_rows,
    replace_json,
    run_cli,
)
from tests.support.hub import use_empty_caches, write_embedder

MODEL = "owner/embedder"
VECTORS = "SELECT name, representation, vector FROM embeddings JOIN declarations USING (id)"


@pytest.fixture
def publish_embedder(hub, tmp_path):
    return lambda seed: hub.publish_commit(MODEL, write_embedder(tmp_path / f"model{seed}", seed))


@pytest.fixture
def published_commit(publish_embedder, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_SEARCH__EMBEDDER", MODEL)
    return publish_embedder(0)


@pytest.fixture
def pinned_commit(published_commit, home):
    return ensure_pin(home.storage, MODEL).commit


@pytest.fixture
def first_commit(published_commit, home):
    """Index `home` with the embedder's first commit."""
    add_library(home)
    materialize_assets(home, "search")
    return published_commit


def list_stale_stages():
    plan = Plan(Home.open(), Selection(stages_named(["search"])))
    return {step.stage.name for step in plan.unfinished_steps}


def get_similarities():
    return {result.id: result.similarity for result in Engine(Home.open()).search("gcd")}


def remove_commits(home):
    """Remove the pins and shard commits from `home`, as in a home that recorded none."""
    home.storage.delete(PINS_KEY)
    for file in home.directory.rglob("shard.json"):
        metadata = json.loads(file.read_text())
        replace_json(file, metadata | {"space": metadata["space"][:4]})


@pytest.mark.parametrize("quantise", ["true", "false"])
def test_pinned_commit_needs_no_request_and_is_used_by_another_machine(
    published_commit, publish_embedder, hub, home, monkeypatch, tmp_path, quantise
):
    monkeypatch.setenv("PROOFLOOM_SEARCH__QUANTISE", quantise)
    add_library(home)
    materialize_assets(home, "search")
    open_encoder.cache_clear()
    hub.requests.clear()
    for arguments in (["status"], ["search", "gcd"], ["model", "list"]):
        assert run_cli(home, *arguments).exit_code == 0
    assert hub.requests == []

    expected = get_similarities()
    publish_embedder(1)
    use_empty_caches(monkeypatch, tmp_path / "second_machine")
    assert list_stale_stages() == set()
    assert get_similarities() == expected

    expected_vectors = sorted(query_rows(home, VECTORS))
    home.storage.delete("embeddings")
    add_library(home, "again", DECLARATIONS)
    materialize_assets(home, "search")
    assert sorted(query_rows(home, VECTORS)) == sorted(expected_vectors * 2)


def test_update_invalidates_embeddings_and_can_be_reverted(first_commit, publish_embedder, home):
    old_similarities, old_vectors = get_similarities(), sorted(query_rows(home, VECTORS))
    second_commit = publish_embedder(1)
    update = json.loads(run_cli(home, "model", "update", MODEL, "--json").stdout)
    assert (update["previous_commit"], update["commit"]) == (first_commit, second_commit)
    assert list_stale_stages() == {
        "formal_embeddings",
        "corpus_index",
        "search_calibration",
        "search_index",
    }
    assert get_similarities() == old_similarities

    materialize_assets(home, "search")
    assert not any(vector in old_vectors for vector in query_rows(home, VECTORS))
    assert get_similarities() != old_similarities

    assert run_cli(home, "model", "update", MODEL, "--revision", first_commit).exit_code == 0
    materialize_assets(home, "search")
    assert (get_similarities(), sorted(query_rows(home, VECTORS))) == (
        old_similarities,
        old_vectors,
    )


def test_home_without_pins_keeps_its_vectors_and_commit(first_commit, publish_embedder, home):
    expected = get_similarities()
    remove_commits(home)
    second_commit = publish_embedder(1)
    assert (list_stale_stages(), get_similarities()) == (set(), expected)

    add_library(home, "new", [DECLARATIONS[0] | {"name": "Int.gcd"}])
    materialize_assets(home, "search")
    assert Engine(Home.open()).excluded_partitions == []
    assert read_pins(home.storage)[MODEL].commit == first_commit != second_commit


def test_shard_without_commit_is_queried_with_the_initial_commit(
    first_commit, publish_embedder, home
):
    expected = get_similarities()
    remove_commits(home)
    publish_embedder(1)
    assert run_cli(home, "model", "update", MODEL).exit_code == 0
    assert "formal_embeddings" in list_stale_stages()
    assert get_similarities() == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([MODEL, "--revision", "v9"], "no revision 'v9'"), (["owner/typo"], "uses no model")],
)
def test_update_rejects_bad_arguments(pinned_commit, home, arguments, message):
    result = run_cli(home, "model", "update", *arguments)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert read_pins(home.storage)[MODEL].commit == pinned_commit


def test_update_fails_offline(pinned_commit, home, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    result = run_cli(home, "model", "update", MODEL)
    assert (result.exit_code, "reach the model hub" in result.stderr) == (1, True)


def test_name_without_owner_resolves_to_sentence_transformers(hub, home, tmp_path):
    commit = hub.publish_commit("sentence-transformers/tiny", write_embedder(tmp_path / "model", 0))
    assert ensure_pin(home.storage, "tiny").commit == commit
    with pytest.raises(EnvironmentSetupError, match="owner/absent"):
        ensure_pin(home.storage, "owner/absent")
    assert list(read_pins(home.storage)) == ["tiny"]


def test_first_load_prints_nothing_and_later_compilation_is_offline(
    pinned_commit, home, monkeypatch, tmp_path, capfd, caplog
):
    config = get_embedding_config(home.settings, home.storage)
    monkeypatch.setattr(logging.getLogger("huggingface_hub"), "handlers", [caplog.handler])
    capfd.readouterr()
    expected = open_encoder.__wrapped__(config).encode(["gcd"])
    assert (capfd.readouterr().err, caplog.messages) == ("", [])

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    shutil.rmtree(encoders.get_cache_directory("embedders"))
    assert (open_encoder.__wrapped__(config).encode(["gcd"]) == expected).all()
    use_empty_caches(monkeypatch, tmp_path / "empty")
    with pytest.raises(EnvironmentSetupError, match="reach the model hub"):
        open_encoder.__wrapped__(config)
