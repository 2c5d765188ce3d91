"""Rules for whole declarations: duplicates of upstream ones, modifiers and fields."""

import re
from collections.abc import Iterable, Iterator

from proofloom.bump.claims import HEARTBEAT_OPTION
from proofloom.bump.instances import MISSING_INSTANCE, build_instance_name
from proofloom.bump.migrations.candidates import Candidates, MigrationCandidate, RuleContext
from proofloom.bump.migrations.names import UNKNOWN_FIELD
from proofloom.bump.records import MigrationKind
from proofloom.bump.removed_definitions import build_equality_proof
from proofloom.fix.commands import NAME, PROOF_KEYWORDS, Command, get_last_component
from proofloom.fix.error_patterns import DUPLICATE_NAME
from proofloom.lean_env.syntax import NAME_PATTERN, split_signature
from proofloom.repair.edits import Edit, apply_edits

_FIELD = r"(?P<name>\w+) *:= *[^\n,{}]*[^\s,{}]"
#: A field with its separator: on its own line, before a comma, or last in its braces.
_FIELD_PATTERNS = (
    re.compile(r"^ +(?P<name>\w)[^\n{}]*:=[^\n{}]*\n", re.M),
    re.compile(rf"{_FIELD},\s*(?=\w)"),
    re.compile(rf",?\s+{_FIELD}(?=\s*\}})"),
)
_OPTION_DESCRIPTION = "Lean.Option.Decl"
_INSTANCE_HEAD = re.compile(
    r"\b(?:(?:scoped|local)\s+)?instance\b\s*(?:\(priority\s*:=[^()]*\)\s*)?(?=([\w«])?)"
)
_UNARY_INSTANCE_BINDER = re.compile(r"\[([\w.]+) \w+\]")
_UNUSABLE_INSTANCE = re.compile(
    r"that cannot be inferred using typeclass synthesis|should not be an instance as its return"
)
_REPORTED_DECLARATION = re.compile(rf"The declaration `@?({NAME_PATTERN})")
_ADVISED_DERIVING = re.compile(r"Adding the command `(deriving instance [^`\n]+)` may allow")
_PARENT = re.compile(rf"(?:\bextends|,)\s+({NAME_PATTERN})")
_TACTIC_ATTRIBUTE = re.compile(
    r"(?:@\[|,)\s*(?P<attribute>(?:local +|scoped +)?(?P<tactic>simp|grind)\b[^,\]]*)"
)
_TRIAL_SUFFIX = "_before_bump"


def find_dependency(command: Command, definitions: Iterable[Command]) -> Command | None:
    """Return one of `definitions` that may affect what `command` states or defines."""
    content = Command(command.signature) if command.keyword in PROOF_KEYWORDS else command
    # An instance is used without its name.
    matches = (
        item
        for item in definitions
        if item.keyword == "instance"
        or content.mentions(item.name or " ")
        or (command.name or "").startswith(f"{item.name}.")
    )
    return next(matches, None)


def name_parent_projections(context: RuleContext, candidate: MigrationCandidate) -> Iterator[Edit]:
    """Yield the edits that keep the name of each used projection whose parent `candidate` renames.

    Lean names the projection of `extends Substring.Raw` after the last component, as `toRaw`.
    """
    command = context.command
    header = command.code[: command.value_offset]
    clause = re.search(r"\bextends\b", header)
    if not clause or candidate.kind is not MigrationKind.RENAME:
        return
    for parent in _PARENT.finditer(header, clause.start()):
        (start, stop), component = parent.span(1), get_last_component(parent[1])
        edits = [edit for edit in candidate.edits if start <= edit.start <= edit.stop <= stop]
        renamed = apply_edits(header[:stop], edits)[start:]
        is_used = f"to{component}" in context.knowledge.used_projections
        if is_used and get_last_component(renamed) != component:
            yield Edit(start, start, f"to{component} : ")


def _list_lost_attributes(context: RuleContext, name: str) -> list[str]:
    """Return the `simp` and `grind` attributes of the command that the library's `name` lacks."""

    def map_attributes(command: Command | None) -> dict[str, str]:
        matches = (
            _TACTIC_ATTRIBUTE.finditer(command.code, 0, command.keyword_offset) if command else ()
        )
        return {match["tactic"]: match["attribute"].strip() for match in matches}

    own = map_attributes(context.command)
    upstream = map_attributes(context.knowledge.sources.find_declaration(name)) if own else {}
    return [attribute for tactic, attribute in own.items() if tactic not in upstream]


def _iter_confirmed_deletions(context: RuleContext, evidence: str, *trial: Edit) -> Candidates:
    """Yield the deletion that `trial` justifies, first with the attributes that proofs rely on."""
    command, end = context.command, context.command.end_offset
    kind, name = MigrationKind.DUPLICATE, command.name or ""
    explanation = f"`{name}` is now upstream, {evidence}."
    if attributes := ", ".join(_list_lost_attributes(context, name)):
        line = f"{command.indentation}attribute [{attributes}] {name}"
        last = trial[-1]._replace(new=f"{trial[-1].new}\n{line}")
        kept = f"{explanation} It keeps `@[{attributes}]`."
        yield MigrationCandidate(kind, kept, (Edit(0, end, line),), True, True, (*trial[:-1], last))
    yield MigrationCandidate(kind, explanation, (command.build_deletion(),), True, True, trial)


def delete_upstream_duplicate(context: RuleContext) -> Candidates:
    """Yield the deletion of a declaration that a dependency now has.

    The trial proves a theorem from the upstream one, and a definition equal to the upstream one.
    """
    command, duplicate = context.command, DUPLICATE_NAME.match(context.diagnostic.message)
    if not (duplicate and command.head and duplicate[1] == command.name):
        return
    upstream, name_end = f"_root_.{command.name}", command.head.end("name")
    rename, end = Edit(name_end, name_end, _TRIAL_SUFFIX), command.end_offset
    kind, deletion = MigrationKind.DUPLICATE, (command.build_deletion(),)
    explanation = f"`{command.name}` is now upstream"
    # Lean has rejected these definitions, so it would check the command against the upstream ones.
    remaining = *context.duplicate_definitions, *context.knowledge.remaining_duplicates
    if conflict := find_dependency(command, remaining):
        explanation += f", but this one may be about the project's own `{conflict.name}`."
        yield MigrationCandidate(kind, explanation, deletion, False, True)
    elif command.keyword in PROOF_KEYWORDS and command.value_offset is not None:
        proof = f":= by first | exact {upstream} | (intros; apply {upstream} <;> assumption)"
        trial = rename, Edit(command.value_offset, end, proof)
        yield from _iter_confirmed_deletions(context, "where it proves this statement", *trial)
    elif command.keyword in ("def", "abbrev", "instance"):
        own = f"{upstream}{_TRIAL_SUFFIX}"
        proof = build_equality_proof(own)
        equation = f"\n{HEARTBEAT_OPTION} in example : @{own} = @{upstream} := {proof}"
        trial = rename, Edit(end, end, equation.replace("\n", f"\n{command.indentation}"))
        if context.knowledge.has_same_defaults(command, duplicate[1]):
            yield from _iter_confirmed_deletions(context, "and equal", *trial)
        yield MigrationCandidate(kind, f"{explanation}, but may differ.", deletion, False, True)


def delete_confirmed_duplicate(context: RuleContext) -> Candidates:
    """Yield the candidates of `delete_upstream_duplicate` that are no proposals."""
    return (item for item in delete_upstream_duplicate(context) if item.preserves_meaning)


def add_noncomputable_modifier(context: RuleContext) -> Candidates:
    """Yield `noncomputable` for a definition that uses one that lost its executable code."""
    command, message = context.command, context.diagnostic.headline
    if context.is_first_error and "consider marking it as 'noncomputable'" in message:
        edit = Edit(command.keyword_offset, command.keyword_offset, "noncomputable ")
        yield MigrationCandidate(MigrationKind.MODIFIER, message, (edit,), True, True)


def demote_unusable_instance(context: RuleContext) -> Candidates:
    """Yield a definition for an instance that Lean reports typeclass synthesis can never use."""
    command, message = context.command, context.diagnostic.headline
    head = _INSTANCE_HEAD.search(command.code)
    if not (head and command.keyword == "instance" and _UNUSABLE_INSTANCE.search(message)):
        return
    explanation = "Typeclass synthesis cannot use this instance, so its keyword is `abbrev`."
    # Other code can refer to the generated name, which only one of the errors reports.
    reported = _REPORTED_DECLARATION.match(message)
    name = get_last_component(reported[1]) if reported else build_instance_name(command)
    # Lean numbers a duplicate name.
    for prefix in ("",) if head[1] else (f"{name} ", f"{name}_1 ", f"{name}_2 "):
        # Lean warns about a `def` whose type is a class or a proposition.
        edit = Edit(*head.span(), f"abbrev {prefix}")
        yield MigrationCandidate(MigrationKind.MODIFIER, explanation, (edit,), True, not head[1])


def demote_data_theorem(context: RuleContext) -> Candidates:
    """Yield `def` for a theorem whose type is not a proposition."""
    command, message = context.command, context.diagnostic.headline
    if command.head and re.match(r"type of theorem .* is not a proposition", message):
        edit = Edit(*command.head.span("keyword"), "def")
        explanation = "Its type is not a proposition, so its keyword is `def`."
        yield MigrationCandidate(MigrationKind.MODIFIER, explanation, (edit,), True)


def move_instance_binder(context: RuleContext) -> Candidates:
    """Yield, for an instance, the binder that its class's fields no longer have.

    `ForIn.forIn` used to take `[Monad m]`, which each instance now has to take instead.
    """
    command, missing = context.command, MISSING_INSTANCE.match(context.diagnostic.message)
    parts = split_signature(command.signature) if command.keyword == "instance" else None
    if not (missing and parts and command.head and (head := NAME.match(parts.conclusion))):
        return
    if not missing["arguments"].isidentifier():
        return
    old = context.knowledge.successors.find_old_version(
        command.scope.list_full_names(head[0]),
        lambda version: _UNARY_INSTANCE_BINDER.search(version.code, version.value_offset or 0),
    )
    if not (old and old.name and (new := context.knowledge.sources.find_declaration(old.name))):
        return
    offset = command.head.end() + parts.colon_offset
    for name in dict.fromkeys(_UNARY_INSTANCE_BINDER.findall(old.code, old.value_offset or 0)):
        if name not in _UNARY_INSTANCE_BINDER.findall(new.code):
            binder = f"[{name} {missing['arguments']}]"
            explanation = f"The fields of `{old.name}` no longer take `{binder}`, so this does."
            edit = Edit(offset, offset, f"{' ' * (command.code[offset - 1] != ' ')}{binder} ")
            yield MigrationCandidate(MigrationKind.MODIFIER, explanation, (edit,), True)


def derive_field_instance(context: RuleContext) -> Candidates:
    """Yield, before `deriving instance`, the one that Lean advises for the type of a new field."""
    command, advice = context.command, _ADVISED_DERIVING.search(context.diagnostic.message)
    if advice and command.keyword == "deriving":
        edit = Edit(0, 0, f"{command.indentation}{advice[1]}\n")
        explanation = f"A field now needs `{advice[1]}`, as Lean advises."
        yield MigrationCandidate(MigrationKind.SYNTAX, explanation, (edit,), True)


def remove_unknown_field(context: RuleContext) -> Candidates:
    """Yield the deletion of a field that its structure no longer has.

    A new field with a default may have taken over the field's purpose, so it is applied only to the
    description of an option, which is no part of any constant's value.
    """
    command, (message, start, *_) = context.command, context.diagnostic
    if not (unknown := UNKNOWN_FIELD.match(message)):
        return
    is_metadata = _OPTION_DESCRIPTION in command.scope.list_full_names(unknown[2])
    for pattern in _FIELD_PATTERNS:
        for field in (m for m in pattern.finditer(command.code) if m.start("name") == start):
            if command.text[field.start() : start] == command.code[field.start() : start]:
                edit = Edit(*field.span(), "")
                yield MigrationCandidate(MigrationKind.SYNTAX, f"{message}.", (edit,), is_metadata)
                return
