"""The `[sensors]` settings."""

from pydantic import NonNegativeFloat

from proofloom.core.settings_section import SettingsSection


class SensorsSettings(SettingsSection):
    poll_minutes: NonNegativeFloat = 15
    """The interval at which `new_releases` polls the remote's tags, and `new_months` plans."""
    retry_minutes: tuple[NonNegativeFloat, ...] = (1, 15, 240)
    """The delay before each retry of a failed run by a sensor. After the last, retry manually."""
