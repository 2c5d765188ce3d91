import json
import signal
import subprocess
import time
from functools import partial

import psutil
import pytest

from proofloom.fix import fix, proof_search
from tests.support.cli import COMMAND
from tests.support.projects import write_files, write_project

REPAIRABLE = "theorem {} (a b : Nat) : a ≤ b + a := by\n  rfl\n"
FALSE = "theorem {} (n : Nat) : n + 1 = n := by\n  rfl\n"


@pytest.fixture
def searched_names(monkeypatch):
    """Return the list to which each search in this process appends the name of its proof."""
    names, mend = [], proof_search.mend

    def record_search(pool, module, proof, **options):
        names.append(proof.name)
        return mend(pool, module, proof, **options)

    monkeypatch.setattr(proof_search, "mend", record_search)
    return names


@pytest.mark.parametrize(
    "stop_signal",
    [
        signal.SIGTERM,
        pytest.param(signal.SIGINT, marks=pytest.mark.operations),
        pytest.param(signal.SIGKILL, marks=pytest.mark.operations),
    ],
)
def test_stopped_run_keeps_repairs_and_repeats_no_search(
    home, tmp_path, searched_names, stop_signal
):
    started, resumed = tmp_path / "started", tmp_path / "resumed"
    # Only the compiler reaches the end of the second file with its proof repaired.
    blocker = f"""#eval show Lean.CoreM Unit from do
  unless (← Lean.collectAxioms ``second).contains ``sorryAx do
    IO.FS.writeFile "{started}" ""
    while !(← System.FilePath.pathExists "{resumed}") do IO.sleep 50
"""
    files = {
        "P/A.lean": FALSE.format("untrue") + REPAIRABLE.format("first"),
        "P/B.lean": "import Lean.Util.CollectAxioms\nimport Lean.CoreM\nimport P.A\n"
        + FALSE.format("untrue_too")
        + REPAIRABLE.format("second")
        + blocker,
        "P.lean": "import P.B\n" + REPAIRABLE.format("third"),
    }
    root = write_project(tmp_path / "p", files)
    # A shell's background job ignores SIGINT, and its children inherit that.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [*COMMAND, "fix", root, "--json", "--write", "--seconds=600"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=restore_sigint) as process:
        try:
            streamed = [json.loads(process.stdout.readline())["name"] for _ in range(2)]
            assert streamed == ["untrue", "first"]
            while not started.exists():
                assert process.poll() is None
                time.sleep(0.05)
            children = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(stop_signal)
            process.wait(60)
            if stop_signal != signal.SIGKILL:
                _, alive = psutil.wait_procs(children, timeout=2)
                assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
                assert process.returncode == 130
                assert [json.loads(line)["repaired"] for line in process.stdout] == [False, True]
                assert (root / "P/B.lean").read_text() != files["P/B.lean"]
        finally:
            resumed.touch()
    assert (root / "P/A.lean").read_text() != files["P/A.lean"]
    report = fix(root, seconds=600)
    assert searched_names == ["third"]
    assert all(finding.resumed != (finding.name == "third") for finding in report.findings)


def test_failed_search_is_repeated_only_if_its_inputs_change(home, tmp_path, searched_names):
    text = "def limit := 1\n" + REPAIRABLE.format("kept") + "theorem t : limit = 2 := by skip\n"
    file = write_files(tmp_path, {"T.lean": text}) / "T.lean"
    report = fix(file, seconds=600)
    assert [finding.status for finding in report.findings] == ["repaired", "unmended"]
    searched_names.clear()
    assert fix(file, seconds=600).changes == report.changes and not searched_names
    file.write_text(text.replace("limit := 1", "limit := 2"))
    assert fix(file, seconds=600).ok and searched_names == ["t"]


def test_stored_repair_is_not_replayed_with_outdated_warnings(home, tmp_path, searched_names):
    lemma = "theorem helper (a b : Nat) : a + b = b + a := Nat.add_comm a b\n"
    proof = "theorem t (a : Nat) : a + 1 = 1 + a ∧ True := by\n  refine ⟨helper a 1, ?_⟩\n  skip\n"
    file = write_files(tmp_path, {"T.lean": lemma + proof}) / "T.lean"
    [finding] = fix(file, seconds=600).findings
    assert "helper" in finding.proof and not finding.warnings
    file.write_text('@[deprecated "gone" (since := "2026-01-01")]\n' + lemma + proof)
    [finding] = fix(file, seconds=600).findings
    assert "deprecated" in finding.warnings[0] and searched_names == ["t", "t"]


def test_time_limit_stops_build_and_reports_unfinished_files(home, tmp_path):
    root = write_project(tmp_path / "p", {"P.lean": "#eval IO.sleep 600000\n", "Q.lean": ""})
    report = fix(root, time_limit=1)
    assert report.stop_reason == "time limit" and not report.ok
    assert str(root / "P.lean") in report.unchecked_files
