"""Locate the reference to a constant that a diagnostic reports, and respell it."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from proofloom.fix.commands import (
    Command,
    compile_component_pattern,
    get_last_component,
)
from proofloom.lean_env.brackets import CLOSING_BRACKETS, find_matching_bracket
from proofloom.lean_env.syntax import NAME_PATTERN
from proofloom.repair.edits import Edit

_TOKEN = re.compile(rf"[@`.←¬↑ ]*{NAME_PATTERN}")
_ARGUMENT_START = re.compile(r"[ \t]+(?=[\w(\[{⟨\"#·])")
_PIPELINE_END = re.compile(r"\s*(?:[),⟩\]]|\|>|\Z)| *\r?\n")
_BRACKETED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
#: A term after one of these is not an argument.
_TERM_KEYWORDS = ("if", "then", "else", "return", "do", "match", "in", "exact", "from", "unless")


class Reference(NamedTuple):
    start: int
    """The start of the dotted identifier, which includes a receiver such as `xs` in `xs.join`."""
    component_start: int
    stop: int
    is_field: bool


class Call(NamedTuple):
    start: int
    stop: int
    arguments: tuple[str, ...]
    has_receiver: bool
    """Whether the first of `arguments` is the receiver of dot notation."""


def find_reference(command: Command, offset: int, full_name: str) -> Reference | None:
    """Return the reference to `full_name` in the identifier at `offset`, if there is one."""
    code, token = command.code, _TOKEN.match(command.code, offset)
    pattern = compile_component_pattern(full_name)
    if not (match := token and pattern.search(code, offset, token.end())):
        return None
    start = match.start()
    while start and re.match(r"[\w.'?]", code[start - 1]):
        start -= 1
    written = code[start : match.end()].removeprefix("_root_.")
    return Reference(start, *match.span(), not f".{full_name}".endswith(f".{written}"))


def iter_references(command: Command, full_name: str) -> Iterator[Reference]:
    """Yield the identifiers in `command` that can denote `full_name`."""
    start = command.head.end() if command.name and command.head else command.keyword_offset
    for match in compile_component_pattern(full_name).finditer(command.code, start):
        if reference := find_reference(command, match.start(), full_name):
            written = command.code[reference.start : reference.stop]
            is_local = written[0].islower() and is_bound(command, written)
            is_visible = full_name in command.scope.list_full_names(written) and not is_local
            if reference.is_field or is_visible:
                yield reference


def _is_argument(code: str, start: int) -> bool:
    """Return whether the term at offset `start` follows a function or another argument."""
    previous = re.search(r"""([\w.']+[?!]?|[)\]}⟩"·]) +\Z""", code[:start])
    return bool(previous and previous[1] not in _TERM_KEYWORDS)


def iter_respellings(
    command: Command, reference: Reference, old_name: str, new_name: str, taken: Collection[str]
) -> Iterator[Edit]:
    """Yield the edits that make `reference` denote `new_name`, smallest first.

    `taken` holds the names that the project declares, which could shadow an unqualified name.
    """
    start, component_start, stop, is_field = reference
    namespace, _, component = new_name.rpartition(".")
    is_sibling = namespace == old_name.rpartition(".")[0]
    is_shadowed = component in taken or (
        component != get_last_component(old_name) and is_bound(command, component)
    )
    if is_sibling and (start < component_start or not is_shadowed):
        yield Edit(component_start, stop, component)
    spelling = f"_root_.{new_name}" if is_shadowed and not namespace else new_name
    if not is_field:
        is_in_scope = new_name in command.scope.list_full_names(component)
        if is_in_scope and not is_shadowed and start == component_start:
            yield Edit(start, stop, component)
        yield Edit(start, stop, spelling)
    else:
        yield from _iter_prefix_calls(command, reference, spelling)


def _iter_prefix_calls(command: Command, reference: Reference, function: str) -> Iterator[Edit]:
    """Yield the edits that apply `function` to the receiver of the dot notation at `reference`."""
    code, stop, dot = command.code, reference.stop, reference.component_start - 1
    start, is_projected = _find_receiver_start(code, reference.start), code.startswith(".", stop)
    if code[start] != ".":
        call = f"{function} {command.text[start:dot]}"
        if not (is_projected or _is_argument(code, start)):
            yield Edit(start, stop, call)
        yield Edit(start, stop, f"({call})")
    elif start == dot and code.endswith("(·", 0, dot) and not is_projected:
        yield Edit(dot - 1, stop, f"{function} ·")
    # `|>` passes its left side as the last argument, and dot notation as the first.
    elif start == dot and code.endswith("|>", 0, dot) and _PIPELINE_END.match(code, stop):
        yield Edit(dot, stop, f" {function}")


def is_bound(command: Command, name: str, *, is_strict: bool = False) -> bool:
    """Return whether `name` may be a local variable of `command`.

    With `is_strict`, only a bracketed binder with a type counts.
    """
    identifier = rf"[\w' ]*(?<![\w.']){re.escape(name)}"
    if is_strict:
        return bool(re.search(rf"[({{\[⦃]{identifier}(?: [\w' ]*)?:(?!:)", command.code))
    binder = r"(?:[({\[⦃⟨,|∀∃λ]|\b(?:fun|let|have|for|mut|intro)\b)"
    return bool(
        re.search(rf"{binder}{identifier}[\w' ]*(?:[:,=←⟩↦]|\)+ *(?:=>|:=|←))", command.code)
    )


def is_atomic(term: str) -> bool:
    while (reduced := _BRACKETED.sub("_", term)) != term:
        term = reduced
    return not re.search(r"\s", term)


def _find_receiver_start(code: str, start: int) -> int:
    """Return the start of the term whose dotted suffix starts at `start`."""
    while code[start] == "." and start and code[start - 1] in CLOSING_BRACKETS:
        start = max(find_matching_bracket(code, start - 1), 0)
        while start and re.match(r"[\w.'?!#]", code[start - 1]):
            start -= 1
    return start


def _list_argument_spans(code: str, stop: int, count: int) -> list[tuple[int, int]] | None:
    """Return the spans of the `count` arguments after offset `stop`, or None if there are fewer."""
    spans = []
    for _ in range(count):
        if not (space := _ARGUMENT_START.match(code, stop)):
            return None
        stop = space.end()
        while stop < len(code) and re.match(r"""[\w.'?!"#·(\[{⟨]""", code[stop]):
            stop = find_matching_bracket(code, stop) + 1
        spans.append((space.end(), stop))
    return spans


def find_call(command: Command, reference: Reference, arity: int) -> Call | None:
    """Return the call of `reference` with `arity` arguments, unless its extent is unclear."""
    code, start = command.code, _find_receiver_start(command.code, reference.start)
    spans = _list_argument_spans(code, reference.stop, arity - reference.is_field)
    if spans is None or code[start] == "." or arity < reference.is_field:
        return None
    stop = spans[-1][1] if spans else reference.stop
    receiver = [(start, reference.component_start - 1)] if reference.is_field else []
    arguments = tuple(command.text[first:last] for first, last in (*receiver, *spans))
    return Call(start, stop, arguments, reference.is_field)


def build_projected_call(
    command: Command,
    reference: Reference,
    component: str,
    argument_count: int,
    field: str,
    asserted_type: str | None = None,
) -> tuple[Edit, ...]:
    """Return the edits that call `component` instead of `reference`, and take `field` of that.

    With `asserted_type`, the result compiles only if the call has that type. The edits of nested
    calls do not overlap. There are none if the extent of the call is unclear.
    """
    code = command.code
    if (spans := _list_argument_spans(code, reference.stop, argument_count)) is None:
        return ()
    stop = spans[-1][1] if spans else reference.stop
    rename = Edit(reference.component_start, reference.stop, component)
    start, is_closed = _find_receiver_start(code, reference.start), code.startswith(")", stop)
    pipeline = f" |> (id : {asserted_type} → _)" * bool(asserted_type) + f" |>.{field}"
    # In `(f · x)`, the parentheses delimit a function, and not the call.
    has_hole = "·" in (code[first:last] for first, last in spans)
    if (code[start] == "." and code.endswith("|>", 0, start) and argument_count) or has_hole:
        return rename, Edit(stop, stop, pipeline)
    if not argument_count and not (asserted_type and code[start] != "."):
        return (rename._replace(new=f"{component}.{field}"),)
    if code[start] == ".":
        is_whole_function = is_closed and code.endswith("(·", 0, start)
        return (rename, Edit(stop, stop, pipeline)) if is_whole_function else ()
    ascription = f" : {asserted_type}" if asserted_type else ""
    if is_closed and code[start - 1] == "(":
        return rename, Edit(stop, stop + 1, f"{ascription}).{field}")
    return rename, Edit(start, start, "("), Edit(stop, stop, f"{ascription}).{field}")
