"""Adapts a stage's request to one model's reasoning tokens and supported response format.

The cache key is computed from the unadapted request, so adaptation does not affect cache hits.
"""

import re

from proofloom.llm.provider import Provider, Request, RequestRejectedError

_FORMAT_ERROR = re.compile(r"response.format|json|schema|grammar|structured", re.IGNORECASE)
#: In order of preference. Prompts describe their JSON too, so the last needs no parameter.
RESPONSE_FORMATS = ("json_schema", "json_object", "text")


class RequestAdapter:
    def __init__(self, provider: Provider, default_reasoning_tokens: int) -> None:
        self._provider = provider
        configured = provider.options.reasoning_tokens
        self._reasoning_tokens = default_reasoning_tokens if configured is None else configured
        self.is_reasoning_model = provider.is_reasoning_model or bool(configured)
        """Also set by the client, when an unlisted model's reply is truncated during reasoning."""
        # litellm lists DeepSeek's models as supporting json_schema, which its API rejects.
        self._format_index = 1 if provider.name == "deepseek" else 0

    def compute_max_tokens(self, reply_tokens: int) -> int:
        """Return `reply_tokens` plus any reasoning tokens, within the model's output limit."""
        total = reply_tokens + (self._reasoning_tokens if self.is_reasoning_model else 0)
        return max(reply_tokens, min(total, self._provider.max_output_tokens or total))

    def adapt_response_format(self, request: Request) -> Request:
        """Return `request` with the best response format that the server has not rejected."""
        format_type = RESPONSE_FORMATS[self._format_index]
        if "response_format" not in request or format_type == "json_schema":
            return request
        if format_type == "json_object":
            return request | {"response_format": {"type": format_type}}
        return {name: value for name, value in request.items() if name != "response_format"}

    def downgrade_response_format(self, request: Request, error: RequestRejectedError) -> bool:
        """If `error` rejects the format of `request`, select the next format and return True."""
        if "response_format" not in request or not _FORMAT_ERROR.search(str(error)):
            return False
        next_index = RESPONSE_FORMATS.index(request["response_format"]["type"]) + 1
        self._format_index = max(self._format_index, next_index)
        return True
