"""A distributed lock in a bucket, implemented with conditional writes.

The holder periodically rewrites one object, and empties it to release the lock. A waiter that
observes no change for a full lease duration acquires the lock. Each process measures that duration
on its own monotonic clock, so clocks need not be synchronised.
"""

import json
import random
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from proofloom.core.errors import EnvironmentSetupError, ProofloomError
from proofloom.core.storage.connection import ObjectVersion, S3Connection

RENEWALS_PER_LEASE = 6
MAX_BACKOFF_SECONDS = 1.0


class LeaseLostError(ProofloomError):
    pass


class Lease:
    def __init__(self, connection: S3Connection, key: str, seconds: float) -> None:
        self._connection, self._key, self._seconds = connection, key, seconds
        self._holder_id = uuid.uuid4().hex
        self._owned_version: ObjectVersion | None = None
        self._renewed_at = 0.0
        self._is_released = False
        self._renewal_lock = threading.RLock()

    @contextmanager
    def hold_lease(self) -> Iterator[None]:
        """Acquire the lease, renew it while the block runs, and then release it."""
        self._acquire_lease()
        try:
            with run_periodically(self._renew_lease, self._seconds / RENEWALS_PER_LEASE):
                yield
        finally:
            # If the bucket is unreachable, the lease expires without being released.
            with self._renewal_lock, suppress(EnvironmentSetupError):
                self._is_released = True
                if self._owned_version:
                    self._connection.compare_and_swap(self._key, self._owned_version, b"")

    def verify_ownership(self) -> None:
        """Renew the lease if half of it has elapsed. Raise `LeaseLostError` if it was lost."""
        if self._owned_version and time.monotonic() - self._renewed_at < self._seconds / 2:
            return
        with self._renewal_lock:
            self._renew_lease()
            if not self._owned_version:
                raise LeaseLostError(
                    f"The lease on {self._key!r} was not renewed within "
                    f"s3.lease_seconds={self._seconds:g}, and another process acquired it. "
                    "Run again, and increase s3.lease_seconds if this recurs."
                )

    def _acquire_lease(self) -> None:
        observed, observed_at = None, 0.0
        for _ in iter_attempts_with_backoff():
            requested_at = time.monotonic()
            current = self._connection.read_version(self._key)
            if current != observed:
                observed, observed_at = current, time.monotonic()
            if (
                not current
                or not current.data
                or requested_at - observed_at > json.loads(current.data)["seconds"]
            ):
                self._write_claim(current)
                if self._owned_version:
                    return

    def _renew_lease(self) -> None:
        with self._renewal_lock:
            if self._owned_version and not self._is_released:
                self._write_claim(self._owned_version)

    def _write_claim(self, expected: ObjectVersion | None) -> None:
        started_at = time.monotonic()
        claim = {"holder": self._holder_id, "seconds": self._seconds, "at": started_at}
        written = self._connection.compare_and_swap(self._key, expected, json.dumps(claim).encode())
        # If the response was lost, the retried write fails although the first succeeded.
        current = written or self._connection.read_version(self._key)
        self._owned_version = (
            current if current and self._holder_id.encode() in current.data else None
        )
        if written:
            self._renewed_at = started_at


def iter_attempts_with_backoff() -> Iterator[None]:
    """Yield indefinitely, sleeping between attempts with exponential backoff and jitter."""
    max_delay = 0.02
    while True:
        yield
        time.sleep(random.SystemRandom().uniform(0, max_delay))
        max_delay = min(2 * max_delay, MAX_BACKOFF_SECONDS)


@contextmanager
def run_periodically(action: Callable[[], None], interval_seconds: float) -> Iterator[None]:
    """Call `action` every `interval_seconds` in a thread while the block runs.

    `EnvironmentSetupError`, as from an unreachable bucket, is ignored until the next call.
    """
    stop_event = threading.Event()

    def run_until_stopped() -> None:
        while not stop_event.wait(interval_seconds):
            with suppress(EnvironmentSetupError):
                action()

    thread = threading.Thread(target=run_until_stopped, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()
