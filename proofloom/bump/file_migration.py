"""Migrate one file whose imports are built, in rounds that each compile many candidate edits."""

import re
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain

from proofloom.bump.claims import ClaimChecker
from proofloom.bump.command_state import CommandState, Trial, assign_diagnostics
from proofloom.bump.header_additions import HeaderAddition, iter_copies_to_add, iter_imports_to_add
from proofloom.bump.imports import build_import_edit, get_line_ending, list_imports
from proofloom.bump.long_lines import wrap_commands
from proofloom.bump.migrations.candidates import (
    KnowledgeBase,
)
from proofloom.bump.migrations.linters import UNUSED_ARGUMENT_WARNINGS
from proofloom.bump.missing_imports import MissingName, NameCategory, list_missing_names
from proofloom.bump.records import Migration, MigrationKind, get_changed_lines
from proofloom.bump.trial_evaluation import evaluate_trials, refresh_diagnostics
from proofloom.bump.trial_planning import TrialPlanner, list_duplicate_definitions
from proofloom.fix.commands import Command, split_commands
from proofloom.fix.compiler import CompilerDiagnostic, CompileText
from proofloom.repair.edits import apply_edits

#: Each round compiles one trial per command.
MAX_ROUNDS = 36
#: The number of rounds that may pass without an applied edit.
MAX_FAILED_ROUNDS = 12
_NEEDS_END_POSITION = re.compile(r"\A[Tt]ry .simp|\[apply\] (?!_)")


def _needs_end_positions(state: CommandState) -> bool:
    """Return whether a rule reads the end of a diagnostic of `state` that Lake's log omits."""
    return any(
        _NEEDS_END_POSITION.search(item.message)
        or item.message.startswith(UNUSED_ARGUMENT_WARNINGS)
        or ("ype mismatch" in item.headline and not state.command.is_in_proof(item.start))
        for item in state.diagnostics
        if item.stop is None
    )


class FileMigrator:
    def __init__(
        self,
        file: str,
        text: str,
        compile_text: CompileText,
        knowledge: KnowledgeBase,
        is_built: Callable[[str], bool],
        has_missing_imports: bool,
        allows_auto_bound: bool,
    ) -> None:
        """`is_built` tells whether a module is compiled."""
        self.migrations: list[Migration] = []
        self.renames: dict[str, str] = {}
        """The renames that were applied, by full name."""
        self._file = file
        self._compile_text = compile_text
        self._knowledge = knowledge
        self._is_built = is_built
        self._has_missing_imports = has_missing_imports
        self._claims = ClaimChecker(compile_text, knowledge.confirmed_claims)
        self._line_ending = get_line_ending(text)
        self._searched_names: set[MissingName] = set()
        header_end = build_import_edit(text, "").start
        self._states, line = [], 1
        for command in (Command(text[:header_end]), *split_commands(text[header_end:])):
            self._states.append(CommandState(command, line, command.text))
            line += command.text.count("\n")
        self._planner = TrialPlanner(
            self._states,
            knowledge,
            self._claims,
            self._line_ending,
            has_missing_imports,
            allows_auto_bound,
        )

    def delete_duplicates(self, diagnostics: Sequence[CompilerDiagnostic]) -> str:
        """Return the text without the declarations that Lean confirms to be upstream."""
        self._set_diagnostics(diagnostics)
        for _ in range(MAX_ROUNDS):
            if not (trials := self._planner.plan_deletions()):
                break
            self._run_trials(trials)
        return self._get_text()

    def migrate_text(self, diagnostics: Sequence[CompilerDiagnostic], deadline: float) -> str:
        """Return the migrated text, given the `diagnostics` of the original."""
        originals = [state.applied_text for state in self._states]
        self._set_diagnostics(diagnostics)
        refresh_diagnostics(
            self._states, filter(_needs_end_positions, self._states), self._compile_text
        )
        failed_round_count = 0
        for _ in range(MAX_ROUNDS):
            if time.monotonic() > deadline or failed_round_count == MAX_FAILED_ROUNDS:
                break
            imports, migration_count = list_imports(self._get_text()), len(self.migrations)
            trials = self._claims.compute_with_checks(self._planner.plan_trials, imports)
            # Imports and copies follow the safe edits, because a name can be unknown as a result of
            # another error. A proposal would hide the error that an instance answers.
            if safe_trials := [trial for trial in trials if trial.preserves_meaning]:
                self._run_trials(safe_trials)
            elif not self._provide_missing_names(has_proposals=bool(trials)):
                if not trials:
                    break
                self._run_trials(trials)
            failed_round_count += len(self.migrations) == migration_count
        for state in self._states:
            if state.proposals and not state.errors:
                self._record_proposal(state)
        self._knowledge.remaining_duplicates.extend(list_duplicate_definitions(self._states))
        self.migrations = wrap_commands(
            self._states, originals, self.migrations, self._compile_text
        )
        return "".join(state.applied_text for state in self._states)

    def restore_result_types(self, importer_uses: str, deadline: float) -> str:
        """Return the text with the edits that `importer_uses`, compiled after it, need."""
        own_states, imports = list(self._states), list_imports(self._get_text())
        self._states += (CommandState(c, 0, c.text) for c in split_commands(importer_uses))
        self._set_diagnostics(self._compile_text(self._get_text()))
        plan_trial = partial(self._planner.plan_traced_trial, own_states)
        for _ in range(MAX_FAILED_ROUNDS):
            if time.monotonic() > deadline:
                break
            if not (trials := self._claims.compute_with_checks(plan_trial, imports)):
                break
            self._run_trials(trials)
        return "".join(state.applied_text for state in own_states)

    @property
    def has_errors(self) -> bool:
        return any(state.errors or state.proposals for state in self._states)

    def _get_text(self) -> str:
        return "".join(state.command.text for state in self._states)

    def _set_diagnostics(self, diagnostics: Sequence[CompilerDiagnostic]) -> None:
        texts = [state.command.text for state in self._states]
        for state, assigned in zip(
            self._states, assign_diagnostics(texts, diagnostics), strict=False
        ):
            state.diagnostics = assigned

    def _provide_missing_names(self, has_proposals: bool) -> bool:
        """Import or copy the declarations of unknown names, and return whether any was added.

        If `has_proposals`, only instances are provided: an unknown name may have a successor.
        """
        migration_count = len(self.migrations)
        missing = list_missing_names(self._states) - self._searched_names
        if has_proposals:
            missing = {name for name in missing if name.category is NameCategory.INSTANCE}
        self._searched_names |= missing
        additions = chain(
            iter_imports_to_add(self._states, missing, self._knowledge, self._is_built),
            ()
            if self._has_missing_imports
            else iter_copies_to_add(self._states, missing, self._knowledge, self._claims),
        )
        for addition in additions:
            self._extend_header(addition)
        return len(self.migrations) > migration_count

    def _extend_header(self, addition: HeaderAddition) -> None:
        """Apply `addition` to the header, if it compiles and resolves its missing name."""
        unknown, edit, kind, explanation = addition
        header, original = self._states[0], self._states[0].command
        inserted = re.sub(r"\r?\n", self._line_ending, edit.new)
        previous_diagnostics = [state.diagnostics for state in self._states]
        header.command = Command(apply_edits(original.text, [edit._replace(new=inserted)]))
        diagnostics = self._compile_text(self._get_text())
        self._set_diagnostics(diagnostics)
        last_line = header.command.text.count("\n")
        has_header_error = any(d.is_error and (d.line or 0) <= last_line for d in diagnostics)
        if has_header_error or unknown in list_missing_names(self._states):
            header.command = original
            for state, previous in zip(self._states, previous_diagnostics, strict=True):
                state.diagnostics = previous
            return
        header.applied_text = header.command.text
        if kind is MigrationKind.IMPORT:
            self._claims.clear_results()
        line = original.text.count("\n", 0, edit.start) + 1
        self.migrations.append(
            Migration(self._file, line, None, kind, explanation, "", inserted.strip())
        )

    def _run_trials(self, trials: Sequence[Trial]) -> None:
        for trial, previous in evaluate_trials(self._states, trials, self._compile_text):
            if trial.preserves_meaning:
                self._record_migrations(trial, previous)

    def _record_migrations(self, trial: Trial, previous: Command) -> None:
        for candidate in trial.candidates:
            index, before, after = get_changed_lines(previous.text, candidate.edits)
            line, explanation = trial.state.line + index, candidate.explanation
            self.migrations.append(
                Migration(
                    self._file, line, previous.name, candidate.kind, explanation, before, after
                )
            )
            if candidate.rename:
                old_name, new_name = candidate.rename
                self.renames[old_name] = new_name
                self._knowledge.successors.add_former_name(new_name, old_name)

    def _record_proposal(self, state: CommandState) -> None:
        applied = state.applied_command
        explanations = dict.fromkeys(candidate.explanation for candidate in state.proposals)
        self.migrations.append(
            Migration(
                self._file,
                state.line,
                applied.name,
                state.proposals[0].kind,
                " ".join(explanations),
                applied.text[: applied.end_offset],
                state.command.text[: state.command.end_offset],
                applied=False,
            )
        )
