import logging
import os

import pytest
from hypothesis import settings

from proofloom.core.garbage_collection import reduce_gc_frequency
from proofloom.core.terminal import configure_logging
from proofloom.home import Home

pytest_plugins = [
    "tests.support.hub",
    "tests.support.lean",
    "tests.support.llm_servers",
    "tests.support.object_store",
    "tests.support.served",
    "tests.support.stored_homes",
]

# Test files run in parallel, and a single thread makes torch's sums deterministic.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
reduce_gc_frequency()

#: The files that use one of these slow session fixtures run on one xdist worker, in its group.
GROUP_BY_FIXTURE = {"served_home": "served", "real_llm_port": "search", "indexed_home": "search"}


def pytest_collection_modifyitems(items):
    """Group the tests by file or shared fixture. The shared groups are long, so they run first."""
    shared_groups = {
        item.path: group
        for item in items
        for fixture, group in GROUP_BY_FIXTURE.items()
        if fixture in item.fixturenames
    }
    for item in items:
        file_group = item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(shared_groups.get(item.path, file_group)))
    items.sort(key=lambda item: shared_groups.get(item.path, ""), reverse=True)


@pytest.fixture(scope="session", autouse=True)
def cleared_environment():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("PROOFLOOM_")]:
            patch.delenv(name)
        yield


@pytest.fixture(autouse=True)
def configured_logging():
    """Send log records to both standard error and `caplog`, whichever tests ran before."""
    configure_logging()
    logging.getLogger("proofloom").propagate = True


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Return an empty home, and set `PROOFLOOM_HOME` to it for subprocesses."""
    monkeypatch.setenv("PROOFLOOM_HOME", str(tmp_path / "home"))
    return Home.open()
