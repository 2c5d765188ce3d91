"""The LLM client: concurrent, rate-limited requests with retries, a cache and a spending cap."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import cached_property, partial
from math import ceil
from typing import NamedTuple, TypeVar

import tenacity
from pyrate_limiter import Limiter, Rate

from proofloom.core.errors import EnvironmentSetupError
from proofloom.core.hashing import digest_values
from proofloom.core.progress import track_progress
from proofloom.home import Home
from proofloom.llm.adapter import RequestAdapter
from proofloom.llm.budget import Budget
from proofloom.llm.circuit_breaker import CircuitBreaker
from proofloom.llm.ledger import LLM_LEDGER_KEY, Ledger
from proofloom.llm.provider import Provider, Reply, Request, RequestRejectedError, TransientError
from proofloom.settings.llm import Purpose

T = TypeVar("T")
Messages = list[dict[str, str]]

#: Low, because an unparsable reply is billed and is likely to recur.
MAX_PARSE_ATTEMPTS = 2
MAX_BACKOFF_SECONDS = 120
PROBE_MESSAGES = [{"role": "user", "content": "Reply with an empty JSON object."}]
#: Matches the reason of every `LLMFailure` that the client returns. Reasons are stored in tables.
FAILURE_REASON_PATTERN = "gave no reply: |The reply was (cut off|empty|malformed)"
#: Control characters other than whitespace, and lone surrogates, which no table can store.
_INVALID_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f\ud800-\udfff]")


@dataclass(frozen=True)
class LLMFailure:
    """The result of a prompt with no usable reply. Record the item in `rejects` with `reason`."""

    reason: str


class TokenUsage(NamedTuple):
    """The token counts that the provider reported when the reply was first generated."""

    input_tokens: int = 0
    output_tokens: int = 0


class LLMClient:
    def __init__(self, home: Home, model: str) -> None:
        self.model = model
        self._storage, self._settings = home.storage, home.settings.llm
        self._seed = home.settings.seed
        # Requests are evenly spaced, because providers enforce per-minute limits per second.
        self._limiter = Limiter(Rate(1, ceil(60_000 / self._settings.requests_per_minute)))
        self._lock = threading.Lock()
        self._usage: Counter[str] = Counter()
        ledger = Ledger(
            home.storage, LLM_LEDGER_KEY, self._settings.spending_cap, "llm.spending_cap"
        )
        self._budget = Budget(ledger, model)
        self._breaker = CircuitBreaker(model)

    @cached_property
    def _provider(self) -> Provider:
        return Provider(self.model, self._settings)

    @cached_property
    def _adapter(self) -> RequestAdapter:
        return RequestAdapter(self._provider, self._settings.reasoning_tokens)

    def complete_prompts(
        self,
        prompts: Sequence[str | Messages],
        parse: Callable[[str], T],
        *,
        max_tokens: int = 512,
        includes_reasoning: bool = False,
        temperature: float = 0.0,
        sample_index: int = 0,
        schema: dict[str, object] | None = None,
        token_usages: list[TokenUsage] | None = None,
    ) -> list[T | LLMFailure]:
        """Return `parse(reply)` or an `LLMFailure` for each of `prompts`, in order.

        `parse` must raise `ValueError` for a malformed reply. `sample_index` distinguishes several
        samples of one prompt. `schema` is a JSON Schema that the server is asked to enforce. The
        token counts of each reply, cached or not, are appended to `token_usages`. A reasoning model
        gets `llm.reasoning_tokens` in addition to `max_tokens`, unless `includes_reasoning` is
        true.
        """
        options: Request = {"max_tokens": max_tokens, "temperature": temperature}
        if temperature:
            options["seed"] = int(digest_values(self._seed, sample_index)[:7], 16)
        if schema:
            reply_format = {"name": "reply", "schema": schema}
            options["response_format"] = {"type": "json_schema", "json_schema": reply_format}
        requests = [
            options
            | {
                "messages": [{"role": "user", "content": prompt}]
                if isinstance(prompt, str)
                else prompt
            }
            for prompt in prompts
        ]
        keys = [_compute_cache_key(self.model, request) for request in requests]
        answers: dict[str, T | LLMFailure] = {}
        tokens: dict[str, TokenUsage] = {}
        uncached_requests = {}
        for key, request in dict(zip(keys, requests, strict=True)).items():
            stored = self._storage.read_json(key) or ""
            text, *counts = [stored] if isinstance(stored, str) else stored
            answers[key], tokens[key] = _parse_reply(parse, text), TokenUsage(*counts)
            if isinstance(answers[key], LLMFailure):
                uncached_requests[key] = request
            else:
                self._add_usage(cached=1)
                self._breaker.record_answer()
        if uncached_requests:
            for key, fetched in self._fetch_answers(
                uncached_requests, parse, includes_reasoning
            ).items():
                answers[key], tokens[key] = fetched
        if token_usages is not None:
            token_usages += [tokens[key] for key in keys]
        return [answers[key] for key in keys]

    def get_usage(self) -> dict[str, float]:
        """Return this client's call, token and cost totals, for an asset's metadata."""
        return {f"llm_{name}": amount for name, amount in self._usage.items()}

    def _fetch_answers(
        self, requests: dict[str, Request], parse: Callable[[str], T], includes_reasoning: bool
    ) -> dict[str, tuple[T | LLMFailure, TokenUsage]]:
        # Created before the threads start, so that they share one instance.
        adapter = self._adapter
        pool, cancelled = ThreadPoolExecutor(self._settings.concurrency), threading.Event()
        try:
            futures = {
                key: pool.submit(
                    self._fetch_answer, adapter, key, request, parse, includes_reasoning, cancelled
                )
                for key, request in requests.items()
            }
            completed = as_completed(futures.values())
            for future in track_progress(completed, f"Requests to {self.model}", len(futures)):
                future.result()
            return {key: future.result() for key, future in futures.items()}
        finally:
            # Replies in flight are paid for, so they are awaited and cached. Nothing more is sent.
            cancelled.set()
            pool.shutdown(cancel_futures=True)

    def _fetch_answer(
        self,
        adapter: RequestAdapter,
        key: str,
        request: Request,
        parse: Callable[[str], T],
        includes_reasoning: bool,
        cancelled: threading.Event,
    ) -> tuple[T | LLMFailure, TokenUsage]:
        def compute_max_tokens() -> int:
            limit: int = request["max_tokens"]
            return limit if includes_reasoning else adapter.compute_max_tokens(limit)

        usage = TokenUsage()
        for _ in range(MAX_PARSE_ATTEMPTS):
            max_tokens = compute_max_tokens()
            reply = self._request_reply(request | {"max_tokens": max_tokens}, cancelled)
            if isinstance(reply, LLMFailure):
                answer: T | LLMFailure = reply
                break
            usage = TokenUsage(
                usage.input_tokens + reply.input_tokens, usage.output_tokens + reply.output_tokens
            )
            adapter.is_reasoning_model |= reply.is_truncated and reply.has_reasoning
            if reply.is_truncated:
                answer = LLMFailure(f"The reply was cut off at {max_tokens} tokens")
            elif reply.abort_reason:
                answer = LLMFailure(f"The reply was cut off by the server: {reply.abort_reason}")
            else:
                answer = _parse_reply(parse, reply.text)
            if not isinstance(answer, LLMFailure):
                self._storage.write_json(key, [reply.text, *usage])
                self._breaker.record_answer()
                return answer, usage
            if reply.is_truncated and reply.has_reasoning and compute_max_tokens() == max_tokens:
                # A second attempt would be billed for the same limit again.
                if not includes_reasoning:
                    self._breaker.record_truncated_reasoning(max_tokens)
                break
        self._add_usage(failed=1)
        return answer, usage

    def _request_reply(self, request: Request, cancelled: threading.Event) -> Reply | LLMFailure:
        try:
            reply = self._send_with_retries(request, cancelled)
        except (TransientError, RequestRejectedError) as error:
            probe = request | {"messages": PROBE_MESSAGES}
            self._breaker.record_error(error, partial(self._send_with_retries, probe, cancelled))
            return LLMFailure(f"{self.model} gave no reply: {error}")
        self._breaker.record_reply()
        return reply

    def _send_with_retries(self, request: Request, cancelled: threading.Event) -> Reply:
        """Send `request` again after a transient error, or a refusal of its response format."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            stop=tenacity.stop_after_attempt(self._settings.retries + 1),
            wait=_compute_backoff_seconds,
            sleep=tenacity.sleep_using_event(cancelled),
            reraise=True,
        )
        while True:
            adapted = self._adapter.adapt_response_format(request)
            try:
                return retrying(self._send_request, adapted, cancelled)
            except RequestRejectedError as error:
                if not self._adapter.downgrade_response_format(adapted, error):
                    raise

    def _send_request(self, request: Request, cancelled: threading.Event) -> Reply:
        with self._budget.reserve_call(self._provider.compute_max_cost(request)) as usage:
            try:
                if not cancelled.is_set():
                    self._limiter.try_acquire(self.model)
                if cancelled.is_set():
                    usage.update(calls=0, dollars=0)
                    raise CancelledError
                reply = self._provider.request_completion(request)
                usage.update(input_tokens=reply.input_tokens, output_tokens=reply.output_tokens)
                if reply.dollars is not None:
                    usage["dollars"] = reply.dollars
                return reply
            except (TransientError, RequestRejectedError, EnvironmentSetupError) as error:
                if not (isinstance(error, TransientError) and error.maybe_billed):
                    usage["dollars"] = 0
                raise
            finally:
                self._add_usage(**usage)

    def _add_usage(self, **amounts: float) -> None:
        with self._lock:
            self._usage.update(amounts)


def _compute_cache_key(model: str, request: Request) -> str:
    key = digest_values(model, request)
    return f"cache/llm/{key[:2]}/{key}"


def _parse_reply(parse: Callable[[str], T], text: str) -> T | LLMFailure:
    if not text.strip():
        return LLMFailure("The reply was empty")
    if text.lstrip().startswith("<think>"):
        return LLMFailure("The reply was cut off inside its <think> block")
    if invalid := _INVALID_CHARACTER.search(text):
        return LLMFailure(f"The reply was malformed: it has the character {invalid[0]!a}")
    try:
        return parse(text)
    except ValueError as error:
        return LLMFailure(f"The reply was malformed: {error}")


def _compute_backoff_seconds(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    retry_after = error.retry_after_seconds if isinstance(error, TransientError) else 0
    return min(MAX_BACKOFF_SECONDS, retry_after + tenacity.wait_random_exponential()(state))


def open_llm(home: Home, purpose: Purpose) -> LLMClient | None:
    """Return a client for the model of `purpose`, or None if no model is configured for it."""
    model = home.settings.llm.get_model(purpose)
    return LLMClient(home, model) if model else None
