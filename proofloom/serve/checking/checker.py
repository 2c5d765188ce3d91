"""Checks snippets concurrently on a Lean pool."""

import re
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from proofloom.core.errors import ProofloomError
from proofloom.core.hashing import digest_values
from proofloom.core.machine import count_usable_cores
from proofloom.lean_env.candidate_checker import MAX_CANDIDATE_LENGTH
from proofloom.lean_env.lake import load_lake_project
from proofloom.lean_env.native_tactics import build_tactic_library
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.process import WorkerTerminatedError
from proofloom.lean_env.project import Module, Project
from proofloom.lean_env.protocol import SnippetRequest
from proofloom.lean_env.records import VerdictStatus
from proofloom.lean_env.settings import LeanSettings
from proofloom.lean_env.syntax import replace_comments
from proofloom.lean_env.toolchain import get_default_toolchain
from proofloom.serve.checking.repl_response import build_repl_response

#: Idle processes keep their imports loaded, so that alternating headers cause no restarts.
PROCESSES_PER_WORKER = 2
#: A request with a timeout of 0 would get the default timeout.
MIN_RECHECK_SECONDS = 0.001
_HEADER = re.compile(r"(?:\s*(?:module|prelude|public|meta|import\s+(?:all\s+)?\S+)(?!\S))*+")


@dataclass(frozen=True)
class CheckerOptions:
    project_directory: Path | None = None
    trusted: bool = False
    worker_count: int | None = None
    stop_at_first_error: bool = False


@dataclass(frozen=True)
class SnippetResult:
    """The outcome of one snippet. Exactly one of `response` and `error` is set."""

    response: dict[str, Any] | None = None
    error: str | None = None
    seconds: float = 0
    process_id: int | None = None


class SnippetChecker:
    def __init__(
        self, pool: LeanPool, executor: ThreadPoolExecutor, options: CheckerOptions
    ) -> None:
        self._pool = pool
        self._executor = executor
        self._options = options
        self._get_tactic_library = lru_cache(partial(build_tactic_library, pool.project))

    def submit_snippet(self, code: str, timeout: float, reuse: bool) -> Future[SnippetResult]:
        """Queue `code`. Its `timeout` starts once a worker has loaded its imports."""
        return self._executor.submit(self._check_snippet, code, timeout, reuse)

    def _check_snippet(self, code: str, timeout: float, reuse: bool) -> SnippetResult:
        if len(code) > MAX_CANDIDATE_LENGTH:
            return SnippetResult(
                error=f"The snippet has {len(code)} characters; the limit is {MAX_CANDIDATE_LENGTH}"
            )
        # Like Kimina, use no options of the project. The context only selects a worker, which
        # parses the header itself.
        header = _split_header(code)
        context = digest_values(ascii(header))
        module = Module("Snippet", "Snippet.lean", context=context, trusted=self._options.trusted)
        # Kimina drops the final line break, which moves an error at the end of the input.
        text = code[:-1].removesuffix("\r") if code.endswith("\n") else code
        request = SnippetRequest(self._options.stop_at_first_error)
        source = text.encode(errors="surrogatepass")
        run_check = partial(self._pool.check_snippet, module, source, reuse_worker=reuse)
        start_time, check = time.monotonic(), None
        try:
            imports = () if "module" in header else tuple(w for w in header if w != "import")
            library = self._get_tactic_library(imports)
            check = run_check(request, timeout=timeout, native_library=library)
            # Both optimizations save heartbeats, which must not change a verdict.
            if check.response.is_near_heartbeat_limit:
                remaining_seconds = max(timeout - check.seconds, MIN_RECHECK_SECONDS)
                check = run_check(replace(request, shares_caches=False), timeout=remaining_seconds)
        except ProofloomError as error:
            message = str(error)
            if isinstance(error, WorkerTerminatedError):
                # The client recognises a timeout by the words "timed out".
                event = "timed out" if error.status is VerdictStatus.TIMEOUT else "crashed"
                step = (
                    f"recheck, after a first check of {check.seconds:.3g} s," if check else "check"
                )
                message = f"The {step} {event}: {error}"
            return SnippetResult(error=message, seconds=time.monotonic() - start_time)
        return SnippetResult(
            build_repl_response(check.response),
            None,
            time.monotonic() - start_time,
            check.process_id,
        )


@contextmanager
def open_checker(settings: LeanSettings, options: CheckerOptions) -> Iterator[SnippetChecker]:
    """Yield a checker. On exit, the snippets that are running or queued fail."""
    directory = options.project_directory
    project = (
        load_lake_project(directory) if directory else Project(get_default_toolchain(), Path.cwd())
    )
    worker_count = options.worker_count or settings.workers or count_usable_cores()
    pool_settings = settings.model_copy(update={"workers": PROCESSES_PER_WORKER * worker_count})
    with ThreadPoolExecutor(worker_count) as executor, LeanPool(project, pool_settings) as pool:
        yield SnippetChecker(pool, executor, options)


def _split_header(code: str) -> list[str]:
    """Return the words of the header of `code`, without its comments."""
    match = _HEADER.match(replace_comments(code.removeprefix("\ufeff"), " "))
    return match[0].split() if match else []
