import codecs
import json
import re
import subprocess

import pytest

from proofloom.core.errors import InvalidInputError
from proofloom.fix import fix, fix_text
from proofloom.fix.verification import check_text
from proofloom.lean_env.toolchain import get_default_toolchain
from proofloom.repair.example_import import add_examples
from tests.support.cli import COMMAND, run_cli
from tests.support.projects import write_files

VALID = "theorem fine (n : Nat) : n = n := rfl\n"
BROKEN = "/-- 𝔸 -/\ntheorem grows (a b : Nat) : a ≤ b + a := by\n  rfl"


def test_write_preserves_other_bytes_and_matches_diff(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = codecs.BOM_UTF8 + f"{VALID}\n{BROKEN}".replace("\n", "\r\n").encode()
    file, link = tmp_path / "a b.lean", tmp_path / "Link.lean"
    file.write_bytes(before)
    file.chmod(0o751)
    link.symlink_to(file.name)
    result = subprocess.run(
        [*COMMAND, "fix", link.name, "--write", "--keep=kept"], capture_output=True
    )
    assert result.returncode == 0, result.stderr
    after = file.read_bytes()
    assert after != before and after.startswith(before.removesuffix(b"\r\n  rfl")[:-3])
    assert after.count(b"\n") == after.count(b"\r\n")
    assert link.is_symlink() and file.stat().st_mode & 0o777 == 0o751
    assert result.stdout.startswith(b"Link.lean:5: grows: repaired\n")
    lean = [get_default_toolchain().lean, "--stdin"]
    assert subprocess.run(lean, input=after[3:], capture_output=True, check=True).stdout == b""

    file.write_bytes(before)
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=result.stdout, check=True)
    assert file.read_bytes() == after

    exported = json.loads((tmp_path / "kept/train/real_train.jsonl").read_text())
    assert "lean_problem" in exported["correct_proof"] and "grows" not in json.dumps(exported)
    assert add_examples(home.storage, "mine", [tmp_path / "kept"])[1:] == (1, 0)


def test_each_failure_kind_gets_expected_status(home, tmp_path):
    text = f"""\
theorem untrue (n : Nat) : n + 1 = n := by
  rfl
theorem misstated : Nat.noSuchThing 1 = 1 := rfl
theorem echo : True := (fun _ => trivial) misstated
theorem postponed : 1 = 2 := sorry
theorem begun : 1 = 1 ∧ 1 = 2 := by
  exact ⟨by assumption, sorry⟩
{BROKEN}

def wrong : Nat :=
  "text"
"""
    write_files(tmp_path, {"Mixed.lean": text, "Lost.lean": "\nimport Mathlib\n", "Ok.lean": VALID})
    report = fix(tmp_path, seconds=600, write=True)
    assert [(f.name, f.status, f.line) for f in report.findings] == [
        (None, "outside", 2),
        ("untrue", "unmended", 2),
        ("misstated", "outside", 3),
        ("echo", "blocked", 4),
        ("begun", "unmended", 7),
        ("grows", "repaired", 10),
        ("wrong", "outside", 13),
    ]
    assert "`Mathlib`" in report.findings[0].explanation
    assert "⊢" in report.findings[1].goal
    assert "the definition `wrong`" in report.findings[-1].explanation
    expected = text.replace(BROKEN, report.findings[-2].proof)
    assert (tmp_path / "Mixed.lean").read_text() == expected
    assert [item.name for item in report.unproved] == ["postponed"]
    assert not report.ok


def test_examples_instances_and_proofs_in_definitions_are_repaired(home, tmp_path):
    text = """\
example (a b : Nat) : a.lcm b = b.lcm a := Nat.mul_comm a b
instance : Std.Commutative Nat.gcd where
  comm := Nat.lcm_comm
def last (n : Nat) : Fin (n + 1) := ⟨n, by rfl⟩
def data (n : Nat) : Nat := by exact n.noSuchThing
"""
    write_files(tmp_path, {"Kinds.lean": text})
    report = fix(tmp_path, seconds=600, write=True)
    assert [f.status for f in report.findings] == ["repaired"] * 3 + ["outside"]
    expected = text.replace("lcm_", "gcd_").replace("mul_", "lcm_").replace("rfl", "omega")
    assert (tmp_path / "Kinds.lean").read_text() == expected


def test_llm_retry_prompt_contains_failed_version(tmp_path, scripted_llm, home):
    statement = "theorem root : ∃ n, n * n = 15241578750190521 ∧ n ≠ 0 :="
    replies = [f"{statement} ⟨12345678, by decide⟩", f"{statement} ⟨123456789, by decide⟩"]
    scripted_llm.reply = lambda prompt: f"```lean\n{replies[len(scripted_llm.prompts) > 1]}\n```"
    [finding] = fix_text(f"{statement} by\n  rfl\n", seconds=30).findings
    assert finding.repaired and finding.proof.startswith(statement)
    assert "123456789" in finding.proof and "LLM" in finding.explanation
    assert "⟨12345678, by decide⟩" in scripted_llm.prompts[1]


def test_text_gets_strict_verdict_and_cannot_execute_code(home, tmp_path):
    text = f"{VALID}{BROKEN}\naxiom lie : False\ntheorem cheat : False := lie\nopen Nothing\n"
    verdicts = check_text(text)
    assert [(c.name, c.status, c.line) for c in verdicts] == [
        ("fine", "accepted", 1),
        ("grows", "error", 4),
        ("lie", "refused", 5),
        ("cheat", "refused", 6),
        (None, "error", 7),
    ]
    with pytest.raises(InvalidInputError, match="refused"):
        fix_text(f'#eval IO.FS.writeFile "{tmp_path}/ran" ""\n{BROKEN}')
    assert not (tmp_path / "ran").exists()


def test_invalid_input_error_names_cause(home, tmp_path):
    (tmp_path / "Old.lean").write_bytes("-- é\n".encode("latin-1"))
    assert "not UTF-8" in run_cli("fix", tmp_path / "Old.lean", expected_exit_code=2).stderr
    write_files(tmp_path, {"empty/notes.md": "", "Ok.lean": VALID})
    for arguments, cause in [
        ({"paths": tmp_path / "empty"}, "contains no lakefile"),
        ({"paths": tmp_path / "empty/notes.md"}, "not a Lean source"),
        ({"paths": tmp_path / "Ok.lean", "seconds": 0}, "positive"),
        ({"paths": tmp_path / "Ok.lean", "checkpoint": "absent"}, "No checkpoint"),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            fix(**arguments)


def test_proofs_in_every_kind_of_command_are_repaired(home):
    text = """\
mutual
theorem first (n : Nat) : n + 0 = n := rfl
theorem second (a b : Nat) : a.gcd b ∣ b := «Nat.gcd_dvd_left→Nat.gcd_dvd_right» a b
end
macro "fact " name:ident " : " type:term " := " proof:term : command =>
  `(theorem $name : $type := $proof)
fact third : ∀ a b : Nat, b ∣ a.lcm b := by
  intro a b
  exact «Nat.dvd_lcm_left→Nat.dvd_lcm_right» a b
structure Divisor (n : Nat) where
  value : Nat
  divides : value ∣ n
def common (a b : Nat) : Divisor b where
  value := a.gcd b
  divides := «Nat.gcd_dvd_left→Nat.gcd_dvd_right» a b
def halvings (n : Nat) : Nat :=
  if _h : n = 0 then 0 else halvings (n / 2) + 1
termination_by «halvings m => m→n»
decreasing_by omega
theorem quoted (a b : Nat) : a.gcd b ∣ b := by
  /- A /- nested -/ sorry. -/
  have _note := "sorry"
  exact «Nat.gcd_dvd_left→Nat.gcd_dvd_right» a b
"""
    broken, repaired = (re.sub("«(.*?)→(.*?)»", group, text) for group in (r"\1", r"\2"))
    report = fix_text(broken, seconds=600, trusted=True)
    assert [f.name for f in report.findings] == ["second", "third", "common", "halvings", "quoted"]
    assert report.ok and report.changes[0].after.decode() == repaired


@pytest.mark.operations
def test_uses_of_failed_elaborators_are_consequences(home):
    text = """\
import Lean.Elab.Command
elab (name := greet) declModifiers "greet " ident : command => (1 : Nat)
@[simp] greet a
syntax "finish" : tactic
macro_rules | `(tactic| finish) => (1 : Nat)
theorem t : True := by finish
def unrelated : Nat := "text"
"""
    findings = fix_text(text, seconds=600, trusted=True).findings
    causes = [finding.caused_by and finding.caused_by[-1] for finding in findings]
    assert causes == [None, "2", None, "5", None]


def test_missing_include_is_proposed_and_failed_commands_mark_consequences(home):
    text = """\
variable (m n : Nat) (unneeded : 0 < m) (h : 0 < n)
theorem pred_add_one : n - 1 + 1 = n := by omega
example : 3 - 1 + 1 = 3 := pred_add_one 3 (by decide)
example : 3 - 1 + 1 = 3 := pred_add_one 3 rfl
infixl:65 " +++ " => noSuchFunction
example : (1 +++ 2) = 3 := rfl
open NoSuchNamespace
example : True := opened_lemma
def count : Nat := "text"
def Other.count : Nat → Nat | 0 => "text" | k + 1 => count k
def Third.count : String := _root_.count
"""
    report = fix_text(text, seconds=600, trusted=True)
    assert not report.changes
    assert report.findings[0].proposal == "include h in\n" + text.split("\n")[1]
    assert [(f.status, f.caused_by and f.caused_by[-1]) for f in report.findings] == [
        ("unmended", None),
        ("blocked", "2"),
        ("outside", None),
        ("blocked", "5"),
        ("outside", None),
        ("blocked", "7"),
        ("outside", None),
        ("outside", None),
        ("blocked", "9"),
    ]


def test_unknown_lemma_gets_one_replacement(home):
    text = """\
def f (_ : Nat) := 0
theorem f_is_zero (n : Nat) : f n = 0 := rfl
theorem one (n : Nat) : f n = 0 := f_equals_zero n
theorem f_equal_zero (n : Nat) : f n = 0 := f_is_zero n
theorem two (n : Nat) : f (n + 1) = 0 := f_equals_zero (n + 1)
"""
    [change] = fix_text(text, seconds=600).changes
    assert change.after.decode() == text.replace("f_equals_zero", "f_is_zero")


def test_rest_of_unparsable_command_does_not_break_its_neighbours(home):
    text = """\
def a := 1

macro_rules
  | `(doElem| let $pat:term := $rhs:term | $alt:doSeq) => pure alt
  | `(match $[$gen:generalizingParam]? $[$discrs:term],* with $[| $[$patss],* => $rhss]*) => do
    `(do match $[$gen]? $[$discrs:term],* with $[| $[$patss:term],* => $rhss:term]*)

theorem b : a = 1 := rfl
"""
    assert [finding.line for finding in fix_text(text, trusted=True).findings] == [4]


def test_invisible_characters_are_named(home, caplog):
    source = "-- A comment\rtheorem hidden : False := rfl\ntheorem t :\u00a0True := trivial\n"
    comment_finding, finding = fix_text(source, home=home).findings
    assert "was not checked" in comment_finding.explanation
    assert "U+00A0 NO-BREAK SPACE" in finding.explanation
    assert "has a CR without an LF" in caplog.text


def test_file_hidden_in_a_comment_by_cr_line_endings_is_not_ok(home):
    report = fix_text("-- A comment\rtheorem hidden : False := rfl\r", home=home)
    assert not report.ok
    assert "Convert the file's line endings" in report.findings[0].explanation
