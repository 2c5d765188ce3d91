import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofloom.core.errors import LeanRequestError
from proofloom.lean_env.module_scanner import ModuleScanner
from proofloom.lean_env.records import Candidate, Span
from proofloom.lean_env.source import SourceText
from tests.support.lean import InMemoryModule

FILE = """\
-- theorem commented : False := by simp
namespace Demo
def text := "theorem quoted : False := by simp"

open Nat in
/-- Café ≤ -/
@[simp] theorem swap (a b : Nat) : a + b = b + a := by
  induction a with
  | zero => simp -- Nat.mul_comm
  | succ n ih => rw [succ_add] <;> omega

private theorem count : ∀ n : Nat, 0 + n = n
  | 0 => rfl
  | n + 1 => congrArg (· + 1) (count n)

theorem _root_.shadow (trivial : True) (p q : Prop) (h : p ∧ q) : True ∧ q ∧ p :=
  ⟨trivial, And.comm.mp h⟩

theorem pair : True ∧ True where
  left := trivial
  right := trivial
end Demo
"""


def test_proofs_returns_theorems_with_ranges_tactics_and_references(lean_pool):
    file = InMemoryModule(lean_pool, FILE)
    assert {name: proof.form for name, proof in file.proofs.items()} == {
        "Demo.swap": "tactic",
        "Demo.count": "arms",
        "shadow": "term",
        "Demo.pair": "where",
    }
    swap, count, shadow, _ = file.proofs.values()
    assert all(proof.compiles and proof.heartbeats is not None for proof in file.proofs.values())
    assert swap.text.startswith("open Nat in\n/-- Café") and swap.text.endswith("omega")
    assert file.get_text(swap.body).startswith("by\n  induction")
    assert [(t.head, t.depth) for t in swap.tactics] == [
        ("induction", 0),
        ("simp", 1),
        ("", 1),
        ("rw", 2),
        ("omega", 2),
    ]
    assert [(file.get_text(use.span), use.name) for use in swap.uses] == [
        ("succ_add", "Nat.succ_add")
    ]
    assert count.private and [file.get_text(name) for name in count.name_spans] == [
        "count",
        "count",
    ]
    assert [(file.get_text(use.span), use.name) for use in shadow.uses] == [
        ("And.comm", "And.comm")
    ]


def test_similar_theorems_are_in_scope_and_have_their_shortest_spelling(lean_pool):
    file = InMemoryModule(lean_pool, FILE)
    swap, _, shadow, _ = (proof.span for proof in file.proofs.values())
    uses = [(swap, "Nat.add_comm", False), (shadow, "Demo.count", False), (swap, "No.such", False)]
    response = lean_pool.find_similar_theorems(file.module, uses, 50, **file.options)
    imported, declared, unknown = (
        {candidate.name: candidate.spelling for candidate in candidates}
        for candidates in response.candidates
    )
    assert len(imported) == 50
    assert imported["Nat.mul_comm"] == "Nat.mul_comm"
    assert imported["Nat.succ_add"] == "succ_add"
    assert {"Nat.add_comm", "Int.mul_comm", "Demo.swap"}.isdisjoint(imported)
    assert declared["Demo.swap"] == "swap"
    assert unknown == {}
    signatures = {theorem.name: theorem.signature for theorem in response.theorems}
    assert signatures.keys() == {"Nat.add_comm", "Demo.count", *imported, *declared}
    assert signatures["Nat.mul_comm"] == "(n m : Nat) : n * m = m * n"


def test_dotted_theorem_name_resolves_references_in_its_namespace(lean_pool):
    text = "theorem Nat.again : ∀ n : Nat, 0 ≤ n | 0 => zero_le 0 | n + 1 => (again n).step"
    file = InMemoryModule(lean_pool, text)
    (proof,) = file.proofs.values()
    assert [file.get_text(name) for name in proof.name_spans] == ["Nat.again", "again"]
    assert [use.name for use in proof.uses] == ["Nat.zero_le"]


def test_crlf_and_byte_order_mark_change_only_offsets(lean_pool):
    lf_file = InMemoryModule(lean_pool, FILE)
    crlf_file = InMemoryModule(lean_pool, codecs.BOM_UTF8 + FILE.replace("\n", "\r\n").encode())
    for name, proof in crlf_file.proofs.items():
        assert (
            crlf_file.get_text(proof.span)
            == proof.text
            == lf_file.proofs[name].text.replace("\n", "\r\n")
        )
        assert [crlf_file.get_text(u.span) for u in proof.uses] == [
            lf_file.get_text(u.span) for u in lf_file.proofs[name].uses
        ]
    verdicts = [
        file.check_candidates(
            "Demo.swap", file.proofs["Demo.swap"].text.replace("succ_add", "mul_comm")
        )
        for file in (lf_file, crlf_file)
    ]
    assert verdicts[0] == verdicts[1] and verdicts[0][0].diagnostic.line == 6


@given(st.lists(st.sampled_from(["a", "é", "\n", "\r\n", " "])), st.booleans())
def test_file_and_lean_offsets_round_trip(pieces, has_bom):
    bom = codecs.BOM_UTF8 * has_bom
    source = SourceText(bom + "".join(pieces).encode(), "file")
    for count in range(len(pieces) + 1):
        before = "".join(pieces[:count]).encode()
        on_disk, in_lean = len(bom + before), len(before.replace(b"\r\n", b"\n"))
        assert source.to_lean_offset(on_disk) == in_lean
        assert source.to_file_span(in_lean, in_lean) == Span(on_disk, on_disk)


def test_latin_1_file_raises_error_with_line_number(lean_pool):
    with pytest.raises(LeanRequestError, match=r"not UTF-8.*line 2"):
        InMemoryModule(lean_pool, "\n-- café".encode("latin-1"))


def test_broken_file_reports_every_error_with_its_goal(lean_pool):
    file = InMemoryModule(
        lean_pool,
        "theorem two (p q : Prop) (h : p) : q ∧ q := by\n  constructor\n  · exact h\n  · skip\n"
        "theorem stray : True := by\n  trivial)\n  more\n\n"
        "theorem unfinished : False := by sorry\n"
        "theorem fine (p q : Prop) (h : p) : q := (two p q h).1\n",
    )
    assert [proof.compiles for proof in file.proofs.values()] == [False, False, False, True]
    assert [(e.line, e.column, e.goal.split("\n")[0]) for e in file.proofs["two"].errors] == [
        (3, 4, "case left"),
        (4, 2, "case right"),
    ]
    assert file.proofs["stray"].text.endswith("more")
    assert file.check_candidates("stray", "theorem stray : True := trivial")[0].accepted


def test_original_proofs_of_built_prelude_module_are_accepted(lean_pool):
    (module,) = ModuleScanner(lean_pool.project).select_modules(["Init.Data.Nat.Gcd"])
    proofs = lean_pool.proofs(module)
    assert len(proofs) > 50 and all(p.compiles and p.heartbeats is None for p in proofs)
    verdicts = lean_pool.check(module, [Candidate(proof.span, proof.text) for proof in proofs])
    assert all(verdict.accepted for verdict in verdicts)
    first, last = proofs[0], proofs[-1]
    statement = first.text.encode()[: first.body.start - first.span.start].decode()
    (verdict,) = lean_pool.check(module, [Candidate(first.span, f"{statement}_root_.{last.name}")])
    assert verdict.diagnostic.error.startswith("Unknown")


@pytest.mark.parametrize("command", ['#eval IO.FS.writeFile "{}" ""', 'macro "x" : term => `(1)'])
def test_untrusted_file_with_code_execution_is_refused(lean_pool, tmp_path, command):
    with pytest.raises(LeanRequestError, match="refused: it adds the command"):
        InMemoryModule(lean_pool, command.format(tmp_path / "written"), trusted=False)
    assert not (tmp_path / "written").exists()


def test_untrusted_theorem_using_axiom_or_sorry_does_not_compile(lean_pool):
    text = """
    open Nat
    set_option maxHeartbeats 400000
    axiom free : False
    def double (n : Nat) := n + n
    theorem gap : 1 = 2 := sorry
    theorem a : 1 = 2 := gap
    theorem b : 1 = 2 := free.elim
    theorem c : double 1 = 2 := by simp [double]
    """
    proofs = InMemoryModule(lean_pool, text, trusted=False).proofs
    assert [name for name, proof in proofs.items() if proof.compiles] == ["c"]
