"""Copy a short definition or instance that a dependency removed, and that no current one equals."""

import re
from collections.abc import Sequence

from proofloom.bump.instances import build_instance_name
from proofloom.bump.migrations.candidates import KnowledgeBase
from proofloom.bump.removed_definitions import VALUE_KEYWORDS
from proofloom.fix.commands import Command

MAX_COPIED_LINES = 12
#: The compiled code of such a definition does not come from its source text.
_OTHER_IMPLEMENTATION = re.compile(r"\b(?:extern|implemented_by)\b")
_KEPT_MODIFIER = re.compile(r"\b(?:noncomputable|unsafe|partial)\s")


def _is_copyable(old: Command) -> bool:
    is_short = old.text.count("\n", old.keyword_offset, old.end_offset) < MAX_COPIED_LINES
    # A priority precedes the name, which a copy must have.
    has_priority = old.signature.lstrip().startswith("(priority")
    is_portable = not _OTHER_IMPLEMENTATION.search(old.code, 0, old.keyword_offset)
    return is_short and is_portable and not has_priority


def get_copied_name(definition: Command) -> str:
    """Return the full name of `definition`, which may be an anonymous instance."""
    return definition.name or definition.scope.list_full_names(build_instance_name(definition))[0]


def find_copyable_definition(full_names: Sequence[str], knowledge: KnowledgeBase) -> Command | None:
    """Return the last version of one of `full_names`, if it was removed and can be copied."""
    old = knowledge.successors.find_old_definition(full_names)
    if not (old and old.name and old.keyword in VALUE_KEYWORDS):
        return None
    return old if _is_copyable(old) and not knowledge.sources.find_declaration(old.name) else None


def find_copyable_instance(missing: Sequence[str], knowledge: KnowledgeBase) -> Command | None:
    """Return the last version of an instance for `missing`, if it was removed and can be copied."""
    current = {command.conclusion for _, command in knowledge.sources.list_instances(missing)}
    versions = knowledge.successors.iter_old_instances(missing)
    return next((c for c in versions if c.conclusion not in current and _is_copyable(c)), None)


def format_private_copy(definition: Command) -> str:
    """Return `definition` as a command for the root namespace, with no attributes.

    It is private, because Lean cannot import two modules that declare the same public name.
    """
    assert definition.head
    modifiers = "".join(_KEPT_MODIFIER.findall(definition.code, 0, definition.keyword_offset))
    content = definition.text[definition.head.end() : definition.end_offset]
    name = get_copied_name(definition)
    return (
        f"/-- A copy of `{name}`, from before its removal upstream. -/\n"
        f"private {modifiers}{definition.keyword} {name}{content}"
    )
