"""Decide whether an error merely follows from an earlier command that has an error."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from proofloom.fix.commands import get_last_component
from proofloom.fix.error_patterns import UNIMPLEMENTED_SYNTAX, UNKNOWN_NAME
from proofloom.lean_env.records import Command
from proofloom.lean_env.syntax import mask_comments
from proofloom.repair.diagnostics import classify_error
from proofloom.repair.search.lexing import TOKEN

_MISSING_INSTANCE = re.compile(r"failed to synthesize[^\n]*\n\s*\(?@?([^\s()]+)")
_NOTATION_KEYWORDS = frozenset(
    (
        *("notation", "notation3", "infix", "infixl", "infixr", "prefix", "postfix"),
        *("macro", "syntax", "elab"),
    )
)
#: The first token of a quotation that is the pattern of a `macro_rules` or `elab_rules` case.
_PATTERN_TOKEN = re.compile(r"\|\s*`\((?:\w+\s*\|)?\s*(?:\$\S+\s+)*([^\s$()%]+)")
_STRING_CONTENT = re.compile(r'"\s*([^"\s]+)\s*"')


@dataclass(frozen=True)
class InvalidCommand:
    """A command whose error is outside its proofs, so that what it declares is missing or wrong."""

    location: str
    """The `file:line` of the error that started the chain."""
    names: tuple[str, ...]
    keyword: str
    text: str
    affects_all: bool = False
    """Whether any later error may follow from it, as in a file with a missing import."""

    @property
    def is_exported(self) -> bool:
        """Whether it can affect the files that import its own."""
        return self.keyword not in ("variable", "open")

    def explain_consequence(self, errors: Sequence[str], text: str, command: Command) -> str | None:
        """Return how `command`, with `text` and `errors`, depends on this one, or None."""
        unknown_names = [name for error in errors for name in UNKNOWN_NAME.findall(error)]
        syntax_kinds = [kind for error in errors for kind in UNIMPLEMENTED_SYNTAX.findall(error)]
        for name in (name for name in self.names if not _is_shadowed(name, text, command)):
            if name in command.dependencies or _matches_name(
                name, (*unknown_names, *syntax_kinds, *command.unresolved_names)
            ):
                return f"It depends on `{name}`, which is affected by the error at {self.location}."
        if self.keyword in ("variable", "instance", "deriving"):
            written_names = TOKEN.findall(mask_comments(self.text).partition(":=")[0])
            for name in (name for error in errors for name in _MISSING_INSTANCE.findall(error)):
                if _matches_name(name, written_names):
                    return (
                        f"It needs an instance of `{name}`, and the one at {self.location} fails."
                    )
        is_malformed = bool(syntax_kinds) or any(
            classify_error(error) in ("syntax", "unknown_name") for error in errors
        )
        if self.keyword == "import" and (
            self.affects_all
            or is_malformed
            or unknown_names
            or any(map(_MISSING_INSTANCE.search, errors))
        ):
            return f"It may need `{self.text}`, whose import fails at {self.location}."
        if self.keyword in _NOTATION_KEYWORDS:
            for token in _STRING_CONTENT.findall(self.text) if is_malformed else ():
                if token in mask_comments(text) and token not in "()[]{},:|":
                    return f"It uses the notation `{token}`, which fails at {self.location}."
        if self.keyword in ("macro_rules", "elab_rules") and syntax_kinds:
            for token in _PATTERN_TOKEN.findall(mask_comments(self.text)):
                if token in mask_comments(text):
                    return f"It uses the syntax `{token}`, whose rules fail at {self.location}."
        if self.keyword == "open" and unknown_names:
            return f"`{unknown_names[0]}` may come from the `open` that fails at {self.location}."
        return None


def _is_shadowed(full_name: str, text: str, command: Command) -> bool:
    """Return whether each apparent use of `full_name` in `text` refers to `command` itself."""
    suffix = f".{get_last_component(full_name)}"
    own_names = [f".{name}" for name in command.declared_names if name != full_name]
    if not any(name.endswith(suffix) for name in own_names):
        return False
    identifiers = re.findall(rf"[\w.']*{re.escape(suffix)}(?![\w'])", mask_comments(text))
    return all(any(name.endswith(f".{item}") for name in own_names) for item in identifiers)


def _matches_name(full_name: str, identifiers: Iterable[str]) -> bool:
    """Return whether one of `identifiers` is a spelling of `full_name`, or of a name under it."""
    parts = full_name.split(".")
    spellings = tuple(f"{'.'.join(parts[index:])}." for index in range(len(parts)))
    return any(f"{identifier}.".startswith(spellings) for identifier in identifiers)
