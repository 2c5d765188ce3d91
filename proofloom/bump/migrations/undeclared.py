"""Find the current definition that equals an old one, if no deprecation names it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from proofloom.bump.claims import ClaimChecker, claim_exists
from proofloom.bump.deprecations import Deprecation
from proofloom.bump.migrations.candidates import KnowledgeBase, is_equivalent
from proofloom.bump.removed_definitions import (
    TYPE_KEYWORDS,
    VALUE_KEYWORDS,
    claim_has_same_type,
    claim_matches_successor,
    rename_definition,
)
from proofloom.fix.commands import NAME, Command, get_last_component
from proofloom.repair.edits import Edit, apply_edits

#: The names in a longer value are not looked up, because each costs a search of the sources.
MAX_UPDATED_LENGTH = 160
#: A shorter name is most often a variable or a keyword.
MIN_REMOVED_NAME_LENGTH = 6


def find_changed_version(knowledge: KnowledgeBase, full_names: Sequence[str]) -> Command | None:
    """Return the last version of one of `full_names` whose signature is not the current one."""

    def has_changed(version: Command) -> bool:
        current = knowledge.sources.find_declaration(version.name or "")
        return bool(current and current.signature.split() != version.signature.split())

    return knowledge.successors.find_old_version(full_names, has_changed)


def _find_current_spelling(
    knowledge: KnowledgeBase, claims: ClaimChecker, old: Command, name: re.Match[str]
) -> str | None:
    """Return the successor of a redefined type or a removed function that `old` mentions."""
    full_names, component = old.scope.list_full_names(name[0]), get_last_component(name[0])
    if name.start() < (old.value_offset or 0) or old.keyword in TYPE_KEYWORDS:
        is_type = component[0].isupper() and component[1:] and old.name not in full_names
        version = find_changed_version(knowledge, full_names) if is_type else None
        old_type = version if version and version.keyword in TYPE_KEYWORDS else None
        rename = find_equal_definition(
            knowledge, claims, old_type, still_exists=True, updates=False
        )
    else:
        is_suspect = len(component) >= MIN_REMOVED_NAME_LENGTH and old.name not in full_names
        is_removed = is_suspect and not knowledge.sources.list_namesakes(component)
        rename = (
            find_equal_successor(knowledge, claims, full_names, updates=False)
            if is_removed
            else None
        )
    return rename.new_names[0] if rename else None


def update_names(knowledge: KnowledgeBase, claims: ClaimChecker, old: Command) -> Command:
    """Return the old definition `old` with current names, so that it can be elaborated again."""
    start = old.head.end() if old.head else 0
    is_short = old.end_offset - start <= MAX_UPDATED_LENGTH
    names = NAME.finditer(old.code, start, old.end_offset if is_short else old.value_offset or 0)
    spellings = ((name, _find_current_spelling(knowledge, claims, old, name)) for name in names)
    edits = [Edit(*name.span(), spelling) for name, spelling in spellings if spelling]
    return replace(old, text=apply_edits(old.text, edits))


def has_new_type(claims: ClaimChecker, old: Command, name: str) -> bool:
    """Return whether Lean has found that `name` no longer has the type of its version `old`."""
    claim = claim_has_same_type(old, name)
    return not claims.is_confirmed(claim) and claims.is_refuted(claim)


def find_equal_definition(
    knowledge: KnowledgeBase,
    claims: ClaimChecker,
    old: Command | None,
    still_exists: bool,
    updates: bool = True,
) -> Deprecation | None:
    """Return a definition that resembles `old`, and that Lean confirms to equal it.

    `still_exists` tells whether the name of `old` now denotes something else. With `updates`,
    the names in `old` are migrated first.
    """
    if not (old and (old_name := old.name) and old.keyword in (*VALUE_KEYWORDS, *TYPE_KEYWORDS)):
        return None
    is_value = old.keyword in VALUE_KEYWORDS
    # Two unrelated constants often have the same value.
    if is_value and not old.arity:
        return None
    updated = update_names(knowledge, claims, old) if updates else old
    definition = rename_definition(updated) if still_exists else updated
    # Two definitions of one type that are bound to the same C function compute the same values.
    bindings = knowledge.sources.list_native_bindings(old)
    candidates = chain(
        ((name, claim_has_same_type(definition, name)) for name in bindings),
        (
            (name, claim_matches_successor(definition, name))
            for name in knowledge.sources.list_similar_definitions(updated)
            # Two types with the same constructors can have different instances.
            if is_value or not knowledge.successors.were_defined_together(old, name)
        ),
    )
    for name, claim in candidates:
        if not knowledge.has_same_defaults(old, name):
            continue
        if claims.is_confirmed(claim):
            # A signature can be respelled with no change of type, and then it causes no error.
            if still_exists and is_value and not has_new_type(claims, definition, old_name):
                return None
            return Deprecation(old_name, (name,), False, "removed", definition)
        # Each claim costs a run of Lean, so the next one waits for this one's result.
        if not claims.is_refuted(claim):
            break
    return None


def find_equal_successor(
    knowledge: KnowledgeBase, claims: ClaimChecker, full_names: Sequence[str], updates: bool = True
) -> Deprecation | None:
    """Return the successor, with one new name, that equals the removed definition `full_names`."""
    successors = knowledge.successors
    is_defined = successors.find_old_definition(full_names)
    exported = [] if is_defined else successors.list_exported_names(full_names)
    if declared := successors.find_successor(exported or full_names):
        renames = (
            declared._replace(new_names=(name,))
            for name in declared.new_names
            if claims.is_confirmed(claim_exists(name)) and is_equivalent(declared, name, claims)
        )
        rename = next(renames, None)
    else:
        old = successors.find_old_definition(exported or full_names)
        rename = find_equal_definition(knowledge, claims, old, still_exists=False, updates=updates)
    # The successor of an exported name may not be exported, so it is not spelled as a sibling.
    alias = get_last_component(full_names[0])
    return rename._replace(old_name=alias) if rename and exported else rename
