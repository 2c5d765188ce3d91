"""A rule for the `termination_by` and `decreasing_by` clauses that served several functions."""

import re
from textwrap import dedent, indent
from typing import NamedTuple

from proofloom.bump.migrations.candidates import Candidates, MigrationCandidate, RuleContext
from proofloom.bump.migrations.terms import compile_variable_pattern
from proofloom.bump.records import MigrationKind
from proofloom.fix.commands import Command
from proofloom.lean_env.syntax import NAME_PATTERN
from proofloom.repair.edits import Edit

_CLAUSES = re.compile(
    r"\btermination_by\b(?P<measures>.*?)(?:\bdecreasing_by\b(?P<proof>.*))?\Z", re.S
)
_CASE_HEAD = re.compile(rf"\s*({NAME_PATTERN})((?: +[\w']+)*) *=>")
_DECLARATION_PREFIX = r"(?:(?:\w+ )*?(?:def|theorem|lemma|let rec|where) +)?"


class _Case(NamedTuple):
    """The `f x y => body` of a clause."""

    function: str
    binders: list[str]
    body: str


def _parse_cases(command: Command, start: int, stop: int) -> list[_Case]:
    """Return the cases between `start` and `stop`, or none if any other text is there."""
    cases = []
    while case := _CASE_HEAD.match(command.code, start, stop):
        column = case.start(1) - command.get_line_span(case.start(1))[0]
        following = re.compile(rf"\n {{0,{column}}}\S").search(command.code, case.end(), stop)
        start = following.start() if following else stop
        cases.append(_Case(case[1], case[2].split(), command.text[case.end() : start]))
    return [] if command.code[start:stop].strip() else cases


def _find_function(command: Command, name: str, stop: int) -> tuple[Command, int, str] | None:
    """Return the function `name` that precedes `stop`, its end offset and its indentation."""
    code = command.code[:stop]
    pattern = rf"^( *){_DECLARATION_PREFIX}({re.escape(name)})(?![\w'.?!])"
    # A recursive call can start a line too, but is indented further.
    head = min(re.finditer(pattern, code, re.M), key=lambda match: len(match[1]), default=None)
    if not head:
        return None
    following = re.compile(rf"\n {{0,{len(head[1])}}}[^\s|]|\n *where\b").search(code, head.end())
    last_token = len(code[: following.start() if following else stop].rstrip())
    end = len(command.text[: command.get_line_span(last_token)[1]].rstrip())
    is_inline = "let rec" in head[0] or "where" in head[0]
    return Command(f"def {code[head.start(2) : end]}"), end, head[1] + "  " * is_inline


def _format_measure(function: Command, case: _Case) -> str:
    """Return the measure of `case`, which now binds only the parameters after the colon."""
    names = [parameter.name for parameter in function.explicit_parameters]
    header_count = max(len(case.binders) - max(function.arity - len(names), 0), 0)
    renames = dict(zip(case.binders[:header_count][::-1], names[::-1], strict=False))
    renames.pop("_", None)
    measure = compile_variable_pattern(list(renames)).sub(lambda name: renames[name[0]], case.body)
    binders = case.binders[header_count:]
    return " ".join([*binders, *["=>"] * bool(binders), *measure.split()])


def _format_proof(proof: str) -> str:
    """Return the clause for the tactics `proof`, which Lean used to run once per goal."""
    first_line, _, rest = proof.replace("\r", "").rstrip().partition("\n")
    tactics = "\n".join(filter(None, [first_line.strip(), dedent(rest)]))
    if "\n" not in tactics:
        return f"decreasing_by all_goals {tactics}"
    return f"decreasing_by\n  all_goals\n{indent(tactics, '    ')}"


def distribute_termination_clauses(context: RuleContext) -> Candidates:
    """Yield the command with the measure and the proof of each function directly after it."""
    command, (message, start, *_) = context.command, context.diagnostic
    clauses = _CLAUSES.search(command.code, 0, command.end_offset)
    if not (
        clauses and start >= clauses.start() and message.startswith(("unexpected", "expected"))
    ):
        return
    stop = len(command.text[: clauses.start()].rstrip())
    proof = command.text[clauses.start("proof") : clauses.end()] if clauses["proof"] else ""
    proofs = {c.function: c.body for c in _parse_cases(command, *clauses.span("proof")) if proof}
    edits = []
    for case in _parse_cases(command, *clauses.span("measures")):
        if not (location := _find_function(command, case.function, stop)):
            return
        function, end, indentation = location
        lines = [f"termination_by {_format_measure(function, case)}"]
        if tactics := proofs.get(case.function, "") if proofs else proof:
            lines.append(_format_proof(tactics))
        edits.append(Edit(end, end, "\n" + indent("\n".join(lines), indentation)))
    if edits:
        explanation = "Each function now has its own `termination_by` and `decreasing_by`."
        deletion = Edit(stop, command.end_offset, "")
        yield MigrationCandidate(MigrationKind.SYNTAX, explanation, (*edits, deletion), True)
