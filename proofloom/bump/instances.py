"""Match the instance that an error asks for with instance declarations, by their constants."""

import re
from collections.abc import Sequence

from proofloom.fix.commands import NAME, Command, get_last_component

MISSING_INSTANCE = re.compile(r"failed to synthesize[^\n]*\n +(?P<class>[\w.?]+) (?P<arguments>.*)")
TYPE_MISMATCH = re.compile(
    r"(?:Application t|T)ype mismatch.*?\nhas type\n  (?P<actual>[\w.]+)\n"
    r"but is expected to have type\n  (?P<expected>[\w.]+)$",
    re.S | re.M,
)
_INSTANCE_TYPE = re.compile(r"\binstance\b(?:.*?[\s)\]}])?: +([A-Z][\w.?]+) (.*)")
_RESTRICTION = re.compile(r"\b(?:private|local|scoped|deprecated)\b")


def _list_constants(type_text: str) -> list[str]:
    """Return the capitalised components of the names in `type_text`, without repetition."""
    components = (part for name in NAME.findall(type_text) for part in name.split("."))
    return list(dict.fromkeys(part for part in components if part[0].isupper() and part[1:]))


def _normalize_class(name: str) -> str:
    """Return the last component of `name`, with `Add` for `HAdd`, since the former provides it."""
    return re.sub(r"\AH(?=[A-Z][a-z])", "", get_last_component(name))


def parse_missing_instance(message: str) -> tuple[str, ...]:
    """Return the class and the other constants of the instance that the error `message` lacks.

    A mismatch of two constants asks for a coercion. The result is empty for any other error.
    """
    if mismatch := TYPE_MISMATCH.match(message):
        return "Coe", *_list_constants(f"{mismatch['actual']} {mismatch['expected']}")
    missing = MISSING_INSTANCE.match(message)
    constants = _list_constants(missing["arguments"]) if missing else []
    return (_normalize_class(missing["class"]), *constants) if missing and constants else ()


def list_index_keys(line: str) -> list[str]:
    """Return `Class Constant` for each constant in the type of the instance that starts `line`."""
    match = _INSTANCE_TYPE.search(line.partition(":=")[0])
    constants = _list_constants(match[2]) if match else []
    return [f"{_normalize_class(match[1])} {constant}" for constant in constants if match]


def can_provide(command: Command, missing: Sequence[str]) -> bool:
    """Return whether `command` is a global instance whose type has only constants of `missing`."""
    modifiers = command.code[: command.keyword_offset]
    if command.keyword != "instance" or _RESTRICTION.search(modifiers):
        return False
    class_name, *names = map(get_last_component, NAME.findall(command.conclusion) or [""])
    constants = _list_constants(" ".join(names))
    return (
        _normalize_class(class_name) == missing[0]
        and bool(constants)
        and set(constants) <= set(missing)
    )


def build_instance_name(instance: Command) -> str:
    """Return the name that Lean gives an anonymous `instance`, after the constants of its type."""
    components = map(get_last_component, NAME.findall(instance.conclusion))
    return "inst" + "".join(_list_constants(" ".join(components)))
