"""Tests partial compilation, and the results after a crash or too many errors."""

import pytest

from proofloom.bump.claims import ClaimChecker
from proofloom.bump.command_state import CommandState, assign_diagnostics
from proofloom.bump.migrations.candidates import CommandDiagnostic
from proofloom.bump.partial_compilation import compile_commands
from proofloom.fix.commands import Command
from proofloom.fix.compiler import CompilerDiagnostic


@pytest.mark.parametrize(
    ("selected", "skips_proof"), [("def c := 1\n", True), ("#eval 1\n", False)]
)
def test_only_selected_commands_are_compiled_with_their_proofs(selected, skips_proof):
    proof = "theorem a : 1 ≤ 2 := by\n  exact Nat.le_succ 1\n"
    states = [CommandState(Command(text), 1, text) for text in (proof, "def b := 1\n", proof)]
    compiled = []

    def compile_text(text):
        compiled.append(text)
        return [CompilerDiagnostic("failure", text.count("\n"))]

    results = compile_commands(states, {states[1]: selected}, compile_text)
    assert compiled == [("theorem a : 1 ≤ 2 := sorry\n" if skips_proof else proof) + selected]
    assert results == {states[1]: [CommandDiagnostic("failure", 0, None, True)]}


def test_termination_proof_of_an_unselected_definition_is_skipped():
    template = "def f := g\ndecreasing_by{}\nwhere\n  g := 1\n"
    texts, compiled = (template.format("\n  simp\n\n  omega"), "def c := 1\n"), []
    states = [CommandState(Command(text), 1, text) for text in texts]
    compile_commands(states, {states[1]: texts[1]}, lambda text: compiled.append(text) or [])
    assert compiled == [template.format(" all_goals sorry") + texts[1]]


def test_claims_after_a_crash_are_not_confirmed():
    checker = ClaimChecker(lambda text: [CompilerDiagnostic("Lean exited with code 134")])
    checker.is_confirmed("#check Nat")
    assert checker.check_pending([])
    assert not checker.is_confirmed("#check Nat")


def test_commands_after_the_error_limit_have_no_result():
    diagnostics = [CompilerDiagnostic("maximum number of errors (100) reached", 2)]
    assert assign_diagnostics(["a\n", "b\n", "c\n"], diagnostics) == [[]]


def test_missing_instances_differ_by_type_and_not_by_metavariable():
    types = "HSub s.Pos Pos.Raw ?m.3", "HSub s.Pos Pos.Raw ?m.14", "HSub Pos.Raw Pos.Raw ?m.3"
    first, renumbered, other = (
        CommandDiagnostic(f"failed to synthesize\n  {text}", 0, None, True).summary
        for text in types
    )
    assert first == renumbered != other
