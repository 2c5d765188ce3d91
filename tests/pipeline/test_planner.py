"""The planner on the real asset graph. Steps write records but no rows, to allow many shards."""

from collections import Counter

import pytest

from proofloom.core.errors import InvalidInputError
from proofloom.core.hashing import digest_values
from proofloom.home import Home
from proofloom.papers.add import add_papers
from proofloom.papers.months import list_months_between
from proofloom.pipeline.inputs import InputResolver
from proofloom.pipeline.materialise import materialise
from proofloom.pipeline.planner import Plan, StepState
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.warehouse.asset_layouts import Scope
from proofloom.warehouse.catalog import Catalog
from proofloom.warehouse.corpus_registry import Revision, register_revision
from proofloom.warehouse.materialization_records import MaterializationRecord, write_record
from tests.support.papers import write_paper

SHARDS = [f"lib.{n:03}" for n in range(110)]
MONTHS = ["2019-11", "2020-03"]
TRAINING_STAGE_NAMES = (
    "repair_examples",
    "edit_rules",
    "move_weights",
    "checkpoints",
    "evaluations",
    "other_evaluations",
    "explained_evaluations",
    "search_evaluations",
    "gain_evaluations",
)
TARGETS = stages_named(["evaluations", "bridge_edges", "informal_edges"])


def add_revision(home, name, shards):
    register_revision(
        home.storage, Revision(corpus="lib", revision=name, kind="core", shards=shards)
    )


def simulate_run(home, selection=None, same_output=(), failing=()):
    """Materialise `selection` with stub builds. Return the built and the unfinished steps."""
    built_steps = []

    def launch_batch(home, batch):
        failed = set()
        for stage, partition in batch.steps:
            if (stage.name, partition) in failing or failed.intersection(stage.dependencies):
                failed.update(asset.name for asset in stage.assets)
                continue
            resolver = InputResolver(Catalog(home), STAGE_BY_ASSET)
            assert all(
                resolver.catalog.get_record(*p[:2])
                for p in resolver.list_upstream_partitions(stage, partition)
            )
            if not resolver.is_fresh(stage, partition):
                built_steps.append((stage.name, partition))
                fingerprint = resolver.compute_fingerprint(stage, partition)
                for asset in stage.assets:
                    previous = resolver.catalog.get_record(asset.name, partition)
                    version = (
                        previous.version
                        if stage.name in same_output
                        else digest_values(fingerprint, partition)
                    )
                    write_record(
                        home.storage,
                        asset.name,
                        partition,
                        MaterializationRecord(fingerprint, version, 0, None, {}),
                    )

    unfinished = materialise(home, selection or Selection(TARGETS), launch_batch)
    return built_steps, [(step.stage.name, step.partition) for step in unfinished]


def populate_home(home, tmp_path, shards):
    add_revision(home, "one", shards)
    for month in MONTHS:
        add_papers(home, [write_paper(tmp_path / month, title=month)], month)
    built_steps, unfinished = simulate_run(home)
    assert unfinished == []
    assert max(Counter(built_steps).values()) == 1
    return built_steps


@pytest.fixture
def built_home(home, tmp_path):
    populate_home(home, tmp_path, SHARDS[:3])
    return home


def test_change_rebuilds_only_dependents_with_110_shards_and_month_gap(home, tmp_path):
    assert {key for name, key in populate_home(home, tmp_path, SHARDS) if name == "papers"} == set(
        MONTHS
    )
    assert simulate_run(home) == ([], [])

    add_papers(home, [write_paper(tmp_path / MONTHS[0], title="Changed")], MONTHS[0])
    built_steps, _ = simulate_run(home)
    assert {key for _, key in built_steps} == {MONTHS[0], "all"}
    assert ("bridge_edges", "all") in built_steps

    add_revision(home, "two", [*SHARDS[:50], "lib.new", *SHARDS[51:]])
    built_steps, _ = simulate_run(home)
    assert {key for name, key in built_steps if name in ("proofs", "declarations")} == {"lib.new"}
    assert {key for name, key in built_steps if name == "diagnostics"} == {"lib.new"}
    assert [name for name, _ in built_steps].count("checkpoints") == 1
    assert not {key for _, key in built_steps} & set(MONTHS)


def test_dataset_needs_its_library_declarations_only_for_training(home):
    add_revision(home, "one", SHARDS[:2])
    dataset = Revision(
        corpus="set", revision="a", kind="dataset", shards=["set.0"], index="lib.one"
    )
    register_revision(home.storage, dataset)

    def list_library_steps(asset):
        steps = Plan(home, Selection(stages_named([asset]), ("set",))).unfinished_steps
        return [(stage.name, key) for stage, key in steps if key.startswith("lib.")]

    assert list_library_steps("repair_examples") == []
    assert list_library_steps("checkpoints") == [("declarations", key) for key in SHARDS[:2]]


@pytest.mark.parametrize(
    ("profile", "expected_assets"),
    [("cpu", ["proofs", "mutants", "diagnostics"]), ("gpu", ["proofs", "mutants"])],
)
def test_mutants_are_not_checked_in_a_gpu_run(home, monkeypatch, profile, expected_assets):
    monkeypatch.setenv("PROOFLOOM_PROFILE", profile)
    add_revision(home, "one", SHARDS[:1])
    [batch] = Plan(Home.open(), Selection(stages_named(["diagnostics"]))).get_ready_batches()
    assert batch.assets == expected_assets


def test_unchanged_output_leaves_downstream_fresh(built_home, tmp_path):
    add_papers(built_home, [write_paper(tmp_path / MONTHS[1], title="Changed")], MONTHS[1])
    assert simulate_run(built_home, same_output=["papers"]) == ([("papers", MONTHS[1])], [])


def test_changed_setting_invalidates_only_dependent_stages(built_home, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_LLM__MODELS", '{"annotations": "openai/x"}')
    monkeypatch.setenv("PROOFLOOM_LEAN__WORKERS", "7")
    states = Plan(Home.open(), Selection(TARGETS)).states
    assert {step.stage.name for step, state in states.items() if state is StepState.STALE} == {
        "annotations",
        *TRAINING_STAGE_NAMES,
    }


def test_new_training_settings_create_new_run_and_keep_previous(built_home, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_TRAINING__MAX_STEPS", "7")
    built_steps, _ = simulate_run(Home.open())
    assert sorted(name for name, _ in built_steps) == sorted(TRAINING_STAGE_NAMES)
    catalog = Catalog(built_home)
    assert len(catalog.list_current_partitions("checkpoints")) == 2
    assert [p.partition for p in catalog.list_current_partitions("repair_examples")] == [
        built_steps[0][1]
    ]


def test_failed_step_blocks_dependents_and_view_keeps_previous_revision(built_home, tmp_path):
    add_revision(built_home, "two", [SHARDS[0], "lib.good", "lib.bad"])
    add_papers(built_home, [write_paper(tmp_path / "late")], "2021-01")
    built_steps, unfinished = simulate_run(built_home, failing=[("proofs", "lib.bad")])
    assert {("annotations", "lib.good"), ("statements", "2021-01")} <= set(built_steps)
    assert {("proofs", "lib.bad"), ("diagnostics", "lib.bad")} <= set(unfinished)
    assert {p.revision for p in Catalog(built_home).list_current_partitions("proofs")} == {"one"}
    assert simulate_run(built_home)[1] == []
    assert [p.revision for p in Catalog(built_home).list_current_partitions("proofs")] == [
        "two"
    ] * 3


def test_month_range_selects_only_months_with_papers(home, tmp_path):
    for month in MONTHS:
        add_papers(home, [write_paper(tmp_path / month, title=month)], month)
    plan = Plan(
        home, Selection(stages_named(["statements"]), months=list_months_between("2019-12", None))
    )
    assert [(b.scope, b.partition) for b in plan.get_ready_batches()] == [(Scope.MONTH, "2020-03")]


@pytest.mark.parametrize(
    "bounds", [("2020-13", None), ("2020-1", None), ("1980-01", None), ("2021-02", "2021-01")]
)
def test_invalid_month_range_raises(bounds):
    with pytest.raises(InvalidInputError):
        list_months_between(*bounds)
