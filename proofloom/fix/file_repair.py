"""Repair the proofs of one file whose imports are built."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from proofloom.core.hashing import digest_values
from proofloom.core.thread_pool import NestedThreadPool
from proofloom.fix.broken_proof import BrokenProof
from proofloom.fix.command_lookup import find_command_keyword
from proofloom.fix.edited_source import EditedSource
from proofloom.fix.existing_sorry import insert_placeholders, restore_sorries
from proofloom.fix.file_state import FileRepairState
from proofloom.fix.line_wrapping import wrap_lengthened_lines
from proofloom.fix.proof_search import ProofSearcher, RepairReviser, SearchRequest
from proofloom.fix.records import Outcome
from proofloom.fix.stubs import ALLOW_SORRY_PREFIX, IGNORE_ERRORS_PREFIX
from proofloom.fix.triage import Triage
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.records import Command, Proof, Span
from proofloom.lean_env.syntax import find_statement_end
from proofloom.lean_env.worker_slot import END_OF_FILE
from proofloom.repair.search.mend import check_repair
from proofloom.repair.search.records import RepairResult

logger = logging.getLogger(__name__)

ELABORATION_STEP_COUNT = 32
#: The commands whose values no later proof can depend on.
_CLAIM_KEYWORDS = ("theorem", "lemma", "example")
_STUB_PREFIX = re.compile("|".join(map(re.escape, (ALLOW_SORRY_PREFIX, IGNORE_ERRORS_PREFIX))))


class FileRepairer:
    def __init__(
        self,
        pool: LeanPool,
        thread_pool: NestedThreadPool,
        searcher: ProofSearcher,
        state: FileRepairState,
        imports_hash: str,
    ) -> None:
        self._pool = pool
        self._thread_pool = thread_pool
        self._searcher = searcher
        self._state = state
        self._imports_hash = imports_hash
        imported = [
            broken_proof
            for other in state.list_transitive_imports()
            for broken_proof in other.list_broken_proofs()
            if broken_proof.repaired_text is None
        ]
        self._imported_stubs = {broken_proof.proof.name for broken_proof in imported}
        self._imported_invalid = state.list_missing_imports() + [
            invalid
            for item in imported
            if (invalid := item.invalid_command) and invalid.is_exported
        ]

    def repair_proofs(self) -> None:
        """Add every failing command of the file to the state, each with its final status.

        The first pass stops at the first error, so that a file with one error is elaborated once.
        After a complete pass, another follows only if it can change a status.
        """
        module, through_offset = self._state.source_file.module, self._find_first_error()
        while True:
            edited, is_complete = self._state.edited_source, through_offset == END_OF_FILE
            proofs = self._pool.proofs(
                module,
                source=edited.data,
                include_non_theorems=bool(self._searcher.options.seconds),
                through_offset=through_offset,
            )
            commands = self._pool.list_commands(
                module, source=edited.data, through_offset=through_offset
            )
            through_offset = END_OF_FILE
            if not (pending := self._collect_pending_proofs(edited, proofs)):
                if is_complete:
                    return
                continue
            batch = self._classify_proofs(pending, edited.data, commands)
            searchable = [broken_proof for broken_proof in batch if broken_proof.status is None]
            stubs = self._imported_stubs | {proof.name for proof in proofs if not proof.compiles}
            contexts = _hash_contexts(self._imports_hash, edited.data, commands)
            requests = [
                SearchRequest(
                    self._state.source_file,
                    edited.data,
                    broken_proof.proof,
                    stubs - {""},
                    contexts[broken_proof.proof.span.start],
                    is_final=broken_proof.was_attempted or broken_proof is searchable[0],
                    spent_seconds=broken_proof.seconds,
                )
                for broken_proof in searchable
            ]
            self._thread_pool.map_nested(
                partial(_search_for_repair, self._pool, self._searcher),
                list(zip(searchable, requests, strict=True)),
            )
            is_settled = all(item.status for item in pending)
            if is_complete and is_settled and not _can_break_later_commands(batch[-1]):
                return

    def _find_first_error(self) -> int:
        """Elaborate the file in steps, and return the offset of its first failing command."""
        module, data = self._state.source_file.module, self._state.scratch_data
        for step in range(1, ELABORATION_STEP_COUNT + 1):
            offset = len(data) * step // ELABORATION_STEP_COUNT
            for command in self._pool.list_commands(module, source=data, through_offset=offset):
                if command.declared_names or command.dependencies:
                    return command.span.start
        return END_OF_FILE

    def _collect_pending_proofs(
        self, edited: EditedSource, proofs: Sequence[Proof]
    ) -> list[BrokenProof]:
        """Return the broken proofs without a status, dropping those that now compile.

        An earlier repair or stub can make a later proof compile.
        """
        previous, pending = self._state.broken_by_offset, []
        current = {start: item for start, item in previous.items() if item.status}
        for proof in proofs:
            start = edited.get_original_offset(proof.span.start)
            if proof.errors and start not in current:
                span = Span(start, start + proof.span.end - proof.span.start)
                current[start] = previous.get(start) or BrokenProof(
                    span, edited.get_original_line(proof.span.start), proof
                )
                current[start].proof = proof
                pending.append(current[start])
        self._state.broken_by_offset = current
        return pending

    def _classify_proofs(
        self, pending: Sequence[BrokenProof], source: bytes, commands: Sequence[Command]
    ) -> Sequence[BrokenProof]:
        """Classify and return `pending` up to the first whose repair or stub affects the rest."""
        searches_proofs = bool(self._searcher.options.seconds)
        triage = Triage(self._pool, self._state.source_file, source, searches_proofs)
        commands_by_offset = {command.span.start: command for command in commands}
        for index, broken_proof in enumerate(pending):
            if not broken_proof.was_attempted:
                invalid_commands = [
                    other.invalid_command
                    for other in self._state.list_broken_proofs()
                    if other.invalid_command and other.span < broken_proof.span
                ]
                command = commands_by_offset[broken_proof.proof.span.start]
                triage.classify_command(
                    broken_proof, command, [*self._imported_invalid, *invalid_commands]
                )
            if _can_break_later_commands(broken_proof) or _can_fix_later_commands(broken_proof):
                return pending[: index + 1]
        return pending


def _can_break_later_commands(broken_proof: BrokenProof) -> bool:
    return broken_proof.stub_text == "" or broken_proof.proposal is not None


def _can_fix_later_commands(broken_proof: BrokenProof) -> bool:
    proof = broken_proof.proof
    if (broken_proof.stub_text or "").startswith(IGNORE_ERRORS_PREFIX):
        return False
    return not proof.declared or (
        proof.kind != "theorem" and find_command_keyword(proof.text) not in _CLAIM_KEYWORDS
    )


def _hash_contexts(imports_hash: str, source: bytes, commands: Sequence[Command]) -> dict[int, str]:
    """Return, by the offset of each of `commands`, a hash of what precedes it.

    Proofs and stubs are left out, so that a hash is the same before and after they are edited.
    """
    contexts, context = {}, imports_hash
    for command in commands:
        contexts[command.span.start] = context
        text = _STUB_PREFIX.sub("", source[command.span.start : command.span.end].decode())
        if find_command_keyword(text) in _CLAIM_KEYWORDS:
            text = text[: find_statement_end(text)]
        context = digest_values(context, text.split())
    return contexts


def _select_version(
    pool: LeanPool, request: SearchRequest, text: str, versions: Iterable[str]
) -> str:
    """Return the first other of `versions` that Lean accepts as the repair, or else `text`."""
    module, proof = request.source_file.module, request.proof
    accepted = (
        version
        for version in versions
        if version != text
        and check_repair(pool, module, proof, version, request.source, request.stubs) is not None
    )
    return next(accepted, text)


def _revise_repair(
    pool: LeanPool, request: SearchRequest, result: RepairResult, revise: RepairReviser
) -> RepairResult:
    """Return `result` without the warnings that `revise` removes, and with long lines wrapped."""
    if (text := result.text) is None:
        return result
    warnings, sentences = [], [result.explanation]
    for warning in result.warnings:
        if (revised := _select_version(pool, request, text, revise(text, warning))) == text:
            warnings.append(warning)
        else:
            text = revised
            sentences.append(f"Also followed the warning: {warning.splitlines()[0]}.")
    text = _select_version(pool, request, text, [wrap_lengthened_lines(request.proof.text, text)])
    explanation = " ".join(dict.fromkeys(sentences))
    return replace(result, text=text, explanation=explanation, warnings=tuple(warnings))


def _search_for_repair(
    pool: LeanPool, searcher: ProofSearcher, job: tuple[BrokenProof, SearchRequest]
) -> None:
    broken_proof, request = job
    if broken_proof.has_explicit_sorry:
        if not (request_with_placeholders := insert_placeholders(pool, request)):
            broken_proof.mark_unrepaired("Its error is that it contains `sorry`.")
            return
        request = request_with_placeholders
    if reference_text := broken_proof.reference_text:
        start, end = request.proof.span
        source = request.source[:start] + reference_text.encode() + request.source[end:]
        request = request._replace(source=source)
    result, is_resumed = searcher.find_repair(request)
    if result is None:
        broken_proof.mark_unrepaired("The time limit ended before its search.", Outcome.BLOCKED)
        broken_proof.is_postponed = searcher.is_postponing
        return
    broken_proof.is_resumed = is_resumed and not broken_proof.seconds
    result = _revise_repair(pool, request, result, searcher.options.revise_repair)
    if broken_proof.has_explicit_sorry:
        result = restore_sorries(result, broken_proof.proof.text)
    broken_proof.result = result
    broken_proof.seconds += result.seconds
    if result.text is not None:
        broken_proof.repaired_text = result.text
        broken_proof.explanation = result.explanation
        broken_proof.status = Outcome.REPAIRED
    elif request.is_final:
        broken_proof.mark_unrepaired(result.explanation)
    else:
        return
    location = f"{request.source_file.target.display_path}:{broken_proof.error_line}"
    outcome = "repaired" if result.repaired else "not repaired"
    duration = "in an earlier run" if broken_proof.is_resumed else f"{broken_proof.seconds:.1f} s"
    logger.info(f"{location}: {broken_proof.proof.name}: {outcome} ({duration})")
