"""The search for a better repair than the first: a smaller one, or one without warnings."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from proofloom.lean_env.process import WorkerTerminatedError
from proofloom.repair.search.automation import is_automation_fallback
from proofloom.repair.search.best_first import BestFirstSearch
from proofloom.repair.search.branches import Repair
from proofloom.repair.search.evaluator import CandidateEvaluator
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.lexing import compute_token_distance
from proofloom.repair.search.linting import LintedRepair, remove_warnings
from proofloom.repair.search.minimization import minimize_repair

#: A repair that keeps the proof's steps may exceed one by automation by this many tokens.
EXTRA_TOKENS = 2
#: The budget for a smaller repair is proportional to the repair's size, up to this many tokens.
MAX_BUDGET_TOKENS = 25
CANDIDATES_PER_TOKEN, SECONDS_PER_TOKEN = 25, 0.2
#: The candidates that are added to that budget if the repair falls back to automation.
CANDIDATES_AFTER_AUTOMATION = 100
#: The most repairs that are tried in search of one that adds no warning.
MAX_LINTED_REPAIRS = 8


def _compute_edit_size(old: str, new: str) -> int:
    """Return the token distance from `old` to `new`, without commas: a list item counts once."""
    return compute_token_distance(old.replace(",", " "), new.replace(",", " "))


def find_smaller_repairs(
    evaluator: CandidateEvaluator, search: BestFirstSearch, text: str, repair: Repair
) -> list[Repair]:
    """Return `repair`, minimised, and then each repair that is preferable to the one before it."""
    repairs = [repair]
    with suppress(WorkerTerminatedError):
        repairs = [repair := minimize_repair(evaluator, text, repair)]
        # Prefer a repair whose every step has a reason over a smaller one without.
        if all(step.attempt.reason for step in repair.steps):
            return repairs
        budget_tokens = min(_compute_edit_size(text, repair.text), MAX_BUDGET_TOKENS)
        max_checked_count = evaluator.checked_count + budget_tokens * CANDIDATES_PER_TOKEN
        reserved_seconds = max(
            evaluator.budget.remaining_seconds - budget_tokens * SECONDS_PER_TOKEN, 0
        )
        if is_automation_fallback(text, repair.text):
            # Automation is often found before Lean has indexed the lemmas, which takes seconds.
            max_checked_count += CANDIDATES_AFTER_AUTOMATION
            reserved_seconds = min(reserved_seconds, evaluator.budget.remaining_seconds * 0.75)
        while _compute_edit_size(text, repair.text) > 1 or (
            is_automation_fallback(text, repair.text)
        ):
            search.candidate_filter = _create_preference_filter(text, repair.text)
            candidate = search.find_next_repair(
                lambda: (
                    evaluator.budget.remaining_seconds <= reserved_seconds
                    or evaluator.checked_count >= max_checked_count
                )
            )
            if not candidate:
                break
            repairs.append(repair := minimize_repair(evaluator, text, candidate))
    return repairs


def _create_preference_filter(text: str, repaired_text: str) -> Callable[[str], bool]:
    """Return a test of whether a repair of `text` is preferable to `repaired_text`.

    One that keeps the proof's steps is preferable to automation, even if it is a little larger.
    """
    size = _compute_edit_size(text, repaired_text)
    uses_automation = is_automation_fallback(text, repaired_text)

    def is_preferable(candidate: str) -> bool:
        candidate_size = _compute_edit_size(text, candidate)
        if candidate_size > size + EXTRA_TOKENS:
            return False
        if is_automation_fallback(text, candidate) != uses_automation:
            return uses_automation
        return candidate_size < 0.7 * size

    return is_preferable


def select_repair_without_warnings(
    evaluator: CandidateEvaluator,
    search: BestFirstSearch,
    root: FailureContext,
    repairs: Sequence[Repair],
) -> LintedRepair:
    """Return the last of `repairs`, or else another repair if only that one adds no warning."""

    max_checked_count = math.inf
    fallback: LintedRepair | None = None

    def iter_repairs() -> Iterator[Repair]:
        yield from reversed(repairs)
        search.candidate_filter = lambda candidate: (
            not fallback or not is_automation_fallback(root.text, candidate)
        )
        while repair := search.find_next_repair(
            lambda: evaluator.budget.is_spent or evaluator.checked_count >= max_checked_count
        ):
            yield minimize_repair(evaluator, root.text, repair)

    results: dict[str, LintedRepair] = {}
    for repair in islice(iter_repairs(), MAX_LINTED_REPAIRS):
        if repair.text in results:
            continue
        linted = remove_warnings(evaluator, root.text, root.analysis.value_offset or 0, repair)
        results[repair.text] = linted
        if linted.added_warnings:
            continue
        if not is_automation_fallback(root.text, linted.repair.text):
            return linted
        if not fallback:
            if is_automation_fallback(root.text, repair.text):
                return linted
            # The cleanup reduced it to automation, as from `simpa using h` to `simp`.
            fallback = linted
            max_checked_count = evaluator.checked_count + CANDIDATES_AFTER_AUTOMATION
    return fallback or results[repairs[-1].text]
