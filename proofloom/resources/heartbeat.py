"""Liveness heartbeats, stored as Redis keys that expire unless they are renewed."""

import threading
import time
from contextlib import suppress
from functools import cache

from redis import Redis, RedisError

from proofloom.settings.cluster import ClusterSettings

HEARTBEATS_PER_TIMEOUT = 12


def connect_to_redis(cluster: ClusterSettings) -> Redis:
    """Return a client for `cluster.redis` that times out after a third of `silence_seconds`."""
    assert cluster.redis
    url, timeout = cluster.redis.get_secret_value(), cluster.silence_seconds / 3
    return Redis.from_url(url, socket_timeout=timeout, socket_connect_timeout=timeout)


class Heartbeat:
    """The liveness key of a run on a worker, or of a process that executes runs itself."""

    def __init__(self, cluster: ClusterSettings, name: str) -> None:
        self._redis, self._key = connect_to_redis(cluster), f"proofloom:alive:{name}"
        self._timeout_seconds = cluster.silence_seconds
        self.interval_seconds = self._timeout_seconds / HEARTBEATS_PER_TIMEOUT

    def renew(self) -> None:
        """Reset the key's expiry. Redis errors are ignored, since the next renewal may succeed."""
        with suppress(RedisError):
            self._redis.set(self._key, "", ex=self._timeout_seconds)

    def is_expired(self) -> bool:
        """Return whether the key is absent, both now and after two more intervals."""
        if self._redis.exists(self._key):
            return False
        # Redis may have just restarted without its keys.
        time.sleep(2 * self.interval_seconds)
        return not self._redis.exists(self._key)


@cache
def start_heartbeat_thread(cluster: ClusterSettings, name: str) -> None:
    """Renew the heartbeat `name` until this process exits. Repeated calls have no effect."""
    heartbeat = Heartbeat(cluster, name)

    def renew_forever() -> None:
        while True:
            time.sleep(heartbeat.interval_seconds)
            heartbeat.renew()

    heartbeat.renew()
    threading.Thread(target=renew_forever, daemon=True).start()
