"""The `[cluster]` settings."""

from typing import Self

from pydantic import Field, SecretStr, model_validator

from proofloom.core.settings_section import SettingsSection


class ClusterSettings(SettingsSection):
    """Multi-machine deployment. Give each machine the same settings, with `storage` in a bucket."""

    postgres: SecretStr | None = None
    """The database of Dagster's runs and events: `postgresql://USER:PASSWORD@HOST/DATABASE`."""
    redis: SecretStr | None = None
    """The broker that sends the UI's runs to `proofloom worker`: `redis://:PASSWORD@HOST`."""
    runs_at_once: int = Field(default=4, ge=1)
    """The maximum number of concurrent runs. Set it to the workers' total capacity."""
    trainings_at_once: int = Field(default=1, ge=1)
    """The limit on concurrent runs that train or evaluate. Set it to the GPU worker count."""
    silence_seconds: int = Field(default=60, ge=6)
    """The heartbeat timeout, after which a worker is considered dead and its run is retried."""
    retries: int = Field(default=3, ge=0)
    """The maximum number of retries of a run whose worker died."""

    @model_validator(mode="after")
    def _validate_urls(self) -> Self:
        for name, schemes in (
            ("postgres", ("postgresql://", "postgresql+psycopg2://", "postgres://")),
            ("redis", ("redis://", "rediss://")),
        ):
            url = getattr(self, name)
            if url and not url.get_secret_value().startswith(schemes):
                raise ValueError(f"{name} must start with {schemes[0]}")
        if self.redis and not self.postgres:
            raise ValueError("redis needs postgres too, from which workers load their runs")
        return self
