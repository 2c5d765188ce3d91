"""The LLM spending cap, compared with the cost of the requests that a scripted server received."""

import contextlib
import json
import subprocess
import sys
import threading

import pytest

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError
from proofloom.home import Home
from proofloom.llm.client import LLMClient
from proofloom.llm.ledger import SpendingCapError, read_spending
from proofloom.llm.pricing import resolve_prices
from proofloom.llm.provider import Provider
from proofloom.resources.stage_resources import LLMResource
from proofloom.settings.llm import LLMSettings, ModelOptions
from tests.support.llm_servers import Response, build_usage

GPT_4O = "openai/gpt-4o"
PROMPTS = [str(index) for index in range(40)]


def get_dollars(home):
    return sum(entry["dollars"] for entry in read_spending(home.storage).values())


def bill_full_limit(request):
    limit = request.get("max_tokens") or request["max_completion_tokens"]
    return Response("yes", usage=build_usage(10, limit))


def compute_gpt_4o_bill(server):
    return sum(10 * 2.5e-6 + request["max_tokens"] * 1e-5 for request in server.requests)


@pytest.mark.parametrize("selected_by", ["purpose", "name", "launchpad", "model"])
def test_hosted_model_is_capped_beside_a_free_local_model(
    client_factory, scripted_llm, hosted_llm, monkeypatch, selected_by
):
    hosted_llm.handle_completion = bill_full_limit
    llm = client_factory(
        price_per_million=[0, 0], spending_cap=0.05, models=json.dumps({"judge": GPT_4O})
    )
    if selected_by == "name":
        llm = LLMClient(Home.open(), GPT_4O)
    elif selected_by == "launchpad":
        llm = LLMClient(LLMResource(model=GPT_4O).apply_overrides(Home.open()), GPT_4O)
    elif selected_by == "model":
        monkeypatch.delenv("PROOFLOOM_LLM__API_BASE")
        llm = client_factory(model=GPT_4O)
    with pytest.raises(SpendingCapError):
        llm.complete_prompts(PROMPTS, str)
    assert 0.04 < compute_gpt_4o_bill(hosted_llm) <= 0.05
    assert scripted_llm.requests == []


def test_model_options_are_read_from_the_settings_file(home, hosted_llm):
    (home.directory / "proofloom.toml").write_text(
        f'[llm]\nmodel = "{GPT_4O}"\n[llm.model_options."openai/Org/Local-1.5B"]\n'
        f'api_base = "{hosted_llm.api_base}"\nprice_per_million = [100, 200]\n'
    )
    LLMClient(Home.open(), "openai/Org/Local-1.5B").complete_prompts(["a"], str)
    assert get_dollars(home) == pytest.approx(0.002)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("openai/unlisted", {"model": "openai/local", "price_per_million": (0, 0)}),
        ("openai/unlisted", {"model": "openai/local", "api_base": "http://127.0.0.1:1/v1"}),
        ("openai/unlisted", {"model": "openai/unlisted", "price_per_million": (0, 0)}),
        ("azure/model-router", {}),
    ],
)
def test_hosted_model_with_unknown_price_is_refused(model, settings):
    with pytest.raises(EnvironmentSetupError, match="cannot be enforced"):
        Provider(model, LLMSettings(**settings))


def test_top_level_options_need_an_unambiguous_model():
    settings = {"api_base": "http://127.0.0.1:1/v1", "models": {"judge": "a/b"}}
    assert LLMSettings(**settings).get_options("a/b").api_base == settings["api_base"]
    settings["models"]["query"] = "a/c"
    with pytest.raises(InvalidInputError, match=r"llm\.api_base applies to llm\.model"):
        LLMSettings(**settings).get_options("a/b")


def test_launchpad_override_does_not_move_a_price_to_another_server():
    settings = LLMSettings(model="a/b", api_base="http://127.0.0.1:1", price_per_million=(0, 0))
    expected = settings.get_options("a/b")
    assert settings.override_model(None, None).get_options("a/b") == expected
    assert settings.override_model("a/c", None).get_options("a/b") == expected
    assert settings.override_model("a/c", None).get_options("a/c") == ModelOptions()
    moved = settings.override_model(None, "http://127.0.0.1:2").get_options("a/b")
    assert moved == ModelOptions(api_base="http://127.0.0.1:2")


@pytest.mark.parametrize(
    "extra_fields",
    [
        {"output_cost_per_reasoning_token": 9.0},
        {"output_cost_per_token_above_200k_tokens": 9.0},
        {"tiered_pricing": [{"output_cost_per_token": 9.0}]},
        {"scheduled_pricing": [{"output_cost_per_token": 9.0}]},
        {"regional_endpoint_uplift_multiplier": 9.0},
        {"input_cost_per_request": 8.0},
        {"litellm_provider": "perplexity", "search_context_cost_per_query": {"high": 8.0}},
    ],
)
def test_reservation_uses_the_highest_listed_price(extra_fields):
    entry = {"input_cost_per_token": 0, "output_cost_per_token": 1.0} | extra_fields
    _, max_price = resolve_prices("a/b", entry, ModelOptions(), is_self_hosted=False)
    assert max_price.compute_cost(0, 1) == 9


@pytest.mark.parametrize("model", [GPT_4O, "anthropic/claude-haiku-4-5"])
@pytest.mark.parametrize(
    ("fault", "is_charged"),
    [
        (Response(disconnect=True), True),
        (Response(raw=b"<html>"), True),
        (Response(status=504), True),
        (Response(status=503), False),
        (Response(status=429), False),
        (Response(status=400), False),
    ],
)
def test_failed_call_is_refunded_only_if_it_cannot_be_billed(
    client_factory, hosted_llm, home, model, fault, is_charged
):
    hosted_llm.handle_completion = lambda request: fault
    with contextlib.suppress(EnvironmentSetupError):
        client_factory(model=model, retries=0).complete_prompts(["a"], str)
    assert len(hosted_llm.requests) == 1
    assert (get_dollars(home) > 0.002) is is_charged


@pytest.mark.parametrize(
    "reply",
    [Response(status=504), Response("x", usage=None), Response("", usage=build_usage(10, 512))],
)
def test_retries_count_against_the_cap(client_factory, hosted_llm, monkeypatch, reply):
    monkeypatch.setattr("proofloom.llm.client.MAX_BACKOFF_SECONDS", 0)
    hosted_llm.reply = lambda prompt: reply
    with pytest.raises(SpendingCapError):
        client_factory(model=GPT_4O, spending_cap=0.05, retries=20).complete_prompts(PROMPTS, int)
    assert 0 < compute_gpt_4o_bill(hosted_llm) <= 0.05


def test_reservations_in_flight_do_not_stop_a_run_within_the_cap(client_factory, hosted_llm):
    hosted_llm.reply = lambda prompt: Response("yes", delay=0.02)
    assert client_factory(model=GPT_4O, spending_cap=0.02).complete_prompts(PROMPTS, str) == [
        "yes"
    ] * len(PROMPTS)


@pytest.mark.operations
def test_processes_share_the_cap(client_factory, hosted_llm, home):
    llm = client_factory(model=GPT_4O, spending_cap=0.2)
    script = (
        "from proofloom.home import Home; from proofloom.llm.client import open_llm; "
        "open_llm(Home.open(), 'judge').complete_prompts([f'other {i}' for i in range(99)], str)"
    )
    other_started = threading.Event()

    def wait_for_other_process(request):
        if "other" in request["messages"][0]["content"]:
            other_started.set()
        other_started.wait(100)
        return bill_full_limit(request)

    hosted_llm.handle_completion = wait_for_other_process
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as process:
        with pytest.raises(SpendingCapError):
            llm.complete_prompts(PROMPTS, str)
        assert b"SpendingCapError" in process.communicate()[1]
    assert compute_gpt_4o_bill(hosted_llm) == pytest.approx(get_dollars(home))
    assert 0.15 < get_dollars(home) <= 0.2


def test_reasoning_outside_max_tokens_is_reserved_and_charged(client_factory, hosted_llm, home):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 100_015}
    hosted_llm.reply = lambda prompt: Response("yes", usage=usage)
    options = {"model": "openai/grok-new", "price_per_million": [0, 10]}
    with pytest.raises(SpendingCapError):
        client_factory(**options, spending_cap=0.5).complete_prompts(PROMPTS, str)
    assert hosted_llm.requests == []
    with pytest.raises(SpendingCapError):
        client_factory(spending_cap=5).complete_prompts(PROMPTS, str)
    assert len(hosted_llm.requests) == 4
    assert get_dollars(home) == pytest.approx(4.0002)


def test_server_that_ignores_max_tokens_raises_later_reservations(client_factory, hosted_llm):
    hosted_llm.reply = lambda prompt: Response("yes", usage=build_usage(10, 10_000))
    for _ in range(3):
        with pytest.raises(SpendingCapError):
            client_factory(model=GPT_4O, spending_cap=0.55).complete_prompts(PROMPTS, str)
    assert len(hosted_llm.requests) == 4


def test_cost_that_a_loopback_gateway_reports_counts_against_the_cap(client_factory, scripted_llm):
    scripted_llm.reply = lambda prompt: Response("yes", headers={"x-litellm-response-cost": "0.1"})
    for _ in range(2):
        with pytest.raises(SpendingCapError):
            client_factory(spending_cap=1.05).complete_prompts(PROMPTS, str)
    assert len(scripted_llm.requests) <= 10
