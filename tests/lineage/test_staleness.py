"""The steps that the planner marks as stale after each kind of change."""

import pytest

from proofloom.corpora.releases import add_release
from proofloom.home import Home
from proofloom.llm.prompt import PromptTemplate
from proofloom.pipeline.planner import Plan
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.repair import prompts
from proofloom.warehouse.asset_layouts import Scope
from tests.support.papers import materialize_assets
from tests.support.releases import create_tag, install_fake_elan

SELECTION = Selection(stages_named(["repair_examples", "bridge_edges"]))
DOWNSTREAM_OF_EMBEDDINGS = {
    "corpus_index",
    "month_index",
    "search_calibration",
    "search_index",
    "bridge_edges",
}
DOWNSTREAM_OF_MUTANTS = {"diagnostics", "annotations", "repair_examples"}
EMBEDDING_STAGES = {"formal_embeddings", "informal_embeddings"}


def get_stale_stages():
    return {step.stage.name for step in Plan(Home.open(), SELECTION).unfinished_steps}


@pytest.mark.parametrize(
    ("setting", "value", "readers", "downstream"),
    [
        ("LLM__MODELS", '{"annotations": "openai/x"}', {"annotations", "repair_examples"}, set()),
        (
            "LLM__MODELS",
            '{"taglines": "openai/x"}',
            {"formal_taglines", "informal_taglines", "mutants"},
            EMBEDDING_STAGES | DOWNSTREAM_OF_EMBEDDINGS | DOWNSTREAM_OF_MUTANTS,
        ),
        ("LLM__CONCURRENCY", "2", set(), set()),
    ],
)
def test_changed_llm_invalidates_its_stages_and_their_dependents(
    built_home, monkeypatch, setting, value, readers, downstream
):
    assert get_stale_stages() == set()
    monkeypatch.setenv(f"PROOFLOOM_{setting}", value)
    assert get_stale_stages() == readers | downstream


def test_changed_base_model_creates_new_run_and_previous_stays_fresh(built_home, monkeypatch):
    previous_key = Plan(built_home, SELECTION).training_run.key
    monkeypatch.setenv("PROOFLOOM_TRAINING__BASE_MODEL", "another")
    assert get_stale_stages() == {"repair_examples"}
    resolver = Plan(Home.open(), SELECTION).resolver
    assert resolver.is_fresh(*stages_named(["repair_examples"]), previous_key)


def test_changed_prompt_invalidates_its_stages(built_home, scripted_llm, monkeypatch, tmp_path):
    scripted_llm.reply = lambda prompt: '{"explanation": "It fails.", "fix_suggestion": "Fix it."}'
    monkeypatch.setenv("PROOFLOOM_LLM__MODELS", '{"annotations": "openai/scripted"}')
    monkeypatch.delenv("PROOFLOOM_LLM__MODEL")
    materialize_assets(Home.open(), "repair_examples")
    assert scripted_llm.prompts
    assert get_stale_stages() == set()
    edited = tmp_path / "annotation.jinja"
    edited.write_text(f"Be brief. {prompts.ANNOTATION.path.read_text()}")
    monkeypatch.setattr(prompts, "ANNOTATION", PromptTemplate(edited))
    assert get_stale_stages() == {"annotations", "repair_examples"}


def test_changed_toolchain_invalidates_corpus_and_global_steps(built_home, monkeypatch, tmp_path):
    install_fake_elan(tmp_path, monkeypatch)
    create_tag(tmp_path / "remote", "v1.11.0")
    add_release(built_home)
    assert get_stale_stages() == set()

    create_tag(tmp_path / "remote", "v1.12.0", {"lean-toolchain": "another\n"})
    add_release(built_home)
    plan = Plan(built_home, SELECTION)
    corpus_steps = {s for s in plan.states if "demo" in s.partition}
    downstream = {s for s in plan.states if s.stage.scope is Scope.GLOBAL}
    assert set(plan.unfinished_steps) == corpus_steps | downstream
    assert {s.partition.partition(".")[0] for s in plan.states.keys() - plan.unfinished_steps} == {
        "lib",
        "2023-01",
    }
