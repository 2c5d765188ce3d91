import itertools

import pytest

from proofloom.lean_env.proof_session import TrialRequest
from proofloom.repair.search import best_first, budget, phases
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.mend import mend
from proofloom.repair.search.move_ranking import NO_RANKER, AttemptOutcome, MoveRanker
from proofloom.repair.search.move_training import train_move_ranker
from proofloom.repair.search.moves import (
    closing,
    premises,
    prepared_closing,
    tactics,
    unknown_names,
)
from proofloom.repair.search.queries import LeanQueryCache
from proofloom.repair.search.records import Proposer
from proofloom.repair.search.relevance import find_unfoldable_definitions
from tests.support.lean import InMemoryModule

CONTEXT = """\
inductive P (n : Nat) : Prop | mk (h : 7 ≤ n)
inductive Q (n : Nat) : Prop | mk (h : P n) | zero (h : n = 0)
theorem lift (n : Nat) (h : 7 ≤ n) : P n := ⟨h⟩
theorem convert (n : Nat) (h : P n) : Q n := .mk h
"""


def run_search(pool, text, seconds=20, **options):
    file = InMemoryModule(pool, CONTEXT + text)
    source = file.options["source"]
    return mend(pool, file.module, file.proofs["t"], source=source, seconds=seconds, **options)


@pytest.fixture
def no_moves(monkeypatch):
    monkeypatch.setattr(best_first, "MOVES", {})
    monkeypatch.setattr(best_first, "SYNTAX_MOVES", {})


@pytest.mark.parametrize("proof", ["exact missing", "rw [(", "apply lift"])
def test_fallback_repairs_what_automation_proves(lean_pool, no_moves, proof):
    result = run_search(lean_pool, f"theorem t : 54 % 6 = 0 := by\n  {proof}")
    assert result.text == "theorem t : 54 % 6 = 0 := by\n  omega"


def test_fallback_runs_after_a_candidate_has_spent_the_budget(lean_pool, monkeypatch):
    def spend_budget(search, should_stop):
        search._evaluator.budget.charge_seconds(60)

    monkeypatch.setattr(best_first.BestFirstSearch, "find_next_repair", spend_budget)
    result = run_search(lean_pool, "theorem t : 54 % 6 = 0 := by skip")
    assert result.text == "theorem t : 54 % 6 = 0 := by omega"


def test_proposer_is_called_even_if_the_budget_allows_few_candidates(lean_pool, monkeypatch):
    monkeypatch.setattr(budget, "HEARTBEATS_PER_CANDIDATE", 500)
    text = "theorem t (n : Nat) (h : 9 ≤ n) : Q n ∧ Q (n + 1) := by rfl"
    proof = "⟨.mk ⟨by omega⟩, .mk ⟨by omega⟩⟩"
    monkeypatch.setattr("proofloom.repair.search.fallback.FALLBACK_TACTICS", ())
    proposer = Proposer("a model", lambda *_: [text.replace("by rfl", proof)])
    assert proof in run_search(lean_pool, text, proposers=[proposer]).text


def test_new_proof_is_tried_when_no_edit_repairs(lean_pool, no_moves, monkeypatch):
    monkeypatch.setattr("proofloom.repair.search.fallback.FALLBACK_TACTICS", ())
    result = run_search(lean_pool, "theorem t (n : Nat) (h : P n) : Q n := by rfl")
    assert result.repaired and result.moves == ("whole_proof",)


def test_true_claims_are_kept_false_ones_dropped_and_gaps_closed(lean_pool, no_moves):
    lines = [
        "theorem t (a b : Nat) (h : a = 2 * b + 7) : Q a := by",
        "  have large : 7 ≤ a := by",
        "    rfl",
        "  have wrong : a = 3 := by",
        "    have : b = 0 := by omega",
        "    omega",
        "  have p : P a := lift a large",
        "  exact convert a p",
    ]
    result = run_search(lean_pool, "\n".join(lines))
    assert result.text == "\n".join([*lines[:2], "    omega", *lines[6:]])
    assert set(result.moves) == {"close_goal", "drop_step"}


def test_failing_tactic_does_not_close_a_gap_that_has_comments(lean_pool, no_moves):
    lines = [
        "theorem t (a : Nat) (h : 9 ≤ a) : Q a := by",
        "  have wrong : a = 3 := by",
        "    rfl",
        "    -- This comment is longer than every tactic that may replace the block.",
        "    rfl",
        "  have p : P a := lift a (by omega)",
        "  exact convert a p",
    ]
    result = run_search(lean_pool, "\n".join(lines))
    assert result.repaired and set(result.moves) == {"drop_step"}


def test_lemmas_are_matched_once_for_each_goal(lean_pool):
    text = "theorem t (n : Nat) (h : P n) : Q n := by\n  "
    file = InMemoryModule(lean_pool, f"{CONTEXT}{text}rfl")
    with lean_pool.open_session(file.module, file.proofs["t"].span, **file.options) as session:
        queries = LeanQueryCache(session, "")
        first, same_goal, other_goal = (
            queries.find_lemma_matches(text + proof, None)
            for proof in ("fail", "skip; fail", "apply convert; fail")
        )
    assert same_goal is first
    assert "convert" in {match.lemma.name for match in first}
    assert "lift" in {match.lemma.name for match in other_goal}


def test_definition_of_a_type_is_unfolded_last(lean_pool):
    text = "abbrev Count := Nat\ndef grow (n : Count) := n + 1\n"
    file = InMemoryModule(lean_pool, text + "theorem t (n : Count) : n = grow n := by fail")
    proof = file.proofs["t"]
    with lean_pool.open_session(file.module, proof.span, **file.options) as session:
        analysis = session.analyze_failure(TrialRequest(proof.text))
    context = FailureContext(proof.text, analysis, None, "t", file.module.name)
    project_definitions, others = find_unfoldable_definitions(context, analysis)
    assert [constant.name for constant in project_definitions] == ["grow"]
    assert others[-1].name == "Count"


def test_edit_that_closed_a_goal_is_tried_first_at_the_next_error(lean_pool, monkeypatch):
    monkeypatch.setattr(best_first, "MOVES", {"other_tactic": tactics.substitute_tactic})
    case = "\n  · exact h"
    text = "theorem t (n : Nat) (h : P (0 + n)) : P n ∧ P n ∧ P n := by\n  refine ⟨?_, ?_, ?_⟩"
    repeated = run_search(lean_pool, text + 3 * case)
    monkeypatch.setattr(best_first, "REPEATED_EDIT_BONUS", 0)
    plain = run_search(lean_pool, text + 3 * case)
    assert repeated.text == plain.text == text + 3 * "\n  · simpa using h"
    assert repeated.checked < plain.checked


def test_bounded_nonlinear_goal_is_decided(lean_pool, monkeypatch):
    monkeypatch.setattr(best_first, "MOVES", {"whole_proof": closing.replace_whole_proof})
    statement = "theorem t (a b : Nat) (h : a + b = 6) : a * a * b % 7 ≠ 0 ∨ a * b = 0 := by\n"
    monkeypatch.setattr("proofloom.repair.search.fallback.FALLBACK_TACTICS", ())
    monkeypatch.setattr(closing, "GENERIC_TACTICS", [])
    monkeypatch.setattr(prepared_closing, "generate_arithmetic_tactics", lambda *_: [])
    result = run_search(lean_pool, statement + "  rfl", seconds=1)
    assert result.text.startswith(statement + "  have : a ≤ 7 := by omega\n")
    assert result.text.endswith("decide +kernel")


def test_slow_clock_changes_no_result(lean_pool, monkeypatch):
    text = "theorem t (n : Nat) (h : Q n) : P n := by simp"
    expected = run_search(lean_pool, text, seconds=0.5)
    # Each reading advances this clock, as on a machine on which every request waits.
    monkeypatch.setattr(budget, "GRACE_PERIOD_SECONDS", 60)
    readings = itertools.count()
    monkeypatch.setattr(budget, "monotonic", lambda: next(readings) / 500)
    result = run_search(lean_pool, text, seconds=0.5)
    assert next(readings) / 500 > 0.1
    assert "The time ran out" in result.explanation
    assert result.checked == expected.checked > 10


def test_search_stops_at_deadline(lean_pool):
    result = run_search(lean_pool, "theorem t : 54 % 6 = 0 := by skip", deadline=0)
    assert (result.repaired, result.checked) == (False, 0)


def test_retrieved_premise_closes_goal(lean_pool, monkeypatch):
    monkeypatch.setattr(phases, "replace_whole_proof", lambda context: ())
    monkeypatch.setattr(best_first, "MOVES", {"premise": premises.use_premises})
    text = "theorem t (n : Nat) (h : P n) : Q n := by rfl"
    goals = []
    result = run_search(
        lean_pool, text, find_premises=lambda goal: goals.append(goal) or ["lift", "convert"]
    )
    assert goals[0] == "n : Nat\nh : P n\n⊢ Q n"
    assert "convert" in result.text and result.moves == ("premise",)
    assert not run_search(lean_pool, text).repaired


def test_ranker_trained_on_searches_finds_their_repair_sooner(lean_pool, monkeypatch):
    monkeypatch.setattr(best_first, "MOVES", {"whole_proof": closing.replace_whole_proof})
    text = "theorem t (n : Nat) (h : 9 ≤ n) : 7 ≤ n := by exact Nat.le_of_lt"
    outcomes = []
    before = run_search(lean_pool, text, move_ranker=NO_RANKER, on_outcomes=outcomes.extend)
    assert any(outcome.reward == 1 for outcome in outcomes)
    ranker = MoveRanker.from_json(train_move_ranker([outcomes] * 30).to_json())
    retrained_outcomes = []
    after = run_search(lean_pool, text, move_ranker=ranker, on_outcomes=retrained_outcomes.extend)
    assert before.repaired and after.repaired
    first_rewards = [
        next(index for index, item in enumerate(items) if item.reward == 1)
        for items in (retrained_outcomes, outcomes)
    ]
    assert first_rewards[0] < first_rewards[1]


def test_training_prefers_reward_per_heartbeat_and_ignores_rare_features():
    search = [
        AttemptOutcome(("fast",), 1, 10, 1),
        AttemptOutcome(("slow",), 1, 2000, 1),
        AttemptOutcome(("useless",), 1, 2000, 0),
    ]
    weights = train_move_ranker([search] * 40 + [[AttemptOutcome(("rare",), 1, 1, 1)]]).weights
    assert weights["fast"] < weights.get("slow", 0) < weights["useless"]
    assert "rare" not in weights
    assert train_move_ranker([]) == train_move_ranker([search[2:]] * 40) == NO_RANKER


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("(h : Chain a b) : Linked a b", "induction h <;> "),
        (
            "(h : Chain a (f b)) : ∃ n, P n",
            "generalize hindex : f b = index at h; induction h <;> ",
        ),
    ],
)
def test_new_proof_inducts_on_a_derivation(lean_pool, no_moves, statement, expected):
    predicates = "".join(
        f"inductive {name} : Nat → Nat → Prop\n"
        f"  | base : P a → {name} a b\n  | next : {name} a b → {name} (f a) b\n"
        for name in ("Chain", "Linked")
    )
    proof = "by\n  induction h using Chain.removed\n  all_goals contradiction"
    result = run_search(
        lean_pool, f"opaque f : Nat → Nat\n{predicates}theorem t {statement} := {proof}"
    )
    assert expected in result.text
    assert "all_goals" not in result.text


def test_steps_after_the_error_may_cost_more_than_the_budget(lean_pool, monkeypatch):
    monkeypatch.setattr(best_first, "MOVES", {"unknown_name": unknown_names.replace_unknown_name})
    monkeypatch.setattr(budget, "MAX_CPU_FACTOR", 1000)
    monkeypatch.setattr(budget, "MAX_WALL_FACTOR", 1000)
    claims = "".join(
        f"\n  have : (List.range {size}).sum = {sum(range(size))} := by decide"
        for size in range(30, 80)
    )
    text = f"theorem t (n : Nat) (h : P n) : Q n := by\n  apply convert'{claims}\n  exact h"
    seconds = 0.6
    file = InMemoryModule(lean_pool, CONTEXT + text)
    expected = text.replace("convert'", "convert")
    with lean_pool.open_session(file.module, file.proofs["t"].span, **file.options) as session:
        [trial] = session.run_trials([TrialRequest(expected)])
    assert trial.heartbeats > 1.3 * seconds * budget.HEARTBEATS_PER_SECOND
    assert run_search(lean_pool, text, seconds=seconds).text == expected
