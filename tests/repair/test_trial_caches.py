import pytest

from proofloom.lean_env.proof_session import TrialRequest
from tests.support.lean import InMemoryModule

STATEMENT = "theorem t (n : Nat) : (List.range 60).sum = 1770 ∧ (List.range 61).sum = 1830 ∧ n = n"
SEQUENCE = f"""{STATEMENT} := by
  refine ⟨?_, ?_, ?_⟩
  · FIRST
  · decide
  · LAST"""
STRUCTURE = f"""{STATEMENT} where
  left := by FIRST
  right := ⟨by decide, by LAST⟩"""

#: Resolving `Chain n` takes `n` steps, and fails past `synthInstance.maxSize`, which is 128.
CHAIN = """\
class Chain (n : Nat) : Prop where
instance : Chain 0 := {}
instance [Chain n] : Chain (n + 1) := {}
"""


def run_trials(pool, template, *tactic_pairs, context=""):
    texts = [template.replace("FIRST", first).replace("LAST", last) for first, last in tactic_pairs]
    file = InMemoryModule(pool, context + texts[0], include_non_theorems=True)
    *_, proof = file.proofs.values()
    with pool.open_session(file.module, proof.span, source=file.options["source"]) as session:
        return [session.run_trials([TrialRequest(text)])[0] for text in texts]


@pytest.mark.parametrize("template", [SEQUENCE, STRUCTURE])
def test_second_failing_trial_repeats_no_proved_block(lean_pool, template):
    first, second = run_trials(lean_pool, template, ("decide", "fail"), ("decide", "exact 0"))
    assert first.kind == second.kind == "error"
    assert 4 * second.spent_heartbeats < first.spent_heartbeats


def test_accepted_trial_resumes_after_the_unchanged_steps(lean_pool):
    first, second = run_trials(lean_pool, SEQUENCE, ("decide", "fail"), ("decide", "rfl"))
    assert second.kind == "accepted"
    assert second.heartbeats >= 0.9 * first.heartbeats > 4 * second.spent_heartbeats


@pytest.mark.parametrize(
    "template", [SEQUENCE, STRUCTURE, f"set_option warningAsError true in\n{STRUCTURE}"]
)
def test_skipped_block_is_elaborated_again_before_a_text_is_accepted(lean_pool, template):
    _, second = run_trials(lean_pool, template, ("decide", "fail"), ("exact rfl", "rfl"))
    assert (second.kind, second.sorry_dependencies) == ("accepted", ())


def test_whole_command_stops_at_its_first_error(lean_pool):
    early, late = run_trials(lean_pool, STRUCTURE, ("fail", "rfl"), ("decide", "fail"))
    assert early.error.start == STRUCTURE.index("FIRST")
    assert 4 * early.heartbeats < late.heartbeats


def test_mutual_block_repeats_no_proof_of_its_other_theorems(lean_pool):
    template = (
        "mutual\ntheorem t : (List.range 60).sum = 1770 := by FIRST\n"
        "theorem u (n : Nat) : n = n := by LAST\nend"
    )
    pairs = ("decide", "fail"), ("decide", "exact 0"), ("decide", "rfl")
    first, second, third = run_trials(lean_pool, template, *pairs)
    assert [trial.kind for trial in (first, second, third)] == ["error", "error", "accepted"]
    assert 3 * second.spent_heartbeats < first.spent_heartbeats


def test_statement_is_elaborated_once_for_all_requests(lean_pool):
    template = "theorem t : (by decide : (List.range 60).sum = 1770) = rfl := by FIRST"
    first, second = run_trials(lean_pool, template, ("fail", ""), ("done", ""))
    assert first.kind == second.kind == "error"
    assert 4 * second.spent_heartbeats < first.spent_heartbeats


def test_second_trial_resolves_no_instance_again(lean_pool):
    template = "theorem t : Chain 100 := by\n  FIRST\n  fail"
    pairs = ("infer_instance", ""), ("exact inferInstance", "")
    first, second = run_trials(lean_pool, template, *pairs, context=CHAIN)
    assert first.kind == second.kind == "error"
    assert 4 * second.spent_heartbeats < first.spent_heartbeats


def test_instances_are_not_shared_across_options(lean_pool):
    option = "set_option synthInstance.maxSize 1000 in"
    trials = run_trials(
        lean_pool,
        "theorem t : Chain 130 := by FIRST LAST",
        ("", "infer_instance"),
        (option, "infer_instance"),
        ("", "exact inferInstance"),
        context=CHAIN,
    )
    assert [trial.kind for trial in trials] == ["error", "accepted", "error"]


def test_shared_instances_do_not_let_a_proof_pass_the_heartbeat_limit(lean_pool):
    template = "theorem t : Chain 100 ∧ Chain 101 := ⟨by FIRST, by LAST⟩"
    pairs = ("infer_instance", "fail"), ("constructor", "infer_instance; fail")
    single, _ = run_trials(lean_pool, template, *pairs, context=CHAIN)
    limited = f"set_option maxHeartbeats {single.heartbeats * 3 // 2} in\n{template}"
    both = "infer_instance", "infer_instance"
    trials = run_trials(lean_pool, limited, *pairs, both, context=CHAIN)
    assert [trial.kind for trial in trials] == ["error", "error", "timeout"]
