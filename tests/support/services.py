"""Starts Debian's Postgres and Redis on loopback, with password authentication."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from harness.ports import find_free_port
from harness.ui import wait_until
from tests.support.object_store import start_process

PASSWORD = "test-service-password"


@contextmanager
def start_postgres():
    """Start Postgres, and yield its connection URL."""
    bin_directory = max(Path("/usr/lib/postgresql").glob("*/bin"))
    port = str(find_free_port())
    # Postgres refuses to run as root, and its user cannot access pytest's directories.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="proofloom-postgres-") as name:
        directory = Path(name)
        if user:
            shutil.chown(directory, user)
        (directory / "password").write_text(PASSWORD)
        options = ["-U", "proofloom", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8"]
        initdb = [bin_directory / "initdb", "-D", "data", "--no-sync", *options]
        subprocess.run(initdb, cwd=directory, user=user, check=True, capture_output=True)
        server = [bin_directory / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
        with start_process([*server, "-F"], directory / "log", cwd=directory, user=user) as process:
            probe = [bin_directory / "pg_isready", "-q", "-h", "127.0.0.1", "-p", port]
            wait_until(lambda: subprocess.run(probe).returncode == 0, timeout=120)
            try:
                yield f"postgresql://proofloom:{PASSWORD}@127.0.0.1:{port}/postgres"
            finally:
                subprocess.run(
                    [bin_directory / "pg_ctl", "stop", "-D", "data"], cwd=directory, user=user
                )
                process.wait(60)


@contextmanager
def start_redis(directory):
    """Start Redis in `directory`, and yield its connection URL."""
    port = str(find_free_port())
    options = ["--bind", "127.0.0.1", "--port", port, "--requirepass", PASSWORD, "--save", ""]
    with start_process(["redis-server", *options], directory / "log", cwd=directory):
        wait_until(lambda: "Ready to accept" in (directory / "log").read_text(), timeout=120)
        yield f"redis://:{PASSWORD}@127.0.0.1:{port}"
