"""Read the successor of a deprecated declaration from its source text or from Lean's warning."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from proofloom.bump.translation import NameTranslator
from proofloom.fix.commands import NAME, Command
from proofloom.lean_env.syntax import NAME_PATTERN

_ATTRIBUTE = re.compile(rf"(?:\[|,|:=)\s*deprecated\b\s*({NAME_PATTERN})?")
_ADVICE = re.compile(rf"\b(?:[Uu]se|using|in favou?r of) [`']({NAME_PATTERN})[`']")
_TERM_ADVICE = re.compile(r"\b[Uu]se (?:\w+ ){0,3}`([^`\n]+)`")
_WARNING = re.compile(rf"[`']({NAME_PATTERN})[`'] has been deprecated([^\n]*)")


class Deprecation(NamedTuple):
    old_name: str
    new_names: tuple[str, ...]
    """The full names that the declared successor can denote, most likely first."""
    is_alias: bool
    """Whether the old declaration was defined as exactly its successor."""
    source: str = ""
    definition: Command | None = None
    """The last version of the old declaration."""
    new_term: str | None = None
    """The successor if it is no constant, such as `a[i]!`. Then `new_names` is empty."""


def parse_advised_term(text: str) -> str | None:
    """Return the term that the deprecation message `text` recommends, unless it is a name."""
    advice = _TERM_ADVICE.search(text)
    return advice[1] if advice and not NAME.fullmatch(advice[1]) else None


def parse_deprecated_name(message: str) -> str | None:
    """Return the constant that the warning `message` reports as deprecated."""
    warning = _WARNING.match(message)
    return warning[1] if warning else None


def parse_deprecation(command: Command) -> Deprecation | None:
    """Return the deprecation of the declaration `command`, if it names a successor."""
    attribute = _ATTRIBUTE.search(command.code, 0, command.keyword_offset)
    if not (attribute and command.name and command.head):
        return None
    value_offset = len(command.code) if command.value_offset is None else command.value_offset
    value = command.code[value_offset:].removeprefix(":=").replace("@", " ").split()
    advice = _ADVICE.search(command.text, attribute.start(), command.keyword_offset)
    aliased = value[0] if command.keyword == "alias" and value else None
    if not (successor := attribute[1] or aliased or (advice and advice[1])):
        term = parse_advised_term(command.text[attribute.start() : command.keyword_offset])
        return Deprecation(command.name, (), False, "", command, term) if term else None
    signature = command.code[command.head.end() : value_offset]
    parameters = NAME.findall(" ".join(re.findall(r"\(([^():]+):", signature)))
    is_alias = bool(value) and (
        value[1:] == parameters
        and not set(command.scope.list_full_names(value[0])).isdisjoint(
            command.scope.list_full_names(successor)
        )
    )
    new_names = (name for name in command.scope.list_full_names(successor) if name != command.name)
    return Deprecation(command.name, tuple(new_names), is_alias, "", command)


def iter_deprecations(
    command: Command, translators: Sequence[NameTranslator] = ()
) -> Iterator[Deprecation]:
    """Yield the deprecations that `command` declares, and those that its attributes generate."""
    code = command.code[: command.keyword_offset]
    attribute = _ATTRIBUTE.search(command.code) if command.keyword == "attribute" else None
    if attribute and attribute[1]:
        new_names = tuple(command.scope.list_full_names(attribute[1]))
        for name in NAME.findall(command.code.rpartition("]")[2]):
            for old_name in command.scope.list_full_names(name):
                yield Deprecation(old_name, new_names, False)
    if not (deprecation := parse_deprecation(command)):
        return
    yield deprecation
    for translator in translators:
        # The options are followed by the generated name, if the author chose it.
        options = r"(?:\s*\((?:[^()]|\([^()]*\))*\))*"
        pattern = rf"\b{translator.attribute}(?P<options>{options})\s*(?P<name>{NAME_PATTERN})?"
        if not (match := re.search(pattern, code)) or "deprecated" not in match["options"]:
            continue
        namespace, dot, _ = deprecation.old_name.rpartition(".")
        old_names = translator.list_translations(deprecation.old_name)
        if match["name"]:
            namespaces = translator.translate_name(namespace), namespace
            old_names = [*(prefix + dot + match["name"] for prefix in namespaces), match["name"]]
        new_names = tuple(
            name for new in deprecation.new_names for name in translator.list_translations(new)
        )
        for old_name in old_names:
            yield Deprecation(old_name, new_names, deprecation.is_alias)


def parse_deprecation_warning(message: str) -> Deprecation | None:
    """Return the deprecation that `message` reports, if it names a successor."""
    if (warning := _WARNING.match(message)) and (advice := _ADVICE.search(warning[2])):
        old_name = warning[1]
        sibling = f"{old_name.rpartition('.')[0]}.{advice[1]}".lstrip(".")
        # Lean prints a full name, whereas an author's text may omit the namespace.
        is_generated = warning[2] == f": Use `{advice[1]}` instead"
        new_names = (advice[1],) if is_generated else tuple(dict.fromkeys((sibling, advice[1])))
        return Deprecation(old_name, new_names, False, "deprecated")
    return None
