"""Best-first search over edits. A failing edit that makes progress becomes a new branch."""

import logging
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from heapq import heappop, heappush
from itertools import count
from math import log2

from proofloom.core.errors import LeanRequestError
from proofloom.lean_env.analysis import FailureAnalysis, TrialResult
from proofloom.lean_env.proof_session import TrialRequest
from proofloom.repair.search.attempts import (
    SEARCH_TACTIC_HEARTBEATS,
    AttemptIterator,
    DeferredAttempts,
    EditAttempt,
)
from proofloom.repair.search.branches import (
    Branch,
    QueuedAttempt,
    Repair,
    SearchStep,
    get_edit_key,
)
from proofloom.repair.search.evaluator import CandidateEvaluator
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.lexing import WORD
from proofloom.repair.search.move_ranking import AttemptOutcome, MoveRanker, extract_features
from proofloom.repair.search.moves import MOVES, SYNTAX_MOVES, Move
from proofloom.repair.search.moves.name_swaps import get_unknown_name
from proofloom.repair.search.progress import (
    CLOSED_GOAL_COST,
    compute_branch_cost,
    has_closed_goal,
)
from proofloom.repair.search.retries import RetryPolicy
from proofloom.repair.search.single_attempts import apply_attempt, list_applied_edits

logger = logging.getLogger(__name__)

MIN_BATCH_SIZE, BATCH_SIZE = 2, 24
#: The worker returns a partial batch after this much work, so that its results can reorder the
#: queue.
BATCH_HEARTBEATS = 1200
#: Suggestion tactics such as `exact?` are skipped if less time than this remains.
MIN_SUGGESTION_SECONDS = 20
#: The reward of a trial that closes a goal but leads to no repair.
CLOSED_GOAL_REWARD = 0.25
#: One cause often breaks several steps of a proof. An edit whose branch costs less than the first
#: value therefore gets the second as a priority bonus at later errors.
MAX_EFFECTIVE_EDIT_COST, REPEATED_EDIT_BONUS = 1, 2
_SUGGESTION = re.compile(r"\[apply\] (.*(?:\n {4,}.*)*)|Try this: (\S.*)")


class BestFirstSearch:
    def __init__(
        self, evaluator: CandidateEvaluator, root: FailureContext, ranker: MoveRanker
    ) -> None:
        self._evaluator = evaluator
        self._ranker = ranker
        self._trials: list[tuple[QueuedAttempt, TrialResult]] = []
        self._queue: list[tuple[float, int, QueuedAttempt | Callable[[], None]]] = []
        self._immediate_retries: deque[tuple[float, QueuedAttempt]] = deque()
        self._sequence_numbers = count()
        self._tried_heartbeats = {root.text: 10**9}
        self._visited_states = {_get_state_key(root.text, root.analysis.trial)}
        self._retry_policy = RetryPolicy(evaluator.budget, root)
        self.best_branch = Branch(root, 0)
        self.candidate_filter: Callable[[str], bool] = lambda text: True
        """A predicate on candidate texts. The search skips those for which it returns false."""
        self.unknown_names: set[str] = set()
        """The names that Lean reported as unknown in any branch."""
        self._expand_branch(self.best_branch)

    def _push_item(self, cost: float, item: QueuedAttempt | Callable[[], None]) -> None:
        heappush(self._queue, (cost, next(self._sequence_numbers), item))

    def _expand_branch(self, branch: Branch) -> None:
        self.unknown_names.update(filter(None, [get_unknown_name(branch.context)]))
        if branch.context.analysis.editable_range:
            moves = SYNTAX_MOVES if branch.context.error_class == "syntax" else MOVES
            for label, move in moves.items():
                self._enqueue_attempts(branch, label, move(branch.context))

    def _enqueue_attempts(
        self, branch: Branch, move: str, attempts: Iterable[EditAttempt | DeferredAttempts]
    ) -> None:
        for attempt in _iter_attempts_until_error(move, attempts):
            if not isinstance(attempt, DeferredAttempts) and not attempt.edits:
                continue
            correction = self._ranker.compute_correction(branch.context, move, attempt)
            cost = branch.cost + attempt.cost + correction
            if isinstance(attempt, DeferredAttempts):
                self._push_item(cost, self._defer_attempts(branch, move, attempt))
                continue
            step = SearchStep(move, attempt)
            is_repeated = get_edit_key(branch.context.text, step) in branch.effective_edits
            self._push_item(cost - REPEATED_EDIT_BONUS * is_repeated, QueuedAttempt(branch, step))

    def _defer_attempts(
        self, branch: Branch, move: str, deferred: DeferredAttempts
    ) -> Callable[[], None]:
        return lambda: self._enqueue_attempts(branch, move, deferred.generate())

    def add_external_branch(
        self, text: str, analysis: FailureAnalysis, steps: tuple[SearchStep, ...], bonus: float
    ) -> None:
        """Expand `text`, a failing candidate from outside the queue, `bonus` ahead of the queue."""
        child_context = replace(self.best_branch.context, text=text, analysis=analysis)
        self._visited_states.add(_get_state_key(text, analysis.trial))
        self._expand_branch(Branch(child_context, self._get_lowest_cost() - bonus, steps))

    def add_move(self, context: FailureContext, label: str, move: Move, bonus: float) -> None:
        """Queue the attempts of `move` on `context`, from `bonus` ahead of the queue."""
        branch = Branch(context, self._get_lowest_cost() - bonus)
        self._enqueue_attempts(branch, label, [DeferredAttempts(0, partial(move, context))])

    def _get_lowest_cost(self) -> float:
        return self._queue[0][0] if self._queue else 0

    def find_next_repair(self, should_stop: Callable[[], bool]) -> Repair | None:
        """Return the next repair, or None if the queue empties or `should_stop` returns true."""
        while self._immediate_retries or (self._queue and not should_stop()):
            try:
                batch = list(self._pop_batch())
            except LeanRequestError:
                continue
            if batch and (repair := self._evaluate_batch(batch)):
                return repair
        return None

    def iter_outcomes(self, repairs: Iterable[Repair]) -> Iterator[AttemptOutcome]:
        """Yield each trial so far, with a reward if it led to one of `repairs` or closed a goal."""
        rewarded_edits = {id(step.attempt.edits) for repair in repairs for step in repair.steps}
        for (branch, (move, attempt), *_), trial in self._trials:
            reward = float(id(attempt.edits) in rewarded_edits)
            if trial.kind in ("timeout", "syntax", "refused"):
                reward *= trial.kind == "syntax"
            elif not reward:
                edits = list_applied_edits(branch.context, attempt)
                reward = CLOSED_GOAL_REWARD * has_closed_goal(branch.context, edits, trial)
            features = extract_features(branch.context, move, attempt)
            yield AttemptOutcome(features, attempt.cost, trial.spent_heartbeats, reward)

    @property
    def is_exhausted(self) -> bool:
        return not self._queue

    def _pop_batch(self) -> Iterator[tuple[float, QueuedAttempt, TrialRequest]]:
        """Pop and yield an immediate retry, or else a batch of the lowest-cost attempts."""
        if self._immediate_retries:
            cost, queued = self._immediate_retries.popleft()
            if not self._evaluator.budget.is_spent and (request := self._build_request(queued)):
                yield cost, queued, request
            return
        batch_size = 0.0
        while self._queue and batch_size < BATCH_SIZE:
            item = self._queue[0][2]
            if batch_size and (not isinstance(item, QueuedAttempt) or item.is_isolated):
                return
            cost = heappop(self._queue)[0]
            if not isinstance(item, QueuedAttempt):
                item()
                return
            penalty = self._compute_penalty(item)
            if penalty > item.penalty:
                self._push_item(cost + penalty - item.penalty, item._replace(penalty=penalty))
            elif not (request := self._build_request(item)):
                continue
            elif trial := self._evaluator.failed_trials.get(request.text):
                self._handle_failed_attempt(cost, item, request.text, trial)
            else:
                yield cost, item, request
                # The first attempts of a branch often make progress, which reorders the queue.
                max_count = 1 if item.is_isolated else MIN_BATCH_SIZE + item.branch.trial_count
                batch_size += max(BATCH_SIZE / max_count, 1)

    def _compute_penalty(self, queued: QueuedAttempt) -> float:
        """Return the branch's penalty, plus one for a tactic that has timed out in any branch."""
        if not queued.is_penalized:
            return 0
        attempt, timeouts = queued.step.attempt, self._evaluator.timeout_heartbeats
        wasted = max((timeouts[word] for word in WORD.findall(attempt.edits[0].new)), default=0)
        return queued.branch.compute_penalty(attempt) + log2(
            1 + wasted // (2 * SEARCH_TACTIC_HEARTBEATS)
        )

    def _build_request(self, queued: QueuedAttempt) -> TrialRequest | None:
        context, attempt = queued.branch.context, queued.step.attempt
        can_fix_error = any(context.can_fix_error(edit.start, edit.stop) for edit in attempt.edits)
        if not can_fix_error or not (text := apply_attempt(context, attempt)):
            return None
        heartbeat_limit = context.compute_heartbeat_limit(attempt.heartbeats)
        if context.error_class == "timeout":
            heartbeat_limit = 15 * attempt.heartbeats
        if self._tried_heartbeats.get(text, -1) >= attempt.heartbeats or not self.candidate_filter(
            text
        ):
            return None
        if not self._evaluator.is_allowed(text) or (
            attempt.suggestion_tactic
            and self._evaluator.budget.remaining_seconds < MIN_SUGGESTION_SECONDS
        ):
            return None
        self._tried_heartbeats[text] = attempt.heartbeats
        max_limit = context.compute_heartbeat_limit(
            int(self._evaluator.budget.remaining_heartbeats) + queued.cached_heartbeats
        )
        return TrialRequest(text, min(heartbeat_limit, max_limit + 1))

    def _evaluate_batch(
        self, batch: list[tuple[float, QueuedAttempt, TrialRequest]]
    ) -> Repair | None:
        try:
            trials = self._evaluator.evaluate_candidates(
                [request for _, _, request in batch], BATCH_HEARTBEATS
            )
        except LeanRequestError:
            for cost, queued, request in batch if len(batch) > 1 else ():
                del self._tried_heartbeats[request.text]
                self._push_item(cost + 1, queued._replace(is_isolated=True))
            return None
        for cost, queued, request in batch[len(trials) :]:
            self._tried_heartbeats.pop(request.text, None)
            self._push_item(cost, queued)
        for (cost, queued, request), trial in zip(batch, trials, strict=False):
            queued.branch.record_trial(queued.step.attempt, trial)
            self._trials.append((queued, trial))
            if trial.kind != "accepted":
                self._handle_failed_attempt(cost, queued, request.text, trial)
            elif queued.step.attempt.suggestion_tactic:
                self._enqueue_suggestions(queued, trial)
            else:
                return Repair(request.text, trial, (*queued.branch.steps, queued.step))
        return None

    def _enqueue_suggestions(self, queued: QueuedAttempt, trial: TrialResult) -> None:
        move, attempt = queued.step
        (edit,) = attempt.edits
        for match in _SUGGESTION.finditer("\n".join(trial.suggestions)):
            new = edit.new.replace(
                attempt.suggestion_tactic, " ".join((match[1] or match[2]).split())
            )
            if not re.search(r"\b(?:exact|apply|simp|simp_all|grind|rw|try)\?", new):
                suggested_attempt = attempt._replace(
                    edits=(edit._replace(new=new),), suggestion_tactic=""
                )
                self._push_item(
                    -100, QueuedAttempt(queued.branch, SearchStep(move, suggested_attempt))
                )

    def _handle_failed_attempt(
        self, cost: float, queued: QueuedAttempt, text: str, trial: TrialResult
    ) -> None:
        branch, (_, attempt), *_ = queued
        context = branch.context
        edits = list_applied_edits(context, attempt)
        if attempt.suggestion_tactic:
            return
        if retry := self._retry_policy.handle_failure(queued, text, edits, trial):
            if retry.is_immediate:
                self._immediate_retries.append((cost, retry.attempt))
            else:
                self._push_item(cost + retry.added_cost, retry.attempt)
        if attempt.must_close_goal and not has_closed_goal(context, edits, trial):
            return
        branch_cost = compute_branch_cost(context, edits, attempt.cost, trial)
        if branch_cost is None or (state := _get_state_key(text, trial)) in self._visited_states:
            return
        self._visited_states.add(state)
        branch_cost += 0.6 * log2(1 + branch.child_count) * (branch_cost > CLOSED_GOAL_COST / 2)
        branch.child_count += 1
        self._push_item(
            branch.cost + branch_cost + 1.5,
            lambda: self._create_child_branch(queued, text, branch_cost),
        )

    def _create_child_branch(self, queued: QueuedAttempt, text: str, branch_cost: float) -> None:
        parent = queued.branch
        context = parent.context
        unknown_names = tuple(
            dict.fromkeys(filter(None, (*context.unknown_names, get_unknown_name(context))))
        )
        analysis = self._evaluator.analyze_candidate(text)
        if (
            get_unknown_name(context)
            and context.failing_tactic
            and not queued.step.attempt.edits[0].new
        ):
            context = replace(
                context,
                pruned_tactic_offsets=(
                    *context.pruned_tactic_offsets,
                    context.failing_tactic.start,
                ),
            )
        inserted_texts = context.inserted_texts.union(
            edit.new for edit in queued.step.attempt.edits
        )
        child_context = replace(
            context,
            text=text,
            analysis=analysis,
            unknown_names=unknown_names,
            ancestor_constants=context.goal_constants,
            inserted_texts=inserted_texts,
        )
        effective_edits = parent.effective_edits
        if branch_cost < MAX_EFFECTIVE_EDIT_COST:
            effective_edits |= {get_edit_key(context.text, queued.step)}
        steps = *parent.steps, queued.step
        branch = Branch(child_context, parent.cost + branch_cost, steps, effective_edits)
        if branch_cost > CLOSED_GOAL_COST / 2:
            branch.attempt_counter = parent.attempt_counter
        if (
            analysis.diagnostic
            and branch.cost < self.best_branch.cost + 0.5 * self.best_branch.context.is_malformed
        ):
            self.best_branch = branch
        self._expand_branch(branch)


def _iter_attempts_until_error(
    move: str, attempts: Iterable[EditAttempt | DeferredAttempts]
) -> AttemptIterator:
    """Yield from `attempts`, and log instead of raising a `LookupError` or `ValueError`.

    Libraries define custom syntax, and a move that misparses it must not abort the search.
    """
    try:
        yield from attempts
    except (LookupError, ValueError) as error:
        logger.warning(f"Repair move {move!r} failed to parse the proof: {error!r}")


def _get_state_key(text: str, trial: TrialResult) -> tuple[object, ...]:
    """Return a deduplication key from the failure kind, the goals and the rest of `text`."""
    failure_offset = (
        trial.failing_range.start
        if trial.failing_range and trial.kind != "unsolved"
        else trial.reached_offset
    )
    return trial.kind, trial.goal_hash, text[failure_offset:] if trial.failing_range else text
