"""A pool of Lean workers for one project."""

import gzip
import json
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from proofloom.core.hashing import digest_values
from proofloom.core.machine import count_usable_cores
from proofloom.core.storage import Storage
from proofloom.lean_env import protocol
from proofloom.lean_env.candidate_checker import CandidateChecker
from proofloom.lean_env.process import WorkerTerminatedError
from proofloom.lean_env.project import Module, Project
from proofloom.lean_env.proof_session import ProofSession
from proofloom.lean_env.records import (
    AuditResult,
    Candidate,
    Command,
    Proof,
    Span,
    Tactic,
    TheoremReference,
    Verdict,
)
from proofloom.lean_env.self_test import ensure_self_test_passed
from proofloom.lean_env.settings import LeanSettings
from proofloom.lean_env.source import SourceText
from proofloom.lean_env.verdict_cache import CACHE_PREFIX, VerdictCache
from proofloom.lean_env.worker_build import get_worker_version
from proofloom.lean_env.worker_slot import END_OF_FILE, WorkerFile, WorkerSlot

Item = TypeVar("Item")
Result = TypeVar("Result")

#: The items that `map` submits ahead for each worker, so that one slow item does not idle the rest.
LOOKAHEAD_PER_WORKER = 32
#: The heartbeats that `limit_heartbeats` allows any proof, in the units of `maxHeartbeats`.
HEARTBEAT_FLOOR = 2000


class SnippetCheck(NamedTuple):
    response: protocol.SnippetResponse
    process_id: int | None
    seconds: float
    """The time that counted against the timeout."""


class LeanPool:
    """A thread-safe pool of Lean workers for `project`. Use it as a context manager.

    In its methods, `source` replaces the bytes of the module's file, which then need not exist.
    With `trusted=False` the file's commands may not run code, as if `module.trusted` were false.
    """

    def __init__(
        self, project: Project, settings: LeanSettings, cache: Storage | None = None
    ) -> None:
        """With `cache`, verdicts are persisted there, so that an interrupted run resumes."""
        self.project = project
        self._settings = settings
        self._cache = cache
        self._slots = [
            WorkerSlot(project, settings) for _ in range(settings.workers or count_usable_cores())
        ]
        self._free_slots = list(self._slots)
        self._slot_released = threading.Condition()

    def __enter__(self) -> Self:
        ensure_self_test_passed(self.project.toolchain)
        return self

    def __exit__(self, exception_type: object, *exception: object) -> None:
        for slot in self._slots:
            slot.close()
        with self._slot_released:
            self._slot_released.wait_for(lambda: len(self._free_slots) == len(self._slots))
            for slot in self._slots:
                slot.stop_worker()
        if exception_type is None:
            self.project.verify_sources()

    @contextmanager
    def _acquire_slot(
        self, file: WorkerFile | None, *, header_only: bool = False
    ) -> Iterator[WorkerSlot]:
        """Reserve the free slot that can reuse the most state for `file`, blocking if needed.

        With `header_only`, prefer a slot with the same imports, then an empty one, then the least
        recently used.
        """
        thread_id = threading.get_ident()

        def get_affinity(slot: WorkerSlot) -> tuple[bool, ...]:
            if header_only and file:
                return bool(slot.file and slot.file.header_key == file.header_key), not slot.file
            if not (file and slot.file):
                return False, False, slot.thread_id == thread_id, not slot.file
            shares_header = slot.file.header_key == file.header_key
            is_same_thread = slot.thread_id == thread_id
            return (
                slot.file.key == file.key,
                shares_header and is_same_thread,
                is_same_thread,
                False,
            )

        with self._slot_released:
            self._slot_released.wait_for(lambda: self._free_slots)
            slot = max(self._free_slots, key=get_affinity)
            self._free_slots.remove(slot)
            slot.thread_id = thread_id
        try:
            yield slot
        finally:
            with self._slot_released:
                self._free_slots.append(slot)
                self._slot_released.notify_all()

    def proofs(
        self,
        module: Module,
        *,
        source: bytes | None = None,
        trusted: bool = True,
        include_non_theorems: bool = False,
        through_offset: int = END_OF_FILE,
    ) -> list[Proof]:
        """Return the theorems of `module`, in source order.

        `include_non_theorems` adds the other commands that have an error. Only
        `open_session` accepts those. No command that starts after `through_offset` is listed.
        """
        file = WorkerFile.read(self.project, module, source, trusted)
        # An unbuilt file is elaborated in full, so that errors in its imports and text are raised.
        last_offset = file.source.to_lean_offset(through_offset)
        if file.built:
            data = file.source.text.encode()
            if (last_offset := max(data.rfind(b"theorem"), data.rfind(b"lemma"))) < 0:
                return []
        with self._acquire_slot(file) as slot:
            slot.open_file(file, last_offset)
            outlines = slot.send_request(protocol.ProofsRequest(include_non_theorems)).proofs
        proofs = (_to_proof(outline, file.source) for outline in outlines)
        return [proof for proof in proofs if proof.span.start <= through_offset]

    def list_commands(
        self, module: Module, *, source: bytes | None = None, through_offset: int = END_OF_FILE
    ) -> list[Command]:
        """Return the commands of `module` in order, at least through that at `through_offset`."""
        file = WorkerFile.read(self.project, module, source, trusted=True)
        with self._acquire_slot(file) as slot:
            slot.open_file(file, file.source.to_lean_offset(through_offset))
            outlines = slot.send_request(protocol.CommandsRequest()).commands
        return [
            Command(
                file.source.to_file_span(outline.range.start, outline.range.stop),
                outline.is_parsed,
                outline.declared_names,
                outline.dependencies,
                outline.unresolved_names,
                outline.section_variables,
            )
            for outline in outlines
        ]

    def find_similar_theorems(
        self,
        module: Module,
        uses: Sequence[tuple[Span, str, bool]],
        max_count: int,
        *,
        source: bytes | None = None,
        trusted: bool = True,
    ) -> protocol.SimilarTheoremsResponse:
        """Return, for each of `uses`, up to `max_count` similar theorems in the scope of its proof.

        A use is the proof's span, a theorem's full name, and whether it is in field notation.
        A cached response needs no worker.
        """
        if not uses:
            return protocol.SimilarTheoremsResponse([], [])
        file = WorkerFile.read(self.project, module, source, trusted)
        queries = [
            protocol.TheoremQuery(file.source.to_lean_offset(span.start), name, is_field)
            for span, name, is_field in uses
        ]
        request = protocol.SimilarTheoremsRequest(queries, max_count)
        cache = self._cache if module.context else None
        key = f"{CACHE_PREFIX}/{digest_values(get_worker_version(), file.key, request.to_json())}"
        if cache and (stored := cache.read(key)):
            return request.parse_response(json.loads(gzip.decompress(stored)))
        with self._acquire_slot(file) as slot:
            slot.open_file(file, through_offset=max(query.start for query in queries))
            response = slot.send_request(request)
        if cache:
            self.project.verify_sources()
            cache.write(
                key, gzip.compress(json.dumps(request.serialize_response(response)).encode())
            )
        return response

    def check(
        self,
        module: Module,
        candidates: Sequence[Candidate],
        *,
        source: bytes | None = None,
        trusted: bool = True,
        limit_heartbeats: bool = False,
    ) -> list[Verdict]:
        """Return the strict verdict on each of `candidates`, in order.

        Pass all candidates for `module` in one call. With `limit_heartbeats`, a candidate times out
        if it needs more than `lean.heartbeat_factor` times the heartbeats of the original proof and
        more than `HEARTBEAT_FLOOR`.
        """
        file = WorkerFile.read(self.project, module, source, trusted)
        factor = self._settings.heartbeat_factor
        budget = protocol.HeartbeatBudget(HEARTBEAT_FLOOR, factor) if limit_heartbeats else None
        cache = VerdictCache(self._cache, self.project, file, budget)
        keys = cache.compute_keys(candidates)
        pairs = zip(keys, candidates, strict=True)
        if uncached := {key: candidate for key, candidate in pairs if key not in cache.verdicts}:
            with self._acquire_slot(file) as slot:
                checker = CandidateChecker(slot, file, cache, budget, self._settings.timeout)
                checker.check_candidates(uncached)
        return [cache.verdicts[key] for key in keys]

    @contextmanager
    def open_session(
        self, module: Module, span: Span, *, source: bytes | None = None
    ) -> Iterator[ProofSession]:
        """Reserve a worker for trials of the proof at `span`, with the file elaborated up to it."""
        file = WorkerFile.read(self.project, module, source, trusted=True)
        with self._acquire_slot(file) as slot:
            yield ProofSession(slot, file, file.source.to_lean_offset(span.start))

    def audit_file(
        self, module: Module, source: bytes, *, with_goals: bool = False
    ) -> list[AuditResult]:
        """Return the verdict on every declaration and example that `source` adds, in order.

        With `with_goals`, a command that has an error is elaborated again to find its goal.
        """
        file = WorkerFile.read(self.project, module, source, trusted=True)
        timeout = None if file.trusted else self._settings.timeout
        with self._acquire_slot(file) as slot:
            slot.open_file(file)
            return slot.send_request(protocol.AuditRequest(with_goals), timeout).declarations

    def check_snippet(
        self,
        module: Module,
        source: bytes,
        request: protocol.SnippetRequest,
        *,
        timeout: float,
        reuse_worker: bool = True,
        native_library: Path | None = None,
    ) -> SnippetCheck:
        """Return the messages and verdicts of the whole file `source`.

        `timeout` excludes the time to load the imports. Raise `WorkerTerminatedError` on a timeout
        or a crash. `native_library` is the result of `build_tactic_library` for those imports.
        """
        file = WorkerFile.read(self.project, module, source, trusted=True)
        file = replace(file, native_library=native_library)
        with self._acquire_slot(file, header_only=True) as slot:
            if not reuse_worker:
                slot.stop_worker()
            slot.open_file(file, through_offset=-1)
            if request.shares_caches:
                slot.send_request(protocol.PrepareSnippetsRequest())
            start_time = time.monotonic()
            response = slot.send_request(request, timeout)
            return SnippetCheck(response, slot.process_id, time.monotonic() - start_time)

    def verify_candidate(
        self, module: Module, candidate: SourceText, *, source: bytes | None = None
    ) -> list[tuple[str, Verdict]]:
        """Return the verdict of `candidate`, a whole file, on each claim of `module`.

        The claims are its theorems, its examples and its definitions that depend on `sorry`. Each
        other declaration of `candidate` that is refused follows them. Lines count from the top of
        `candidate`.
        """
        original = WorkerFile.read(self.project, module, source, trusted=True).source
        file = WorkerFile(module, original, trusted=True, built=False)
        with self._acquire_slot(file) as slot:
            slot.open_file(file)
            if not (names := slot.send_request(protocol.ClaimsRequest()).names):
                return []
            timeout = min(self._settings.timeout * len(names), self._settings.file_timeout)
            try:
                response = slot.send_request(protocol.VerifyRequest(candidate.text), timeout)
            except WorkerTerminatedError as error:
                return [(name, Verdict(error.status, reason=str(error))) for name in names]
        return [(claim.name, claim.verdict) for claim in response.verdicts]

    def send_request(self, request: protocol.Request[protocol.ResponseT]) -> protocol.ResponseT:
        """Send `request`, which imports its own modules, to a new, single-use worker."""
        with self._acquire_slot(None) as slot:
            slot.stop_worker()
            try:
                return slot.send_request(request)
            finally:
                slot.stop_worker()

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Lazily yield `function` of each of `items` in order, using one thread for each worker."""
        executor = ThreadPoolExecutor(len(self._slots))
        futures: deque[Future[Result]] = deque()
        try:
            for item in items:
                futures.append(executor.submit(function, item))
                while futures and (
                    futures[0].done() or len(futures) > LOOKAHEAD_PER_WORKER * len(self._slots)
                ):
                    yield futures.popleft().result()
            while futures:
                yield futures.popleft().result()
        finally:
            executor.shutdown(wait=False, cancel_futures=True)


#: The signature of `LeanPool`, for callers that let a Dagster resource supply the pool.
PoolFactory = Callable[[Project, LeanSettings, Storage | None], LeanPool]


def _to_proof(outline: protocol.ProofOutline, source: SourceText) -> Proof:
    """Convert `outline` to a `Proof` whose spans are offsets into `source.data`."""

    def to_span(byte_range: protocol.ByteRange) -> Span:
        return source.to_file_span(byte_range.start, byte_range.stop)

    span = to_span(outline.range)
    return Proof(
        name=outline.name,
        span=span,
        text=source.data[span.start : span.end].decode(),
        name_spans=tuple(map(to_span, outline.name_ranges)),
        body=to_span(outline.body_range),
        form=outline.form,
        compiles=outline.compiles,
        tactics=tuple(
            Tactic(to_span(tactic.range), tactic.head, tactic.depth) for tactic in outline.tactics
        ),
        uses=tuple(
            TheoremReference(to_span(reference.range), reference.name)
            for reference in outline.references
        ),
        namespace=outline.current_namespace,
        private=outline.is_private,
        errors=outline.errors,
        heartbeats=outline.heartbeats,
        kind=outline.kind,
        statement_compiles=outline.statement_compiles,
        declared=outline.is_declared,
    )
