"""Compile a workspace's files with the standard tools: `lake build`, or plain `lean`."""

import json
import math
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from proofloom.core.errors import EnvironmentSetupError
from proofloom.core.terminal import show_spinner
from proofloom.lean_env.lake import MAX_ERROR_LINES, get_lake_targets, run_lake
from proofloom.lean_env.module_names import join_module_name, split_name
from proofloom.lean_env.project import Module, Project
from proofloom.lean_env.settings import LeanSettings

_JOB_HEADER = re.compile(
    r"^([✖⚠ℹ✔]) \[\d+/\d+\] (?:\(Optional\) )?\w+ (.+?)(?: \([\d.]+m?s\))?$", re.M
)
_LOG_ENTRY = re.compile(
    r"^(error|warning|info|trace): "
    r"|^(?:Some .* logged failures:|Build completed .*|All targets .*)$",
    re.M,
)
_SOURCE_POSITION = re.compile(r".*?\.lean:(\d+):(\d+): ")
_SORRY_WARNING = re.compile(r"declaration uses [`']sorry[`']")


class CompilerDiagnostic(NamedTuple):
    message: str
    line: int | None = None
    """1-based. None if the error concerns the whole file, as after a crash or a timeout."""
    column: int = 0
    severity: Literal["error", "warning"] = "error"
    end_line: int | None = None
    """None in a diagnostic from Lake's log, which has no end positions."""
    end_column: int | None = None

    @property
    def is_error(self) -> bool:
        return self.severity == "error"

    @property
    def reports_sorry(self) -> bool:
        return bool(_SORRY_WARNING.search(self.message))


ModuleDiagnostics = dict[str, list[CompilerDiagnostic]]
#: Returns the errors and warnings of a text, as the content of one file.
CompileText = Callable[[str], Sequence[CompilerDiagnostic]]


class Compiler:
    def __init__(
        self, project: Project, settings: LeanSettings, deadline: float = math.inf
    ) -> None:
        """Lake raises `subprocess.TimeoutExpired` at `deadline`, a `time.monotonic` value."""
        self._project = project
        self._settings = settings
        self._deadline = deadline
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._is_stopped = False

    def _run_build(self, modules: Sequence[Module], *options: str) -> tuple[int, str]:
        """Return the exit code and the log of `lake build` on `modules`."""
        if not modules:
            return 0, ""
        result = run_lake(
            self._project.toolchain,
            self._project.root,
            *("build", "--no-ansi", *options, *get_lake_targets(modules)),
            timeout=get_timeout(self._deadline),
            # Restoring from the artifact cache would write through the mirror's hash links.
            variables={"LAKE_ARTIFACT_CACHE": "false"},
        )
        return result.returncode, result.stdout + result.stderr

    def check_modules(self, modules: Sequence[Module]) -> tuple[set[str], ModuleDiagnostics]:
        """Return the out-of-date targets of `modules`, and the stored warnings of the others.

        Nothing is built. A module that imports an out-of-date one is in neither result.
        """
        exit_code, log = self._run_build(modules, "--no-build")
        stale_names = {name for mark, name, _ in _split_jobs(log) if mark == "✖"}
        if exit_code and not stale_names:
            raise self._create_setup_error("the project", log.splitlines()[-MAX_ERROR_LINES:])
        diagnostics = parse_lake_log(log)
        return stale_names, {name: diagnostics[name] for name in diagnostics.keys() - stale_names}

    def build_modules(self, modules: Sequence[Module]) -> ModuleDiagnostics:
        """Build `modules`, and return the errors and warnings of each one that has any.

        Lake skips a module that imports a failed one.
        """
        with show_spinner("Building"):
            exit_code, log = self._run_build(modules)
        diagnostics = parse_lake_log(log)
        failed_names = {name for mark, name, _ in _split_jobs(log) if mark == "✖"}
        external_names = failed_names - {
            module.name for module in modules if module.package == self._project.package
        }
        if not exit_code or (failed_names and not external_names):
            return diagnostics
        external_errors = "\n".join(
            item.message for name in external_names for item in diagnostics[name] if item.is_error
        )
        raise self._create_setup_error(
            ", ".join(sorted(external_names)) or "the project",
            external_errors.splitlines()[:MAX_ERROR_LINES] or log.splitlines()[-MAX_ERROR_LINES:],
        )

    def _create_setup_error(self, targets: str, lines: Sequence[str]) -> EnvironmentSetupError:
        return EnvironmentSetupError(
            f"Lake cannot build {targets} with Lean {self._project.toolchain.version}, "
            "because of an error outside the project's modules:\n" + "\n".join(lines)
        )

    def compile_file(self, module: Module) -> list[CompilerDiagnostic]:
        """Return the errors and warnings of plain `lean` on the file of `module`.

        This method is thread-safe.
        """
        project = self._project
        options = [f"-D{name}={value}" for name, value in module.options.items()]
        search_path = os.pathsep.join(map(str, project.search_path))
        timeout = self._settings.file_timeout if module.trusted else self._settings.timeout
        with subprocess.Popen(
            [project.toolchain.lean, "--json", *options, project.root / module.path],
            cwd=project.root,
            env=project.toolchain.get_environment() | {"LEAN_PATH": search_path},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as process:
            self._processes.add(process)
            try:
                stdout, stderr = process.communicate(timeout=0 if self._is_stopped else timeout)
            except subprocess.TimeoutExpired:
                return [CompilerDiagnostic(f"Lean ran for more than {timeout:g} s")]
            finally:
                process.kill()
                self._processes.remove(process)
        diagnostics = list(_parse_lean_messages(stdout))
        has_errors = any(diagnostic.is_error for diagnostic in diagnostics)
        if process.returncode and not (has_errors and process.returncode == 1):
            cause = stderr.decode(errors="replace").strip()
            diagnostics.append(
                CompilerDiagnostic(f"Lean exited with code {process.returncode}. {cause}".strip())
            )
        return diagnostics

    def kill_processes(self) -> None:
        self._is_stopped = True
        for process in list(self._processes):
            process.kill()


def get_timeout(deadline: float) -> float | None:
    """Return the seconds until `deadline`, a `time.monotonic` value, or None if it is infinite."""
    return None if deadline == math.inf else max(deadline - time.monotonic(), 0)


def _parse_lean_messages(stdout: bytes) -> Iterator[CompilerDiagnostic]:
    for line in stdout.split(b"\n"):
        # Commands in the file, such as `#eval`, may print arbitrary text.
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            message = json.loads(line)
            if message["severity"] in ("error", "warning"):
                start, end = message["pos"], message.get("endPos") or {}
                yield CompilerDiagnostic(
                    message["data"].strip(),
                    start["line"],
                    start["column"],
                    message["severity"],
                    end.get("line"),
                    end.get("column"),
                )


def _split_jobs(log: str) -> Iterator[tuple[str, str, str]]:
    """Yield the status mark, the target name and the output of each job in Lake's `log`."""
    _, *parts = _JOB_HEADER.split(log)
    for mark, caption, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        yield mark, caption if ":" in caption else join_module_name(split_name(caption)), text


def parse_lake_log(log: str) -> ModuleDiagnostics:
    """Return the errors and warnings of each target in Lake's `log`."""
    diagnostics_by_name: ModuleDiagnostics = {}
    for mark, name, text in _split_jobs(log):
        _, *entries = _LOG_ENTRY.split(text.partition("\nerror: build failed")[0])
        diagnostics = [
            _parse_diagnostic(entry.strip(), "error" if level == "error" else "warning")
            for level, entry in zip(entries[::2], entries[1::2], strict=True)
            if level == "warning" or (level == "error" and mark == "✖")
        ]
        positioned = [diagnostic for diagnostic in diagnostics if diagnostic.line]
        exited_normally = CompilerDiagnostic("Lean exited with code 1") in diagnostics and any(
            diagnostic.is_error for diagnostic in positioned
        )
        diagnostics_by_name.setdefault(name, []).extend(
            positioned if exited_normally else diagnostics
        )
    return diagnostics_by_name


def _parse_diagnostic(entry: str, severity: Literal["error", "warning"]) -> CompilerDiagnostic:
    if position := _SOURCE_POSITION.match(entry):
        line, column = int(position[1]), int(position[2])
        return CompilerDiagnostic(entry[position.end() :], line, column, severity)
    return CompilerDiagnostic(entry, severity=severity)
