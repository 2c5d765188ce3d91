"""Run the training stages on a small project, whose per-module splits are partly empty."""

import base64
import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import dagster as dg
import pytest
from peft import AutoPeftModelForCausalLM

from proofloom.assets.stored_partitions import report_comparison
from proofloom.assets.synchronization import sync_instance
from proofloom.core.errors import ProofloomError
from proofloom.core.model_pins import update_pin
from proofloom.corpora.add import add_attempts, add_lean
from proofloom.definitions import build_definitions
from proofloom.fix.proposers import CheckpointProposer
from proofloom.home import Home
from proofloom.lean_env.toolchain import DEFAULT_VERSION
from proofloom.lineage.trace import trace
from proofloom.ml.checkpoint_import import add_checkpoint
from proofloom.ml.checkpoints import (
    find_checkpoint,
    get_default_checkpoint,
    read_trained_checkpoint,
)
from proofloom.ml.evaluation import judge_attempts
from proofloom.ml.job import TrainingJob
from proofloom.ml.lemmas.scopes import ScopeLoader
from proofloom.ml.retriever_promotion import get_retriever_version, set_promoted_retriever
from proofloom.ml.trainer import train_adapter
from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.executor import build_partition
from proofloom.pipeline.materialise import materialise
from proofloom.pipeline.planner import Plan
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.pipeline.stages.search_parts import EDIT_RULES, MOVE_WEIGHTS
from proofloom.pipeline.stages.training import (
    CHECKPOINTS,
    EVALUATIONS,
    EXPLAINED_EVALUATIONS,
    OTHER_EVALUATIONS,
    PROMOTIONS,
)
from proofloom.resources.instance import open_instance
from proofloom.sensors.training import build_requested_training
from proofloom.warehouse.catalog import Catalog
from proofloom.warehouse.training_runs import get_training_run, list_training_runs
from tests.fix.test_attempts import create_row, find_statement
from tests.ml.test_base_model_commits import MODEL, assert_has_weights
from tests.support.hub import use_empty_caches, write_chat_model
from tests.support.projects import write_project

STEPS = "by\n  apply g\n  apply f\n  exact h\n"
EARLIER = "theorem earlier : 1 = 1 := Eq.refl 1\n"
FILES = {
    "Demo.lean": "import Demo.A\nimport Demo.C\n",
    "Demo/A.lean": f"theorem held_out (f : p → q) (g : q → 0 = 1) (h : p) : 0 = 1 := {STEPS}",
    "Demo/C.lean": f"{EARLIER}theorem seen (h : p) (f : p → q) (g : q → False) : False := {STEPS}"
    "theorem later : 2 = 2 := Eq.refl 2\n",
}
SETTINGS = """
[search]
representations = []
[training]
max_steps = 1
batch_size = 1
lora_layers = 1
test_examples = 1
max_reply_tokens = 2
format = "edit"
explanations = true
"""


def train_in_process(command):
    """Run the job of `command` in this process, which avoids importing torch again."""
    job = TrainingJob(Path(command[-2]))
    job.write_result(train_adapter(job, print))


def materialize_examples(directory, extra_settings="", base_model=None):
    """Build the examples of a new run, whose base model defaults to a tiny one in `directory`."""
    if not (base_model or (directory / "model").exists()):
        write_chat_model(directory / "model", 0)
    model_setting = f'base_model = "{base_model or directory / "model"}"\n'
    (directory / "proofloom.toml").write_text(SETTINGS + model_setting + extra_settings)
    home = Home.open(directory)
    materialise(home, Selection(stages_named(["declarations", "repair_examples"])))
    return home, list_training_runs(home.storage)[-1].key


def list_stale_stages(home):
    return {step.stage.name for step in Plan(home, Selection((EVALUATIONS,))).unfinished_steps}


def query_rows(home, sql, *parameters):
    with open_warehouse(home) as warehouse:
        return list(warehouse.rows(sql, *parameters))


@pytest.fixture(scope="module")
def trained_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("home")
    add_lean(
        Home.open(directory), "demo", str(write_project(tmp_path_factory.mktemp("demo"), FILES))
    )
    home, run = materialize_examples(directory)
    built = build_partition(home, CHECKPOINTS, run, launch_process=train_in_process)["checkpoints"]
    build_partition(home, EVALUATIONS, run)
    return home, run, built.metadata


def test_checkpoint_records_provenance(trained_run):
    home, run, _ = trained_run
    [row] = query_rows(home, "FROM checkpoints WHERE training_run = ?", run)
    assert (row["val_loss"], row["val_examples"], row["steps"]) == (None, 0, 1)
    assert row["lean_version"] == DEFAULT_VERSION
    directory = Path(row["path"])
    assert json.loads((directory / "proofloom.json").read_text())["recipe"]["lora_layers"] == 1
    card = (directory / "README.md").read_text()
    assert all(row[name] in card for name in ("data_version", "base_model", "lean_version"))
    assert not home.storage.list_relative_keys("unfinished")


def test_loss_curve_is_svg_in_asset_metadata(trained_run):
    data = trained_run[2]["loss"].partition("data:image/svg+xml;base64,")[2].removesuffix(")")
    assert len(ElementTree.fromstring(base64.b64decode(data)).findall("{*}polyline")) == 1


def test_base_and_tuned_models_attempt_same_examples(trained_run):
    home, run, _ = trained_run
    totals = query_rows(home, "FROM evaluations WHERE kind = 'all' AND training_run = ?", run)
    assert {(r["checkpoint_id"] is None, r["attempted"]) for r in totals} == {(True, 1), (False, 1)}
    attempts = query_rows(
        home,
        """SELECT name, reason FROM attempts JOIN history.repair_examples
        USING (example_id, training_run) WHERE training_run = ?""",
        run,
    )
    assert [row["name"] for row in attempts] == ["held_out"] * 2
    assert all(row["reason"] for row in attempts)


def test_search_protocol_is_scored_on_same_examples(trained_run):
    home, run, _ = trained_run
    build_partition(home, STAGE_BY_ASSET["search_evaluations"], run)
    totals = query_rows(home, "FROM evaluations WHERE kind = 'all' AND protocol = 'search'")
    assert [(r["checkpoint_id"], r["attempted"], r["repaired"]) for r in totals] == [(None, 1, 1)]
    assert len(query_rows(home, "SELECT DISTINCT example_id FROM attempts")) == 1


def test_only_accepted_proof_counts_as_repaired(trained_run):
    home, _, _ = trained_run
    [example] = query_rows(home, "FROM history.repair_examples WHERE split = 'test' LIMIT 1")
    correct = example["correct_proof"]
    proofs = [None, correct, correct.replace("exact h", "sorry"), example["incorrect_proof"]]
    attempts = [
        {"example_id": example["example_id"], "proof": p, "repaired": False} for p in proofs
    ]
    judge_attempts(home, attempts, [example])
    assert [row["repaired"] for row in attempts] == [False, True, False, False]


def test_empty_validation_split_promotes_nothing(trained_run):
    home, run, _ = trained_run
    assert (
        "default stays" in build_partition(home, PROMOTIONS, run)["promotions"].metadata["warning"]
    )
    assert query_rows(home, "SELECT attempted, promoted FROM promotions") == [
        {"attempted": 0, "promoted": False}
    ]
    assert get_default_checkpoint(home.storage) is None


def test_added_checkpoints_and_llms_attempt_same_examples(
    trained_run, scripted_llm, monkeypatch, tmp_path
):
    home, run, _ = trained_run
    [checkpoint] = query_rows(home, "FROM checkpoints")
    (tmp_path / "user.jinja").write_text("Repair {{ problem.proof }}")
    added = add_checkpoint(home.storage, "copy", checkpoint["path"], user=tmp_path / "user.jinja")
    [example] = query_rows(
        home, "FROM repair_examples WHERE split = 'test' ORDER BY example_id LIMIT 1"
    )
    answer = f"```lean\n{example['correct_proof']}\n```"
    scripted_llm.reply = lambda prompt: answer if "Another model explains" in prompt else "No."
    monkeypatch.setenv("PROOFLOOM_EVALUATION__MODELS", '["openai/scripted"]')
    for stage in (OTHER_EVALUATIONS, EXPLAINED_EVALUATIONS):
        build_partition(Home.open(home.directory), stage, run)
    rows = query_rows(
        home, "FROM history.attempts WHERE asset IN ('other_attempts', 'explained_attempts')"
    )
    assert {row["example_id"] for row in rows} == {example["example_id"]}
    assert {(r["model"], r["checkpoint_id"], r["protocol"], r["repaired"]) for r in rows} == {
        (checkpoint["base_model"], added.checkpoint_id, "single_shot", False),
        ("openai/scripted", None, "single_shot", False),
        ("openai/scripted", None, "from_explanation", True),
        ("openai/scripted", checkpoint["checkpoint_id"], "from_explanation", True),
    }
    assert not any(example["correct_proof"] in prompt for prompt in scripted_llm.prompts)
    scores = trace(home, run)[0].attributes["repaired"]
    assert scores["from_explanation all by openai/scripted"] == "1/1"


def test_empty_llm_reply_counts_as_failure_with_warning(trained_run, scripted_llm, monkeypatch):
    home, run, _ = trained_run
    scripted_llm.reply = lambda prompt: ""
    monkeypatch.setenv("PROOFLOOM_EVALUATION__MODELS", '["openai/scripted"]')
    monkeypatch.setenv("PROOFLOOM_EVALUATION__MAX_REPLY_TOKENS", "9")
    results = build_partition(Home.open(home.directory), OTHER_EVALUATIONS, run)
    assert "got no complete reply" in results["other_evaluations"].metadata["warning"]


def test_added_checkpoint_is_not_scored_on_its_training_statements(trained_run, tmp_path):
    home, run, _ = trained_run
    home = Home.open(shutil.copytree(home.directory, tmp_path / "home"))
    [checkpoint] = query_rows(home, "FROM checkpoints")
    adapter = shutil.copytree(checkpoint["path"], tmp_path / "adapter")
    query = "SELECT DISTINCT split, canonical_hash FROM repair_examples"
    hashes = {row["split"]: row["canonical_hash"] for row in query_rows(home, query)}
    assert hashes["train"] in json.loads((adapter / "trained_on.json").read_text())
    (adapter / "trained_on.json").write_text(json.dumps([hashes["test"]]))
    added = add_checkpoint(home.storage, "leaky", str(adapter))
    build_partition(home, OTHER_EVALUATIONS, run)
    query = "SELECT attempted, pass_rate FROM evaluations WHERE checkpoint_id = ?"
    assert query_rows(home, query, added.checkpoint_id) == [{"attempted": 0, "pass_rate": None}]
    [reject] = query_rows(home, "FROM rejects WHERE asset = 'other_evaluations'")
    assert "leaky was trained on its statement" in reject["reason"]


def test_changed_base_model_directory_is_stale_and_refused(trained_run):
    home, run, _ = trained_run
    write_chat_model(home.directory / "model", 1)
    try:
        assert list_stale_stages(home) == {"checkpoints", "evaluations"}
        with pytest.raises(ProofloomError, match="have changed since this adapter was trained"):
            read_trained_checkpoint(home.storage, run).load_repairer(home.storage)
    finally:
        write_chat_model(home.directory / "model", 0)
    assert list_stale_stages(home) == set()


@pytest.mark.parametrize(
    ("setting", "value"), [("EVALUATION__ENGINE", "vllm"), ("LEAN__TIMEOUT", "61")]
)
def test_evaluation_setting_changes_only_its_fingerprint(trained_run, monkeypatch, setting, value):
    home, run, _ = trained_run
    monkeypatch.setenv(f"PROOFLOOM_{setting}", value)
    changed = Home.open(home.directory)
    assert CHECKPOINTS.fingerprint(changed, run) == CHECKPOINTS.fingerprint(home, run)
    assert EVALUATIONS.fingerprint(changed, run) != EVALUATIONS.fingerprint(home, run)


def test_adapter_stays_on_the_commit_it_was_trained_on(trained_run, hub, tmp_path, monkeypatch):
    first_commit = hub.publish_commit(
        MODEL, first_weights := write_chat_model(tmp_path / "first", 0)
    )
    shutil.copytree(trained_run[0].directory, tmp_path / "home")
    home, run = materialize_examples(tmp_path / "home", base_model=MODEL)
    build_partition(home, CHECKPOINTS, run, launch_process=train_in_process)
    build_partition(home, EVALUATIONS, run)
    [row] = query_rows(home, "FROM checkpoints WHERE training_run = ?", run)
    adapter, first_checkpoint = Path(row["path"]), read_trained_checkpoint(home.storage, run)
    assert row["base_model"] == MODEL
    assert json.loads((adapter / "proofloom.json").read_text())["base_commit"] == first_commit
    assert f'revision="{first_commit}"' in (adapter / "README.md").read_text()
    assert not any(b"first_machine" in file.read_bytes() for file in adapter.iterdir())

    second_commit = hub.publish_commit(
        MODEL, second_weights := write_chat_model(tmp_path / "second", 1)
    )
    use_empty_caches(monkeypatch, tmp_path / "second_machine")
    assert list_stale_stages(home) == set()
    assert_has_weights(AutoPeftModelForCausalLM.from_pretrained(adapter), first_weights)

    assert update_pin(home.storage, MODEL).commit == second_commit
    assert list_stale_stages(home) == {"checkpoints", "evaluations"}
    build_partition(home, CHECKPOINTS, run, launch_process=train_in_process)
    second_checkpoint = read_trained_checkpoint(home.storage, run)
    assert_has_weights(second_checkpoint.load_repairer(home.storage)._engine._model, second_weights)
    assert_has_weights(first_checkpoint.load_repairer(home.storage)._engine._model, first_weights)

    # An adapter from before commits were recorded belongs to the initial commit.
    config = json.loads((adapter / "adapter_config.json").read_text())
    (adapter / "adapter_config.json").write_text(json.dumps(config | {"revision": None}))
    assert_has_weights(first_checkpoint.load_repairer(home.storage)._engine._model, first_weights)


def test_example_scope_contains_only_preceding_theorems(trained_run):
    home, _, _ = trained_run
    [example] = query_rows(home, "FROM repair_examples WHERE name = 'seen' LIMIT 1")
    scope = ScopeLoader(home).get_example_scope(example)
    names = ("earlier", "seen", "later", "held_out")
    assert [name for name in names if scope.resolve_name(name)] == ["earlier"]
    assert scope.preceding_text == f"{EARLIER}\n"


def test_global_scope_excludes_only_target_theorem(trained_run):
    scope = ScopeLoader(trained_run[0]).get_global_scope("seen")
    assert [name for name in ("earlier", "seen", "later") if not scope.resolve_name(name)] == [
        "seen"
    ]


def test_launchpad_job_registers_run_and_sensor_requests_it(trained_run):
    home, _, _ = trained_run
    definitions = build_definitions(home)
    config = {"ops": {"request_training": {"config": {"kinds": ["tactic"], "explanations": False}}}}
    with open_instance(home) as instance:
        definitions.resolve_job_def("new_training_run").execute_in_process(config, instance)
        context = dg.build_sensor_context(
            instance,
            sensor_name="requested_training",
            instance_ref=instance.get_ref(),
            definitions=definitions,
            resources=definitions.resources,
        )
        [request] = build_requested_training.evaluate_tick(context).run_requests
    training = get_training_run(home.storage, request.partition_key).training
    assert (training.kinds, training.explanations, training.max_steps) == (("tactic",), False, 1)
    assert dg.AssetKey("promotions") in request.asset_selection


def test_missing_gpu_fails_before_any_stage(trained_run, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_TRAINING__DEVICE", "cuda")
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    with pytest.raises(ProofloomError, match="asks for a GPU"):
        materialise(Home.open(trained_run[0].directory), Selection((EVALUATIONS,)), pytest.fail)


def test_empty_test_split_gives_null_pass_rate_and_warning(trained_run):
    home, run = materialize_examples(
        trained_run[0].directory, "patience = 1\n[repair]\ntest_share = 0"
    )
    build_partition(home, CHECKPOINTS, run, launch_process=train_in_process)
    assert (
        "test split is empty"
        in build_partition(home, EVALUATIONS, run)["evaluations"].metadata["warning"]
    )
    rows = query_rows(
        home, "SELECT attempted, pass_rate FROM evaluations WHERE training_run = ?", run
    )
    assert rows == [{"attempted": 0, "pass_rate": None}] * 2
    assert len(query_rows(home, "FROM checkpoints")) == 2


@pytest.mark.operations
def test_runs_with_identical_weights_keep_their_names_and_scores(trained_run):
    home, first_run, _ = trained_run
    home, run = materialize_examples(home.directory, "max_prompt_tokens = 4000")
    build_partition(home, CHECKPOINTS, run, launch_process=train_in_process)
    build_partition(home, EVALUATIONS, run)
    first, second = (find_checkpoint(home.storage, key) for key in (first_run, run))
    assert (first.name, first.checkpoint_id) == (first_run, second.checkpoint_id)
    assert find_checkpoint(home.storage, first.checkpoint_id) == second
    for key in (first_run, run):
        assert trace(home, key)[0].attributes["scored_in"] == key


def test_checkpoint_page_compares_runs_and_finished_run_is_not_retrained(trained_run):
    home, first_run, _ = trained_run
    definitions = build_definitions(home)
    with dg.DagsterInstance.ephemeral() as instance:
        sync_instance(home, instance)
        result = definitions.resolve_job_def("training_run").execute_in_process(
            instance=instance, partition_key=first_run, asset_selection=[dg.AssetKey("checkpoints")]
        )
        [materialization] = result.asset_materializations_for_node("checkpoints")
        assert materialization.metadata["reused"].value
        table = materialization.metadata["comparison"]
        instance.report_runless_asset_event(materialization.with_metadata({}))
        for _ in range(3):
            report_comparison(Catalog(home), instance)
        records = instance.fetch_materializations(dg.AssetKey("checkpoints"), limit=9).records
    assert [r.asset_materialization.metadata.get("comparison") for r in records] == [
        table,
        None,
        table,
    ]
    rows = {record.data["training run"]: record.data[first_run] for record in table.records}
    assert len(table.schema.columns) == 1 + len(query_rows(home, "FROM checkpoints"))
    assert (rows["max_steps"], rows["format"], rows["steps"]) == ("1", "edit", "1")
    assert rows["pass@1, all"] == "0.0% of 1 (base 0.0%)"


def test_no_example_of_selected_kinds_raises(trained_run):
    home, run = materialize_examples(trained_run[0].directory, 'kinds = ["real"]')
    with pytest.raises(ProofloomError, match="nothing to train on"):
        build_partition(home, CHECKPOINTS, run)


@pytest.mark.operations
def test_mostly_unusable_examples_give_a_warning(trained_run, monkeypatch):
    def train_with_rejects(command):
        job = TrainingJob(Path(command[-2]))
        rejects = [("a", "it is long"), ("b", "it is odd"), ("c", "it is odd")]
        job.write_result(train_adapter(job, print).model_copy(update={"rejects": rejects * 9}))

    monkeypatch.setenv("PROOFLOOM_TRAINING__BATCH_SIZE", "100")
    home, run = materialize_examples(trained_run[0].directory)
    results = build_partition(home, CHECKPOINTS, run, launch_process=train_with_rejects)
    assert (
        "the 27 that were not, most often because it is odd"
        in (results["checkpoints"].metadata["warning"])
    )


@pytest.mark.operations
def test_attempts_are_scored_by_each_protocol_and_a_tie_promotes_nothing(trained_run, tmp_path):
    rows = [create_row(split, find_statement(split)) for split in ("val", "test")]
    (file := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    add_attempts(trained_run[0], "prover", str(file), "demo")
    home, run = materialize_examples(trained_run[0].directory, "[repair]\nfailure_seconds = 60")
    build_partition(home, CHECKPOINTS, run, launch_process=train_in_process)
    materialise(home, Selection(stages_named(["premise_retriever"])))
    gain_stage = STAGE_BY_ASSET["gain_evaluations"]
    for stage in (EVALUATIONS, EDIT_RULES, MOVE_WEIGHTS, gain_stage, PROMOTIONS):
        build_partition(home, stage, run)
    parts = ("all", "checkpoint", "move_order", "retriever")
    query = """SELECT protocol, learned_part, attempted, repaired, gain FROM evaluations
        WHERE training_run = ? AND kind = 'attempt' ORDER BY ALL"""
    assert [tuple(row.values()) for row in query_rows(home, query, run)] == [
        *(("search_with", part, 1, 1, 0) for part in parts),
        *(("search_without", part, 1, 1, None) for part in parts),
        *[("single_shot", None, 1, 0, None)] * 2,
    ]
    query = """SELECT attempted, repaired, rival_repaired, promoted FROM promotions
        WHERE training_run = ?"""
    assert {tuple(row.values()) for row in query_rows(home, query, run)} == {(1, 1, 1, False)}


@pytest.mark.operations
def test_checkpoint_keeps_the_retriever_setting_of_its_training(trained_run, monkeypatch):
    home, earlier_run, _ = trained_run
    materialise(home, Selection(stages_named(["premise_retriever"])))
    home, run = materialize_examples(home.directory, "patience = 2")
    fingerprint = CHECKPOINTS.fingerprint(home, earlier_run)
    set_promoted_retriever(home.storage, get_retriever_version(home.storage))
    assert CHECKPOINTS.fingerprint(home, earlier_run) == fingerprint
    build_partition(home, CHECKPOINTS, run, launch_process=train_in_process)
    set_promoted_retriever(home.storage, None)
    with monkeypatch.context() as patch:
        patch.setenv("PROOFLOOM_REPAIR__USE_RETRIEVER", "never")
        changed = Home.open(home.directory)
    for key, is_stale in ((earlier_run, False), (run, True)):
        before, after = (EVALUATIONS.fingerprint(item, key) for item in (home, changed))
        assert (before != after) == is_stale
    earlier, checkpoint = (read_trained_checkpoint(home.storage, k) for k in (earlier_run, run))
    added = add_checkpoint(home.storage, "with-retriever", str(home.storage.fetch(checkpoint.key)))
    for item, expected in ((earlier, []), (checkpoint, ["earlier"]), (added, ["earlier"])):
        scope = CheckpointProposer(home, item)._scope_loader.get_global_scope("seen")
        assert [lemma.name for lemma in scope.find_premises("⊢ 1 = 1")] == expected
