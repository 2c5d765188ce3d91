"""Errors for valid requests that cannot be satisfied."""

from proofloom.core.errors import ProofloomError


class NotFoundError(ProofloomError):
    """No statement, paper or example has the requested id."""


class IndexUnavailableError(ProofloomError):
    """The home has no search index that can be opened."""
