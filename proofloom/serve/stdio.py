"""The MCP server over standard input and output, for one local client."""

import threading
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from proofloom.home import Home
from proofloom.serve.background import start_periodic_thread, start_updater_process
from proofloom.serve.graph_tools import create_mcp_server
from proofloom.serve.proof_tools import add_proof_tools
from proofloom.serve.service import GraphService


def serve_stdio(home: Home, project: Path | None = None, trusted: bool = False) -> None:
    """Serve the graph tools and the proof tools until standard input closes."""
    with ExitStack() as stack:
        open_lock = threading.Lock()

        @cache
        def open_service() -> GraphService:
            get_service = GraphService.open(home)
            stack.enter_context(start_updater_process(home))
            stack.enter_context(start_periodic_thread(get_service.refresh))
            return get_service

        def get_service() -> GraphService:
            # Opened lazily, because clients time out on a slow initialisation response.
            with open_lock:
                return open_service()

        server = create_mcp_server(get_service)
        add_proof_tools(server, home, project, trusted)
        server.run("stdio")
