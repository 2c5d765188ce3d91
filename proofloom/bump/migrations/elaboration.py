"""Rules for a term that Lean now elaborates differently, and that has an explicit spelling."""

import re

from proofloom.bump.claims import claim_exists
from proofloom.bump.migrations.candidates import Candidates, MigrationCandidate, RuleContext
from proofloom.bump.migrations.references import find_call, find_reference, is_atomic
from proofloom.bump.records import MigrationKind
from proofloom.lean_env.brackets import find_matching_bracket
from proofloom.lean_env.syntax import NAME_PATTERN
from proofloom.repair.edits import Edit

_AMBIGUOUS_TERM = re.compile(rf"Ambiguous term\n +({NAME_PATTERN})\nPossible interpretations:")
_INTERPRETATION = re.compile(rf"^  @?({NAME_PATTERN})", re.M)
_PATTERN_START = re.compile(r"(?:(?<!\S)\| |\b(?:let|fun|for) )(?:(?!=>|:=|←|↦| in ).)*\Z")
_NO_CONFUSION_MISMATCH = re.compile(r"(?:Application t|T)ype mismatch.*\.noConfusion\b", re.S)
_NO_CONFUSION_CALL = re.compile(
    r"(?<![\w.@])[A-Z][\w.']*\.noConfusion(?: +([\w.']+))?(?= *(?:[),;⟩\r\n]|\Z))"
)
_ELEMENT_ACCESS = re.compile(rf"{NAME_PATTERN}\[[^\[\]·←]+\][?!]")
_MISSING_ELEMENT_INSTANCE = re.compile(r"failed to synthesize[^\n]*\n +GetElem\?")
_PREDICATE_PATTERN = re.compile(r"\bPattern\.\w+\s+\(?fun ")
_UNTYPED_PARAMETER = re.compile(r"(?:\bfun +|λ *)([\w']+) *(?:=>|↦)|·")
CHANGED_CONSTRUCTOR = re.compile(r"Insufficient number of fields .* Constructor `(\S+)\.(\w+)`")


def qualify_ambiguous_name(context: RuleContext) -> Candidates:
    """Yield the project's own declaration for a name that a library now declares too."""
    command, (message, start, *_) = context.command, context.diagnostic
    if not (term := _AMBIGUOUS_TERM.match(message)) or not command.code.startswith(term[1], start):
        return
    names = _INTERPRETATION.findall(message, term.end())
    own_names = [
        name
        for name in names
        if not context.knowledge.project_full_names.isdisjoint(command.scope.list_full_names(name))
    ]
    if len(own_names) == 1:
        explanation = f"A library now declares `{term[1]}` too, so the project's is qualified."
        edit = Edit(start, start + len(term[1]), own_names[0])
        yield MigrationCandidate(MigrationKind.RENAME, explanation, (edit,), True)


def replace_anonymous_constructor(context: RuleContext) -> Candidates:
    """Yield `T.mk x` for `⟨x⟩`, if `T` has a new constructor and keeps `mk` as a function."""
    command, (message, start, *_) = context.command, context.diagnostic
    changed = CHANGED_CONSTRUCTOR.match(message)
    if not changed or changed[2] == "mk" or not command.code.startswith("⟨", start):
        return
    # A function is no pattern.
    if _PATTERN_START.search(command.code, 0, start):
        return
    stop, function = find_matching_bracket(command.code, start), f"{changed[1]}.mk"
    if context.claims.is_confirmed(claim_exists(function)):
        argument = command.text[start + 1 : stop].strip()
        argument = argument if is_atomic(argument) else f"({argument})"
        call = f"{function} {argument}"
        is_delimited = re.search(r"(?::=|=>|\b(?:then|else|return))\s*\Z", command.code[:start])
        is_last = re.compile(r"[ \r]*(?:\n|\Z)").match(command.code, stop + 1)
        edit = Edit(start, stop + 1, call if is_delimited and is_last else f"({call})")
        explanation = f"`{function}` is no longer the constructor of `{changed[1]}`."
        yield MigrationCandidate(MigrationKind.SYNTAX, explanation, (edit,), True)


def replace_infer_instance_as(context: RuleContext) -> Candidates:
    """Yield `(inferInstance : T)` for an `inferInstanceAs T` with no expected type."""
    command, (message, start, *_) = context.command, context.diagnostic
    if not message.startswith("`inferInstanceAs` failed, expected type contains metavariables"):
        return
    reference = find_reference(command, start, "inferInstanceAs")
    if call := reference and find_call(command, reference, 1):
        type_text = re.sub(r"\A\((.*)\)\Z", r"\1", call.arguments[0], flags=re.S)
        edit = Edit(call.start, call.stop, f"(inferInstance : {type_text})")
        explanation = "`inferInstanceAs` now needs an expected type, so Lean advises this spelling."
        yield MigrationCandidate(MigrationKind.SYNTAX, explanation, (edit,), True)


def isolate_element_access(context: RuleContext) -> Candidates:
    """Yield `(a[i]! :)` for an element that its context coerces to another type.

    Unlike a function such as `get!`, the notation takes its element type from the context.
    """
    command, (message, start, *_) = context.command, context.diagnostic
    access = _ELEMENT_ACCESS.match(command.code, start)
    if access and _MISSING_ELEMENT_INSTANCE.match(message):
        edit = Edit(*access.span(), f"({command.text[start : access.end()]} :)")
        explanation = "The context expects another element type, so the element is coerced to it."
        yield MigrationCandidate(MigrationKind.SYNTAX, explanation, (edit,), True)


def annotate_string_predicate(context: RuleContext) -> Candidates:
    """Yield `fun (c : Char) =>` for a predicate that is passed as a string pattern.

    A pattern can have any type, so unlike `Char → Bool` it gives the predicate no expected type.
    """
    command, (message, start, stop, _) = context.command, context.diagnostic
    if not _PREDICATE_PATTERN.search(message):
        return
    code = command.code
    for match in _UNTYPED_PARAMETER.finditer(code, start, stop or command.get_line_span(start)[1]):
        if match[1]:
            edits = [Edit(*match.span(1), f"({match[1]} : Char)")]
        else:
            # The innermost parentheses around `·` delimit its function.
            openings = (index for index in range(start, match.start()) if code[index] == "(")
            closings = (find_matching_bracket(code, index) for index in openings)
            enclosing = [index for index in closings if index > match.start()]
            edits = [Edit(index, index, " : Char → Bool") for index in enclosing[-1:]]
        if edits:
            explanation = "A string pattern has no fixed type, so the predicate declares its own."
            yield MigrationCandidate(MigrationKind.SYNTAX, explanation, tuple(edits), True)


def replace_no_confusion(context: RuleContext) -> Candidates:
    """Yield `nomatch h` for each `T.noConfusion h`, which now takes the parameters' equations too.

    Either term only eliminates an equation between distinct constructors.
    """
    command, message = context.command, context.diagnostic.message
    if not _NO_CONFUSION_MISMATCH.match(message):
        return
    edits = []
    for call in _NO_CONFUSION_CALL.finditer(command.code):
        term = f"nomatch {call[1]}" if call[1] else "nofun"
        # `nomatch` takes a list of terms.
        is_listed = call[1] and command.code.startswith(",", call.end())
        edits.append(Edit(*call.span(), f"({term})" if is_listed else term))
    if any(edit.start <= context.diagnostic.start < edit.stop for edit in edits):
        explanation = "`noConfusion` takes more arguments now, and an empty match needs none."
        yield MigrationCandidate(MigrationKind.SYNTAX, explanation, tuple(edits), True)


def prove_unreachable_branch(context: RuleContext) -> Candidates:
    """Yield another proof of `False` for a `contradiction` that fails outside a theorem's proof.

    Its goal can be data, which the proof search does not touch.
    """
    message, start, *_ = context.diagnostic
    is_failure = message.startswith("Tactic `contradiction` failed") and not context.is_in_proof
    if is_failure and context.command.code.startswith("contradiction", start):
        for tactic in ("simp_all", "grind"):
            explanation = f"`contradiction` fails, so the automation `{tactic}` proves `False`."
            edit = Edit(start, start + len("contradiction"), f"(exfalso; {tactic})")
            yield MigrationCandidate(MigrationKind.SYNTAX, explanation, (edit,), True, True)
