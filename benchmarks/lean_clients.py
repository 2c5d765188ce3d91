"""Queries `proofloom serve` on PROOFLOOM_HOME with the real Lean search clients.

    python benchmarks/lean_clients.py QUERY [--lean-lsp-mcp PROGRAM] [--leansearch-client DIRECTORY]

PROGRAM is lean-lsp-mcp in a separate environment, since it pins another version of the MCP SDK.
DIRECTORY is a checkout of LeanSearchClient that the default toolchain has built.
"""

import argparse
import os
import subprocess
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters
from serving import start_server

from proofloom.lean_env.toolchain import get_default_toolchain


async def query_lean_lsp_mcp(program: str, url: str, query: str) -> None:
    variables = {"LEAN_FINDER_URL": f"{url}/leanfinder", "LEAN_LOG_LEVEL": "ERROR"}
    async with Client(StdioServerParameters(command=program, env=variables)) as client:
        result = await client.call_tool("lean_leanfinder", {"query": query, "num_results": 3})
    if result.is_error or not result.structured_content["items"]:
        raise SystemExit(f"lean-lsp-mcp got no results: {result.content}")
    for item in result.structured_content["items"]:
        print(f"lean-lsp-mcp: {item['formal_name']} : {item['type']} ({item['path']})")


def query_leansearch_client(directory: Path, url: str, query: str) -> None:
    variables = {
        "LEANSEARCHCLIENT_LEANSEARCH_API_URL": f"{url}/leansearch",
        "LEAN_PATH": str(directory / ".lake/build/lib/lean"),
    }
    subprocess.run(
        [get_default_toolchain().lean, "--stdin"],
        input=f'import LeanSearchClient.Syntax\n#leansearch "{query}."\n',
        env=os.environ | variables,
        text=True,
        check=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query")
    parser.add_argument("--lean-lsp-mcp")
    parser.add_argument("--leansearch-client", type=Path)
    arguments = parser.parse_args()
    with start_server("--workers", "1") as (_, port):
        url = f"http://127.0.0.1:{port}"
        if arguments.lean_lsp_mcp:
            anyio.run(query_lean_lsp_mcp, arguments.lean_lsp_mcp, url, arguments.query)
        if arguments.leansearch_client:
            query_leansearch_client(arguments.leansearch_client, url, arguments.query)


if __name__ == "__main__":
    main()
