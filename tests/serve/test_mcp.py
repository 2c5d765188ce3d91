"""Tests of the MCP tools, with the official client against server processes."""

import json
import os

import anyio
from mcp import Client, StdioServerParameters

from tests.support.cli import COMMAND
from tests.support.served import ARXIV_ID, EQ_DEPENDENT_COUNT

GRAPH_TOOLS = {"theorem_search", "get_statement", "navigate_graph"}
CODE = """theorem good (a : Nat) : a + 0 = a := rfl

theorem bad (a b : Nat) : a + b = b + a := by
  rw [Nat.mul_comm]
"""


async def call_tool(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def assert_graph_tools_work(client):
    response = await call_tool(
        client, "theorem_search", query="gcd is commutative", formality="formal"
    )
    best_id = response["results"][0]["statement_id"]
    assert best_id == "lib:Nat.gcd_comm"
    response = await call_tool(client, "theorem_search", query="gcd", paper_filter="notes")
    assert {result["in"] for result in response["results"]} == {"Notes"}
    unknown = await client.call_tool("theorem_search", {"query": "gcd", "author": "Ada"})
    assert (unknown.is_error, "no parameter 'author'" in unknown.content[0].text) == (True, True)
    statement = await call_tool(client, "get_statement", statement_id=best_id)
    assert (statement["uses"], statement["used_by"]) == (2, 0)
    counterpart = statement["counterparts"][0]
    assert (counterpart["statement_id"], counterpart["verdict"]) == (
        f"{ARXIV_ID}@lem:comm",
        "exact",
    )
    traversal = await call_tool(client, "navigate_graph", statement_id="Nat.Coprime.symm", depth=2)
    assert [node["name"] for node in traversal["nodes"]] == [
        "Nat.Coprime.symm",
        "Nat.Coprime",
        "Nat.gcd",
    ]
    assert traversal["edges"] == [[0, 1, "sig"], [1, 2, "docref"]]
    hub = await call_tool(client, "navigate_graph", statement_id="Eq", direction="dependent")
    assert (hub["used_by"]["total"], hub["used_by"]["next_offset"]) == (EQ_DEPENDENT_COUNT + 2, 25)
    missing = await client.call_tool("get_statement", {"statement_id": "Nat.nothing"})
    assert missing.is_error
    assert "No statement has the id or name 'Nat.nothing'" in missing.content[0].text
    assert (await client.call_tool("navigate_graph", {"statement_id": "Eq", "depth": 6})).is_error


def test_http_transport_exposes_only_graph_tools(server):
    async def run_session(mode):
        async with Client(f"{server}/mcp", mode=mode) as client:
            assert {tool.name for tool in (await client.list_tools()).tools} == GRAPH_TOOLS
            await assert_graph_tools_work(client)

    for mode in ("auto", "legacy"):
        anyio.run(run_session, mode)


def test_stdio_transport_also_checks_and_repairs_proofs(served_home):
    environment = os.environ | {"PROOFLOOM_HOME": str(served_home.directory)}
    command = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=environment)

    async def run_session():
        async with Client(command) as client:
            await assert_graph_tools_work(client)
            result = await call_tool(client, "check_proof", code=CODE)
            assert (result["ok"], result["accepted"]) == (False, ["good"])
            [failure] = result["faults"]
            assert (failure["name"], failure["line"]) == ("bad", 4)
            assert "a + b = b + a" in failure["goal"]
            [finding] = (await call_tool(client, "repair_proof", code=CODE))["findings"]
            assert finding["repaired"]
            assert finding["proof"].startswith("theorem bad (a b : Nat) : a + b = b + a :=")
            assert "mul_comm" not in finding["proof"]

    anyio.run(run_session)
