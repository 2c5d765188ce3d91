"""An HTTP client for arXiv, serialised and rate-limited across all runs that share a storage."""

import io
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Self

import httpx
import tenacity

from proofloom.core.errors import EnvironmentSetupError
from proofloom.core.storage import Storage
from proofloom.papers.sources.limits import MAX_UNPACKED_BYTES, MB, InvalidSourceError
from proofloom.settings.papers import PapersSettings

MAX_ATTEMPTS = 5
TIMEOUT_SECONDS = 120.0
#: If a longer wait is required, the run fails and can be resumed later.
MAX_WAIT_SECONDS = 900.0
_RETRYABLE_STATUS_CODES = (429, 502, 503, 504)
_NEXT_REQUEST_KEY = "papers/next_request.json"


class _ServerBusyError(Exception):
    pass


class ArxivClient:
    def __init__(self, storage: Storage, settings: PapersSettings) -> None:
        self.storage = storage
        self.settings = settings
        self.eprint_url = self.settings.eprint_url.rstrip("/")
        """Switches from `/e-print` to `/src` after one redirect, to save a request per paper."""
        self._http = httpx.Client(
            headers={"User-Agent": "proofloom", "Accept-Encoding": "identity"},
            timeout=TIMEOUT_SECONDS,
            follow_redirects=True,
            # arXiv allows one connection, so none may stay open while another run sends a request.
            limits=httpx.Limits(max_keepalive_connections=0),
            # Event hooks also apply the rate limit to redirects.
            event_hooks={
                "request": [self._wait_for_rate_limit],
                "response": [self._apply_retry_after],
            },
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._http.close()

    def get(self, url: str, parameters: Mapping[str, str] | None = None) -> tuple[int, bytes]:
        """Request `url`, and return the status code and body.

        Retry overload and transport errors.
        """
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type((_ServerBusyError, httpx.TransportError)),
            stop=tenacity.stop_after_attempt(MAX_ATTEMPTS),
            wait=tenacity.wait_exponential(self.settings.request_interval),
            reraise=True,
        )
        try:
            return retrying(self._send_request, url, parameters)
        except (_ServerBusyError, httpx.HTTPError, httpx.InvalidURL) as error:
            raise EnvironmentSetupError(f"The request to {url} failed: {error}") from error

    def _send_request(self, url: str, parameters: Mapping[str, str] | None) -> tuple[int, bytes]:
        with (
            self.storage.hold_lock(_NEXT_REQUEST_KEY),
            self._http.stream("GET", url, params=parameters) as response,
        ):
            if response.status_code in _RETRYABLE_STATUS_CODES:
                raise _ServerBusyError(f"HTTP {response.status_code}")
            if self.eprint_url.endswith("/e-print"):
                source_url = f"{self.eprint_url.removesuffix('/e-print')}/src"
                if str(response.url).startswith(f"{source_url}/"):
                    self.eprint_url = source_url
            body = io.BytesIO()
            for chunk in response.iter_bytes():
                body.write(chunk)
                if body.tell() > MAX_UNPACKED_BYTES:
                    raise InvalidSourceError(f"too large: over {MAX_UNPACKED_BYTES // MB} MB")
            return response.status_code, body.getvalue()

    def _wait_for_rate_limit(self, request: httpx.Request) -> None:
        wait_seconds = (self.storage.read_json(_NEXT_REQUEST_KEY) or 0.0) - time.time()
        if wait_seconds > MAX_WAIT_SECONDS:
            raise EnvironmentSetupError(
                f"arXiv sent a Retry-After header. Run again in {wait_seconds / 60:.0f} min."
            )
        time.sleep(max(0.0, wait_seconds))
        self._delay_next_request(0.0)

    def _apply_retry_after(self, response: httpx.Response) -> None:
        retry_after = (
            response.headers.get("Retry-After", "")
            if response.status_code in _RETRYABLE_STATUS_CODES
            else ""
        )
        seconds = float(retry_after) if retry_after.isdecimal() else 0.0
        with suppress(ValueError):
            seconds = parsedate_to_datetime(retry_after).timestamp() - time.time()
        self._delay_next_request(seconds)

    def _delay_next_request(self, seconds: float) -> None:
        self.storage.write_json(
            _NEXT_REQUEST_KEY, time.time() + max(seconds, self.settings.request_interval)
        )
