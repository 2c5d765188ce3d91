"""Replace a deprecated name that Lean reports only once the proof before it is repaired."""

from collections.abc import Iterator

from proofloom.bump.deprecations import parse_deprecation_warning
from proofloom.bump.migrations.references import find_reference, iter_respellings
from proofloom.fix.commands import Command, compile_component_pattern
from proofloom.repair.edits import apply_edits


def iter_proofs_with_successor(text: str, warning: str) -> Iterator[str]:
    """Yield the theorem `text` with one use of the name that `warning` deprecates replaced."""
    if not (deprecation := parse_deprecation_warning(warning)):
        return
    command, old = Command(text), deprecation.old_name
    for match in compile_component_pattern(old).finditer(command.code):
        reference = find_reference(command, match.start(), old)
        if reference and command.is_in_proof(match.start()):
            for new in deprecation.new_names:
                edits = iter_respellings(command, reference, old, new, ())
                yield from (apply_edits(text, [edit]) for edit in edits)
