"""The MCP tools that run Lean. They are available only over stdio."""

import threading
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from mcp.server import MCPServer
from pydantic import Field

from proofloom.home import Home
from proofloom.serve.graph_tools import FULL_TEXT_LENGTH, add_tool, truncate_text

MAX_CODE_LENGTH, MAX_SECONDS = 1_000_000, 600
Code = Annotated[
    str,
    Field(
        min_length=1, max_length=MAX_CODE_LENGTH, description="A whole Lean file, with its imports"
    ),
]


def add_proof_tools(server: MCPServer, home: Home, project: Path | None, trusted: bool) -> None:
    """Register `check_proof` and `repair_proof` on `server`.

    `project` is set by the user and is not a tool parameter, because building a project runs its
    code.
    """
    # Calls are serialised, because each starts its own Lean processes.
    lean_lock = threading.Lock()

    def check_proof(code: Code) -> dict[str, Any]:
        """Check every declaration and example in the Lean file `code`.

        `ok` is false for an error, a `sorry`, a new axiom, or a text that declares nothing.
        """
        from proofloom.fix.verification import check_text

        with lean_lock:
            results = check_text(code, project=project, home=home, trusted=trusted)
        return {
            "ok": all(item.accepted for item in results),
            "accepted": [item.name for item in results if item.accepted],
            "faults": [
                asdict(item)
                | {"accepted": None}
                | _truncate_fields(reason=item.reason, goal=item.goal)
                for item in results
                if not item.accepted
            ],
        }

    def repair_proof(
        code: Code, seconds: Annotated[float, Field(gt=0, le=MAX_SECONDS)] = 30
    ) -> dict[str, Any]:
        """Repair the broken proofs in `code`, searching for up to `seconds` on each.

        Each `proof` is a whole declaration that Lean accepts, with its statement unchanged. No
        file is written. `unproved` lists the declarations without errors that depend on `sorry` or
        an axiom. They are not repaired, and they make `ok` false.
        """
        from proofloom.fix import fix_text

        with lean_lock:
            report = fix_text(code, project=project, home=home, seconds=seconds, trusted=trusted)
        return {
            "ok": report.ok and not report.unproved,
            "unproved": [asdict(item) | {"file": None} for item in report.unproved] or None,
            "findings": [
                finding.to_json()
                | {"file": None, "seconds": None, "resumed": None}
                | _truncate_fields(error=finding.error, goal=finding.goal)
                for finding in report.findings
            ],
        }

    add_tool(server, check_proof)
    add_tool(server, repair_proof)


def _truncate_fields(**texts: str) -> dict[str, str | None]:
    return {name: truncate_text(text, FULL_TEXT_LENGTH) for name, text in texts.items()}
