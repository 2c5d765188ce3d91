"""Find the definitions with no declared result type whose inferred type may have changed.

Such a definition still compiles, so the change causes an error only at a use, or none at all.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from proofloom.bump.claims import ClaimChecker
from proofloom.bump.command_state import assign_diagnostics
from proofloom.bump.imports import build_import_edit
from proofloom.bump.migrations.candidates import CommandDiagnostic, KnowledgeBase, RuleContext
from proofloom.bump.migrations.suspects import iter_suspects
from proofloom.bump.migrations.undeclared import find_changed_version
from proofloom.bump.partial_compilation import skip_proof
from proofloom.bump.traced_diagnostics import has_inferred_type, iter_result_diagnostics
from proofloom.fix.commands import (
    NAME,
    PROOF_KEYWORDS,
    Command,
    get_last_component,
    split_commands,
)
from proofloom.fix.compiler import CompileText

#: The number of importers whose uses are compiled after the declaring file.
MAX_IMPORTERS = 3
#: `#guard_msgs` fails on the unexpected output, and so reports it as an error.
_PRINT_SIGNATURE = "\nset_option pp.notation false in\n#guard_msgs in\n#check _root_.{}\n"


class ChangedResult(NamedTuple):
    definition: Command
    line: int
    old_function: Command
    """An earlier version of a function that `definition` calls."""
    new_function: Command

    @property
    def message(self) -> str:
        return (
            f"`{self.definition.name}` declares no result type, and the result of "
            f"`{self.new_function.name}` changed from `{self.old_function.conclusion}` to "
            f"`{self.new_function.conclusion}`. If it was written before that change, its type has "
            "changed too. Declare its result type."
        )

    @property
    def added_types(self) -> set[str]:
        return _collect_types(self.new_function.conclusion) - _collect_types(
            self.old_function.conclusion
        )


def _collect_types(type_text: str) -> set[str]:
    """Return the last component of each capitalised name in `type_text`."""
    return {name for name in map(get_last_component, NAME.findall(type_text)) if name[0].isupper()}


def _iter_suspected_changes(
    definition: Command, line: int, knowledge: KnowledgeBase, claims: ClaimChecker
) -> Iterator[ChangedResult]:
    """Yield each function in the last lines of `definition` whose result names a new type."""
    for diagnostic in iter_result_diagnostics(definition, ""):
        context = RuleContext(definition, diagnostic, knowledge, claims, True, False, False)
        for _, full_names in iter_suspects(context):
            old = find_changed_version(knowledge, full_names)
            if (
                old
                and old.conclusion
                and (new := knowledge.sources.find_declaration(old.name or ""))
            ):
                change = ChangedResult(definition, line, old, new)
                if change.added_types:
                    yield change


def _collect_result_types(diagnostics: Iterable[CommandDiagnostic]) -> set[str]:
    """Return the types in the result of the signature that `_PRINT_SIGNATURE` reported."""
    outputs = (item.message.partition("+ info: ")[2] for item in diagnostics)
    signature = re.sub(r"\n\+|\.\{.*?\}", "", "".join(outputs))
    return _collect_types(Command(f"def {signature} := _").conclusion)


def list_changed_results(
    text: str, knowledge: KnowledgeBase, compile_text: CompileText
) -> list[ChangedResult]:
    """Return the definitions of `text` whose inferred type has the new result of a function."""
    commands, claims, line = split_commands(text), ClaimChecker(compile_text), 1
    suspects: list[ChangedResult] = []
    for command in commands:
        if has_inferred_type(command):
            keyword_line = line + command.text.count("\n", 0, command.keyword_offset)
            suspects += _iter_suspected_changes(command, keyword_line, knowledge, claims)
        line += command.text.count("\n")
    if not suspects:
        return []
    checks = [_PRINT_SIGNATURE.format(change.definition.name) for change in suspects]
    texts = ["".join(map(skip_proof, commands)), *checks]
    outputs = assign_diagnostics(texts, compile_text("".join(texts)))[1:]
    confirmed = {
        change.definition: change
        for change, output in zip(suspects, outputs, strict=False)
        if change.added_types & _collect_result_types(output)
    }
    return list(confirmed.values())


def _close_scopes(commands: Iterable[Command]) -> str:
    """Return an `end` for each namespace and section that `commands` leave open."""
    names: list[str] = []
    for command in commands:
        line = command.code[command.keyword_offset :].partition("\n")[0]
        parts = "".join(line.split()[1:2]).split(".")
        if command.keyword in ("namespace", "section"):
            names += parts
        elif command.keyword == "end":
            del names[-len(parts) :]
    return "".join(f"\nend {name}" for name in reversed(names)) + "\n"


def build_importer_uses(text: str, names: Iterable[str], importer_texts: Sequence[str]) -> str:
    """Return the part of `importer_texts` that depends on the types of `names`, to follow `text`.

    `importer_texts` are in import order. The result is empty if none has a use.
    """
    affected_names = set(names)

    def list_uses(commands: Sequence[Command]) -> list[Command]:
        uses = []
        for command in commands:
            if any(map(command.mentions, affected_names)):
                uses.append(command)
                affected_names.update([command.name or ""] if has_inferred_type(command) else ())
        return uses

    own_commands, parts = split_commands(text), list[str]()
    list_uses(own_commands)
    for importer_text in importer_texts:
        commands = split_commands(importer_text[build_import_edit(importer_text, "").start :])
        if len(parts) < MAX_IMPORTERS and (uses := list_uses(commands)):
            kept = [
                command
                for command in commands[: commands.index(uses[-1]) + 1]
                if command in uses or command.keyword not in PROOF_KEYWORDS
            ]
            parts.append("".join(command.text for command in kept) + _close_scopes(kept))
    return _close_scopes(own_commands) + "".join(parts) if parts else ""
