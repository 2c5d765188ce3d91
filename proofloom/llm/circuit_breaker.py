"""Stops a run when failures are caused by the account, server or settings and not by a prompt."""

import re
import threading
from collections.abc import Callable

from proofloom.core.errors import EnvironmentSetupError
from proofloom.llm.provider import RequestRejectedError, TransientError
from proofloom.settings.llm import format_options_table

MAX_CONSECUTIVE_FAILURES = 5
#: Account errors that Anthropic, DeepSeek, OpenAI and Google send with status 400 or 429.
_ACCOUNT_ERROR = re.compile(
    r"credit balance|API usage limits|insufficient[ _](balance|credit|quota)"
    r"|API key (not valid|expired)",
    re.IGNORECASE,
)


class CircuitBreaker:
    """Each `record_` method for a failure raises `EnvironmentSetupError` if the run must stop."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._lock = threading.Lock()
        self._error_count = self._billed_error_count = self._truncation_count = 0
        self._has_answer = False

    def record_reply(self) -> None:
        with self._lock:
            self._error_count = self._billed_error_count = 0

    def record_answer(self) -> None:
        """Record a usable reply, cached or new."""
        self._has_answer = True

    def record_error(
        self, error: TransientError | RequestRejectedError, send_probe: Callable[[], object]
    ) -> None:
        """Record a prompt with no reply. After several consecutive ones, call `send_probe`.

        A resumed run sends only the prompts that failed before, so consecutive errors alone do not
        show that the server fails on every prompt. Errors that may be billed stop the run anyway.
        """
        if _ACCOUNT_ERROR.search(str(error)):
            raise EnvironmentSetupError(f"{self._model} cannot be used: {error}") from error
        is_transient = isinstance(error, TransientError)
        with self._lock:
            if isinstance(error, TransientError) and error.maybe_billed:
                self._billed_error_count += 1
            else:
                self._error_count += 1
            is_outage = self._billed_error_count >= MAX_CONSECUTIVE_FAILURES
            needs_probe = self._error_count >= MAX_CONSECUTIVE_FAILURES
        if is_outage or (is_transient and "Connection error" in str(error)):
            raise EnvironmentSetupError(f"{self._model} is not answering: {error}") from error
        if not needs_probe:
            return
        try:
            send_probe()
        except (RequestRejectedError, TransientError) as probe_error:
            raise EnvironmentSetupError(
                f"{self._model} gave no reply to {MAX_CONSECUTIVE_FAILURES} prompts in a row, and "
                f"a trivial prompt with the same parameters failed too: {probe_error}"
            ) from error
        self.record_reply()

    def record_truncated_reasoning(self, max_tokens: int) -> None:
        """Record a prompt whose reasoning reached `max_tokens`, reasoning tokens included."""
        with self._lock:
            self._truncation_count += 1
            if self._has_answer or self._truncation_count < MAX_CONSECUTIVE_FAILURES:
                return
        raise EnvironmentSetupError(
            f"{self._model} reached max_tokens={max_tokens} while reasoning on "
            f"{MAX_CONSECUTIVE_FAILURES} prompts, and answered none. Raise reasoning_tokens under "
            f"{format_options_table(self._model)}, or use another model."
        )
