import json
import threading
import time

import pytest

from harness.ports import find_free_port
from proofloom.core.errors import EnvironmentSetupError
from proofloom.llm.client import LLMFailure
from proofloom.llm.ledger import SpendingCapError, read_spending
from tests.support.llm_servers import Response


def script_replies(*replies):
    remaining = iter(replies)
    return lambda prompt: next(remaining)


def test_open_llm_returns_none_without_model(client_factory):
    assert client_factory() is None
    assert client_factory(model="openai/x", models='{"judge": ""}') is None
    assert client_factory(models='{"judge": "openai/y"}').model == "openai/y"


def test_real_model_reply_is_cached_and_counted_once(client_factory, real_llm, home):
    question = ["What is the capital of France? Answer in one sentence."]
    first, second = client_factory(), client_factory()
    [answer] = first.complete_prompts(question, str.strip, max_tokens=64)
    assert "Paris" in answer
    assert first.get_usage()["llm_input_tokens"] > 10
    assert second.complete_prompts(question, str.strip, max_tokens=64) == [answer]
    assert second.get_usage() == {"llm_cached": 1}
    assert read_spending(home.storage)[first.model]["calls"] == 1
    [truncated] = first.complete_prompts(["Tell a long story."], str.strip, max_tokens=3)
    assert "cut off" in truncated.reason


def test_answers_are_ordered_and_duplicate_prompts_are_sent_once(client_factory, scripted_llm):
    barrier = threading.Barrier(3, timeout=30)
    scripted_llm.reply = lambda prompt: (barrier.wait(), prompt.upper())[1]
    assert client_factory().complete_prompts(["a", "b", "a", "c"], str) == ["A", "B", "A", "C"]
    assert sorted(scripted_llm.prompts) == ["a", "b", "c"]


def test_429_is_retried_after_retry_after_delay(client_factory, scripted_llm):
    times = []
    replies = script_replies(Response(status=429, headers={"Retry-After": "2"}), "1")
    scripted_llm.reply = lambda prompt: (times.append(time.monotonic()), replies(prompt))[1]
    assert client_factory().complete_prompts(["a"], int) == [1]
    assert times[1] - times[0] >= 2


def test_requests_are_spaced_to_the_rate_limit(client_factory, scripted_llm):
    scripted_llm.reply = lambda prompt: "1"
    llm = client_factory(requests_per_minute=120)
    llm.complete_prompts(["warm"], int)
    start = time.monotonic()
    llm.complete_prompts(["a", "b", "c", "d"], int)
    assert time.monotonic() - start >= 1.4


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (Response(""), "empty"),
        (Response(None), "empty"),
        (Response("[1]", finish_reason="length"), "cut off"),
        (Response("[1]", finish_reason="content_filter"), "cut off by the server"),
        (Response("[1]", finish_reason="error"), "cut off by the server"),
        (Response("<think>[1]"), "cut off"),
        (Response('"\ud83d"'), "malformed"),
        (Response("[1"), "malformed"),
        (Response(raw=b"<html>"), "no reply"),
        (Response("[1]", delay=3), "no reply"),
        (Response(status=429), "no reply"),
        (Response(status=500), "no reply"),
        (Response("too long", status=400), "too long"),
    ],
)
def test_failed_call_is_not_cached(client_factory, scripted_llm, fault, reason):
    scripted_llm.reply = lambda prompt: fault
    [failure] = client_factory(retries=0, timeout=1 if fault.delay else 60).complete_prompts(
        ["a"], json.loads
    )
    assert isinstance(failure, LLMFailure)
    assert reason in failure.reason
    scripted_llm.reply = lambda prompt: "[2]"
    assert client_factory(timeout=60).complete_prompts(["a"], json.loads) == [[2]]


@pytest.mark.parametrize("status", [401, 404, 503])
def test_server_that_fails_all_requests_stops_the_run(client_factory, scripted_llm, status):
    scripted_llm.reply = lambda prompt: Response(status=status)
    with pytest.raises(EnvironmentSetupError):
        client_factory(retries=0, concurrency=1).complete_prompts([str(n) for n in range(50)], str)
    assert len(scripted_llm.prompts) < 10


@pytest.mark.parametrize("status", [413, 500])
def test_prompt_specific_errors_do_not_stop_the_run(client_factory, scripted_llm, status):
    scripted_llm.reply = lambda prompt: Response(status=status) if prompt.isdigit() else "{}"
    answers = client_factory(retries=0, concurrency=1).complete_prompts(list("123456a"), str)
    assert [isinstance(answer, LLMFailure) for answer in answers] == [True] * 6 + [False]


def test_interrupted_call_sends_no_retry(client_factory, scripted_llm, monkeypatch):
    received = threading.Event()

    def interrupt_after_first_request(*arguments):
        received.wait(30)
        raise KeyboardInterrupt

    monkeypatch.setattr("proofloom.llm.client.track_progress", interrupt_after_first_request)
    busy = Response(status=503, headers={"Retry-After": "30.5"})
    scripted_llm.reply = lambda prompt: (received.set(), busy)[1]
    llm = client_factory(retries=1)
    with pytest.raises(KeyboardInterrupt):
        llm.complete_prompts(["a"], str)
    assert len(scripted_llm.requests) == llm.get_usage()["llm_calls"] == 1


def test_unreachable_server_stops_the_run(client_factory):
    llm = client_factory(
        model="openai/x", api_base=f"http://127.0.0.1:{find_free_port()}/v1", retries=0
    )
    with pytest.raises(EnvironmentSetupError, match="not answering"):
        llm.complete_prompts(["a"], str)


def test_run_stops_below_cap_and_resumes_without_duplicate_requests(
    client_factory, scripted_llm, home
):
    scripted_llm.reply = lambda prompt: prompt
    prompts = [str(n) for n in range(40)]
    # A dollar for each thousand tokens, so 1.5 cents a call.
    llm = client_factory(price_per_million=[1000, 1000], spending_cap=0.4, concurrency=2)
    with pytest.raises(SpendingCapError):
        llm.complete_prompts(prompts, str, max_tokens=5)
    assert 0.1 < read_spending(home.storage)[llm.model]["dollars"] <= 0.4
    assert client_factory(spending_cap=2).complete_prompts(prompts, str, max_tokens=5) == prompts
    assert sorted(scripted_llm.prompts) == sorted(prompts)
    assert read_spending(home.storage)[llm.model]["dollars"] == pytest.approx(0.6)


def test_listed_model_is_charged_list_price_on_loopback(client_factory, scripted_llm):
    scripted_llm.reply = lambda prompt: "yes"
    llm = client_factory(model="openai/gpt-4o")
    llm.complete_prompts(["a"], str)
    assert llm.get_usage()["llm_dollars"] == pytest.approx((10 * 2.5 + 5 * 10) / 1e6)


def test_hosted_model_without_price_raises(client_factory, hosted_llm):
    with pytest.raises(EnvironmentSetupError, match="no price"):
        client_factory(model="openai/unlisted").complete_prompts(["a"], str)
