"""Exceptions that the command line reports as a message, without a traceback."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

# Python, Arrow, DuckDB, Delta and SQLite raise unrelated types, so the message is matched.
_DISK_FULL_PATTERN = re.compile(
    "No space left on device|Disk quota exceeded|disk is full|disk I/O error"
)


class ProofloomError(Exception):
    """Base class of expected failures. The command line exits with `exit_code`."""

    exit_code = 1


class InvalidInputError(ProofloomError):
    """An argument, file or setting is invalid. The message names the cause."""

    exit_code = 2


class EnvironmentSetupError(ProofloomError):
    """No item can succeed: Lean is missing, a project is unbuilt or an API key is rejected."""


class DamagedDataError(ProofloomError):
    """Stored rows or files differ from what was committed; the message names the partitions."""


class LeanRequestError(ProofloomError):
    """Lean failed on one file or request. The pool remains usable; record the item in `rejects`."""


def format_first_error(error: "ValidationError") -> str:
    """Return the field path and the message of the first failure in `error`."""
    first_error = error.errors()[0]
    return ": ".join((*map(str, first_error["loc"]), first_error["msg"]))


@contextmanager
def translate_disk_full_errors() -> Iterator[None]:
    """Raise `EnvironmentSetupError` for any exception that a full disk caused."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause and not _DISK_FULL_PATTERN.search(str(cause)):
            cause = cause.__cause__ or cause.__context__
        if cause is None:
            raise
        raise EnvironmentSetupError(
            "The disk is full, or failing. Committed data is intact: free disk space "
            "(`proofloom prune` may help) and run again."
        ) from error
