from pydantic import Field, SecretStr

from proofloom.core.settings_section import SettingsSection


class S3Settings(SettingsSection):
    """Connection settings for a `storage` that is an `s3://` URL."""

    endpoint: str | None = Field(default=None, pattern=r"^https?://[^@\s]+$")
    """The URL of an object store other than AWS S3, such as `http://seaweedfs:8333`."""
    region: str | None = None
    """The bucket's region; by default `AWS_REGION`, or else `us-east-1`."""
    access_key_id: SecretStr | None = None
    """By default `AWS_ACCESS_KEY_ID`, or on AWS the machine's role."""
    secret_access_key: SecretStr | None = None
    """By default `AWS_SECRET_ACCESS_KEY`."""
    copies_gb: float = Field(default=20, ge=0)
    """The size limit of the local file cache. The least recently used files are evicted first."""
    lease_seconds: float = Field(default=60, ge=1)
    """Seconds after which the lock of a terminated process expires."""
