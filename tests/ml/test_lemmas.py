import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofloom.ml.formats import ChatFormat
from proofloom.ml.lemmas.index import Lemma, LemmaIndex, LemmaScope
from proofloom.ml.lemmas.ranking import attach_candidate_lemmas
from proofloom.ml.lemmas.scopes import ScopeLoader
from proofloom.ml.lemmas.term_features import extract_term_features, split_conclusion
from proofloom.ml.problem import WINDOW_CHARACTERS, Problem, Repair

LEMMA_INDEX = LemmaIndex(
    [
        Lemma("Nat.add_comm", "(n m : Nat) : n + m = m + n"),
        Lemma("Nat.mul_comm", "(n m : Nat) : n * m = m * n"),
        Lemma("Nat.add_assoc", "(n m k : Nat) : n + m + k = n + (m + k)"),
        Lemma(
            "List.length_map", "{l : List α} (f : α → β) : (List.map f l).length = l.length", False
        ),
        Lemma("List.length_reverse", "{l : List α} : l.reverse.length = l.length", False),
        Lemma("Array.length_map", "{l : Array α} : (l.map f).size = l.size", False),
    ]
)
BRIEF = ChatFormat("brief")


def create_problem(claim, theorem, error="Type mismatch"):
    header = f"theorem lean_problem : {claim} := "
    return Problem(header + theorem, f"{error}\n  {theorem}", 1, len(header), f"⊢ {claim}")


def list_candidates(problem, namespace=""):
    return [
        (c.old, c.new)
        for c in attach_candidate_lemmas(problem, LemmaScope(LEMMA_INDEX, namespace), 3).lemmas
    ]


def test_lemma_matching_goal_ranks_first():
    problem = create_problem("a + b = b + a", "Nat.mul_comm a b")
    assert list_candidates(problem)[0] == ("Nat.mul_comm", "Nat.add_comm")


def test_candidate_preserves_qualification_and_projections():
    problem = create_problem("xs.length = xs.reverse.length", "length_map.symm")
    assert list_candidates(problem, "List")[0] == ("length_map.symm", "length_reverse.symm")
    assert (
        list_candidates(create_problem("a + b = b + a", "mul_comm a b"), "Nat")[0][1]
        == "Nat.add_comm"
    )


def test_unknown_name_gets_similar_name_as_candidate():
    problem = create_problem(
        "a + b = b + a", "Nat.add_commute", "Unknown constant `Nat.add_commute`"
    )
    assert list_candidates(problem)[0] == ("Nat.add_commute", "Nat.add_comm")


def test_retriever_supplies_a_visible_lemma_that_resembles_no_reference():
    lemmas = [*LEMMA_INDEX.lemmas, Lemma("Order.lt_irrefl", "(n : Nat) : ¬n < n")]
    problem = create_problem("¬a < a", "Nat.missing_name", "Unknown constant `Nat.missing_name`")

    def list_new_names(rank_premises, visible=None):
        scope = LemmaScope(LemmaIndex(lemmas), visible=visible, rank_premises=rank_premises)
        return [c.new for c in attach_candidate_lemmas(problem, scope, 3).lemmas]

    rank_premises = {problem.goal: ["Other.lt_irrefl", "Order.lt_irrefl"]}.__getitem__
    assert list_new_names(rank_premises) == ["Order.lt_irrefl"]
    assert "Order.lt_irrefl" not in list_new_names(None)
    visible = np.array([lemma != lemmas[-1] for lemma in lemmas])
    assert "Order.lt_irrefl" not in list_new_names(rank_premises, visible)


def test_names_in_comments_and_statement_get_no_candidates():
    assert list_candidates(create_problem("Nat.mul_comm = x", "by simp -- Nat.mul_comm")) == []


def test_home_without_declarations_gives_no_candidates(home):
    problem = create_problem(
        "a + b = b + a", "Nat.add_commute", "Unknown constant `Nat.add_commute`"
    )
    assert attach_candidate_lemmas(problem, ScopeLoader(home).get_global_scope("sum"), 3) == problem


def test_term_features_ignore_variables_and_namespaces():
    assert extract_term_features("List.map f xs = ys✝¹") == extract_term_features(
        "map ?m.12 l₁ = l₂"
    )
    assert split_conclusion("{α : Type} (h : a ∈ (l : List α)) [Inhabited α] : p a") == ("p a", 1)


def test_brief_format_rejects_name_absent_from_prompt():
    bare = create_problem("a + b = b + a", "Nat.mul_comm a b")
    repair = Repair(bare.proof.replace("mul_comm", "add_comm"))
    with pytest.raises(ValueError, match="a name that the prompt does not show"):
        BRIEF.format_reply(bare, repair)
    problem = attach_candidate_lemmas(bare, LemmaScope(LEMMA_INDEX), 1)
    assert "Nat.add_comm : n + m = m + n" in BRIEF.render_prompt(problem)[-1]["content"]
    assert BRIEF.parse_reply(problem, BRIEF.format_reply(problem, repair)) == repair


def test_window_contains_error_and_excludes_statement():
    lines = [f"  exact step{n}" for n in range(60)]
    proof = "\n".join(["/-- a := b -/", "theorem lean_problem (h : f (x := 1)) : p := by", *lines])
    problem = Problem(proof, "Type mismatch", 33, 2)
    assert "exact step30\n" in problem.window
    assert len(problem.window) < 2 * WINDOW_CHARACTERS
    assert Problem(proof, "unsolved goals", 2, 45).window.startswith("by\n  exact step0")
    with pytest.raises(ValueError, match="a line that the prompt does not show"):
        BRIEF.format_reply(problem, Repair(proof.replace("step5\n", "other\n")))


pieces = st.sampled_from(
    [":=", " ", "\n", "(", ")", ".", "←", "⊢", "--", "/-", "mul_comm", "Nat.", "length_map", "`"]
)
texts = st.lists(pieces | st.text(max_size=2), max_size=20).map("".join)


@given(texts, texts, texts, st.integers(1, 4), st.integers(0, 40))
def test_every_candidate_is_applicable_edit(proof, error, goal, line, col):
    problem = attach_candidate_lemmas(
        Problem(proof, error, line, col, goal), LemmaScope(LEMMA_INDEX, "Nat", proof), 3
    )
    assert problem.window in proof
    assert BRIEF.render_prompt(problem)
    for candidate in problem.lemmas:
        assert (
            candidate.new
            in BRIEF.parse_reply(problem, f"- {candidate.old}\n+ {candidate.new}").proof
        )
