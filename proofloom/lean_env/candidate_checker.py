"""Checks a file's candidates on one worker, in batches that belong to the same proof."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from proofloom.lean_env.process import WorkerTerminatedError
from proofloom.lean_env.protocol import CheckRequest, HeartbeatBudget
from proofloom.lean_env.records import Candidate, Verdict, VerdictStatus
from proofloom.lean_env.source import normalize_newlines
from proofloom.lean_env.verdict_cache import VerdictCache
from proofloom.lean_env.worker_slot import WorkerFile, WorkerSlot

#: The candidates of one request share one timeout, and the elaboration of their common prefix.
BATCH_SIZE = 32
MAX_CANDIDATE_LENGTH = 1_000_000


@dataclass(frozen=True)
class CandidateChecker:
    slot: WorkerSlot
    file: WorkerFile
    cache: VerdictCache
    budget: HeartbeatBudget | None
    timeout: float

    def check_candidates(self, candidates: Mapping[str, Candidate]) -> None:
        """Store the verdict on each of `candidates` in `cache.verdicts`, under the same key."""
        by_proof: dict[int, list[tuple[str, str]]] = defaultdict(list)
        for key, (span, text) in candidates.items():
            if reason := _get_refusal_reason(text):
                self.cache.verdicts[key] = Verdict(VerdictStatus.REFUSED, reason=reason)
            else:
                start = self.file.source.to_lean_offset(span.start)
                by_proof[start].append((key, normalize_newlines(text)))
        # Without a budget, any candidate may run until the timeout. A batch would spend that
        # timeout once more, since it does not show which candidate was running.
        batch_size = BATCH_SIZE if self.budget else 1
        try:
            for start, items in sorted(by_proof.items()):
                for index in range(0, len(items), batch_size):
                    self._check_batch(start, items[index : index + batch_size])
        finally:
            self.cache.flush()

    def _check_batch(self, start: int, batch: Sequence[tuple[str, str]]) -> None:
        """Check the (key, text) pairs of `batch`, retrying each alone if the worker terminates."""
        self.slot.open_file(self.file, through_offset=start)
        request = CheckRequest(start, [text for _, text in batch], self.budget)
        try:
            verdicts = self.slot.send_request(request, self.timeout).verdicts
        except WorkerTerminatedError as error:
            if len(batch) > 1:
                for item in batch:
                    self._check_batch(start, [item])
            else:
                # This verdict depends on the machine, so it is not persisted.
                self.cache.verdicts[batch[0][0]] = Verdict(error.status, reason=str(error))
            return
        for (key, _), verdict in zip(batch, verdicts, strict=True):
            self.cache.add(key, verdict)


def _get_refusal_reason(text: str) -> str | None:
    if len(text) > MAX_CANDIDATE_LENGTH:
        return f"it is longer than {MAX_CANDIDATE_LENGTH:,} characters"
    try:
        text.encode()
    except UnicodeEncodeError:
        return "it is not valid Unicode"
    return None
