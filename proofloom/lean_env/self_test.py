"""Checks that the worker returns known verdicts on a toolchain before its first use."""

from proofloom.core.errors import EnvironmentSetupError, LeanRequestError
from proofloom.lean_env.project import Module, Project
from proofloom.lean_env.protocol import CheckRequest
from proofloom.lean_env.settings import LeanSettings
from proofloom.lean_env.source import SourceText
from proofloom.lean_env.toolchain import Toolchain
from proofloom.lean_env.worker_build import build_worker
from proofloom.lean_env.worker_slot import WorkerFile, WorkerSlot

PROBE_STATEMENT = "theorem probe (p : Prop) : p → p := by\n  intro h\n  "
#: For each proof's last line, the expected status and the line, column and goal of its error.
EXPECTED_VERDICTS = {
    "exact h": ("accepted", None),
    "exact (Classical.em p).elim id fun _ => h": ("accepted", None),
    "exact p": ("error", (3, 2, "p : Prop\nh : p\n⊢ p")),
    "skip": ("error", (1, 36, "p : Prop\nh : p\n⊢ p")),
    "sorry": ("refused", None),
    "native_decide": ("refused", None),
}


def run_self_test(toolchain: Toolchain) -> None:
    """Build the worker if necessary, and raise `EnvironmentSetupError` if a verdict is wrong."""
    source = SourceText(f"{PROBE_STATEMENT}assumption\n".encode(), "Probe.lean")
    slot = WorkerSlot(Project(toolchain, toolchain.prefix), LeanSettings())
    try:
        slot.open_file(WorkerFile(Module("Probe", "Probe.lean"), source, trusted=True, built=False))
        texts = [PROBE_STATEMENT + line for line in EXPECTED_VERDICTS]
        verdicts = slot.send_request(CheckRequest(start=0, texts=texts, budget=None)).verdicts
    except LeanRequestError as failure:
        raise EnvironmentSetupError(f"The Lean worker self-test failed: {failure}") from failure
    finally:
        slot.stop_worker()
    for (line, expected), verdict in zip(EXPECTED_VERDICTS.items(), verdicts, strict=True):
        error = verdict.diagnostic
        if (verdict.status, error and (error.line, error.column, error.goal)) != expected:
            raise EnvironmentSetupError(
                f"The worker self-test failed on Lean {toolchain.version}: the verdict on `{line}` "
                f"is {verdict}; expected {expected}"
            )


def ensure_self_test_passed(toolchain: Toolchain) -> None:
    marker = build_worker(toolchain) / "self-test-passed"
    if not marker.exists():
        run_self_test(toolchain)
        marker.touch()
