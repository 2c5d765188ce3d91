"""The `[lean]` settings."""

from pydantic import PositiveFloat, PositiveInt

from proofloom.core.settings_section import SettingsSection


class LeanSettings(SettingsSection):
    workers: PositiveInt | None = None
    """Lean processes in a pool; one for each core by default."""
    timeout: PositiveFloat = 60
    """Seconds that one candidate proof may take."""
    file_timeout: PositiveFloat = 1800
    """Seconds that a worker may spend on one file's own commands, or on one graph request."""
    memory_mb: PositiveInt = 4096
    """Resident memory that one worker may hold, not counting the compiled modules that it maps."""
    heartbeat_factor: PositiveInt = 4
    """A mutant times out once it has cost this many times the heartbeats of its original."""
