"""Search for the repair of a proof that already has `sorry`, which no trial may contain.

During the search, each `sorry` is replaced by a placeholder. That is a stub, so a repair cannot
use it more often than the broken proof does.
"""

import re
from dataclasses import replace

from proofloom.fix.proof_search import SearchRequest
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module
from proofloom.lean_env.records import Proof, Span
from proofloom.lean_env.syntax import mask_comments_and_literals
from proofloom.repair.edits import Edit, apply_edits
from proofloom.repair.search.records import RepairResult

_PLACEHOLDERS = {"sorry": "unfinishedProof", "admit": "unfinishedTactic"}
_DECLARATIONS = "".join(
    f"set_option warningAsError false in def _root_.{name}.{{u₉}} {{α : Sort u₉}} : α := sorry\n"
    f'local macro "{name}" : tactic => `(tactic| exact {name})\n'
    for name in _PLACEHOLDERS.values()
)
_WARNINGS_AS_ERRORS = b"set_option warningAsError true in\n"
_SORRY = re.compile(r"(?<![\w.'])(sorry|admit)(?![\w'])")


def list_sorries(text: str) -> list[re.Match[str]]:
    """Return each `sorry` and `admit` in the code of `text`."""
    return list(_SORRY.finditer(mask_comments_and_literals(text)))


def replace_sorries_with_done(proof: Proof) -> str:
    """Return the text of `proof` with `done` for each `sorry`, so that each is an unsolved goal."""
    tactic_starts = {tactic.span.start - proof.span.start for tactic in proof.tactics}
    edits = []
    for match in list_sorries(proof.text):
        offset = len(proof.text[: match.start()].encode())
        if proof.span.start + offset >= proof.body.start:
            edits.append(Edit(*match.span(), "done" if offset in tactic_starts else "(by done)"))
    return apply_edits(proof.text, edits)


def find_claim_with_sorry(
    pool: LeanPool, module: Module, source: bytes, span: Span
) -> Proof | None:
    """Return the first claim, such as an `example`, that starts in `span` and has a `sorry`.

    `span` must have no command with an error, and no theorem with a `sorry`.
    """
    if not list_sorries(source[span.start : span.end].decode()):
        return None
    for start, end in (command.span for command in pool.list_commands(module, source=source)):
        text = source[start:end].decode()
        if not (span.start <= start < span.end and list_sorries(text)):
            continue
        # The worker outlines a command other than a theorem only if it has an error.
        strict_source = source[:start] + _WARNINGS_AS_ERRORS + source[start:end]
        for proof in pool.proofs(module, source=strict_source, include_non_theorems=True):
            if proof.span.start == start and proof.kind == "claim":
                return replace(
                    proof,
                    span=Span(start, end),
                    text=text,
                    body=_remove_option_offset(proof.body),
                    tactics=tuple(
                        tactic._replace(span=_remove_option_offset(tactic.span))
                        for tactic in proof.tactics
                    ),
                    name_spans=(),
                    uses=(),
                    errors=(),
                )
    return None


def _remove_option_offset(span: Span) -> Span:
    return Span(*(offset - len(_WARNINGS_AS_ERRORS) for offset in span))


def insert_placeholders(pool: LeanPool, request: SearchRequest) -> SearchRequest | None:
    """Return `request` with a placeholder for each `sorry`, or None if that hides its errors."""
    proof, (start, end) = request.proof, request.proof.span
    edits = (Edit(*match.span(), _PLACEHOLDERS[match[0]]) for match in list_sorries(proof.text))
    line_start = request.source.rfind(b"\n", 0, start) + 1
    prefix = request.source[:line_start] + _DECLARATIONS.encode() + request.source[line_start:start]
    source = prefix + apply_edits(proof.text, edits).encode() + request.source[end:]
    proofs = pool.proofs(
        request.source_file.module,
        source=source,
        include_non_theorems=True,
        through_offset=len(prefix),
    )
    if not (edited := next((p for p in proofs if p.span.start == len(prefix) and p.errors), None)):
        return None
    return request._replace(
        source=source, proof=edited, stubs={*request.stubs, *_PLACEHOLDERS.values()}
    )


def _restore_text(text: str) -> str:
    for keyword, placeholder in _PLACEHOLDERS.items():
        text = text.replace(placeholder, keyword)
    return text


def _list_sorry_contexts(text: str) -> list[tuple[str, ...]]:
    """Return each line of `text` with a `sorry`, and the steps that lead to it.

    Those are the first words of the earlier lines of its block and of the enclosing blocks.
    """
    contexts, steps = [], list[tuple[int, str]]()
    for line in filter(str.strip, mask_comments_and_literals(text).split("\n")):
        indentation = len(line) - len(line.lstrip())
        steps = [step for step in steps if step[0] <= indentation]
        if _SORRY.search(line):
            contexts.append((*(word for _, word in steps), line.strip()))
        steps.append((indentation, line.split()[0]))
    return contexts


def restore_sorries(result: RepairResult, original: str) -> RepairResult:
    """Return `result`, which is for a request with placeholders, as one for the text `original`."""
    text, proposal = (item and _restore_text(item) for item in (result.text, result.proposal))
    explanation = _restore_text(result.explanation)
    # Without a step such as `cases`, the same `sorry` would close a goal that had a proof.
    if text and not set(_list_sorry_contexts(text)) <= set(_list_sorry_contexts(original)):
        explanation = "A repair was found, but is not applied: its `sorry` may cover more goals."
        text, proposal = None, text
    elif text and list_sorries(text):
        explanation += " Its existing `sorry` remains."
    rests_on = tuple(name for name in result.rests_on if name not in _PLACEHOLDERS.values())
    return replace(result, text=text, explanation=explanation, proposal=proposal, rests_on=rests_on)
