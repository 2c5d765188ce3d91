"""The `[formalize]` settings."""

from pathlib import Path

from pydantic import Field, NonNegativeInt, PositiveInt

from proofloom.core.settings_section import SettingsSection


class FormalizeSettings(SettingsSection):
    corpus: str | None = None
    """The Lean corpus that drafts are checked against.

    The default is the corpus with the most retrieved declarations, or else Lean's core library.
    """
    imports: tuple[str, ...] = ()
    """The modules that a draft imports. The default is the whole corpus."""
    context: int = Field(default=12, ge=1, le=100)
    """The number of retrieved declarations in the prompt."""
    attempts: int = Field(default=3, ge=1, le=20)
    """The maximum number of drafts per statement. Each retry includes Lean's last error."""
    max_tokens: PositiveInt = 1024
    """The token limit of a draft reply, excluding `llm.reasoning_tokens`."""
    benchmarks: tuple[Path, ...] = ()
    """Query files for `formalizations`, absolute or relative to the home.

    Each line has a `query` and, optionally, the declarations to exclude from retrieval in `gold`.
    """
    sample: NonNegativeInt = 20
    """The number of statements sampled from each file of `benchmarks`, or else from the papers."""
