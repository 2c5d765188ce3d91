"""Sends one completion request through litellm, and computes its cost."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import httpx

from proofloom.core.errors import EnvironmentSetupError
from proofloom.llm.credentials import PLACEHOLDER_KEY, is_loopback, redact_secrets, select_api_key
from proofloom.llm.pricing import resolve_prices
from proofloom.settings.llm import LLMSettings, format_options_table

Request = dict[str, Any]

# Without these, importing litellm downloads two lists and loads any `.env` that it finds.
OFFLINE_IMPORT_VARIABLES = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}
SELF_HOSTED_PROVIDERS = frozenset(
    ("ollama", "ollama_chat", "lm_studio", "llamafile", "lemonade", "docker_model_runner")
)
#: At xAI, Alibaba and Volcengine, max_tokens limits the visible reply and not the reasoning.
UNLIMITED_REASONING = re.compile(r"grok|\bx\.?ai\b|dashscope|qwencloud|aliyuncs|volce(ngine|s)")
#: Reserved for such reasoning, unless the model's listed output limit is higher.
UNLIMITED_REASONING_TOKENS = 131_072
#: The statuses, besides 4xx, which mean that the provider generated no completion. A gateway's 502
#: or 504 does not guarantee that.
UNBILLED_SERVER_STATUSES = (500, 503, 529)
#: The finish reasons of a reply that the server ended early. litellm maps most of them to `stop`.
_ABORT_REASON = re.compile(
    "content_filter|error|abort|cancel|insufficient|malformed|repetition", re.IGNORECASE
)


class TransientError(Exception):
    """A retryable failure: a rate limit, a timeout or a server error."""

    def __init__(
        self, reason: str, *, retry_after_seconds: float = 0, maybe_billed: bool = False
    ) -> None:
        super().__init__(reason)
        self.retry_after_seconds, self.maybe_billed = retry_after_seconds, maybe_billed


class RequestRejectedError(Exception):
    """The server rejected this request with status 400, 413 or 422. Other requests may succeed."""


@dataclass(frozen=True)
class Reply:
    text: str
    """The visible reply, without any reasoning."""
    is_truncated: bool
    """Whether it reached `max_tokens`."""
    abort_reason: str | None
    """The finish reason, if a content filter or a server error ended the reply."""
    has_reasoning: bool
    input_tokens: int
    output_tokens: int
    """Reasoning tokens included."""
    dollars: float | None
    """None if the server did not report its usage."""


@cache
def _import_litellm() -> Any:
    os.environ.update(OFFLINE_IMPORT_VARIABLES)
    import litellm

    litellm.telemetry = False
    litellm.suppress_debug_info = True
    return litellm


class Provider:
    def __init__(self, model: str, settings: LLMSettings) -> None:
        self.model, self.options = model, settings.get_options(model)
        self._timeout = settings.timeout
        self._litellm = _import_litellm()
        api_base = self.options.api_base
        self._is_loopback = is_loopback(api_base)
        try:
            self.name: str = self._litellm.get_llm_provider(model, api_base=api_base)[1]
        except self._litellm.BadRequestError as error:
            raise EnvironmentSetupError(
                f"litellm has no provider for {model!r}. Name it as provider/model, and as "
                "openai/model for an OpenAI-compatible server."
            ) from error
        self._api_key = select_api_key(self._litellm, model, self.options)
        price_list = self._litellm.model_cost
        entry = price_list.get(model) or price_list.get(model.removeprefix(f"{self.name}/"), {})
        is_self_hosted = self._is_loopback or (self.name in SELF_HOSTED_PROVIDERS and not api_base)
        self._base_price, self._max_price = resolve_prices(
            model, entry, self.options, is_self_hosted=is_self_hosted
        )
        self.is_reasoning_model = bool(entry.get("supports_reasoning"))
        self.max_output_tokens: int | None = entry.get("max_output_tokens")
        self._unlimited_tokens = 0
        may_reason = self.is_reasoning_model or not entry
        if may_reason and UNLIMITED_REASONING.search(f"{model} {api_base}".lower()):
            self._unlimited_tokens = max(UNLIMITED_REASONING_TOKENS, self.max_output_tokens or 0)

    def find_missing_keys(self) -> list[str]:
        """Return the unset environment variables that litellm requires for this model."""
        if variable := self.options.api_key_variable:
            return [] if self._api_key else [variable]
        if self._is_loopback or (self._api_key and self.options.api_base):
            return []
        return list(self._litellm.validate_environment(self.model)["missing_keys"])

    def compute_max_cost(self, request: Request) -> float:
        """Return an upper bound of the cost of `request`, in US dollars."""
        # No token is shorter than a byte.
        byte_count = len(json.dumps(request, ensure_ascii=False).encode())
        output_tokens = request["max_tokens"] + self._unlimited_tokens
        return self._max_price.compute_cost(byte_count, output_tokens)

    def request_completion(self, request: Request) -> Reply:
        if self._api_key == "":
            raise EnvironmentSetupError(
                f"{self.model} needs {self.options.api_key_variable} in the environment"
            )
        try:
            response = self._litellm.completion(
                model=self.model,
                api_base=self.options.api_base,
                api_key=self._api_key,
                timeout=self._timeout,
                max_retries=0,
                drop_params=True,
                **request,
            )
        except (
            *self._litellm.LITELLM_EXCEPTION_TYPES,
            self._litellm.exceptions.PaymentRequiredError,
        ) as error:
            failure = self._translate_error(error)
        else:
            if response.choices:
                return self._parse_response(response)
            failure = TransientError("The reply has no choices", maybe_billed=True)
        # Raised outside the handler, because the chained exceptions may quote the API key.
        raise failure

    def _translate_error(self, error: Exception) -> Exception:
        """Return the exception that classifies litellm's `error`, with no secret in its message."""
        if any(map(_is_unusable_key_error, _iter_causes(error))):
            return EnvironmentSetupError(
                f"{self.model} cannot be used: its API key is unset or empty, or has a character "
                "that is invalid in an HTTP header, such as a carriage return."
            )
        message = redact_secrets(str(error), self.options)
        status = getattr(error, "status_code", None)
        if status in (401, 403) and self._api_key == PLACEHOLDER_KEY:
            table = format_options_table(self.model)
            message += f". No key was sent: set the provider's, or api_key_variable under {table}."
        litellm = self._litellm
        is_setup_error = isinstance(
            error,
            litellm.AuthenticationError | litellm.PermissionDeniedError | litellm.NotFoundError,
        )
        if is_setup_error or status == 402:
            return EnvironmentSetupError(f"{self.model} cannot be used: {message}")
        if status == 413 or isinstance(
            error, litellm.BadRequestError | litellm.UnprocessableEntityError
        ):
            return RequestRejectedError(message)
        headers = getattr(error, "litellm_response_headers", None) or {}
        retry_after = re.fullmatch(r"[0-9]+(\.[0-9]+)?", headers.get("retry-after", ""))
        return TransientError(
            message,
            retry_after_seconds=float(retry_after[0]) if retry_after else 0,
            maybe_billed=not (isinstance(error, litellm.RateLimitError) or _is_unbilled(error)),
        )

    def _parse_response(self, response: Any) -> Reply:
        choice, usage = response.choices[0], response.usage
        # Some providers count reasoning in total_tokens but not in completion_tokens.
        output_tokens = max(usage.completion_tokens, usage.total_tokens - usage.prompt_tokens)
        dollars = None
        if usage.prompt_tokens and output_tokens:
            # litellm's figure covers long-context tiers, and a cost that a gateway reports.
            dollars = max(
                self._base_price.compute_cost(usage.prompt_tokens, output_tokens),
                response._hidden_params.get("response_cost") or 0,
            )
        # A chat template may supply the opening tag, so that the reply has only the closing one.
        _, closing_tag, text = (choice.message.content or "").rpartition("</think>")
        is_truncated = choice.finish_reason == "length"
        has_reasoning = bool(
            closing_tag
            or text.lstrip().startswith("<think>")
            or getattr(choice.message, "reasoning_content", None)
            or getattr(usage.completion_tokens_details, "reasoning_tokens", None)
            or (is_truncated and not text.strip())
        )
        provider_fields = getattr(choice, "provider_specific_fields", None) or {}
        reasons = choice.finish_reason, str(provider_fields.get("native_finish_reason"))
        abort_reason = next(filter(_ABORT_REASON.search, reasons), None)
        return Reply(
            text,
            is_truncated,
            abort_reason,
            has_reasoning,
            usage.prompt_tokens,
            output_tokens,
            dollars,
        )


def _iter_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _is_unusable_key_error(error: BaseException) -> bool:
    """Return whether `error` means that no request could be built with the API key."""
    return (
        isinstance(error, httpx.LocalProtocolError)
        or (isinstance(error, UnicodeEncodeError) and error.encoding == "ascii")
        or str(error).startswith("Missing credentials")
    )


def _is_unbilled(error: BaseException) -> bool:
    """Return whether the request was never sent, or the provider answered with an error status.

    litellm gives a dropped connection and an unparsable reply a status too, so only the underlying
    httpx exception distinguishes them.
    """
    for cause in _iter_causes(error):
        if isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
            return True
        if isinstance(cause, httpx.HTTPStatusError):
            response = cause.response
            return response.is_client_error or response.status_code in UNBILLED_SERVER_STATUSES
    return False
