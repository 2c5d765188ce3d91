"""Repair the proofs of one row, in order, and apply the final check to the result."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from proofloom.core.errors import LeanRequestError
from proofloom.core.hashing import digest_bytes, digest_values
from proofloom.corpora.layouts import DatasetEntry
from proofloom.corpora.proof_forms import select_proof_form
from proofloom.corpora.row_text import discard_last_proof
from proofloom.corpora.statement_check import find_statement_refusal
from proofloom.fix.broken_proof import BrokenProof
from proofloom.fix.bulk.records import RowResult, RowStatus
from proofloom.fix.existing_sorry import find_claim_with_sorry, replace_sorries_with_done
from proofloom.fix.proof_search import ProofSearcher, SearchRequest
from proofloom.fix.records import Finding, Outcome
from proofloom.fix.targets import Target
from proofloom.fix.triage import Triage
from proofloom.fix.workspace import SourceFile
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.process import WorkerTerminatedError
from proofloom.lean_env.project import Module
from proofloom.lean_env.records import Proof, Span
from proofloom.lean_env.worker_build import get_worker_version
from proofloom.repair.search.automation import is_automation_fallback

_TIME_LIMIT_EXPLANATION = "The time limit ended before its search."
_ROW_STATUSES: dict[Outcome, RowStatus] = {Outcome.OUTSIDE: "outside", Outcome.BLOCKED: "blocked"}


class RowRepairer:
    """Repairs rows on a shared pool. It is thread-safe."""

    def __init__(self, pool: LeanPool, searcher: ProofSearcher) -> None:
        self._pool = pool
        self._searcher = searcher

    def repair_row(self, entry: DatasetEntry, module: Module) -> RowResult:
        """Return the result of `entry`, whose imports are those of `module`."""
        if time.monotonic() >= self._searcher.options.deadline:
            return RowResult(entry.location, entry.id, "blocked", _TIME_LIMIT_EXPLANATION)
        try:
            if entry.term_text:
                entry = select_proof_form(self._pool, entry, module)
            return self._repair_proofs(entry, module)
        except LeanRequestError as error:
            explanation = f"Lean cannot check it: {str(error).removeprefix(f'{module.path}: ')}"
            is_runaway = isinstance(error.__cause__, WorkerTerminatedError)
        if is_runaway and (text := discard_last_proof(entry.text.decode())):
            with suppress(LeanRequestError):
                result = self._repair_proofs(entry._replace(text=text.encode()), module)
                if result.status == "repaired":
                    return replace(result, explanation=f"{explanation}. The proof is replaced.")
        return RowResult(entry.location, entry.id, "rejected", explanation)

    def _repair_proofs(self, entry: DatasetEntry, module: Module) -> RowResult:
        create_result = partial(RowResult, entry.location, entry.id)
        source, offset = entry.text, 0
        findings: tuple[Finding, ...] = ()
        while proof := self._find_broken_proof(module, source, offset):
            # The journal's key has this path, so each row resumes only its own searches.
            target = Target(Path(entry.location).absolute(), entry.location, source, trusted=False)
            finding = self._repair_proof(SourceFile(module, target, True, True), proof)
            findings += (finding,)
            if finding.proof is None:
                status = _ROW_STATUSES.get(finding.status, "unmended")
                return create_result(status, finding.explanation, findings)
            repaired_prefix = source[: proof.span.start] + finding.proof.encode()
            source, offset = repaired_prefix + source[proof.span.end :], len(repaired_prefix)
        if not (audit_results := self._pool.audit_file(module, source)):
            return create_result("rejected", "It holds no theorem or example")
        for result in audit_results:
            if not result.verdict.accepted:
                explanation = f"The final check refuses line {result.line}: {result.verdict.cause}"
                return create_result("unmended", explanation, findings)
        if entry.statement and (
            refusal := find_statement_refusal(self._pool, module, entry.statement, source)
        ):
            return create_result("rejected", f"It does not prove its statement: {refusal}")
        if not findings:
            return create_result("valid", "The attempt needs no repair.", text=source.decode())
        explanation = " ".join(finding.explanation for finding in findings)
        return create_result("repaired", explanation, findings, source.decode())

    def _find_broken_proof(self, module: Module, source: bytes, offset: int) -> Proof | None:
        """Return the first command from `offset` on that has an error or its own `sorry`."""
        proofs = self._pool.proofs(module, source=source, include_non_theorems=True)
        broken = next((p for p in proofs if p.span.start >= offset and not p.compiles), None)
        search_span = Span(offset, broken.span.start if broken else len(source))
        return find_claim_with_sorry(self._pool, module, source, search_span) or broken

    def _repair_proof(self, source_file: SourceFile, proof: Proof) -> Finding:
        module, source = source_file.module, source_file.target.data
        finding = describe_broken_proof(self._pool, source_file, proof)
        if finding.status is Outcome.OUTSIDE:
            return finding
        # Unlike in a library, a `sorry` in an attempt is a gap to close.
        explanation = ""
        edited = proof.text if proof.kind == "definition" else replace_sorries_with_done(proof)
        if edited != proof.text:
            explanation, (start, end) = "Each `sorry` was first replaced with `done`. ", proof.span
            source = source[:start] + edited.encode() + source[end:]
            proof = self._pool.proofs(
                module, source=source, include_non_theorems=True, through_offset=start
            )[-1]
        prefix_digest = digest_bytes(source[: proof.span.start])
        context = digest_values(module.context, get_worker_version(), prefix_digest)
        request = SearchRequest(source_file, source, proof, (), context, True, 0)
        result, is_resumed = self._searcher.find_repair(request)
        if result is None:
            return replace(finding, status=Outcome.BLOCKED, explanation=_TIME_LIMIT_EXPLANATION)
        text = result.text
        stuck = None if text else result.stuck or next(iter(proof.errors), None)
        return replace(
            finding,
            status=Outcome.REPAIRED if text else Outcome.UNREPAIRED,
            explanation=explanation + result.explanation,
            goal=stuck.goal if stuck else "",
            proof=text,
            seconds=result.seconds,
            uses_automation=text is not None and is_automation_fallback(proof.text, text),
            resumed=is_resumed,
        )


def describe_broken_proof(pool: LeanPool, source_file: SourceFile, proof: Proof) -> Finding:
    """Return the finding of `proof` before any search. It is `OUTSIDE` if no repair can exist."""
    source, display_path = source_file.target.data, source_file.target.display_path
    line = source.count(b"\n", 0, proof.span.start) + 1
    if not proof.errors:
        return Finding(display_path, proof.name or None, Outcome.UNREPAIRED, "", line)
    broken_proof = BrokenProof(proof.span, line, proof)
    commands = pool.list_commands(source_file.module, source=source)
    [command] = [item for item in commands if item.span.start == proof.span.start]
    Triage(pool, source_file, source, True).classify_command(broken_proof, command, [])
    return broken_proof.to_finding(display_path, (), is_checked=True)
