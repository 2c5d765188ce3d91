"""Split Lean text into top-level commands, without running Lean.

Lean's parser is not an option here: the text has syntax errors, or comes from an old commit. A
wrong split costs a migration or an error's description, because the compiler checks every edit.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from proofloom.lean_env.syntax import (
    NAME_PATTERN,
    find_comments,
    find_statement_end,
    mask_comments,
    mask_comments_and_literals,
    split_signature,
)
from proofloom.repair.edits import Edit, apply_edits

NAME = re.compile(NAME_PATTERN)
PROOF_KEYWORDS = ("theorem", "lemma", "example")
DECLARATION_KEYWORDS = (
    *("theorem", "lemma", "def", "abbrev", "opaque", "axiom", "instance", "alias"),
    *("structure", "class", "inductive"),
)
MODIFIER = r"(?:private|protected|public|noncomputable|partial|unsafe|meta|nonrec|scoped|local)"
_ATTRIBUTES = r"@\[(?:[^\[\]]|\[[^\[\]]*\])*+\]"
_SCOPED_PREFIX = (
    r"(?:open|set_option|omit|include|variable|attribute|unseal|#guard_msgs)\b"
    r"[^\n]*?(?:\n[ \t][^\n:=]*?)*?\sin\b"
)
_PREFIXES = re.compile(
    rf"\s*+(?:(?:{_ATTRIBUTES}|scoped\[[^\]]*\]|{MODIFIER}\b|{_SCOPED_PREFIX})\s*+)*+"
)
_HEAD = re.compile(rf"(?P<keyword>#?\w+)(?:\s+(?:inductive\s+)?(?P<name>{NAME_PATTERN}))?")
_LINE_START = re.compile(r"^([ \t]*)(@\[|/-[-!]|#?[A-Za-z_]\w*)", re.M)
#: These start a command at any indentation. Any other word does so only in the first column.
COMMAND_WORDS = re.compile(
    rf"{'|'.join(DECLARATION_KEYWORDS)}|{MODIFIER}|example|namespace|section|end|variable|mutual"
    r"|attribute|macro|macro_rules|syntax|notation|elab|elab_rules|open|set_option|@\[|/-[-!]|#\w+"
)
_INTERPOLATED_STRING = re.compile(r'\b(?:[smf]!|throwError)\s*("+)')
_INTERPOLATION = re.compile(r'(?<!\\)\{[^{}"]*\}')
_CONTINUATION = re.compile(r"where|termination_by|decreasing_by|by|with|deriving(?! instance)")


def get_last_component(name: str) -> str:
    return name.rpartition(".")[2]


def list_name_prefixes(name: str) -> list[str]:
    """Return each namespace of `name`, outermost first, and then `name`."""
    return list(accumulate(name.split("."), lambda prefix, part: f"{prefix}.{part}"))


def compile_component_pattern(name: str) -> re.Pattern[str]:
    """Return a pattern that matches the last component of `name` as a whole word."""
    return re.compile(rf"(?<![\w']){re.escape(get_last_component(name))}(?![\w'?!])")


class Parameter(NamedTuple):
    name: str
    type: str
    """Empty if the binder has none."""
    is_explicit: bool
    has_default: bool


@dataclass(frozen=True)
class Scope:
    namespace: str = ""
    opened: tuple[str, ...] = ()
    has_theorem_variables: bool = False
    """Whether it has an instance variable or an `include`, which a theorem takes even if unused."""

    def list_full_names(self, name: str) -> list[str]:
        """Return the full names that `name` can denote, innermost namespace first."""
        if name.startswith("_root_."):
            return [name.removeprefix("_root_.")]
        parts = self.namespace.split(".") if self.namespace else []
        enclosing = [".".join(parts[:count]) for count in range(len(parts), -1, -1)]
        opened = [
            f"{prefix}.{namespace}".lstrip(".")
            for index, namespace in enumerate(self.opened)
            for prefix in (*reversed(enclosing), *self.opened[:index])
        ]
        return list(dict.fromkeys(f"{p}.{name}".lstrip(".") for p in (*enclosing, *opened)))


@dataclass(frozen=True)
class Command:
    """A command with its docstring and modifiers, and the comments and blank lines after it."""

    text: str
    outer_scope: Scope = field(default_factory=Scope)

    @cached_property
    def code(self) -> str:
        """`text` with its comments and literals masked, except the terms in interpolations."""
        code = mask_comments_and_literals(self.text)
        edits = [
            Edit(*term.span(), mask_comments_and_literals(term[0]))
            for string in _INTERPOLATED_STRING.finditer(code)
            for term in _INTERPOLATION.finditer(self.text, *string.span(1))
        ]
        return apply_edits(code, edits)

    @cached_property
    def keyword_offset(self) -> int:
        prefixes = _PREFIXES.match(self.code)
        return prefixes.end() if prefixes else 0

    @cached_property
    def head(self) -> re.Match[str] | None:
        return _HEAD.match(self.code, self.keyword_offset)

    @property
    def keyword(self) -> str:
        return self.head["keyword"] if self.head else ""

    @cached_property
    def name(self) -> str | None:
        """The full name of the declaration."""
        if not (self.head and self.head["name"] and self.keyword in DECLARATION_KEYWORDS):
            return None
        return self.outer_scope.list_full_names(self.head["name"])[0]

    @cached_property
    def scope(self) -> Scope:
        """The scope inside the command."""
        namespace = self.name.rpartition(".")[0] if self.name else self.outer_scope.namespace
        opened = re.findall(r"\bopen\s([^\n]*?)\sin\b", self.code)
        return Scope(namespace, (*self.outer_scope.opened, *NAME.findall(" ".join(opened))))

    @cached_property
    def value_offset(self) -> int | None:
        """The offset of the `:=`, `where` or `|` after the signature."""
        offset = find_statement_end(self.text[self.keyword_offset :])
        return None if offset is None else self.keyword_offset + offset

    @property
    def signature(self) -> str:
        return self.code[self.head.end() : self.value_offset] if self.head else ""

    @property
    def conclusion(self) -> str:
        """The type after the binders of the signature, on one line."""
        parts = split_signature(self.signature)
        return " ".join(parts.conclusion.split()) if parts else ""

    @cached_property
    def binders(self) -> list[str]:
        """The text of each bracketed binder before the colon of the signature, on one line."""
        signature = f"{self.signature} : _"
        parts = split_signature(signature)
        stops = [0, *(binder.stop for binder in (parts.binders if parts else ()))]
        return [" ".join(signature[start:stop].split()) for start, stop in pairwise(stops)]

    @cached_property
    def parameters(self) -> list[Parameter]:
        """The parameters before the colon of the signature, except instances."""
        parameters = []
        for binder in self.binders:
            declared, assignment, _ = binder[1:-1].partition(":=")
            names, _, type_text = declared.partition(":")
            type_text = type_text.replace("@&", "").strip()
            if binder[0] in "({⦃":
                parameters += [
                    Parameter(name, type_text, binder[0] == "(", bool(assignment))
                    for name in names.split()
                ]
        return parameters

    @property
    def explicit_parameters(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if parameter.is_explicit]

    @property
    def required_parameters(self) -> list[Parameter]:
        return [parameter for parameter in self.explicit_parameters if not parameter.has_default]

    @cached_property
    def function_type(self) -> tuple[int, str] | None:
        """The number of required arguments and the result type, as the signature spells it."""
        if not (parts := split_signature(self.signature)):
            return None
        *domains, result = re.sub(r"\([^()]*\)", "_", parts.conclusion).split("→")
        return len(self.required_parameters) + len(domains), result.strip()

    @property
    def content_tokens(self) -> list[str]:
        """The keyword and the words after the name, without comments."""
        content = mask_comments(self.text)[self.head.end() :] if self.head else ""
        return [self.keyword, *content.split()]

    @property
    def arity(self) -> int:
        return self.function_type[0] if self.function_type else 0

    def has_modifier(self, modifier: str) -> bool:
        return modifier in self.code[: self.keyword_offset].split()

    def has_result_type(self, full_name: str) -> bool:
        result = self.function_type[1] if self.function_type else ""
        return full_name in self.scope.list_full_names(result)

    @property
    def end_offset(self) -> int:
        """The offset after the last token."""
        return len(self.code.rstrip())

    @property
    def indentation(self) -> str:
        return self.text[: len(self.text) - len(self.text.lstrip(" \t"))]

    def build_deletion(self) -> Edit:
        """Return the edit that deletes the command, but not the comments on later lines."""
        line_end = re.compile(r"[^\n]*\n?(?:[ \t\r]*\n)*").match(self.text, self.end_offset)
        return Edit(0, line_end.end() if line_end else len(self.text), "")

    def get_line_span(self, offset: int) -> tuple[int, int]:
        """Return the start and the end of the line that contains `offset`."""
        return self.code.rfind("\n", 0, offset) + 1, f"{self.code}\n".find("\n", offset)

    def is_in_proof(self, offset: int) -> bool:
        """Return whether `offset` is in the value of a theorem or an example."""
        has_proof = self.keyword in PROOF_KEYWORDS and self.value_offset is not None
        return has_proof and offset > (self.value_offset or 0)

    def mentions(self, name: str) -> bool:
        """Return whether the last component of `name` occurs in the code."""
        return bool(compile_component_pattern(name).search(self.code))


def _iter_command_starts(text: str) -> Iterator[int]:
    code = mask_comments_and_literals(text)
    characters = list(code)
    for comment in find_comments(text):
        if text.startswith(("/--", "/-!"), comment.start):
            characters[comment.start : comment.start + 3] = text[comment.start : comment.start + 3]
    start, indent, is_mutual = 0, 0, False
    for match in _LINE_START.finditer("".join(characters)):
        width, word = len(match[1]), match[2]
        if is_mutual:
            is_mutual = not (word == "end" and width <= indent)
            continue
        if _CONTINUATION.match(code, match.start(2)) or (
            width and not COMMAND_WORDS.fullmatch(word)
        ):
            continue
        previous = code[start : match.start()]
        is_nested = width > indent and not re.match(r"\s*(namespace|section|import)\b", previous)
        is_prefix = _PREFIXES.fullmatch(previous) and text[start : match.start()].strip()
        if is_prefix and (previous.strip() or text[start:].lstrip().startswith("/--")):
            continue
        if not is_nested and match.start():
            yield (start := match.start())
            indent = width
        is_mutual = word == "mutual"


def split_commands(text: str) -> list[Command]:
    """Return the commands of `text`. Their texts add up to `text`."""
    starts = [0, *_iter_command_starts(text)]
    commands, scopes = [], [Scope()]
    for start, stop in zip(starts, [*starts[1:], len(text)], strict=True):
        commands.append(command := Command(text[start:stop], scope := scopes[-1]))
        line = command.code[command.keyword_offset :].strip().partition("\n")[0]
        names = NAME.findall(line.partition("(")[0])[1:]
        if command.keyword in ("namespace", "section"):
            for part in names[0].split(".") if names else [""]:
                suffix = f".{part}" * (command.keyword == "namespace")
                scopes.append(replace(scope, namespace=(scopes[-1].namespace + suffix).lstrip(".")))
        elif command.keyword == "end":
            del scopes[max(1, len(scopes) - (names[0].count(".") + 1 if names else 1)) :]
        elif command.keyword == "open":
            names = NAME.findall(command.code[command.keyword_offset :].partition("(")[0])[1:]
            scopes[-1] = replace(scope, opened=(*scope.opened, *names))
        elif command.keyword == "include" or (
            command.keyword == "variable" and "[" in command.code
        ):
            scopes[-1] = replace(scope, has_theorem_variables=True)
    return commands
