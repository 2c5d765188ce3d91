"""The `[corpora]` settings."""

from pydantic import PositiveInt

from proofloom.core.settings_section import SettingsSection


class CorporaSettings(SettingsSection):
    modules_per_shard: PositiveInt = 64
    """The average number of modules in one partition. Each partition costs a Dagster run."""
    rows_per_shard: PositiveInt = 256
    """The average number of a proof dataset's rows in one partition."""


class ReleasesSettings(SettingsSection):
    corpus: str = "mathlib"
    """The name of the corpus under which each new release is registered."""
    remote: str | None = None
    """The git URL or repository whose tags are watched. By default the one that the corpus was
    added from, or for `mathlib` Mathlib's on GitHub. A path is relative to the home."""
    modules: tuple[str, ...] | None = None
    """Only the modules under these prefixes. By default those that the corpus was added with."""
    also_train_on: tuple[str, ...] = ()
    """Other corpora whose examples go into each release's training run."""
