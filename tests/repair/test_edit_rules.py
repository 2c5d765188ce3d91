from random import Random

import pytest

from proofloom.repair.search import best_first
from proofloom.repair.search.edit_rules import EditRule, EditRuleIndex
from proofloom.repair.search.lexing import get_base_name
from proofloom.repair.search.moves.learned_rules import apply_learned_rules
from proofloom.repair.search.rule_mining import RepairPair, mine_edit_rules
from tests.repair.test_search import run_repair_search


def mine_changes(broken, repaired):
    return {rule[:3] for rule in mine_edit_rules([RepairPair("t", broken, repaired)])}


@pytest.mark.parametrize(
    ("broken", "repaired", "expected"),
    [
        ("exact m.entries.1", "exact m.toList.1", {("replace", "entries", "toList")}),
        ("exact A.«x.old»", "exact A.«x.new»", {("replace", "«x.old»", "«x.new»")}),
        ("by_contra h", "refute; rename_i h", {("replace", "by_contra", "refute; rename_i")}),
        ("exact h₁ -- old", "exact h₂ -- new", set()),
        ("have step : p := a\nexact step", "have step : p := a\nexact step.symm", set()),
        ("exact (lemma_one f)", "exact (lemma_one\n  f)", set()),
        (
            "simp only [kept, A.nil_bind, A.cons_bind]",
            "simp only [A.bind_cons, kept,\n  A.bind_nil]",
            {("replace", "nil_bind", "bind_nil"), ("replace", "cons_bind", "bind_cons")},
        ),
    ],
)
def test_replacements_generalise_to_other_proofs(broken, repaired, expected):
    assert {
        change for change in mine_changes(broken, repaired) if change[0] == "replace"
    } == expected


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ("← Nat.add_comm a", "add_comm"),
        ("(h.trans x).1", "trans"),
        ("h₁.2", "h₁"),
        ("Demo.«version 1.2» n", "«version 1.2»"),
        ("«a.b».mp", "mp"),
        ("*", ""),
    ],
)
def test_base_name_is_the_last_component_of_the_first_name(item, expected):
    assert get_base_name(item) == expected


def test_list_changes_are_keyed_by_the_items_of_the_list():
    assert mine_changes("simp [A.kept, f (a, b)]", "simp [A.kept, f (a, b), ← B.added]") == {
        ("add_item", "", "← B.added"),
        ("add_item", "kept", "← B.added"),
    }
    assert mine_changes("rw [kept, A.gone x]", "rw [kept]") == {("drop_item", "gone", "")}


def test_confidence_counts_each_theorem_once():
    pairs = [
        RepairPair("a", "exact old_name", "exact new_name"),
        RepairPair("a", "skip\nexact old_name", "skip\nexact new_name"),
        RepairPair("b", "apply old_name\nskip", "apply old_name"),
    ]
    assert mine_edit_rules(pairs) == [EditRule("replace", "old_name", "new_name", 1, 2)]


def test_random_texts_give_valid_rules_whatever_their_order():
    random = Random(0)
    words = [*"[](),.←\n⟨⟩", "simp [", "rw [", "foo", "A.bar", "«a b»", "h", "--", '"', "/-", "1"]

    def generate_text():
        return " ".join(random.choices(words, k=random.randrange(14)))

    pairs = [RepairPair(str(index), generate_text(), generate_text()) for index in range(1500)]
    rules = mine_edit_rules(pairs)
    assert rules == mine_edit_rules(reversed(pairs))
    assert len(rules) > 20
    assert all(0 < rule.support <= rule.match_count for rule in rules)
    assert all(rule.old_text != rule.new_text or rule.kind == "add_item" for rule in rules)


RULES = EditRuleIndex(
    [
        EditRule("replace", "old_comm", "add_comm", 3, 3),
        EditRule("drop_item", "gone", "", 3, 3),
        EditRule("drop_item", "lost", "", 3, 3),
        EditRule("add_item", "add_zero", "twice", 1, 4),
    ]
)


@pytest.mark.parametrize(
    ("broken", "repaired"),
    [
        ("simp only [gone, lost, twice, Nat.old_comm]", "simp only [twice, Nat.add_comm]"),
        ("simp only [twice, gone, Nat.add_comm, lost]", "simp only [twice, Nat.add_comm]"),
        ("rw [gone, lost]\n  rw [twice, Nat.old_comm]", "rw [twice, Nat.add_comm]"),
        (
            "simp only [Nat.add_comm, Nat.add_zero]",
            "simp only [Nat.add_comm, Nat.add_zero, twice]",
        ),
    ],
)
def test_rules_alone_repair_a_proof(lean_pool, monkeypatch, broken, repaired):
    monkeypatch.setattr(best_first, "MOVES", {"learned_rule": apply_learned_rules})
    statement = "theorem t (a b : Nat) : f (twice a + b) = f (b + (a + a)) := by\n  "
    result = run_repair_search(lean_pool, statement + broken, edit_rules=RULES)
    assert (result.text, result.moves) == (statement + repaired, ("learned_rule",))
