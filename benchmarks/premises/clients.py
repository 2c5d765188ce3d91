"""Queries `proofloom serve` on PROOFLOOM_HOME with the real premise clients.

    python -m benchmarks.premises.clients PROGRAM DIRECTORY

The home needs `premise_retriever`, with the corpus `core`. PROGRAM is lean-lsp-mcp in a separate
environment. DIRECTORY is a checkout of premise-selection that the default toolchain has built.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters

from benchmarks.serving import start_server
from proofloom.lean_env.toolchain import get_default_toolchain

GOAL_FILE = "example (a b : Nat) : a.gcd b ∣ b * a := by\n  sorry\n"
HAMMER_FILE = """\
module
import PremiseSelection
meta import PremiseSelection
open Lean LibrarySuggestions
set_option premiseSelection.apiBaseUrl "{url}"
set_option premiseSelection.checkMaxUnindexedPremises true
set_option premiseSelection.indexByIndividualPremise {by_premise}
def halve (n : Nat) := n / 2
theorem halve_le (n : Nat) : halve n ≤ n := Nat.div_le_self n 2
example (a b : Nat) : halve (a + b) ≤ b + a := by
  run_tac do
    let names := (← Cloud.premiseSelector (← Elab.Tactic.getMainGoal) {{}}).map (·.name)
    let unknown := names.filter (!(← getEnv).contains ·)
    logInfo m!"{{names.size}} results, first {{names.take 6}}, not in scope {{unknown}}"
  exact Nat.add_comm a b ▸ halve_le _
"""


async def query_lean_lsp_mcp(program: str, url: str, project: Path) -> None:
    toolchain = get_default_toolchain()
    (project / "lakefile.toml").write_text('name = "goal"\n')
    (project / "lean-toolchain").write_text(f"leanprover/lean4:v{toolchain.version}\n")
    (project / "Goal.lean").write_text(GOAL_FILE)
    variables = toolchain.get_environment() | {
        "LEAN_HAMMER_URL": url,
        "LEAN_PROJECT_PATH": str(project),
        "LEAN_LOG_LEVEL": "ERROR",
    }
    arguments = {"file_path": "Goal.lean", "line": 2, "column": 3, "num_results": 6}
    async with Client(StdioServerParameters(command=program, env=variables)) as client:
        result = await client.call_tool("lean_hammer_premise", arguments)
    if result.is_error or not result.structured_content["items"]:
        raise SystemExit(f"lean-lsp-mcp got no results: {result.content}")
    print("lean-lsp-mcp:", *(item["name"] for item in result.structured_content["items"]))


def query_premise_selection(directory: Path, url: str) -> None:
    toolchain = get_default_toolchain()
    for by_premise in ("false", "true"):
        subprocess.run(
            [toolchain.lean, "--stdin"],
            input=HAMMER_FILE.format(url=url, by_premise=by_premise),
            env=toolchain.get_environment()
            | {"LEAN_PATH": str(directory / ".lake/build/lib/lean")},
            text=True,
            check=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("directory", type=Path)
    arguments = parser.parse_args()
    with start_server("--workers", "1") as (_, port), tempfile.TemporaryDirectory() as project:
        url = f"http://127.0.0.1:{port}"
        anyio.run(query_lean_lsp_mcp, arguments.program, url, Path(project))
        query_premise_selection(arguments.directory, url)


if __name__ == "__main__":
    main()
