"""Attempts that close an arithmetic goal after up to three preparations of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from proofloom.lean_env.analysis import FailureAnalysis
from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import AttemptIterator, DeferredAttempts, EditAttempt
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.moves.arithmetic import generate_arithmetic_tactics
from proofloom.repair.search.moves.preparations import PREPARATIONS, Preparation
from proofloom.repair.search.printed_goal import parse_goal
from proofloom.repair.search.queries import STOP_TACTIC

MAX_PREPARATION_COUNT = 3
#: Added to the cost of a preparation for each one that precedes it.
STEP_COST = 0.15
#: The heartbeats that the preparations, or the closing tactic, may add to the proof.
PREPARATION_HEARTBEATS = 4000


@dataclass(frozen=True)
class PreparedSite:
    """A position in the proof, and the preparations that precede its closing tactic."""

    context: FailureContext
    build_edit: Callable[[str], Edit]
    cost: float
    visited_goals: set[int]
    """The hashes of the goals for which attempts have been generated."""
    preparations: tuple[Preparation, ...] = ()

    def build_closing_edit(self, *tactics: str) -> Edit:
        steps, has_many_goals = [], False
        for preparation in (*self.preparations, Preparation(tactics, 0)):
            steps += ["all_goals " * has_many_goals + step for step in preparation.steps]
            has_many_goals |= preparation.splits_goal
        return self.build_edit(self._join_steps(steps))

    def _join_steps(self, steps: Sequence[str]) -> str:
        """Return `steps` on separate lines if the site starts a line, and otherwise on one."""
        start, _, new, _ = self.build_edit(STOP_TACTIC)
        prefix = (self.context.text[:start] + new[: new.rfind(STOP_TACTIC)]).rpartition("\n")[2]
        if not prefix.strip(" ·"):
            return ("\n" + " " * len(prefix)).join(steps)
        return "; ".join(f"({step})" if " := by " in step else step for step in steps)


def generate_prepared_attempts(site: PreparedSite, analysis: FailureAnalysis) -> AttemptIterator:
    """Yield attempts at the goal of `analysis`, which the preparations of `site` have reached."""
    goal, queries = parse_goal(analysis), site.context.queries
    if not goal.is_arithmetic or analysis.trial.goal_hash in site.visited_goals:
        return
    site.visited_goals.add(analysis.trial.goal_hash)
    for tactic, cost in generate_arithmetic_tactics(goal, site.context.text):
        if queries.is_tactic_available(tactic):
            yield _build_attempt(site, cost, tactic)
    if len(site.preparations) == MAX_PREPARATION_COUNT:
        return
    for preparation in (item for generate in PREPARATIONS for item in generate(goal)):
        steps = " ".join(preparation.steps)
        if preparation not in site.preparations and queries.is_tactic_available(steps):
            cost = site.cost + preparation.cost + STEP_COST * len(site.preparations)
            child = replace(site, cost=cost, preparations=(*site.preparations, preparation))
            yield DeferredAttempts(cost, partial(_generate_after_preparation, child))


def _build_attempt(site: PreparedSite, cost: float, *tactics: str) -> EditAttempt:
    heartbeats = PREPARATION_HEARTBEATS * (1 + bool(site.preparations))
    edits = (site.build_closing_edit(*tactics),)
    return EditAttempt(site.cost + cost, edits, heartbeats=heartbeats, must_close_goal=True)


def _generate_after_preparation(site: PreparedSite) -> AttemptIterator:
    context, stop_edit = site.context, site.build_closing_edit(f"({STOP_TACTIC})")
    max_heartbeats = context.compute_heartbeat_limit(PREPARATION_HEARTBEATS)
    if analysis := context.queries.analyze_goal(context.text, stop_edit, max_heartbeats):
        yield from generate_prepared_attempts(site, analysis)
    elif context.queries.has_passed_stop(context.text, stop_edit, max_heartbeats):
        yield _build_attempt(replace(site, cost=0), 0)
