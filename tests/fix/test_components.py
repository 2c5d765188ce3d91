import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proofloom.core.errors import LeanRequestError, ProofloomError
from proofloom.fix.broken_proof import BrokenProof
from proofloom.fix.command_lookup import describe_command_at
from proofloom.fix.compiler import CompilerDiagnostic, parse_lake_log
from proofloom.fix.edited_source import EditedSource
from proofloom.fix.file_state import FileRepairState
from proofloom.fix.line_wrapping import wrap_lengthened_lines
from proofloom.fix.patch import FileChange, render_unified_diff, write_changes
from proofloom.fix.records import Outcome
from proofloom.fix.stubs import stub_proofs
from proofloom.fix.targets import Target
from proofloom.fix.workspace import SourceFile
from proofloom.lean_env.records import Span
from tests.support.lean import InMemoryModule
from tests.support.projects import write_files

TEXT = st.text("a𝔸 \n\r\x0c\u2028-+\\", max_size=12)


@settings(max_examples=40)
@given(TEXT, TEXT)
def test_git_apply_accepts_generated_diff(tmp_path_factory, before, after):
    file = tmp_path_factory.mktemp("diff") / "é b.lean"
    file.write_bytes(before.encode())
    if diff := render_unified_diff([FileChange(file, before.encode(), after.encode())]):
        command = ["git", "apply", "--whitespace=nowarn"]
        subprocess.run(command, input=diff.encode(), cwd=file.parent, check=True)
    assert file.read_bytes() == after.encode()


@given(TEXT, TEXT, TEXT, TEXT)
def test_offset_after_edit_maps_to_original_line(head, old, new, tail):
    start = len(head.encode())
    edited = EditedSource(
        f"{head}{old}{tail}!".encode(), {Span(start, start + len(old.encode())): new}
    )
    lines = f"{head}{new}{tail}".split("\n")
    offset = edited.get_byte_offset(len(lines), len(lines[-1]))
    assert edited.data[offset:] == b"!"
    assert edited.get_original_line(offset) == f"{head}{old}{tail}".count("\n") + 1


def test_concurrent_file_change_aborts_all_writes(tmp_path):
    write_files(tmp_path, {"A.lean": "a", "B.lean": "edited"})
    changes = [
        FileChange(tmp_path / "A.lean", b"a", b"A"),
        FileChange(tmp_path / "B.lean", b"b", b"B"),
    ]
    with pytest.raises(ProofloomError, match=r"B\.lean has changed"):
        write_changes(changes)
    assert {f.name: f.read_text() for f in tmp_path.iterdir()} == {
        "A.lean": "a",
        "B.lean": "edited",
    }


@pytest.mark.parametrize(
    "diagnostic", [CompilerDiagnostic("unused variable", 1, 20), CompilerDiagnostic("Lean crashed")]
)
def test_repair_with_compiler_error_is_withdrawn(lean_pool, tmp_path, diagnostic):
    text = "theorem t : True := by skip\n"
    proof = InMemoryModule(lean_pool, text).proofs["t"]
    source_file = SourceFile(
        InMemoryModule.module, Target(tmp_path / "T.lean", "T.lean", text.encode()), True, True
    )
    broken_proof = BrokenProof(
        proof.span, 1, proof, Outcome.REPAIRED, repaired_text="theorem t : True := by trivial"
    )
    state = FileRepairState(source_file, broken_by_offset={0: broken_proof})
    state.diagnostics = [diagnostic]
    state.apply_diagnostics(list)
    assert not state.is_done and state.build_result().change is None
    assert diagnostic.message in state.build_result().findings[0].explanation


def create_repaired_state(pool, directory, repair):
    text = "theorem gap : True := sorry\ntheorem t : True := by skip\n"
    proof = InMemoryModule(pool, text).proofs["t"]
    source_file = SourceFile(
        InMemoryModule.module, Target(directory / "T.lean", "T.lean", text.encode()), True, True
    )
    broken_proof = BrokenProof(
        proof.span, 2, proof, Outcome.REPAIRED, repaired_text=f"theorem t : True := {repair}"
    )
    return FileRepairState(source_file, broken_by_offset={0: broken_proof}, is_done=True)


@pytest.mark.parametrize(
    ("repair", "expected_status", "expected_dependencies"),
    [
        ("trivial", "repaired", ()),
        ("gap", "conditional", ("gap",)),
        ("by admit", "unmended", ()),
        ("trivial where helper : False := sorry", "unmended", ()),
    ],
)
def test_final_check_sets_status_of_repair(
    lean_pool, tmp_path, repair, expected_status, expected_dependencies
):
    state = create_repaired_state(lean_pool, tmp_path, repair)
    state.apply_audit(
        lean_pool.audit_file(InMemoryModule.module, state.build_result().change.after)
    )
    [finding] = state.build_result().findings
    assert (finding.status, finding.rests_on) == (expected_status, expected_dependencies)
    assert state.is_done == finding.repaired == (state.build_result().change is not None)


def test_repair_is_withdrawn_if_final_check_fails(lean_pool, tmp_path):
    state = create_repaired_state(lean_pool, tmp_path, "trivial")
    state.record_audit_failure(LeanRequestError("it ran for more than 60 s"))
    assert not state.is_done and state.build_result().change is None


@pytest.mark.parametrize(
    ("value", "stubbed"),
    [
        ("⟨n, by rfl⟩", "⟨n, by all_goals sorry⟩"),
        ("⟨n, Nat.le_refl n⟩", "⟨n, sorry⟩"),
        ("by exact ⟨n.gone, by rfl⟩", None),
        # Here the proof would determine the data.
        ("⟨_, Nat.gone n⟩", None),
    ],
)
def test_only_proofs_in_definition_are_stubbed(lean_pool, value, stubbed):
    header = "def last (n : Nat) : Fin n := "
    file = InMemoryModule(lean_pool, header + value, include_non_theorems=True)
    proof = file.proofs["last"]
    with lean_pool.open_session(file.module, proof.span, source=file.options["source"]) as session:
        assert stub_proofs(session, proof.text) == (stubbed and header + stubbed)


def test_lake_log_errors_are_grouped_by_module():
    log = """\
⚠ [2/5] Replayed P.A
warning: P/A.lean:1:8: declaration uses `sorry`
✖ [3/5] Building P.B-2 (1.2s)
trace: .> LEAN_PATH=… lean P/B-2.lean
error: P/B-2.lean:3:2: unsolved goals
⊢ False
warning: P/B-2.lean:4:0: unused variable
error: Lean exited with code 1
✖ [4/5] Building P.C (310ms)
error: Lean exited with code 139
Some required targets logged failures:
- P.B-2
error: build failed
"""
    assert parse_lake_log(log) == {
        "P.A": [CompilerDiagnostic("declaration uses `sorry`", 1, 8, "warning")],
        "P.«B-2»": [
            CompilerDiagnostic("unsolved goals\n⊢ False", 3, 2),
            CompilerDiagnostic("unused variable", 4, 0, "warning"),
        ],
        "P.C": [CompilerDiagnostic("Lean exited with code 139")],
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@[simp]\nprivate def f : Nat :=\n/-\ntheorem no -/\n  x", "the definition `f`"),
        ("def f := 1\nopen Nowhere", "the `open` command"),
        ("mutual\n  def g := g\ntermination_by x", "the definition `g`"),
        ("instance : Inhabited T where\n  default := x", "an instance"),
        ("@[deprecated f] alias g := f", "the `alias` command"),
        ('open A\n  B in\nscoped[N] notation "x" => y', "the `notation` command"),
    ],
)
def test_error_outside_proof_names_enclosing_command(text, expected):
    assert describe_command_at(text.encode(), len(text.encode()) - 1)[1] == expected


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            f"def f :=\r\n  g [{'a' * 80}, OLD, b]\r\n",
            f"def f :=\r\n  g [{'a' * 80},\r\n    NEW, b]\r\n",
        ),
        (
            f"theorem t ({'a' * 68} : T) : OLD = 1 := p",
            f"theorem t ({'a' * 68} : T) :\n    NEW = 1 := p",
        ),
        (
            f"def f :=\n  OLD {'a' * 66} (fun (c : Char) => c)",
            f"def f :=\n  NEW {'a' * 66}\n    (fun (c : Char) => c)",
        ),
        (f'def f :=\n  OLD "{"a " * 45}"', f'def f :=\n  NEW\n    "{"a " * 45}"'),
        (f"def f := [{'a' * 100}, OLD]", f"def f := [{'a' * 100}, NEW]"),
    ],
)
def test_only_lines_that_an_edit_made_too_long_are_wrapped(before, after):
    new_name = "a_much_longer_name"
    wrapped = wrap_lengthened_lines(before, before.replace("OLD", new_name))
    assert wrapped == after.replace("NEW", new_name)
