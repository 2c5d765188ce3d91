"""A rule for a `#guard_msgs` whose docstring no longer matches Lean's messages."""

import re

from proofloom.bump.migrations.candidates import Candidates, MigrationCandidate, RuleContext
from proofloom.bump.records import MigrationKind
from proofloom.lean_env.syntax import NAME_PATTERN, find_comments
from proofloom.repair.edits import Edit

_MISMATCH = re.compile(
    r"Docstring on `#guard_msgs` does not match generated message:\n\n(.*)", re.S
)
_ERROR_LABEL = re.compile(r"^error:", re.M)
#: The quotation marks around a name, and the label of a suggestion.
_PRESENTATION = re.compile(r"(?<![\w'])'([^'\s]+)'|`([^`\s]+)`|\[apply\]")


def _list_tokens(message: str) -> list[str]:
    """Return the words of `message` without its presentation."""
    text = _PRESENTATION.sub(lambda match: match[1] or match[2] or "", message)
    # Lean capitalises the first word of more and more messages.
    text = re.sub(r"^(?:error|warning): \w", lambda match: match[0].lower(), text, flags=re.M)
    return re.findall(rf"{NAME_PATTERN}|\d+|\S", text)


def _has_same_words(expected: str, actual: str) -> bool:
    """Return whether two messages differ only in presentation, or in how names are qualified."""
    expected_tokens, actual_tokens = _list_tokens(expected), _list_tokens(actual)
    return len(expected_tokens) == len(actual_tokens) and all(
        f".{first}".endswith(f".{second}") or f".{second}".endswith(f".{first}")
        for first, second in zip(expected_tokens, actual_tokens, strict=True)
    )


def update_expected_messages(context: RuleContext) -> Candidates:
    """Yield the docstring with the new messages. It is applied only if their words are the same."""
    command, (message, start, *_) = context.command, context.diagnostic
    mismatch = _MISMATCH.search(message)
    docstrings = [
        comment
        for comment in find_comments(command.text)
        if comment.stop <= start and command.text.startswith("/--", comment.start)
    ]
    if not (mismatch and docstrings):
        return
    lines = mismatch[1].split("\n")
    expected, actual = ("\n".join(x[2:] for x in lines if x[:1] != sign).strip() for sign in "+-")
    # A new error is a failure to repair, and not a new expectation.
    has_new_error = len(_ERROR_LABEL.findall(actual)) > len(_ERROR_LABEL.findall(expected))
    if actual and not has_new_error:
        is_same = _has_same_words(expected, actual)
        docstring = f"/--\n{actual}\n-/" if "\n" in actual else f"/-- {actual} -/"
        change = "formats these messages differently" if is_same else "prints other messages"
        edit = Edit(docstrings[-1].start, docstrings[-1].stop, docstring)
        yield MigrationCandidate(
            MigrationKind.MESSAGE, f"Lean now {change}.", (edit,), is_same, True
        )
