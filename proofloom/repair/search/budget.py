"""The budget of one search. It is counted in heartbeats, so that load changes no result."""

import math
from time import monotonic

from proofloom.lean_env.proof_session import ProofSession

#: The heartbeats that stand for one second of the budget: about what one idle core spends.
HEARTBEATS_PER_SECOND = 3000
#: The heartbeats that are charged for generating one candidate and reading its result.
HEARTBEATS_PER_CANDIDATE = 5
#: Some tactics count few heartbeats for their time, so a search also stops at these multiples of
#: its budget in CPU time and in wall time.
MAX_CPU_FACTOR, MAX_WALL_FACTOR = 1.5, 10
#: The minimum timeout for a request that ignores its heartbeat limit. On expiry the worker is
#: restarted.
MIN_REQUEST_TIMEOUT_SECONDS = 15
#: The wall time that the last request gets after the deadline.
GRACE_PERIOD_SECONDS = 2


class SearchBudget:
    """A budget of `seconds` on an idle core, which also ends at the `time.monotonic` `deadline`."""

    def __init__(self, session: ProofSession, seconds: float, deadline: float = math.inf) -> None:
        self._seconds = seconds
        self.total_heartbeats = seconds * HEARTBEATS_PER_SECOND
        self._session = session
        self._charged_heartbeats = 0.0
        self._deadline = deadline
        self.restart()

    def restart(self) -> None:
        """Exclude all work so far from the budget."""
        self._charged_heartbeats = -self._session.spent_heartbeats
        self._max_cpu_seconds = self._session.cpu_seconds + MAX_CPU_FACTOR * self._seconds
        self._stop_time = min(self._deadline, monotonic() + MAX_WALL_FACTOR * self._seconds)

    def charge_candidates(self, count: int) -> None:
        self._charged_heartbeats += count * HEARTBEATS_PER_CANDIDATE

    def charge_seconds(self, seconds: float) -> None:
        """Charge work that has no heartbeats, such as a model's reply."""
        self._charged_heartbeats += seconds * HEARTBEATS_PER_SECOND

    def refund_heartbeats(self, heartbeats: int) -> None:
        """Exclude `heartbeats` from the budget, and their usual time from its limits on time."""
        seconds = heartbeats / HEARTBEATS_PER_SECOND
        self._charged_heartbeats -= heartbeats
        self._max_cpu_seconds += MAX_CPU_FACTOR * seconds
        self._stop_time = min(self._deadline, self._stop_time + MAX_WALL_FACTOR * seconds)

    @property
    def spent_heartbeats(self) -> float:
        return self._session.spent_heartbeats + self._charged_heartbeats

    @property
    def remaining_heartbeats(self) -> float:
        if self.is_past_deadline or self._session.cpu_seconds > self._max_cpu_seconds:
            return 0
        return max(self.total_heartbeats - self.spent_heartbeats, 0)

    @property
    def remaining_seconds(self) -> float:
        return min(self.remaining_heartbeats / HEARTBEATS_PER_SECOND, self._remaining_wall_seconds)

    @property
    def is_spent(self) -> bool:
        return not self.remaining_heartbeats

    @property
    def is_past_deadline(self) -> bool:
        return not self._remaining_wall_seconds

    def compute_request_timeout(self, max_heartbeats: int = 0) -> float:
        """Return the wall time after which a request for `max_heartbeats` restarts its worker."""
        expected_seconds = max_heartbeats / HEARTBEATS_PER_SECOND
        return min(
            max(MIN_REQUEST_TIMEOUT_SECONDS, self._seconds / 2, 3 * expected_seconds),
            self._remaining_wall_seconds + GRACE_PERIOD_SECONDS,
        )

    @property
    def _remaining_wall_seconds(self) -> float:
        return max(self._stop_time - monotonic(), 0)
