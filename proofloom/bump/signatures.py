"""Align the parameters of two versions of a declaration, in order to translate its calls."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from proofloom.fix.commands import Command, Parameter, get_last_component


class Argument(NamedTuple):
    """An argument of the new version, in terms of the old version's explicit parameters."""

    source_index: int | None
    """The old parameter that supplies it, or None if Lean must infer it."""
    pattern: str = "{}"
    """The term around that parameter, such as `{}.1`."""


Alignment = tuple[Argument, ...]
_INFERRED = Argument(None, "_")
_DEFAULT_VALUE = re.compile(r":=(?!\s*by\b)((?:[^()]|\([^()]*\))*+)")
_MATCHERS: tuple[Callable[[Parameter, Parameter], bool], ...] = (
    lambda old, new: old.name == new.name and old.type == new.type,
    lambda old, new: old.name == new.name and not old.is_explicit,
    lambda old, new: old.is_explicit and old.type == new.type,
    lambda old, new: old.name == new.name,
)


def list_signature_types(declaration: Command) -> list[str]:
    """Return the types of the required parameters of `declaration`, and then its result type."""
    return [*(item.type for item in declaration.required_parameters), declaration.conclusion]


def list_default_values(declaration: Command) -> list[str]:
    """Return the default of each optional parameter of `declaration`, except tactic blocks."""
    start = declaration.head.end() if declaration.head else 0
    defaults = _DEFAULT_VALUE.finditer(declaration.code[: declaration.value_offset], start)
    return [" ".join(declaration.text[slice(*match.span(1))].split()) for match in defaults]


def find_receiver_index(declaration: Command) -> int | None:
    """Return the index of the required parameter that dot notation supplies."""
    type_name = re.escape(get_last_component(declaration.scope.namespace))
    pattern = re.compile(rf"(?:[\w.]+\.)?{type_name}(?![\w.])")
    parameters = enumerate(declaration.required_parameters)
    return next((index for index, item in parameters if pattern.match(item.type)), None)


def _match_parameters(old: Sequence[Parameter], new: Sequence[Parameter]) -> dict[int, Parameter]:
    """Return the parameter of `old` that corresponds to each index of `new`, where one does."""
    matches: dict[int, Parameter] = {}
    unmatched = list(old)
    for is_match in _MATCHERS:
        for index, parameter in enumerate(new):
            candidates = (item for item in unmatched if is_match(item, parameter))
            if index not in matches and (match := next(candidates, None)):
                matches[index] = match
                unmatched.remove(match)
    # A parameter can change both its name and its type.
    open_indexes = [index for index in range(len(new)) if index not in matches]
    explicit = [item for item in unmatched if item.is_explicit]
    return matches | dict(zip(open_indexes, explicit, strict=False))


def iter_alignments(old: Command, new: Command) -> Iterator[Alignment]:
    """Yield the likely arguments of `new` for a call of `old`, unless they are that call's own.

    An alignment comes from names and type texts alone, so Lean must confirm it.
    """
    supplied, required = old.required_parameters, new.required_parameters
    matches = _match_parameters([p for p in old.parameters if not p.has_default], required)
    arguments = [
        Argument(supplied.index(matches[index])) if matches.get(index) in supplied else _INFERRED
        for index in range(len(required))
    ]
    if arguments != [Argument(index) for index in range(len(supplied))]:
        yield tuple(arguments)
    has_optional = any(item.is_explicit and item.has_default for item in new.parameters)
    for index, argument in enumerate(arguments):
        if argument == _INFERRED or not _has_other_type(matches[index], required[index]):
            continue
        before, after = arguments[:index], arguments[index + 1 :]
        value, proof = (argument._replace(pattern=pattern) for pattern in ("{}.1", "{}.2"))
        # The proof in a subtype such as `Fin n` can become a parameter of its own.
        if _INFERRED in after:
            after[after.index(_INFERRED)] = proof
        elif has_optional:
            after.append(proof)
        yield *before, value, *after
        yield *before, argument._replace(pattern="⟨{}⟩"), *arguments[index + 1 :]


def _has_other_type(old: Parameter, new: Parameter) -> bool:
    """Return whether the types of `old` and `new` start with different constants."""
    old_head, new_head = (item.type.partition(" ")[0] for item in (old, new))
    return old_head != new_head and old_head[:1].isupper() and new_head[:1].isupper()
