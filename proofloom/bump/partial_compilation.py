"""Compile some commands of a file, without the proofs that their diagnostics do not depend on."""

import re
from collections.abc import Mapping, Sequence

from proofloom.bump.command_state import CommandState, assign_diagnostics
from proofloom.bump.migrations.candidates import CommandDiagnostic
from proofloom.fix.commands import Command
from proofloom.fix.compiler import CompileText
from proofloom.repair.edits import Edit, apply_edits

#: A shorter proof is never skipped, because `simp` treats a lemma proved by `rfl` specially.
MIN_SKIPPED_PROOF_LENGTH = 20
#: The proof extends over the lines that are indented more than its keyword.
_TERMINATION_PROOF = re.compile(r"^( *)decreasing_by\b(.*(?:\s*\n\1 .*)*)", re.M)
#: These fail, or print another message, if a constant that they use depends on `sorry`.
_OBSERVES_SORRY = re.compile(r"#(?:eval|guard|print axioms)|\bnative_decide\b")


def skip_proof(command: Command) -> str:
    """Return a text that declares what `command` does, and is faster to compile."""
    if command.keyword == "example":
        return ""
    offset = command.value_offset
    if not offset or not command.is_in_proof(offset + 1):
        proofs = _TERMINATION_PROOF.finditer(command.code)
        return apply_edits(command.text, (Edit(*p.span(2), " all_goals sorry") for p in proofs))
    is_short = command.end_offset - offset < MIN_SKIPPED_PROOF_LENGTH
    return command.text if is_short else f"{command.text[:offset]}:= sorry\n"


def compile_commands(
    states: Sequence[CommandState], texts: Mapping[CommandState, str], compile_text: CompileText
) -> dict[CommandState, list[CommandDiagnostic]]:
    """Return the diagnostics of each of `texts`, compiled in place of its state in `states`.

    The result is in file order, and lacks the commands that Lean did not reach.
    """
    if not texts:
        return {}
    states = states[: max(index for index, state in enumerate(states) if state in texts) + 1]
    needs_proofs = any(map(_OBSERVES_SORRY.search, texts.values()))
    parts = [
        texts.get(state, state.command.text if needs_proofs else skip_proof(state.command))
        for state in states
    ]
    assigned = zip(states, assign_diagnostics(parts, compile_text("".join(parts))), strict=False)
    return {state: diagnostics for state, diagnostics in assigned if state in texts}
