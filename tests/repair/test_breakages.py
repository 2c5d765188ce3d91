from types import SimpleNamespace

import pytest

from proofloom.core.errors import InvalidInputError
from proofloom.corpora.add import add_lean, refresh_corpora
from proofloom.corpora.git import iter_earlier_versions
from proofloom.corpora.sources import EarlierText, store_source
from proofloom.lean_env.project import Module
from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.materialise import materialise
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.repair.breakages import find_breakages
from tests.support.projects import commit_files, run_git, write_files, write_project

BEFORE = """import Demo.Base
namespace A
local notation "‖" n "‖" => twice n
theorem renamed (n : Nat) : ‖n‖ = n + n := by
  -- é
  rw [twice_eq]

theorem restated : twice 1 = 2 := twice_eq 1

theorem golfed : twice 0 = 0 := by decide

theorem finished : twice 2 = 4 := by rw [twice_eq]; sorry

theorem shortened (p : Prop) (h : p) : p := by
  exact h
  exact h
end A

theorem B.renamed (n : Nat) : twice n = n + n := rfl

section
variable (m : Nat) (unused : Nat) (h : m < 1)
theorem same_variables : twice m = m + m := twice_eq m

include h in
theorem changed_variable : m ≤ 1 := Nat.le_of_lt h
end

theorem gone : True := by no_such_tactic
"""
AFTER = """import Demo.Base
namespace A
local notation "‖" n "‖" => twice n
/-- New. -/
theorem renamed (n : Nat) :
    ‖n‖ = n + n := by
  rw [twice_def]

theorem restated : twice 3 = 6 := twice_def 3

theorem golfed : twice 0 = 0 := rfl

theorem finished : twice 2 = 4 := rfl

theorem shortened (p : Prop) (h : p) : p := by
  exact h
end A

theorem B.renamed (n : Nat) : twice n = n + n := rfl

section
variable (m : Nat) (unused : Int) (h : m ≤ 1)
theorem same_variables : twice m = m + m := twice_def m

include h in
theorem changed_variable : m ≤ 1 := h
end

theorem gone : True := trivial
"""


def render_base_module(lemma):
    return f"def twice (n : Nat) := n + n\ntheorem {lemma} (n) : twice n = n + n := rfl\n"


def materialize_and_query(home, sql):
    materialise(home, Selection(stages_named(["real_breakages"])))
    with open_warehouse(home) as warehouse:
        return list(warehouse.rows(sql))


def test_git_history_yields_failing_old_proofs_of_unchanged_statements(home, tmp_path):
    files = {"Demo/Base.lean": render_base_module("twice_eq"), "Demo/Old.lean": BEFORE}
    commit_files(directory := write_project(tmp_path / "p", files))
    last_commit = commit_files(directory, {"Demo/Old.lean": None, "Demo/Use.lean": BEFORE})
    commit_files(
        directory,
        {
            "Demo/Base.lean": render_base_module("twice_def"),
            "Demo/Use.lean": AFTER.replace("\n", "\r\n"),
        },
    )
    add_lean(home, "demo", str(directory), history=10)

    renamed, shortened, other = materialize_and_query(home, "FROM real_breakages ORDER BY name")
    assert other["name"] == "same_variables"
    assert (renamed["name"], renamed["old_revision"]) == ("A.renamed", last_commit)
    assert renamed["incorrect_proof"] == (
        "/-- New. -/\ntheorem renamed (n : Nat) : ‖n‖ = n + n := by\n  -- é\n  rw [twice_eq]"
    )
    assert renamed["correct_proof"].endswith("rw [twice_def]")
    assert "twice_eq" in renamed["error"]
    assert (renamed["line"], renamed["col"], renamed["line_at_error"]) == (4, 6, "  rw [twice_eq]")
    assert "⊢ ‖n‖ = n + n" in renamed["state_at_error"]
    assert (shortened["name"], shortened["error_class"]) == ("A.shortened", "no_goals")
    assert materialize_and_query(home, "SELECT item FROM rejects") == [
        {"item": f"Demo.Use:gone@{last_commit}"}
    ]


def test_breakage_persists_across_a_revision_without_its_module(home, tmp_path):
    def render_library(lemma):
        return render_base_module(lemma) + f"theorem use : twice 1 = 1 + 1 := {lemma} 1\n"

    directory = write_project(tmp_path / "p", {"Demo.lean": render_library("old")})
    first = add_lean(home, "demo", str(directory))
    assert materialize_and_query(home, "FROM real_breakages") == []
    write_files(directory, {"Demo.lean": render_library("new")})
    refresh_corpora(home)
    write_files(directory, {"Demo.lean": None, "Demo/Other.lean": "prelude\n"})
    refresh_corpora(home)
    write_files(directory, {"Demo.lean": render_library("new") + "-- more\n"})
    [last] = refresh_corpora(home)
    assert materialize_and_query(
        home, "SELECT name, old_revision, revision FROM real_breakages"
    ) == [{"name": "use", "old_revision": first.revision, "revision": last.revision}]


@pytest.mark.parametrize(
    "old_text",
    [
        "set_option gone true in\n{}\n\n",
        "{}\n\n  exact h\n",
        "/-\n{}\n\n-/\ntheorem t (h : p) : p := by gone\n",
    ],
)
def test_old_text_that_contains_the_current_proof_is_parsed(home, old_text):
    class RequestSentError(Exception):
        pass

    def send_request(request):
        raise RequestSentError

    def check_text(text):
        earlier = EarlierText(store_source(home.storage, text.encode()), "old")
        pool = SimpleNamespace(send_request=send_request)
        return find_breakages(pool, home.storage, module, [row], [earlier])

    proof = "theorem t (h : p) : p := by\n  exact h"
    module = Module("M", "M.lean", digest=store_source(home.storage, f"{proof}\n".encode()))
    row = {"name": "t", "start_byte": 0, "end_byte": len(proof)}
    assert check_text(f"{proof}\r\n").checked_count == 0
    with pytest.raises(RequestSentError):
        check_text(old_text.format(proof))


def test_earlier_versions_follow_renames_merges_and_edits_in_subdirectory(tmp_path):
    text = "".join(f"line {number}\n" for number in range(20))
    first = commit_files(tmp_path, {"sub/a é.lean": text, "outside.lean": "1"})
    run_git(tmp_path, "checkout", "-b", "side")
    commit_files(tmp_path, {"sub/a é.lean": "work in progress"})
    commit_files(tmp_path, {"sub/a é.lean": None, "sub/b.lean": f"{text}more", "outside.lean": "2"})
    run_git(tmp_path, "checkout", "main")
    run_git(tmp_path, "merge", "--no-ff", "--no-edit", "side")
    merged = run_git(tmp_path, "rev-parse", "HEAD")
    write_files(tmp_path, {"sub/b.lean": "edited"})
    versions = [version[:2] for version in iter_earlier_versions(tmp_path / "sub", 10)]
    assert versions == [("b.lean", merged), ("b.lean", first)]

    commit_files(tmp_path, {"sub/b.lean": None})
    commit_files(tmp_path, {"sub/b.lean": "restored"})
    assert [version[:2] for version in iter_earlier_versions(tmp_path / "sub", 10)] == versions


def test_history_option_without_git_repository_raises_error(home, tmp_path):
    directory = write_project(tmp_path / "p", {"Demo.lean": ""})
    with pytest.raises(InvalidInputError, match="no git history"):
        add_lean(home, "demo", str(directory), history=5)
