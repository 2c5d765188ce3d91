import os
import signal
import subprocess
import sys
import threading
from dataclasses import replace

import psutil
import pytest

from proofloom.core.errors import EnvironmentSetupError, LeanRequestError
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module, Project, get_core_project
from proofloom.lean_env.protocol import CheckRequest, ClaimsRequest
from proofloom.lean_env.records import Candidate, VerdictStatus
from proofloom.lean_env.self_test import run_self_test
from proofloom.lean_env.settings import LeanSettings
from proofloom.lean_env.worker_slot import WorkerSlot
from tests.support.lean import InMemoryModule

#: Trusted tactics that loop, overflow the stack or allocate in pure code, which counts no
#: heartbeats.
RUNAWAY_TACTICS = """\
partial def spin (n : UInt64) : UInt64 := if n == 0 then 0 else spin (n ||| 1)
partial def sink (n : UInt64) : UInt64 := if n == 0 then 0 else sink (n ||| 1) + 1
partial def hoard (held : List ByteArray) : UInt64 :=
  if held.length > 2000 then 0 else hoard ((held.headD ⟨.replicate 1000000 1⟩).push 1 :: held)
def after (n : UInt64) : Lean.MacroM Lean.Syntax :=
  if n == 7 then `(tactic| skip) else `(tactic| trivial)
macro "loop" n:num : tactic => return ⟨← after (spin n.getNat.toUInt64)⟩
macro "overflow" n:num : tactic => return ⟨← after (sink n.getNat.toUInt64)⟩
macro "swell" n:num : tactic => return ⟨← after (hoard (List.replicate n.getNat .empty))⟩
theorem t : True := trivial
"""


def render_theorem(tactic):
    return f"theorem t : True := by {tactic}"


def list_workers(parent_pid=None):
    return [child for child in psutil.Process(parent_pid).children() if child.name() == "repl"]


@pytest.mark.parametrize(
    ("tactic", "limits", "limit_heartbeats", "status", "reason"),
    [
        ("loop 1", {"timeout": 2}, False, VerdictStatus.TIMEOUT, "more than 2 s"),
        ("overflow 1", {}, True, VerdictStatus.CRASHED, "Lean died"),
        ("swell 0", {"memory_mb": 300}, False, VerdictStatus.CRASHED, "more than 300 MB"),
    ],
)
def test_runaway_candidate_fails_without_affecting_other_candidates(
    monkeypatch, tactic, limits, limit_heartbeats, status, reason
):
    requests, send_request = [], WorkerSlot.send_request

    def record_request(slot, request, timeout=None):
        requests.append(request)
        return send_request(slot, request, timeout)

    monkeypatch.setattr(WorkerSlot, "send_request", record_request)
    texts = [render_theorem(name) for name in ("trivial", tactic, "omega")]
    with LeanPool(get_core_project(), LeanSettings(workers=1, **limits)) as pool:
        verdicts = InMemoryModule(pool, RUNAWAY_TACTICS).check_candidates(
            "t", *texts, limit_heartbeats=limit_heartbeats
        )
    attempt_count = sum(texts[1] in r.texts for r in requests if isinstance(r, CheckRequest))
    assert attempt_count == (2 if limit_heartbeats else 1)
    assert [verdict.status for verdict in verdicts] == [
        VerdictStatus.ACCEPTED,
        status,
        VerdictStatus.ERROR,
    ]
    assert reason in verdicts[1].reason


def test_worker_inherits_no_secrets_and_restarts_after_kill(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "secret")
    existing_workers = set(list_workers())
    with LeanPool(get_core_project(), LeanSettings(workers=1)) as pool:
        file = InMemoryModule(pool, '#eval IO.println "noise\\n\\n"\n' + render_theorem("trivial"))
        (worker,) = set(list_workers()) - existing_workers
        assert "secret" not in worker.environ().values()
        worker.kill()
        os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)
        assert file.check_candidates("t", render_theorem("exact ⟨⟩"))[0].accepted
    assert set(list_workers()) == existing_workers


def test_busy_worker_exits_when_parent_is_killed():
    script = f"""
from tests.lean_env.test_pool import *
with LeanPool(get_core_project(), LeanSettings(workers=1)) as pool:
    file = InMemoryModule(pool, RUNAWAY_TACTICS)
    threading.Timer(0.3, print, ["busy"], {{"flush": True}}).start()
    file.check_candidates("t", {render_theorem("loop 1")!r})
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        (worker,) = list_workers(parent.pid)
        parent.send_signal(signal.SIGKILL)
    _, alive = psutil.wait_procs([worker], timeout=5)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


def test_worker_memory_is_constant_over_repeated_checks(lean_pool):
    statement = "theorem t (a b : Nat) : a + b = b + a := by\n  have h := a.zero_le\n  "
    file = InMemoryModule(lean_pool, statement + "omega")
    texts = [f"{statement}exact Nat.add_comm a {'b' if n % 4 == 0 else n}" for n in range(32)]

    def measure_rss_after(round_count):
        for _ in range(round_count):
            file.check_candidates("t", *texts)
        return sum(worker.memory_info().rss for worker in list_workers())

    initial_rss = measure_rss_after(3)
    assert measure_rss_after(20) - initial_rss < 4 * 2**20


def test_map_is_lazy_and_preserves_order():
    with LeanPool(get_core_project(), LeanSettings(workers=2)) as pool:
        barrier = threading.Barrier(2, timeout=30)
        results = pool.map(lambda n: (barrier.wait(), -n)[1], range(6))
        assert list(results) == [0, -1, -2, -3, -4, -5]
        numbers = iter(range(10_000))
        assert next(pool.map(str, numbers)) == "0" and next(numbers) < 100


@pytest.fixture
def project(tmp_path):
    """A project whose `Main` imports `Base`, which `compile_base_module` creates."""
    (tmp_path / "Main.lean").write_text("import Base\ntheorem t : size = 1 := rfl\n")
    return Project(get_core_project().toolchain, tmp_path, (tmp_path,))


def compile_base_module(project, size):
    (project.root / "Base.lean").write_text(f"def size := {size}\n")
    command = [project.toolchain.lean, "Base.lean", "-o", "Base.olean"]
    subprocess.run(command, cwd=project.root, check=True)
    return Module("Main", "Main.lean", ("Base",), context=f"size {size}")


def test_cached_verdicts_are_reused_unless_an_import_changes(project, home, monkeypatch):
    with LeanPool(project, LeanSettings(workers=1), home.storage) as pool:
        module = compile_base_module(project, 1)
        (proof,) = pool.proofs(module)
        candidates = [Candidate(proof.span, proof.text), Candidate(proof.span, proof.text + "x")]
        first = pool.check(module, candidates)
        assert [verdict.status for verdict in first] == [
            VerdictStatus.ACCEPTED,
            VerdictStatus.ERROR,
        ]
        assert (
            pool.check(compile_base_module(project, 2), candidates)[0].status is VerdictStatus.ERROR
        )
    monkeypatch.delattr(WorkerSlot, "send_request")
    with LeanPool(project, LeanSettings(workers=1), home.storage) as pool:
        assert pool.check(module, candidates) == first


def test_sorry_is_traced_through_skipped_proofs(project):
    text = """
    theorem gap : 1 = 2 := by stop rfl
    theorem far : 2 = 1 := gap.symm
    theorem t : 2 ≤ 2 := .refl
    """
    (project.root / "Main.lean").write_text(text)
    subprocess.run(
        [project.toolchain.lean, "Main.lean", "-o", "Main.olean"], cwd=project.root, check=True
    )
    module = Module("Main", "Main.lean", context="built")
    with LeanPool(project, LeanSettings(workers=1)) as pool:
        gap, _, proof = pool.proofs(module)
        candidate = "theorem t : 2 ≤ 2 := Nat.le_of_eq (far.trans far.symm)"
        (verdict,) = pool.check(module, [Candidate(proof.span, candidate)])
    assert proof.heartbeats is None and not gap.compiles
    assert "`sorry`, through `gap`" in verdict.reason


def test_unbuilt_or_mismatched_project_raises_setup_error(project):
    module = Module("Main", "Main.lean")
    with LeanPool(project, LeanSettings(workers=1)) as pool:
        with pytest.raises(EnvironmentSetupError, match="Is the project built"):
            pool.proofs(module)
        with pytest.raises(LeanRequestError, match="imports do not load"):
            pool.proofs(replace(module, trusted=False))
        compile_base_module(project, 1)
        compiled = project.root / "Base.olean"
        data = compiled.read_bytes()
        compiled.write_bytes(data[:5] + b"\x01" + data[6:])
        with pytest.raises(EnvironmentSetupError, match="Toolchain mismatch"):
            pool.proofs(module)


def test_self_test_passes_and_failing_handler_raises_request_error(lean_pool):
    run_self_test(lean_pool.project.toolchain)
    with pytest.raises(LeanRequestError, match="no file is open"):
        lean_pool.send_request(ClaimsRequest())
