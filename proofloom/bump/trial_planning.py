"""Choose the candidate edits that the next round of a file's migration compiles."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from proofloom.bump.claims import ClaimChecker
from proofloom.bump.command_state import CommandState, Trial
from proofloom.bump.deprecations import parse_deprecated_name
from proofloom.bump.migrations import RULES, SUCCESSOR_RULES
from proofloom.bump.migrations.candidates import (
    CommandDiagnostic,
    KnowledgeBase,
    MigrationCandidate,
    Rule,
    RuleContext,
)
from proofloom.bump.migrations.declarations import (
    delete_confirmed_duplicate,
    find_dependency,
    name_parent_projections,
)
from proofloom.bump.traced_diagnostics import iter_traced_diagnostics
from proofloom.fix.commands import PROOF_KEYWORDS, Command


def list_duplicate_definitions(states: Sequence[CommandState]) -> list[Command]:
    commands = (state.applied_command for state in states if state.is_duplicate)
    return [command for command in commands if command.keyword not in PROOF_KEYWORDS]


def _postpone_workarounds(trials: Iterable[Trial]) -> Iterator[Trial]:
    """Yield `trials` without the workarounds that an earlier trial may make needless."""
    may_repair_context = False
    for trial in trials:
        if not trial.candidates[0].is_workaround:
            is_repair = bool(trial.state.errors) and trial.preserves_meaning
            may_repair_context |= is_repair and trial.affects_other_commands
            yield trial
        elif not may_repair_context:
            yield trial


@dataclass(frozen=True)
class TrialPlanner:
    """Plans at most one trial per command. It changes no state, and queues claims in `claims`."""

    states: Sequence[CommandState]
    knowledge: KnowledgeBase
    claims: ClaimChecker
    line_ending: str
    has_missing_imports: bool
    allows_auto_bound: bool

    def plan_trials(self) -> list[Trial]:
        """Plan the replacement of a deprecated type first, because dot notation then follows it."""
        rules = SUCCESSOR_RULES if self.has_missing_imports else RULES
        messages = (item.message for state in self.states for item in state.diagnostics)
        deprecated_names = set(filter(None, map(parse_deprecated_name, messages)))
        trials = self._plan_round(rules, deprecated_names)
        trials = trials or (self._plan_round(rules, ()) if deprecated_names else [])
        if self.has_missing_imports or any(trial.preserves_meaning for trial in trials):
            return trials
        return self.plan_traced_trial(self.states) or trials

    def plan_traced_trial(self, editable: Collection[CommandState]) -> list[Trial]:
        """Plan at most one edit of a command in `editable` that makes a later command fail."""
        return list(islice(self._iter_traced_trials(editable), 1))

    def plan_deletions(self) -> list[Trial]:
        """Plan only the deletion of declarations that are upstream too."""
        return self._plan_round((delete_confirmed_duplicate,), ())

    def _iter_candidates(
        self,
        state: CommandState,
        diagnostic: CommandDiagnostic,
        rules: Sequence[Rule],
        is_follow_on: bool,
    ) -> Iterator[MigrationCandidate]:
        errors = state.errors
        context = RuleContext(
            state.command,
            diagnostic,
            self.knowledge,
            self.claims,
            is_first_error=errors[:1] == [diagnostic] and not is_follow_on,
            has_errors=bool(errors),
            allows_auto_bound=self.allows_auto_bound,
            duplicate_definitions=list_duplicate_definitions(
                self.states[: self.states.index(state)] if state.is_duplicate else []
            ),
            has_rejected_candidates=bool(state.rejected),
        )
        for rule in rules:
            for candidate in rule(context):
                edits = (
                    edit._replace(new=re.sub(r"\r?\n", self.line_ending, edit.new))
                    for edit in (*candidate.edits, *name_parent_projections(context, candidate))
                )
                converted = candidate._replace(edits=tuple(edits))
                # A warning does not justify a proposal: the file compiles without one.
                is_useful = converted.preserves_meaning or diagnostic.is_error
                key = state.get_candidate_key(diagnostic, converted)
                if is_useful and key not in state.rejected:
                    yield converted

    def _plan_trial(
        self,
        state: CommandState,
        rules: Sequence[Rule],
        is_follow_on: bool,
        deferred_types: Collection[str],
    ) -> Trial | None:
        """Return the best untried candidates for the diagnostics of `state`.

        A deprecated name in the namespace of one of `deferred_types` gets none.
        """

        def get_rank(candidate: MigrationCandidate) -> tuple[bool, bool, bool]:
            return candidate.is_workaround, not candidate.preserves_meaning, candidate.must_compile

        items = [
            (diagnostic, min(candidates, key=get_rank))
            for diagnostic in state.diagnostics
            if (parse_deprecated_name(diagnostic.message) or "").rpartition(".")[0]
            not in deferred_types
            and (candidates := list(self._iter_candidates(state, diagnostic, rules, is_follow_on)))
        ]
        if not items:
            return None
        best_rank = min(get_rank(candidate) for _, candidate in items)
        selected: list[tuple[CommandDiagnostic, MigrationCandidate]] = []
        for diagnostic, candidate in items:
            edits = Trial(state, selected).edits
            overlaps = any(a.overlaps(b) or a == b for a in candidate.edits for b in edits)
            if get_rank(candidate) == best_rank and not overlaps:
                selected.append((diagnostic, candidate))
        return Trial(state, selected[: 1 if selected[0][1].must_compile else state.batch_size])

    def _iter_traced_trials(self, editable: Collection[CommandState]) -> Iterator[Trial]:
        for state, diagnostic, rules, use in iter_traced_diagnostics(self.states):
            if state not in editable:
                continue
            for candidate in self._iter_candidates(state, diagnostic, rules, is_follow_on=False):
                if candidate.preserves_meaning:
                    yield Trial(state, [(diagnostic, candidate._replace(must_compile=False))], use)

    def _plan_round(self, rules: Sequence[Rule], deferred_types: Collection[str]) -> list[Trial]:
        trials, failing_names = [], list[str]()
        undecided_duplicates: list[Command] = []
        first_declarations: dict[str, CommandState] = {}
        for state in self.states:
            name = state.command.name
            # A name that the file itself declares twice is not upstream.
            is_repeated = name and first_declarations.setdefault(name, state) is not state
            if is_repeated and state.is_duplicate:
                continue
            # The deletion of a duplicate waits for that of the definitions that it may depend on.
            if state.is_duplicate and find_dependency(state.command, undecided_duplicates):
                undecided_duplicates += list_duplicate_definitions([state])
            elif state.diagnostics:
                is_follow_on = any(map(state.command.mentions, failing_names))
                trial = self._plan_trial(state, rules, is_follow_on, deferred_types)
                trials.append(trial)
                undecided_duplicates += list_duplicate_definitions([state] if trial else [])
            if state.errors and name and not state.is_proof:
                failing_names.append(name)
        return list(_postpone_workarounds(filter(None, trials)))
