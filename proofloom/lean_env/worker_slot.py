"""A slot of the pool: a restartable worker process, and the file that it has open."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from proofloom.core.errors import EnvironmentSetupError, LeanRequestError
from proofloom.core.hashing import digest_bytes, digest_values
from proofloom.lean_env.process import WorkerProcess
from proofloom.lean_env.project import Module, Project
from proofloom.lean_env.protocol import AdvanceRequest, BuildOption, OpenRequest, Request, ResponseT
from proofloom.lean_env.settings import LeanSettings
from proofloom.lean_env.source import SourceText

#: An offset past the end of any file.
END_OF_FILE = 2**62


@dataclass(frozen=True)
class WorkerFile:
    module: Module
    source: SourceText
    trusted: bool
    built: bool
    """Whether an up-to-date `.olean` exists, so that the worker can skip the proofs."""
    native_library: Path | None = None

    @classmethod
    def read(
        cls, project: Project, module: Module, data: bytes | None, trusted: bool
    ) -> "WorkerFile":
        trusted = trusted and module.trusted
        if data is not None:
            return cls(module, SourceText(data, module.path), trusted, built=False)
        path = project.root / module.path
        try:
            source, modified_time = SourceText(path.read_bytes(), module.path), path.stat().st_mtime
        except OSError as error:
            raise LeanRequestError(f"Cannot read {path}: {error.strerror}") from error
        compiled = project.find_build_artifacts(module.name, ".olean")
        built = any(file.stat().st_mtime >= modified_time for file in compiled)
        return cls(module, source, trusted, built and trusted and bool(module.context))

    @cached_property
    def header_key(self) -> str:
        module = self.module
        return digest_values(
            module.imports, module.options, module.context, str(self.native_library)
        )

    @cached_property
    def key(self) -> str:
        content = digest_bytes(self.source.data)
        return digest_values(self.header_key, self.module.name, content, self.trusted, self.built)

    def can_resume_from(self, previous: "WorkerFile") -> bool:
        """Return whether the worker may reuse its state for the common prefix with `previous`."""
        is_same_module = (self.module, self.trusted) == (previous.module, previous.trusted)
        return is_same_module and not self.built and not previous.built


class WorkerSlot:
    def __init__(self, project: Project, settings: LeanSettings) -> None:
        self._project = project
        self._settings = settings
        self._process: WorkerProcess | None = None
        self._closed = False
        self._elaborated_offset = -1
        self.file: WorkerFile | None = None
        self.thread_id: int | None = None
        """The last thread that acquired this slot."""

    @property
    def process_id(self) -> int | None:
        return self._process.process_id if self._process else None

    def get_cpu_seconds(self) -> float:
        """Return the CPU time of the current worker, or 0 if there is none."""
        return self._process.get_cpu_seconds() if self._process else 0

    def stop_worker(self) -> None:
        if self._process:
            self._process.kill()
        self._process = self.file = None

    def close(self) -> None:
        """Fail the request in progress on another thread, if there is one, and all later ones."""
        self._closed = True
        if process := self._process:
            process.interrupt()

    def send_request(self, request: Request[ResponseT], timeout: float | None = None) -> ResponseT:
        """Send `request`, starting a worker if necessary. `timeout` defaults to `file_timeout`."""
        try:
            if not self._closed:
                self._process = self._process or WorkerProcess(
                    self._project, self._settings.memory_mb
                )
                return self._process.send_request(request, timeout or self._settings.file_timeout)
        except LeanRequestError:
            if not self._closed:
                raise
        except BaseException:
            # Otherwise the pending response would be read as the response to the next request.
            self.stop_worker()
            raise
        raise EnvironmentSetupError("The Lean pool is closed")

    def open_file(self, file: WorkerFile, through_offset: int = END_OF_FILE) -> None:
        """Open `file` in the worker, and elaborate it through the command at `through_offset`."""
        is_open = self.file is not None and self.file.key == file.key
        if self._process and not self._process.is_alive():
            self.stop_worker()
        # Lean's caches only grow, so a process is restarted between files at half the limit.
        if (
            not is_open
            and self._process
            and self._process.get_memory_mb() > self._settings.memory_mb / 2
        ):
            self.stop_worker()
        try:
            if not is_open or not self._process:
                self._load_file(file)
            if through_offset > self._elaborated_offset:
                # An untrusted file is one row of a dataset, so it gets the timeout of one proof.
                timeout = None if file.trusted else self._settings.timeout
                self.send_request(AdvanceRequest(through_offset), timeout)
                self._elaborated_offset = through_offset
        except LeanRequestError as error:
            raise LeanRequestError(f"{file.module.path}: {error}") from error

    def _load_file(self, file: WorkerFile) -> None:
        module = file.module
        request = OpenRequest(
            text=file.source.text,
            path=str(self._project.root / module.path),
            module=module.name,
            options=[BuildOption(name, value) for name, value in sorted(module.options.items())],
            context_hash=module.context,
            is_built=file.built,
            is_trusted=file.trusted,
            resume=self.file is not None and file.can_resume_from(self.file),
            native_library=str(file.native_library) if file.native_library else None,
        )
        self.file, self._elaborated_offset = None, -1
        response = self.send_request(request)
        if response.needs_restart:
            self.stop_worker()
            response = self.send_request(request)
        if cause := response.import_error:
            self.stop_worker()
            raise self._create_import_error(file, cause)
        self.file = file

    def _create_import_error(self, file: WorkerFile, cause: str) -> Exception:
        if "incompatible header" in cause:
            return EnvironmentSetupError(
                f"Toolchain mismatch: the imports of {file.module.path} were not built by Lean "
                f"{self._project.toolchain.version}. Rebuild the project. Lean error: {cause}"
            )
        if not file.trusted:
            return LeanRequestError(f"its imports do not load: {cause}")
        return EnvironmentSetupError(
            f"The imports of {file.module.path} do not load. Is the project built (`lake build`)? "
            f"Lean error: {cause}"
        )
