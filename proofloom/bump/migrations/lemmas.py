"""Rules for a proof that uses a lemma whose statement now has another name."""

import re
from difflib import get_close_matches

from proofloom.bump.migrations.candidates import Candidates, MigrationCandidate, RuleContext
from proofloom.bump.migrations.names import list_unknown_names
from proofloom.bump.records import MigrationKind
from proofloom.fix.commands import NAME, Command
from proofloom.repair.edits import Edit
from proofloom.repair.search.relevance import exchange_left_and_right

MAX_RESTATED_CANDIDATES = 2
_MISMATCH = re.compile(r"could not unify|ype mismatch|[Dd]id not find")


def replace_swapped_name(context: RuleContext) -> Candidates:
    """Yield the theorems that now have the old statements of those that a broken proof uses."""
    command, swapped = context.command, context.knowledge.successors.swapped
    if not (context.is_first_error and swapped and command.is_in_proof(command.end_offset)):
        return
    edits, evidence = [], dict[str, str]()
    for match in NAME.finditer(command.code, command.value_offset or 0):
        full_names = command.scope.list_full_names(match[0])
        if old := next((name for name in full_names if name in swapped), None):
            new, evidence[old] = swapped[old]
            edits.append(Edit(*match.span(), new))
    if edits:
        explanation = " ".join(evidence.values())
        yield MigrationCandidate(MigrationKind.RENAME, explanation, tuple(edits), True, True)


def _list_suspects(context: RuleContext) -> list[str]:
    """Return the names from a proof's first error to the end of that line."""
    if not (context.is_first_error and context.is_in_proof):
        return []
    line = context.command.code[context.diagnostic.start :].partition("\n")[0]
    return list(dict.fromkeys(NAME.findall(line)))


def _replace_in_proof(command: Command, old: str, new: str) -> tuple[Edit, ...]:
    matches = NAME.finditer(command.code, command.value_offset or 0)
    return tuple(Edit(*match.span(), new) for match in matches if match[0] == old)


def replace_restated_name(context: RuleContext) -> Candidates:
    """Yield the theorems that conclude what a lemma at the error did in the library's history.

    The lemma either has had several conclusions, or is unknown.
    """
    command, knowledge = context.command, context.knowledge
    unknown_names = list_unknown_names(command, context.diagnostic.message)
    for old in (name for name in _list_suspects(context) if "_" in name.strip("_")):
        full_names = command.scope.list_full_names(old)
        is_unknown = any(set(names) & set(full_names) for names in unknown_names)
        versions = knowledge.successors.list_theorem_versions(tuple(full_names))
        for version in versions if is_unknown or versions[1:] else ():
            names = knowledge.sources.list_theorems_concluding(version.conclusion)
            if version.name in names:
                continue
            # Other namespaces have similar names for the same conclusion about other types.
            namespace = version.scope.namespace
            names = [name for name in names if name.rpartition(".")[0] == namespace] or names
            for new in get_close_matches(version.name or old, names, MAX_RESTATED_CANDIDATES, 0):
                explanation = f"`{old}` used to conclude `{version.conclusion}`, as `{new}` does."
                edits = _replace_in_proof(command, old, new)
                yield MigrationCandidate(MigrationKind.RENAME, explanation, edits, True, True)


def replace_mirrored_name(context: RuleContext) -> Candidates:
    """Yield the proof with `left` and `right` exchanged in a lemma on the line of its error."""
    command, message = context.command, context.diagnostic.message
    for old in _list_suspects(context) if _MISMATCH.search(message) else ():
        # Without an underscore it is a projection or a tactic, which the proof search exchanges.
        if "_" not in old or (new := exchange_left_and_right(old)) == old:
            continue
        edits = _replace_in_proof(command, old, new)
        explanation = f"The proof needs `{new}` for `{old}`, whose statement may have changed."
        yield MigrationCandidate(MigrationKind.RENAME, explanation, edits, True, True)
