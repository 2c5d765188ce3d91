import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofloom.lean_env.proof_session import TrialRequest
from proofloom.repair.search import evaluator
from proofloom.repair.search.automation import is_automation_fallback
from proofloom.repair.search.branches import Repair
from proofloom.repair.search.budget import SearchBudget
from proofloom.repair.search.explanation import _describe_changes, explain_repair
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.list_order import iter_reordered_texts
from proofloom.repair.search.mend import mend
from proofloom.repair.search.moves.compatibility import set_compatibility_option
from proofloom.repair.search.renames import iter_renames
from tests.support.lean import InMemoryModule


def run_search(pool, text):
    file = InMemoryModule(pool, text)
    source = file.options["source"]
    return mend(pool, file.module, file.proofs["t"], source=source, check_warnings=True)


@pytest.mark.parametrize(
    ("original", "repaired", "expected"),
    [
        ("simp [a, b, c]", "simp [a, c, d]", "simp [a, d, c]"),
        ("simp [f (x, y),\n  b]", "simp [b, f (x, y), c]", "simp [f (x, y), b, c]"),
        ("simp [a, b, c]", "simp [a, c]", None),
    ],
)
def test_edited_list_gets_its_original_order(original, repaired, expected):
    assert list(iter_reordered_texts(original, repaired)) == [expected] * bool(expected)


@given(*[st.text('[](),ab "-', max_size=16)] * 2)
def test_reordering_only_permutes_the_text(original, repaired):
    for text in iter_reordered_texts(original, repaired):
        assert sorted(text) == sorted(repaired)


@pytest.mark.parametrize(
    ("original", "repaired", "expected"),
    [
        ("rw [h]\nexact Nat.le_refl n", "omega", True),
        ("exact foo h", "grind -- foo h", True),
        ("rfl", "omega", False),
        ("rw [h]", "rw [h]\nomega", False),
        ("simp [foo]", "simp [bar]", False),
    ],
)
def test_automation_that_replaces_steps_is_flagged(original, repaired, expected):
    assert is_automation_fallback(original, repaired) == expected


@pytest.mark.parametrize(
    ("original", "repaired", "expected"),
    [
        ("exact List.old_name.mp h", "exact List.new_name.mp h", ["List.new_name"]),
        ("exact l.old_name", "exact l.new_name", ["List.new_name"]),
        ("simp [List.old_name, other_name]", "simp [other_name]", []),
        ("exact List.old_name", "exact rfl", []),
    ],
)
def test_replacement_is_read_from_the_repair(original, repaired, expected):
    renames = iter_renames(original, repaired, ["List.old_name"])
    assert [new_name for _, new_name in renames] == expected


def test_warning_that_the_error_hid_is_removed(lean_pool):
    text = "theorem t (a b : Nat) : a.gcd b + 0 ∣ b := by\n  simp only [Nat.add_zero{}]\n  exact {}"
    result = run_search(lean_pool, text.format(", Nat.mul_one", "Nat.gcd_dvd_left a b"))
    assert result.text == text.format("", "Nat.gcd_dvd_right a b") and not result.warnings


def test_unused_section_variable_is_not_reported_as_a_warning(lean_pool):
    text = "variable (n : Nat) (h : 0 < n) {α : Type} (xs : List α)\n"
    text += "theorem s : True := trivial\ntheorem t : 0 < n + 1 := by\n  exact Nat.succ_po n"
    result = run_search(lean_pool, text)
    assert result.repaired and not result.warnings


def test_explanation_separates_the_lines_that_it_quotes():
    repair = Repair("by\n  omega\n  simp [a,\n    b]", None, ())
    expected = "Replaced `rfl` with `omega ⏎ simp [a, b]`."
    assert explain_repair("by\n  rfl", None, repair) == expected


def test_lemma_is_preferred_to_automation_that_a_cleanup_leaves(lean_pool):
    text = "theorem t (a b : Nat) : a ≤ b + a := by exact Nat.le_add_{} a b"
    assert run_search(lean_pool, text.format("right")).text == text.format("left")


def test_repair_that_adds_a_warning_is_only_proposed(lean_pool, monkeypatch):
    monkeypatch.setattr("proofloom.repair.search.improvement.MAX_LINTED_REPAIRS", 1)
    result = run_search(lean_pool, "theorem t (a : Nat) (h : 0 < 1) : a ∉ [] := List.not_mem_nil h")
    assert not result.repaired and "warning" in result.explanation
    assert result.proposal.endswith(":= List.not_mem_nil")


def test_slow_failing_step_is_cut_short(lean_pool, monkeypatch):
    monkeypatch.setattr(evaluator, "SLOW_FAILURE_HEARTBEATS", 200)
    text = "set_option maxHeartbeats 3000 in\ntheorem t (a b : Nat) : a + b = b + a := by\n  {}"
    result = run_search(lean_pool, text.format("iterate 100000 (iterate 300 rw [Eq.comm])"))
    assert result.repaired and "iterate 100000" not in result.text


def test_slow_statement_of_a_have_does_not_hide_the_error_in_its_proof(lean_pool, monkeypatch):
    monkeypatch.setattr(evaluator, "SLOW_FAILURE_HEARTBEATS", 200)
    text = """macro "slow%" : term => `(by
  iterate 20 (iterate 20 (have : 1 < 2 := Nat.lt_succ_self 1; clear this))
  exact (1 : Nat))
theorem t : True := by
  have : (0 : Nat) < slow% := by
    exact Nat.zero_lt_onee
  trivial"""
    file = InMemoryModule(lean_pool, text)
    proof = file.proofs["t"]
    with lean_pool.open_session(file.module, proof.span, **file.options) as session:
        assert session.analyze_failure(TrialRequest(proof.text, 200)).trial.kind == "timeout"
        budget = SearchBudget(session, 1)
        candidates = evaluator.CandidateEvaluator(session, proof.text, budget, (), False)
        assert candidates.reproduce_failure(proof.text, proof.errors[0]).trial.kind == "unknown"


def test_option_of_an_earlier_declaration_is_tried_first(lean_pool):
    option = "set_option backward.dsimp.proofs true in"
    file = InMemoryModule(lean_pool, f"{option}\nexample := 1\ntheorem t : False := by\n  fail")
    proof = file.proofs["t"]
    with lean_pool.open_session(file.module, proof.span, **file.options) as session:
        analysis = session.analyze_failure(TrialRequest(proof.text))
        preceding_text = session.get_preceding_text()
    context = FailureContext(proof.text, analysis, None, "t", "M", preceding_text=preceding_text)
    assert min(set_compatibility_option(context)).edits[0].new.startswith(option)


def test_removed_or_added_step_is_quoted_from_the_start_of_its_line():
    long, short = "by\n  intro h\n  simp at h\n  simp", "by\n  intro h\n  simp"
    assert list(_describe_changes(long, short)) == ["removed `simp at h`"]
    assert list(_describe_changes(short, long)) == ["added `simp at h`"]
