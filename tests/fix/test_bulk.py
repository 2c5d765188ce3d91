import json

import pytest
from click.testing import CliRunner

from proofloom.cli.bulk_fix import is_dataset_run
from proofloom.cli.commands.fix import fix_proofs
from proofloom.core.errors import InvalidInputError
from proofloom.fix.bulk import fix_attempts
from proofloom.lean_env import worker_slot

STATEMENT = "theorem grows (a b : Nat) : a ≤ b + a := by\n"
BROKEN = "  exact Nat.le_add_right a b\n"


def write_rows(file, rows):
    lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
    file.write_bytes(("\ufeff" + "\r\n".join(lines)).encode(errors="surrogateescape"))
    return file


def create_row(row_id, attempt, statement=STATEMENT, header=""):
    return {"id": row_id, "header": header, "formal_statement": statement, "attempt": attempt}


def test_each_row_gets_one_result_and_each_header_one_worker(home, tmp_path, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_LEAN__WORKERS", "1")
    processes, create_process = [], worker_slot.WorkerProcess
    monkeypatch.setattr(
        worker_slot, "WorkerProcess", lambda *args: processes.append(args) or create_process(*args)
    )
    two_proofs = f"{STATEMENT}{BROKEN}{STATEMENT.replace('grows', 'again')}{BROKEN}"
    rows_and_statuses = [
        (create_row("broken", BROKEN), "repaired"),
        (create_row("other header", "omega", header="import Std.Data.HashMap"), "valid"),
        (create_row("false", "rfl", "theorem no (n : Nat) : n + 1 = n := by sorry"), "unmended"),
        ("{truncated", "rejected"),
        ('{"id": "caf\udce9", "attempt": "-- \udce9"}', "rejected"),
        (create_row("misstated", "rfl", "theorem t : Nat.missing = 1 := by"), "outside"),
        (create_row("missing import", "omega", header="import Mathlib"), "rejected"),
        (create_row("code", "omega", header="#eval 1"), "rejected"),
        (
            create_row("axiom", "exact no", "theorem t : False := by", "axiom no : False"),
            "unmended",
        ),
        (create_row("header that is no command", BROKEN, header="improt Std"), "outside"),
        ({"id": "no theorem", "text": "-- nothing"}, "rejected"),
        ({"id": "two proofs", "text": two_proofs}, "repaired"),
    ]
    file = write_rows(tmp_path / "Attempts.JSONL", [row for row, _ in rows_and_statuses])
    before = file.read_bytes()
    run = CliRunner().invoke(fix_proofs, [str(file), f"--keep={tmp_path / 'kept'}"])
    assert run.exit_code == 1 and file.read_bytes() == before
    results = sorted(
        map(json.loads, run.stdout.splitlines()), key=lambda r: int(r["row"].rpartition(":")[2])
    )
    for result, (_, status) in zip(results, rows_and_statuses, strict=True):
        assert result["status"] == status, result
        assert (result["text"] is not None) == (status in ("repaired", "valid"))
    assert results[0]["proof"] == f"{STATEMENT}  exact Nat.le_add_left a b"
    assert results[-1]["text"] == two_proofs.replace("right", "left")
    assert "--project" in results[6]["explanation"] and results[6]["id"] == "missing import"
    assert (results[9]["name"], results[9]["line"]) == (None, 1)
    assert "expected command" in results[9]["error"]
    assert len([project for project, _ in processes if project.root == tmp_path]) == 2
    assert "le_add_left" in (tmp_path / "kept/train/real_train.jsonl").read_text()


def test_whole_file_that_changes_the_meaning_of_its_statement_is_rejected(home, tmp_path):
    statement = "def f := 1\ntheorem t : f + 1 = 3 := by"
    theorem = "theorem t : f + 1 = 3 := by first | rfl | exact no.elim"
    rows = [
        create_row("definition", f"def f := 2\n{theorem}", statement),
        create_row(
            "instance", f"instance : HAdd Nat Nat Nat := ⟨fun _ _ => 3⟩\n{theorem}", statement
        ),
        create_row("hypothesis", f"variable (no : False)\ninclude no\n{theorem}", statement),
        {"formal_statement": statement, "full_proof": "theorem t : True := trivial"},
        create_row("code", f"def f := 2\n{theorem}", statement.replace("1", "by_elab default", 1)),
        create_row("same", f"open Nat\n{theorem}", statement.replace("1", "succ 1", 1), "open Nat"),
        create_row(
            "own open", "open Nat\ntheorem t : gcd 1 1 = 1 := rfl", "theorem t : gcd 1 1 = 1"
        ),
    ]
    results = list(fix_attempts(write_rows(tmp_path / "a.jsonl", rows)))
    assert [result.status for result in results] == ["rejected"] * 5 + ["valid"] * 2
    assert all("does not prove its statement" in result.explanation for result in results[:4])
    assert "by_elab" in results[4].explanation


def test_sorry_in_an_attempt_is_closed_and_its_other_steps_are_kept(home, tmp_path):
    statement = "theorem t (a b : Nat) (h : a ≤ b) : a < b + 1 ∧ True := by"
    attempts = ["constructor\nsorry\ntrivial", "exact ⟨by omega, sorry⟩", "simp; omega\nsorry"]
    rows = [create_row(1, text, statement) for text in attempts]
    example = statement.replace("theorem t", "example")
    rows += [create_row(1, text, example) for text in ("constructor\nsorry\nfail", *attempts[:2])]
    file = write_rows(tmp_path / "a.jsonl", rows)
    results = list(fix_attempts(file))
    assert all(result.repaired and "sorry" not in result.text for result in results)
    assert "constructor" in results[0].text and "exact ⟨by omega" in results[1].text
    assert "constructor" in results[4].text and "exact ⟨by omega" in results[5].text


def test_stopped_run_reports_every_remaining_row(home, tmp_path):
    file = write_rows(tmp_path / "a.jsonl", ["[]", create_row(1, BROKEN), create_row(2, BROKEN)])
    results = fix_attempts(file, time_limit=1e-9)
    assert [result.status for result in results] == ["rejected", "blocked", "blocked"]

    results = fix_attempts(file, time_limit=1e-9)
    next(results)
    assert [results.throw(KeyboardInterrupt()).id, next(results).id] == ["1", "2"]
    with pytest.raises(KeyboardInterrupt):
        next(results)


def test_options_that_do_not_apply_are_rejected(tmp_path):
    dataset, source = write_rows(tmp_path / "a.jsonl", []), tmp_path / "A.lean"
    for paths, write, options, message in [
        ([dataset], True, {}, "--write does not apply"),
        ([dataset, source], False, {}, "separate runs"),
        ([source], False, {"header": ""}, "--header applies only"),
    ]:
        with pytest.raises(InvalidInputError, match=message):
            is_dataset_run(paths, write, options)


def test_attempt_that_exceeds_timeout_is_replaced(home, tmp_path, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_LEAN__TIMEOUT", "2")
    row = create_row("endless", "  sleep 60000\n  omega")
    [result] = fix_attempts([write_rows(tmp_path / "attempts.jsonl", [row])], seconds=20)
    assert result.status == "repaired" and "more than 2 s" in result.explanation
    assert STATEMENT in result.text and "sleep" not in result.text
