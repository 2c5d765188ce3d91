"""The `[serve]` settings."""

from pydantic import Field, SecretStr

from proofloom.core.settings_section import SettingsSection


class ServeSettings(SettingsSection):
    token: SecretStr | None = Field(default=None, min_length=16)
    """The access token for every HTTP request, at least 16 characters. It is required on any
    address but loopback."""
    hosts: tuple[str, ...] = ()
    """Additional allowed `Host` names, such as a reverse proxy's. They require `token`."""
