import shutil

import dagster as dg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proofloom.assets.releases import RELEASE_TAG
from proofloom.core.errors import InvalidInputError
from proofloom.corpora import git
from proofloom.corpora.add import add_lean
from proofloom.corpora.build_inputs import have_same_build_inputs
from proofloom.corpora.manifest import read_manifest
from proofloom.corpora.releases import (
    MATHLIB_URL,
    add_release,
    get_watched_remote,
    sort_release_tags,
)
from proofloom.home import Home
from proofloom.lean_env.toolchain import DEFAULT_VERSION
from proofloom.sensors.attempts import mark_runs_interrupted
from proofloom.sensors.releases import ReleasesCursor
from proofloom.warehouse.corpus_registry import list_revisions
from tests.search.library import add_library
from tests.support.papers import materialize_assets, query_rows
from tests.support.projects import commit_files, run_git
from tests.support.releases import SECOND_RELEASE_FILES, create_first_release, create_tag


@pytest.fixture
def remote(tmp_path, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_RELEASES__REMOTE", str(tmp_path / "remote"))
    monkeypatch.setenv("PROOFLOOM_RELEASES__CORPUS", "lib")
    return create_first_release(tmp_path / "remote")


def get_requested_tags(daemon):
    return [request.tags[RELEASE_TAG] for request in daemon.evaluate_sensor("new_releases")]


def test_release_tags_are_filtered_and_sorted_by_version():
    releases = ["v4.9.1", "4.10.0", "v4.15.0", "v4.15.0-patch1", "v4.15.1", "v10.0"]
    other_tags = ["v4.16.0-rc1", "v4.16.0-rc1-patch1", "nightly-2025-01-01", "v2024", "v4.x", ""]
    assert sort_release_tags(sorted(releases + other_tags)) == releases


@settings(max_examples=25)
@given(st.lists(st.tuples(*[st.integers(0, 120)] * 3), unique=True), st.lists(st.text("v.-rc")))
def test_versions_sort_numerically(versions, noise):
    tags = {"v{}.{}.{}".format(*version): version for version in versions}
    assert [tags[t] for t in sort_release_tags([*noise, *tags]) if t in tags] == sorted(versions)


def test_sensors_that_initiate_work_are_disabled_by_default(daemon):
    enabled = [
        sensor.name
        for sensor in daemon.definitions.sensors
        if sensor.default_status.name == "RUNNING"
    ]
    assert set(enabled) == {"registered_inputs", "finish_backfills", "requested_training"}


def test_only_new_releases_are_requested_once_in_version_order(daemon, remote, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_SENSORS__RETRY_MINUTES", "[]")
    moved_remote = remote.rename(remote.with_name("away"))
    assert get_requested_tags(daemon) == []
    assert "did not respond" in daemon.skip_message
    moved_remote.rename(remote)
    assert get_requested_tags(daemon) == []
    assert "The latest is v1.9.0" in daemon.skip_message
    for name in ("v1.10.0-rc1", "v1.8.5", "nightly"):
        create_tag(remote, name)
    assert get_requested_tags(daemon) == []

    remote.rename(moved_remote)
    create_tag(moved_remote, "v1.11.0")
    create_tag(moved_remote, "v1.10.0")
    assert get_requested_tags(daemon) == []
    moved_remote.rename(remote)
    for name in ("v1.10.0", "v1.11.0"):
        [request] = daemon.evaluate_sensor("new_releases")
        assert request.tags[RELEASE_TAG] == name
        started_run = daemon.create_run_record(request, "STARTED")
        assert get_requested_tags(daemon) == []
        daemon.instance.report_run_failed(started_run)
    assert get_requested_tags(daemon) == []
    assert "v1.11.0 could not be registered" in daemon.skip_message


def test_deleted_higher_tag_does_not_suppress_later_release(daemon, remote):
    create_tag(remote, "v99.0.0")
    assert get_requested_tags(daemon) == []
    run_git(remote, "tag", "--delete", "v99.0.0")
    create_tag(remote, "v1.10.0")
    assert get_requested_tags(daemon) == ["v1.10.0"]


@pytest.mark.parametrize("launcher_tag", [".dagster/grpc_info", "proofloom/forked"])
def test_run_interrupted_by_restart_is_retried_immediately(
    daemon, remote, monkeypatch, launcher_tag
):
    monkeypatch.setenv("PROOFLOOM_SENSORS__RETRY_MINUTES", "[]")
    get_requested_tags(daemon)
    create_tag(remote, "v1.10.0")
    [request] = daemon.evaluate_sensor("new_releases")
    run_id = daemon.create_run_record(request, "STARTED").run_id
    daemon.instance.add_run_tags(run_id, {launcher_tag: run_id})
    unrelated_run = daemon.create_run_record(dg.RunRequest(job_name="other"), "STARTED")
    mark_runs_interrupted(daemon.instance)
    [retry] = daemon.evaluate_sensor("new_releases")
    assert retry.tags[RELEASE_TAG] == "v1.10.0"
    assert retry.run_key != request.run_key
    assert not daemon.instance.get_run_by_id(unrelated_run.run_id).is_finished


def test_registered_release_is_built_when_remote_is_unavailable(home, daemon, remote):
    get_requested_tags(daemon)
    create_tag(remote, "v1.10.0", SECOND_RELEASE_FILES)
    [request] = daemon.evaluate_sensor("new_releases")
    assert daemon.execute_request(request).success
    shutil.rmtree(remote)
    shard = {request.job_name: request for request in daemon.evaluate_sensor("new_releases")}[
        "corpus_shard"
    ]
    assert {dg.AssetKey("formal_edges"), dg.AssetKey("real_breakages")} <= {*shard.asset_selection}
    assert daemon.instance.get_dynamic_partitions("shard") == [shard.partition_key]
    cursor = ReleasesCursor.model_validate_json(daemon.cursors["new_releases"])
    assert (cursor.waiting, cursor.goal.corpora) == ([], ["lib"])
    assert {"evaluations", "promotions", "premise_retriever"} <= set(cursor.goal.assets)


def test_patch_tag_keeps_revision_and_builds_nothing(home, daemon, remote):
    toolchain = f"leanprover/lean4:v{DEFAULT_VERSION}"
    commit = create_tag(remote, "v1.10.0", SECOND_RELEASE_FILES | {"lean-toolchain": toolchain})
    home = Home.open()
    _, revision = add_release(home)
    earlier_texts = home.storage.read(f"earlier/{revision.shards[0]}")
    get_requested_tags(daemon)

    patch = create_tag(remote, "v1.10.1", {"lean-toolchain": f"{toolchain}9", "README.md": "New"})
    [request] = daemon.evaluate_sensor("new_releases")
    assert daemon.execute_request(request).success
    assert list_revisions(home.storage, "lib") == [revision]
    assert read_manifest(home.storage, revision.key).origin.commit == commit
    assert home.storage.read(f"earlier/{revision.shards[0]}") == earlier_texts
    assert not git.ensure_checkout(str(remote), commit).with_name(patch).exists()

    unimported = create_tag(remote, "v1.10.2", {"lean-toolchain": toolchain, "Script.lean": ""})
    assert add_release(home) == ("v1.10.2", revision)
    assert not (git.ensure_checkout(str(remote), unimported) / ".lake/build").exists()


def test_only_sources_options_dependencies_and_lean_series_are_build_inputs(tmp_path):
    manifest = '{"packages": [{"name": "a", "rev": "%s", "inputRev": "%s"}]}'
    files = {
        "A.lean": "",
        "lean-toolchain": "leanprover/lean4:v4.30.0",
        "lakefile.toml": 'name = "p"',
        "lake-manifest.json": manifest % (1, 1),
    }
    changes = [
        ({"lean-toolchain": "\ufeffv4.30.2\r\n", "docs/a é.md": ""}, True),
        ({"lakefile.toml": '# Comment\nname="p"\nversion = "1.0.1"'}, True),
        ({"lake-manifest.json": manifest % (1, 2)}, True),
        ({"lake-manifest.json": manifest % (2, 1)}, False),
        ({"lake-manifest.json": None}, False),
        ({"lakefile.toml": 'name = "p"\nleanOptions.autoImplicit = false'}, False),
        ({"lean-toolchain": "leanprover/lean4:v4.31.0"}, False),
        ({"A.lean": None, "A.txt": ""}, False),
    ]
    remote = tmp_path / "remote"
    base = commit_files(remote, files)
    commits = []
    for changed_files, _ in changes:
        run_git(remote, "checkout", "-b", f"change-{len(commits)}", base)
        commits.append(commit_files(remote, changed_files))
    git.resolve_commit(str(remote), None)
    assert [have_same_build_inputs(str(remote), base, commit) for commit in commits] == [
        expected for _, expected in changes
    ]


@pytest.mark.operations
def test_unchanged_declarations_reuse_cached_taglines_and_embeddings(
    home, remote, scripted_llm, monkeypatch
):
    from proofloom.search.embedding.cache import CachedEmbedder

    embedded, store = [], CachedEmbedder._write_pack
    monkeypatch.setattr(
        CachedEmbedder, "_write_pack", lambda s, keys, v: (embedded.extend(keys), store(s, keys, v))
    )
    scripted_llm.reply = lambda prompt: f"A fact about numbers, of length {len(prompt)}."
    home = Home.open()
    add_release(home)
    materialize_assets(home, "formal_embeddings")
    assert len(scripted_llm.prompts) == 4
    initial_count = len(embedded)

    moved = "-- Moved down.\n" + (remote / "Demo/C.lean").read_text()
    added = {"Demo/B.lean": "theorem fresh : True := trivial\n", "Demo/C.lean": moved}
    create_tag(
        remote, "v1.10.0", added | {"Demo.lean": "import Demo.A\nimport Demo.B\nimport Demo.C\n"}
    )
    add_release(home)
    materialize_assets(home, "formal_embeddings")
    assert query_rows(home, "SELECT count(DISTINCT id) FROM embeddings") == [(5,)]
    assert ["fresh" in prompt for prompt in scripted_llm.prompts[4:]] == [True]
    assert 1 <= len(embedded) - initial_count <= 2


def test_remote_and_modules_default_to_registered_corpus(home, tmp_path, monkeypatch):
    assert get_watched_remote(home) == MATHLIB_URL
    add_library(home, "mathlib")
    with pytest.raises(InvalidInputError, match="not a Lake project"):
        get_watched_remote(home)
    monkeypatch.setenv("PROOFLOOM_RELEASES__CORPUS", "lib")
    home = Home.open()
    with pytest.raises(InvalidInputError, match=r"set releases\.remote"):
        get_watched_remote(home)
    remote = create_first_release(tmp_path / "remote")
    revision = add_lean(home, "lib", remote.as_uri(), ["Demo.A"])
    assert add_release(home) == ("v1.9.0", revision)
    with pytest.raises(
        InvalidInputError, match=r"no release v2\.0\. Its latest releases: v1\.9\.0"
    ):
        add_release(home, "v2.0")
