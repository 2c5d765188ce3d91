"""Stubs, which make a failing command compile in the scratch copy so that the rest is reached."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from proofloom.lean_env.analysis import FailureAnalysis
from proofloom.lean_env.process import WorkerTerminatedError
from proofloom.lean_env.proof_session import ProofSession, TrialRequest
from proofloom.lean_env.records import Command, Span
from proofloom.lean_env.source import normalize_newlines
from proofloom.lean_env.syntax import IDENTIFIER_PATTERN, mask_comments, mask_comments_and_literals

#: Precedes a declaration whose proofs are replaced by `sorry`.
ALLOW_SORRY_PREFIX = "set_option warningAsError false in\n"
#: Precedes any other failing command, which then keeps what Lean's error recovery declares.
IGNORE_ERRORS_PREFIX = "#guard_msgs (drop all) in\n"


def build_import_stubs(data: bytes, modules: Iterable[str]) -> dict[Span, str]:
    """Return the edits of `data` that import `Init` instead of each of `modules`."""
    if not (names := "|".join(map(re.escape, modules))):
        return {}
    text, stubs = data.decode(errors="surrogateescape"), {}
    for match in re.finditer(rf"\bimport\s+(?:all\s+)?({names})(?![\w.'])", mask_comments(text)):
        start, end = (len(text[:i].encode(errors="surrogateescape")) for i in match.span(1))
        stubs[Span(start, end)] = "Init"
    return stubs


def build_sorry(variables: Sequence[str]) -> str:
    """Return a `sorry` that uses `variables`, and parses both as a term and as a tactic."""
    uses = "".join(f"have := @{name}; " for name in variables)
    return f"({uses}sorry)" if uses else "sorry"


def list_dropped_variables(command: Command, stubbed_text: str) -> list[str]:
    """Return the section variables that `command` names and `stubbed_text` does not."""
    named = {name.partition(".")[0] for name in command.unresolved_names}
    retained = set(re.findall(IDENTIFIER_PATTERN, mask_comments_and_literals(stubbed_text)))
    return [name for name in command.section_variables if name in named - retained]


def stub_proofs(session: ProofSession, text: str, variables: Sequence[str] = ()) -> str | None:
    """Return `text` with its broken proofs stubbed, or None if an error is outside its proofs.

    Each stub uses the section variables in `variables`.
    """
    text, seen_texts = normalize_newlines(text), set()
    with suppress(WorkerTerminatedError):
        while text not in seen_texts:
            seen_texts.add(text)
            analysis = session.analyze_failure(TrialRequest(text))
            if not analysis.diagnostic or "uses `sorry`" in analysis.diagnostic.error:
                return text
            if analysis.editable_range:
                start, stop = analysis.editable_range
                text = text[:start] + _select_stub(analysis, text, start, variables) + text[stop:]
    return None


def _select_stub(analysis: FailureAnalysis, text: str, start: int, variables: Sequence[str]) -> str:
    stub = build_sorry(variables)
    if text.startswith("termination_by", start):
        return f"decreasing_by all_goals {stub}"
    nodes = analysis.tree.iter_subtree() if analysis.tree else ()
    is_tactic = any(node.is_tactic and node.start == start for node in nodes)
    return f"all_goals {stub}" if is_tactic else stub
