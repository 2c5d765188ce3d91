import os

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.support.cli import COMMAND


@pytest.fixture(scope="module", autouse=True)
def home_directory(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROOFLOOM_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="module")
def call_tool(home_directory):
    """A function that calls a tool of a running `proofloom mcp` with a file's text."""
    server = StdioServerParameters(
        command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=dict(os.environ)
    )
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server)) as client,
    ):

        def call_tool(name, code):
            result = portal.call(client.call_tool, name, {"code": code})
            assert not result.is_error, result.content
            return result.structured_content

        yield call_tool
