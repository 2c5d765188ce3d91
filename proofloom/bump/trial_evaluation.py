"""Compile the trials of one round, and accept or reject each by its diagnostics."""

from collections.abc import Collection, Iterable, Sequence
from itertools import dropwhile
from typing import NamedTuple

from proofloom.bump.command_state import CommandState, Trial
from proofloom.bump.migrations.candidates import CommandDiagnostic
from proofloom.bump.partial_compilation import compile_commands
from proofloom.fix.commands import Command
from proofloom.fix.compiler import CompileText


class AcceptedTrial(NamedTuple):
    trial: Trial
    previous: Command
    """The command that the edits of `trial` refer to."""


def refresh_diagnostics(
    states: Sequence[CommandState],
    outdated_states: Iterable[CommandState],
    compile_text: CompileText,
) -> None:
    """Compile `outdated_states` in the context of `states`, and store their diagnostics."""
    texts = {state: state.command.text for state in outdated_states}
    for state, diagnostics in compile_commands(states, texts, compile_text).items():
        state.diagnostics = diagnostics


def _list_states_from(
    states: Sequence[CommandState], selected: Collection[CommandState]
) -> list[CommandState]:
    """Return the first of `selected` in `states`, and every state after it."""
    return list(dropwhile(lambda state: state not in selected, states))


def _find_culprits(
    trials: dict[CommandState, Trial],
    results: dict[CommandState, list[CommandDiagnostic]],
) -> set[CommandState]:
    """Return the commands without errors whose trials broke a later command."""
    culprits: set[CommandState] = set()
    suspects: list[CommandState] = []
    is_ambiguous = False
    for state, diagnostics in results.items():
        has_new_error = not state.errors and any(d.is_error for d in diagnostics)
        if has_new_error and state not in trials:
            mentioned = [s for s in suspects if state.command.mentions(s.command.name or " ")]
            culprits.update(mentioned or ([] if is_ambiguous else suspects))
        if state in trials and trials[state].affects_other_commands:
            # Repairing an error can reveal others, and a failed trial causes its own.
            is_ambiguous |= bool(state.errors) or has_new_error
            suspects += [] if state.errors else [state]
    return culprits


def _reject_trial(trial: Trial) -> None:
    state = trial.state
    if len(trial.items) > 1:
        state.batch_size = len(trial.items) // 2
    else:
        state.rejected.add(state.get_candidate_key(*trial.items[0]))


def _accept_trial(trial: Trial, diagnostics: list[CommandDiagnostic]) -> None:
    state = trial.state
    state.command = trial.build_command(for_compiler=False)
    state.diagnostics = [] if trial.candidates[0].trial_edits else diagnostics
    if trial.preserves_meaning:
        state.applied_text = state.command.text
    else:
        state.proposals += trial.candidates


def evaluate_trials(
    states: Sequence[CommandState], trials: Sequence[Trial], compile_text: CompileText
) -> list[AcceptedTrial]:
    """Compile `trials` together, update `states`, and return the accepted trials in file order."""
    trials_by_state = {trial.state: trial for trial in trials}
    # A trial that must remove every error mostly fails, so later commands wait for its result.
    dependents = _list_states_from(
        states,
        [
            trial.state
            for trial in trials
            if trial.affects_other_commands and not trial.candidates[0].must_compile
        ],
    )
    texts = {state: state.command.text for state in dependents} | {
        trial.state: trial.build_command(for_compiler=True).text for trial in trials
    }
    results = compile_commands(states, texts, compile_text)
    culprits = _find_culprits(trials_by_state, results)
    has_broken_context, outdated_states = False, []
    accepted = []
    for state in filter(texts.__contains__, states):
        diagnostics, trial = results.get(state), trials_by_state.get(state)
        if not trial:
            if diagnostics is not None and not has_broken_context:
                state.diagnostics = diagnostics
            continue
        is_valid = diagnostics is not None and state not in culprits
        is_valid &= not trial.failing_use or trial.failing_use.is_resolved(results)
        if is_valid and trial.is_successful(diagnostics or ()):
            # The diagnostics of a checked conversion are those of another text.
            if trial.is_checked_conversion or (
                trial.affects_other_commands and state not in dependents
            ):
                outdated_states.append(state)
            accepted.append(AcceptedTrial(trial, state.command))
            _accept_trial(trial, diagnostics or [])
            continue
        # After a trial that broke an earlier definition, a failure proves nothing.
        if not has_broken_context:
            _reject_trial(trial)
        has_broken_context |= trial.affects_other_commands and not state.errors
    refresh_diagnostics(states, _list_states_from(states, outdated_states), compile_text)
    return accepted
