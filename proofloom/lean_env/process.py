"""One worker process, driven through lean-interact, with time and memory limits."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading

import psutil
from lean_interact import LeanREPLConfig, LeanServer

from proofloom.core.errors import EnvironmentSetupError, LeanRequestError
from proofloom.lean_env.project import Project
from proofloom.lean_env.protocol import Request, ResponseT
from proofloom.lean_env.records import VerdictStatus
from proofloom.lean_env.worker_build import EXECUTABLE_PATH, build_worker

MEMORY_CHECK_INTERVAL_SECONDS = 0.1


class WorkerTerminatedError(LeanRequestError):
    """The worker timed out or crashed during a request. `status` says which."""

    def __init__(self, status: VerdictStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class WorkerProcess(LeanServer):
    """A worker process with a minimal environment and a limit of `memory_mb` on resident memory.

    It overrides lean-interact's launch, which inherits every environment variable and never reads
    standard error. The worker exits when its standard input closes, so it exits with this process.
    """

    def __init__(self, project: Project, memory_mb: int) -> None:
        self._proc: subprocess.Popen[str] | None = None
        self._project = project
        self._memory_mb = memory_mb
        self._exceeded_memory = False
        self._stopped = threading.Event()
        self._build_directory = build_worker(project.toolchain)
        super().__init__(LeanREPLConfig(local_repl_path=self._build_directory, build_repl=False))

    def start(self) -> None:
        toolchain = self._project.toolchain
        environment = {
            "PATH": os.pathsep.join([str(toolchain.lean.parent), os.defpath]),
            "LEAN_PATH": os.pathsep.join(map(str, self._project.search_path)),
            "LEAN_SYSROOT": str(toolchain.prefix),
            **toolchain.get_allocator_variables(),
        }
        self._stderr_file = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._proc = subprocess.Popen(
                [self._build_directory / EXECUTABLE_PATH, toolchain.prefix],
                cwd=self._project.root,
                env={name: value for name, value in environment.items() if value},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr_file,
                encoding="utf-8",
                start_new_session=True,
            )
        except OSError as error:
            raise EnvironmentSetupError(f"Could not start the Lean worker: {error}") from error
        self.process_id = self._proc.pid
        self._process_info = psutil.Process(self.process_id)
        threading.Thread(target=self._watch_memory, daemon=True).start()

    def get_memory_mb(self) -> float:
        """Return the resident memory, excluding the `.olean` files that all workers share."""
        try:
            usage = self._process_info.memory_info()
        except psutil.Error:
            return 0
        return float(usage.rss - getattr(usage, "shared", 0)) / 2**20

    def get_cpu_seconds(self) -> float:
        try:
            return float(sum(self._process_info.cpu_times()[:2]))
        except psutil.Error:
            return 0

    def _watch_memory(self) -> None:
        while not self._stopped.wait(MEMORY_CHECK_INTERVAL_SECONDS):
            if self.get_memory_mb() > self._memory_mb:
                self._exceeded_memory = True
                self.interrupt()

    def interrupt(self) -> None:
        """Kill the worker's process group. This is thread-safe."""
        if (process := self._proc) and process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

    def kill(self) -> None:
        # `LeanServer.kill` scans every process and collects garbage, which is too slow here.
        self._stopped.set()
        self.interrupt()
        if process := self._proc:
            self._proc = None
            self._exit_code = process.wait()
            for stream in filter(None, (process.stdin, process.stdout)):
                with contextlib.suppress(BrokenPipeError):
                    stream.close()
            size = self._stderr_file.seek(0, os.SEEK_END)
            self._stderr_file.seek(max(0, size - 500))
            self._stderr_tail = " ".join(self._stderr_file.read().decode(errors="replace").split())
            self._stderr_file.close()

    def send_request(self, request: Request[ResponseT], timeout: float) -> ResponseT:
        """Return the response to `request`, and kill the worker after `timeout` seconds."""
        request_json = request.to_json()
        try:
            response = self.run_dict(request_json, timeout=timeout)
        except TimeoutError:
            raise WorkerTerminatedError(
                VerdictStatus.TIMEOUT, f"it ran for more than {timeout:g} s"
            ) from None
        except (ConnectionError, ChildProcessError, ValueError):
            self.kill()
            cause = f"Lean died with code {self._exit_code}. {self._stderr_tail}".strip()
            if self._exceeded_memory:
                cause = f"it needed more than {self._memory_mb} MB of memory"
            raise WorkerTerminatedError(VerdictStatus.CRASHED, cause) from None
        return request.parse_response(response)
