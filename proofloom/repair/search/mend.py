"""Entry point of the repair search for one broken proof."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from time import monotonic
from typing import Protocol

from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.process import WorkerTerminatedError
from proofloom.lean_env.project import Module
from proofloom.lean_env.proof_session import TrialRequest
from proofloom.lean_env.records import Diagnostic, Proof, Span
from proofloom.lean_env.source import normalize_newlines
from proofloom.repair.search.automation import is_automation_fallback
from proofloom.repair.search.best_first import BestFirstSearch
from proofloom.repair.search.budget import SearchBudget
from proofloom.repair.search.edit_rules import EditRuleIndex
from proofloom.repair.search.evaluator import CandidateEvaluator
from proofloom.repair.search.explanation import describe_failure, explain_repair
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.improvement import find_smaller_repairs, select_repair_without_warnings
from proofloom.repair.search.linting import LintedRepair
from proofloom.repair.search.move_ranking import NO_RANKER, AttemptOutcome, MoveRanker
from proofloom.repair.search.phases import FalseStatementError, find_first_repair
from proofloom.repair.search.queries import LeanQueryCache
from proofloom.repair.search.records import PremiseFinder, Proposer, RepairResult
from proofloom.repair.search.renames import iter_renames


class ProofDeclaration(Protocol):
    """The attributes common to `Proof` and `StoredProof`."""

    @property
    def name(self) -> str: ...
    @property
    def span(self) -> Span: ...
    @property
    def text(self) -> str: ...


def mend(
    pool: LeanPool,
    module: Module,
    proof: ProofDeclaration,
    *,
    source: bytes | None = None,
    text: str | None = None,
    seconds: float = 60,
    conditional: bool = False,
    stubs: Collection[str] = (),
    proposers: Sequence[Proposer] = (),
    renames: Mapping[str, str] | None = None,
    check_warnings: bool = False,
    deadline: float = math.inf,
    move_ranker: MoveRanker = NO_RANKER,
    find_premises: PremiseFinder | None = None,
    edit_rules: EditRuleIndex | None = None,
    on_outcomes: Callable[[Iterable[AttemptOutcome]], object] | None = None,
) -> RepairResult:
    """Search for a small edit of `proof` that the strict verdict accepts.

    If `text` is given, it is the broken declaration to repair, checked at the position of `proof`.
    The budget is the heartbeats of `seconds` on an idle core, from when Lean has reproduced the
    error. The search also stops when `time.monotonic` reaches `deadline`. If
    `conditional` is true or `stubs` is non-empty, the repair may inherit `sorry` through
    declarations that the broken proof already uses. It never references a stub more often than the
    broken proof does. `renames` maps unknown names to the replacements to try first. With
    `check_warnings`, a repair may add no warning of Lean or its linters.

    `move_ranker` corrects the hand-set order of moves, and `edit_rules` adds learned edits.
    `on_outcomes` receives the trials, from which `train_move_ranker` learns.
    """
    original_text = proof.text if text is None else text
    broken_text = normalize_newlines(original_text)
    with pool.open_session(module, proof.span, source=source) as session:
        start_time, budget = monotonic(), SearchBudget(session, seconds, deadline)
        evaluator = CandidateEvaluator(session, broken_text, budget, stubs, conditional)
        try:
            errors = proof.errors if text is None and isinstance(proof, Proof) else ()
            analysis = evaluator.reproduce_failure(broken_text, next(iter(errors), None))
            queries = LeanQueryCache(session, broken_text[: analysis.value_offset])
            root = FailureContext(
                broken_text,
                analysis,
                queries,
                proof.name,
                module.name,
                renames or {},
                find_premises,
                edit_rules,
                session.get_preceding_text(),
            )
            result = _search_for_repair(
                evaluator,
                root,
                proposers,
                check_warnings,
                move_ranker,
                on_outcomes,
            )
        except WorkerTerminatedError as error:
            result = RepairResult(None, f"Lean could not check the proof as it stands: {error}.")
    repaired_text = result.text and _restore_line_endings(original_text, result.text, source)
    return replace(
        result,
        text=repaired_text,
        checked=evaluator.checked_count,
        seconds=monotonic() - start_time,
    )


def check_repair(
    pool: LeanPool,
    module: Module,
    proof: Proof,
    text: str,
    source: bytes,
    stubs: Collection[str],
    expected_warnings: tuple[str, ...] | None = None,
) -> tuple[str, ...] | None:
    """Return the stubs on which `text` rests if it is a repair of `proof`, or else None.

    With `expected_warnings`, a text with any other warnings is no repair.
    """
    text = normalize_newlines(text)
    with pool.open_session(module, proof.span, source=source) as session:
        budget = SearchBudget(session, 0)
        evaluator = CandidateEvaluator(
            session, normalize_newlines(proof.text), budget, stubs, False
        )
        session.timeout = None
        with suppress(WorkerTerminatedError):
            [trial] = session.run_trials([TrialRequest(text)])
            if trial.kind != "accepted" or not evaluator.is_allowed(text):
                return None
            if expected_warnings is None or expected_warnings == tuple(
                warning.message for warning in evaluator.list_warnings(text)
            ):
                return trial.sorry_dependencies
    return None


def _search_for_repair(
    evaluator: CandidateEvaluator,
    root: FailureContext,
    proposers: Sequence[Proposer],
    check_warnings: bool,
    move_ranker: MoveRanker,
    on_outcomes: Callable[[Iterable[AttemptOutcome]], object] | None,
) -> RepairResult:
    text, analysis = root.text, root.analysis
    trial = analysis.trial
    if trial.kind == "accepted":
        return RepairResult(text, "The proof needs no repair.", trial.sorry_dependencies)
    if not analysis.diagnostic:
        return RepairResult(None, f"The proof is refused: {trial.reason}.")
    if not analysis.editable_range:
        return RepairResult(None, "The error lies outside any proof.", stuck=analysis.diagnostic)
    search = BestFirstSearch(evaluator, root, move_ranker)
    try:
        repair = find_first_repair(evaluator, search, root, proposers)
    except FalseStatementError as error:
        return RepairResult(None, str(error), stuck=analysis.diagnostic)
    repairs = find_smaller_repairs(evaluator, search, text, repair) if repair else []
    if on_outcomes:
        on_outcomes(search.iter_outcomes(repairs))
    if not repairs:
        diagnostic = search.best_branch.context.analysis.diagnostic or analysis.diagnostic
        stop_reason = "The moves ran out" if search.is_exhausted else "The time ran out"
        return RepairResult(
            None,
            f"{describe_failure(diagnostic)} {stop_reason} after {evaluator.checked_count} tries.",
            stuck=diagnostic,
        )
    linted = LintedRepair(repairs[-1], (), ())
    if check_warnings:
        with suppress(WorkerTerminatedError):
            linted = select_repair_without_warnings(evaluator, search, root, repairs)
    return _build_result(text, analysis.diagnostic, linted, search.unknown_names)


def _build_result(
    text: str, diagnostic: Diagnostic, linted: LintedRepair, unknown_names: Collection[str]
) -> RepairResult:
    repair = linted.repair
    if linted.added_warnings:
        warning = linted.added_warnings[0].partition("\n")[0]
        explanation = f"The only repairs that were found add a warning: {warning}"
        return RepairResult(None, explanation, stuck=diagnostic, proposal=repair.text)
    uses_automation = is_automation_fallback(text, repair.text)
    return RepairResult(
        repair.text,
        explain_repair(text, diagnostic, repair),
        repair.trial.sorry_dependencies,
        moves=tuple(step.move for step in repair.steps),
        renames=() if uses_automation else tuple(iter_renames(text, repair.text, unknown_names)),
        uses_automation=uses_automation,
        warnings=linted.other_warnings,
    )


def _restore_line_endings(original_text: str, repaired_text: str, source: bytes | None) -> str:
    """Return `repaired_text` with the line endings of `original_text`.

    An inserted line takes the ending of the adjacent original line.
    """
    if "\r" not in original_text and ("\n" in original_text or b"\r\n" not in (source or b"")):
        return repaired_text
    old_lines, new_lines = original_text.split("\n"), repaired_text.split("\n")
    line_endings = ["\r" * line.endswith("\r") for line in old_lines[:-1]] or ["\r"]
    matcher = SequenceMatcher(
        None, normalize_newlines(original_text).split("\n"), new_lines, autojunk=False
    )
    lines = [
        line
        + line_endings[min(old_start + offset, max(old_stop - 1, old_start), len(line_endings) - 1)]
        for _, old_start, old_stop, new_start, new_stop in matcher.get_opcodes()
        for offset, line in enumerate(new_lines[new_start:new_stop])
    ]
    return "\n".join(lines).removesuffix("\r")
