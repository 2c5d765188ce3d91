"""Reasoning, response formats and account errors, as hosted providers document them."""

import json

import pytest

from proofloom.core.errors import EnvironmentSetupError
from proofloom.core.hashing import digest_values
from proofloom.llm.client import LLMFailure
from tests.support.llm_servers import Response, build_usage

PROMPTS = [f"Reply in JSON: {index}" for index in range(40)]
SCHEMA = {"type": "object"}


def get_token_limit(request):
    return request.get("max_tokens") or request["max_completion_tokens"]


def script_reasoning(server, token_count, *, inline=False):
    """Make `server` reason for `token_count` tokens, in a `<think>` block if `inline`."""

    def handle_completion(request):
        if (limit := get_token_limit(request)) < token_count:
            text, usage = ("<think>Hmm", (limit, 0)) if inline else ("", (0, limit))
            return Response(text, "length", usage=build_usage(10, *usage))
        text = "<think>Is it {2}?</think>1" if inline else "1"
        return Response(text, usage=build_usage(10, 1, token_count))

    server.handle_completion = handle_completion


def test_listed_reasoning_model_answers_each_prompt_in_one_call(client_factory, hosted_llm):
    script_reasoning(hosted_llm, 2000)
    llm = client_factory(model="openai/gpt-5")
    assert llm.complete_prompts(PROMPTS, int, max_tokens=96) == [1] * 40
    assert list(map(get_token_limit, hosted_llm.requests)) == [96 + 8192] * 40
    assert llm.get_usage()["llm_dollars"] == pytest.approx(40 * (10 * 1.25 + 2001 * 10) / 1e6)


@pytest.mark.parametrize("inline", [False, True])
def test_unlisted_reasoning_model_is_detected_from_one_reply(client_factory, scripted_llm, inline):
    script_reasoning(scripted_llm, 2000, inline=inline)
    assert client_factory(concurrency=1).complete_prompts(PROMPTS, int, max_tokens=96) == [1] * 40
    assert len(scripted_llm.requests) == 41


def test_repeatedly_truncated_reasoning_stops_the_run(client_factory, hosted_llm):
    script_reasoning(hosted_llm, 10_000)
    with pytest.raises(EnvironmentSetupError, match="Raise reasoning_tokens"):
        client_factory(model="openai/gpt-5", concurrency=1).complete_prompts(PROMPTS, int)
    assert len(hosted_llm.requests) < 10
    options = json.dumps({"openai/gpt-5": {"reasoning_tokens": 12_000}})
    assert client_factory(model_options=options).complete_prompts(PROMPTS[:2], int) == [1, 1]


def test_limit_that_includes_reasoning_is_not_raised(client_factory, hosted_llm):
    script_reasoning(hosted_llm, 2000)
    llm = client_factory(model="openai/gpt-5")
    answers = llm.complete_prompts(PROMPTS[:6], int, max_tokens=1000, includes_reasoning=True)
    assert answers == [LLMFailure("The reply was cut off at 1000 tokens")] * 6
    assert list(map(get_token_limit, hosted_llm.requests)) == [1000] * 6


@pytest.mark.parametrize(
    ("model", "supported", "expected_formats"),
    [
        ("deepseek/deepseek-chat", "json_object", ["json_object"] * 2),
        ("openai/gpt-4o", "json_schema", ["json_schema"] * 2),
        ("openai/gpt-4o", "json_object", ["json_schema", "json_object", "json_object"]),
        ("openai/gpt-4o", None, ["json_schema", "json_object", None, None]),
    ],
)
def test_response_format_falls_back(client_factory, hosted_llm, model, supported, expected_formats):
    def get_format(request):
        return request.get("response_format", {}).get("type")

    refusal = Response("This response_format type is unavailable now", status=400)
    hosted_llm.handle_completion = lambda r: "{}" if get_format(r) == supported else refusal
    for _ in range(2):
        llm = client_factory(model=model, concurrency=1)
        assert llm.complete_prompts(PROMPTS[:2], json.loads, schema=SCHEMA) == [{}, {}]
    assert list(map(get_format, hosted_llm.requests)) == expected_formats


@pytest.mark.parametrize("model", ["openai/gpt-5", "deepseek/deepseek-chat"])
def test_reply_cached_in_storage_format_1_is_found(client_factory, hosted_llm, home, model):
    request = {
        "max_tokens": 96,
        "temperature": 0.0,
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "reply", "schema": SCHEMA},
        },
        "messages": [{"role": "user", "content": "a"}],
    }
    key = digest_values(model, request)
    home.storage.write_json(f"cache/llm/{key[:2]}/{key}", ["7", 10, 5])
    assert client_factory(model=model, spending_cap=0).complete_prompts(
        ["a"], int, max_tokens=96, schema=SCHEMA
    ) == [7]


@pytest.mark.parametrize(
    ("model", "status", "message"),
    [
        ("anthropic/claude-haiku-4-5", 400, "Your credit balance is too low to access the API."),
        ("deepseek/deepseek-chat", 402, "Insufficient Balance"),
        ("openai/gpt-4o", 429, "insufficient_quota"),
    ],
)
def test_account_error_stops_the_run_immediately(
    client_factory, hosted_llm, model, status, message
):
    hosted_llm.handle_completion = lambda request: Response(message, status=status)
    with pytest.raises(EnvironmentSetupError, match=message):
        client_factory(model=model, retries=0).complete_prompts(["a"], str)


def test_consecutive_refusals_stop_the_run(client_factory, scripted_llm):
    scripted_llm.reply = lambda prompt: Response(f"Suspended ({prompt[-2:]})", status=400)
    with pytest.raises(EnvironmentSetupError, match="Suspended"):
        client_factory(concurrency=1).complete_prompts(PROMPTS, str)
    assert len(scripted_llm.requests) < 10


def test_prompt_specific_refusals_do_not_stop_the_run(client_factory, scripted_llm):
    refusal = Response("The prompt is too long", status=400)
    scripted_llm.reply = lambda prompt: refusal if prompt in PROMPTS[:12] else "1"
    for _ in range(2):
        answers = client_factory().complete_prompts(PROMPTS[:14], int)
        assert [isinstance(answer, LLMFailure) for answer in answers] == [True] * 12 + [False] * 2
