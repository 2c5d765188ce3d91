"""The base class of all settings sections."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Profile = Literal["cpu", "gpu"]


class SettingsSection(BaseModel):
    """A table of `proofloom.toml`. Each field's docstring is copied to the settings reference."""

    # Validation coerces a default of 60 to 60.0, so it has the same hash as a configured 60.
    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True)
