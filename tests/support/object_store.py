"""A real S3 server on loopback: SeaweedFS, from conda-forge."""

import asyncio
import json
import os
import subprocess
import uuid
from contextlib import contextmanager

import pytest
import tenacity
from filelock import FileLock

from harness.ports import find_free_ports
from proofloom.core.machine import get_cache_directory
from proofloom.home import Home

VERSION = "4.18"
BUCKET, KEY_ID, SECRET = "proofloom", "test-key-id", "test-secret-key"


def install_seaweedfs():
    prefix = get_cache_directory("test-tools") / f"seaweedfs-{VERSION}"

    async def install_package():
        import rattler

        virtual = rattler.VirtualPackage.detect()
        specs = [f"seaweedfs=={VERSION}"]
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=virtual)
        await rattler.install(records, prefix, show_progress=False)

    with FileLock(f"{prefix}.lock"):
        if not (prefix / ".installed").exists():
            asyncio.run(install_package())
            (prefix / ".installed").touch()
    return prefix / "bin" / "weed"


@contextmanager
def start_process(command, log_path, **options):
    with log_path.open("ab") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def start_seaweedfs(directory):
    """Start SeaweedFS, and yield its S3 endpoint once the bucket is writable."""
    identity = {
        "name": "tests",
        "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
    services = ("master", "volume", "filer", "s3")
    flags = [f"{service}.{port}" for service in services for port in ("port", "port.grpc")]
    ports = dict(zip(flags, find_free_ports(len(flags)), strict=True))
    options = ports | {
        "dir": directory,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.electionTimeout": "200ms",
        "master.volumeSizeLimitMB": 256,
        "volume.max": 32,
        "volume.minFreeSpace": "100MiB",
        "s3": "true",
        "s3.config": directory / "s3.json",
        "s3.port.iceberg": 0,
    }
    command = [
        install_seaweedfs(),
        "server",
        *(f"-{name}={value}" for name, value in options.items()),
    ]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    # A second volume is not made until the server is 15 s old, and writes would wait for it.
    environment = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    with start_process(command, directory / "log", cwd=directory, env=environment) as process:
        _create_bucket(endpoint, process)
        yield endpoint


def _create_bucket(endpoint, process):
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    client = boto3.client(
        "s3",
        endpoint_url=endpoint,
        region_name="us-east-1",
        aws_access_key_id=KEY_ID,
        aws_secret_access_key=SECRET,
        config=Config(retries={"total_max_attempts": 1}),
    )
    retry = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type((BotoCoreError, ClientError)),
        before=lambda _: process.poll() is None or pytest.fail("SeaweedFS exited"),
        wait=tenacity.wait_fixed(0.3),
        stop=tenacity.stop_after_delay(180),
        reraise=True,
    )
    retry(client.create_bucket, Bucket=BUCKET)
    retry(client.put_object, Bucket=BUCKET, Key="ready", Body=b"ready")


def create_bucket_environment(endpoint):
    """Return the environment variables for a new, empty storage prefix on `endpoint`."""
    return {
        "PROOFLOOM_STORAGE": f"s3://{BUCKET}/{uuid.uuid4().hex}",
        "PROOFLOOM_S3__ENDPOINT": endpoint,
        "PROOFLOOM_S3__ACCESS_KEY_ID": KEY_ID,
        "PROOFLOOM_S3__SECRET_ACCESS_KEY": SECRET,
    }


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    with start_seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as endpoint:
        yield endpoint


@pytest.fixture
def s3_home(s3_endpoint, tmp_path, monkeypatch):
    """Return an empty home on the object store.

    Opening another directory simulates a second machine.
    """
    for name, value in create_bucket_environment(s3_endpoint).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PROOFLOOM_HOME", str(tmp_path / "home"))
    return Home.open()


@pytest.fixture(params=["home", "s3_home"])
def any_home(request):
    """Return an empty home, parametrized over local and S3 storage."""
    return request.getfixturevalue(request.param)
