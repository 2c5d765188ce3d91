"""Allocates loopback ports, and waits for servers to answer on them."""

import socket
from contextlib import ExitStack

import httpx
import tenacity


def find_free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.socket()) for _ in range(count)]
        for probe in probes:
            probe.bind(("127.0.0.1", 0))
        return [probe.getsockname()[1] for probe in probes]


def find_free_port():
    return find_free_ports(1)[0]


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(httpx.HTTPError),
    wait=tenacity.wait_fixed(0.5),
    stop=tenacity.stop_after_delay(900),
    reraise=True,
)
def wait_for_url(url, process):
    assert process.poll() is None, "the server exited"
    httpx.get(url).raise_for_status()
