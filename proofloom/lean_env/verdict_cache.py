"""Persists one file's verdicts in a few storage blobs, so that an interrupted run resumes."""

import gzip
import hashlib
import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict

from proofloom.core.hashing import digest_bytes, digest_values
from proofloom.core.storage import Storage
from proofloom.lean_env.project import Project
from proofloom.lean_env.protocol import HeartbeatBudget
from proofloom.lean_env.records import Candidate, Diagnostic, Verdict, VerdictStatus
from proofloom.lean_env.worker_build import get_worker_version
from proofloom.lean_env.worker_slot import WorkerFile

CACHE_PREFIX = "cache/verdicts"
FLUSH_INTERVAL_SECONDS = 30


class VerdictCache:
    """Verdicts keyed by worker, toolchain, options, imports, file prefix and candidate.

    The file prefix extends to the end of the proof that the candidate replaces.
    """

    def __init__(
        self,
        storage: Storage | None,
        project: Project,
        file: WorkerFile,
        budget: HeartbeatBudget | None,
    ) -> None:
        module, self._project = file.module, project
        # Without a context hash, a changed import would not invalidate the entries.
        self._storage = storage if module.context else None
        self._data = file.source.data
        file_key = digest_values(
            get_worker_version(),
            file.header_key,
            module.name,
            file.trusted,
            budget and asdict(budget),
        )
        self._prefix = f"{CACHE_PREFIX}/{file_key}"
        self.verdicts: dict[str, Verdict] = {}
        self._pending: dict[str, Verdict] = {}
        self._last_flush_time = time.monotonic()
        if self._storage:
            for name in self._storage.list_relative_keys(self._prefix):
                if blob := self._storage.read(f"{self._prefix}/{name}"):
                    self.verdicts |= decode_verdicts(gzip.decompress(blob))

    def compute_keys(self, candidates: Iterable[Candidate]) -> list[str]:
        candidates = list(candidates)
        hasher, offset, prefix_digests = hashlib.sha256(), 0, {}
        for end in sorted({candidate.span.end for candidate in candidates}):
            hasher.update(self._data[offset:end])
            offset, prefix_digests[end] = end, hasher.hexdigest()
        return [
            digest_values(prefix_digests[span.end], span.start, text) for span, text in candidates
        ]

    def add(self, key: str, verdict: Verdict) -> None:
        self.verdicts[key] = self._pending[key] = verdict
        if time.monotonic() - self._last_flush_time > FLUSH_INTERVAL_SECONDS:
            self.flush()

    def flush(self) -> None:
        if self._storage and self._pending:
            # An import that was edited and rebuilt no longer matches the context hash in the key.
            self._project.verify_sources()
            data = encode_verdicts(self._pending)
            key = f"{self._prefix}/{digest_bytes(data)}.json.gz"
            self._storage.write(key, gzip.compress(data, compresslevel=1))
        self._pending, self._last_flush_time = {}, time.monotonic()


def encode_verdicts(verdicts: Mapping[str, Verdict]) -> bytes:
    """Encode `verdicts` as JSON in storage format 1.

    Each is an array: `[status]`, `[status, reason]` or `[status, error, line, column, goal]`.
    """
    arrays: dict[str, list[str | int]] = {}
    for key, verdict in verdicts.items():
        if error := verdict.diagnostic:
            arrays[key] = [verdict.status, error.error, error.line, error.column, error.goal]
        else:
            arrays[key] = [verdict.status] if verdict.accepted else [verdict.status, verdict.reason]
    return json.dumps(arrays, ensure_ascii=False).encode()


def decode_verdicts(data: bytes) -> dict[str, Verdict]:
    """Decode the output of `encode_verdicts`."""
    return {
        key: Verdict(VerdictStatus.ERROR, Diagnostic(*fields))
        if status == VerdictStatus.ERROR
        else Verdict(VerdictStatus(status), None, *fields)
        for key, (status, *fields) in json.loads(data).items()
    }
