"""An S3 client that reports failures as messages without credentials."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, NamedTuple, cast
from urllib.parse import urlsplit

from obstore import exceptions
from obstore.store import S3Store

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError
from proofloom.core.storage.settings import S3Settings

if TYPE_CHECKING:
    from obstore import PutMode
    from obstore.store import ClientConfig, RetryConfig, S3Config

RETRY_CONFIG: "RetryConfig" = {
    "max_retries": 8,
    "retry_timeout": timedelta(minutes=3),
    "backoff": {
        "init_backoff": timedelta(seconds=0.1),
        "max_backoff": timedelta(seconds=3),
        "base": 2,
    },
}
# The default timeout of 30 s per transfer is too short for an index or a checkpoint.
TIMEOUTS = {"timeout": "6h", "read_timeout": "60s"}


class ObjectVersion(NamedTuple):
    data: bytes
    e_tag: str | None


class S3Connection:
    def __init__(self, url: str, settings: S3Settings) -> None:
        parts = urlsplit(url)
        if "@" in url:
            raise InvalidInputError("Set the bucket's credentials under [s3], not in its URL")
        if not re.fullmatch(r"[\w.-]+(/[\w=+-][\w.=+-]*)*/*", url[len("s3://") :], re.ASCII):
            raise InvalidInputError(
                "storage must match s3://BUCKET/PREFIX, using only letters, digits and . _ - = +"
            )
        prefix = parts.path.strip("/")
        self.url = f"s3://{parts.netloc}/{prefix}".rstrip("/")
        config = _build_client_config(settings)
        self.endpoint = config.get("endpoint", "")
        client_options = TIMEOUTS | (
            {"allow_http": "true"} if self.endpoint.startswith("http:") else {}
        )
        self.options = config | client_options
        with self.translate_errors():
            self.store = S3Store(
                parts.netloc,
                prefix=prefix or None,
                config=cast("S3Config", config),
                client_options=cast("ClientConfig", client_options),
                retry_config=RETRY_CONFIG,
            )

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Convert obstore's exceptions to `EnvironmentSetupError`, omitting the response body."""
        try:
            yield
        except (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError):
            raise self._build_error(
                "the credentials were rejected. Check the [s3] settings"
            ) from None
        except (exceptions.BaseError, FileNotFoundError) as error:
            # The response body can echo the request, including its key id and session token.
            summary = str(error).partition("\n")[0].partition("<")[0].strip(" :")
            code = re.search(r"<Code>(\w+)</Code>", str(error))
            raise self._build_error(f"{summary} ({code[1]})" if code else summary) from None

    def _build_error(self, cause: str) -> EnvironmentSetupError:
        return EnvironmentSetupError(f"{self.url} cannot be used: {cause}")

    def read_version(self, key: str) -> ObjectVersion | None:
        """Return the content and ETag of `key`, or None if it does not exist."""
        with self.translate_errors():
            try:
                response = self.store.get(key)
            except FileNotFoundError:
                return None
            e_tag = response.meta["e_tag"]
            return ObjectVersion(bytes(response.bytes()), e_tag)

    def compare_and_swap(
        self, key: str, expected: ObjectVersion | None, data: bytes
    ) -> ObjectVersion | None:
        """Write `data` if `key` is still at version `expected` (None: absent).

        Return the new version, or None if the precondition failed.
        """
        mode: PutMode = {"e_tag": expected.e_tag} if expected else "create"
        with self.translate_errors():
            try:
                return ObjectVersion(data, self.store.put(key, data, mode=mode)["e_tag"])
            except (exceptions.AlreadyExistsError, exceptions.PreconditionError):
                return None


def _build_client_config(settings: S3Settings) -> dict[str, str]:
    """Return `settings` under the option names that both obstore and deltalake accept."""
    variables = os.environ
    region = settings.region or variables.get("AWS_REGION") or variables.get("AWS_DEFAULT_REGION")
    config = {"region": region or "us-east-1", "conditional_put": "etag"}
    if endpoint := settings.endpoint or variables.get("AWS_ENDPOINT_URL"):
        config["endpoint"] = endpoint.rstrip("/")
    key_id, secret = settings.access_key_id, settings.secret_access_key
    if key_id and secret:
        config["access_key_id"] = key_id.get_secret_value()
        config["secret_access_key"] = secret.get_secret_value()
    elif key_id or secret or (settings.endpoint and "AWS_ACCESS_KEY_ID" not in variables):
        # Without credentials, the client would query the cloud instance metadata service.
        raise InvalidInputError("Set both s3.access_key_id and s3.secret_access_key")
    return config
