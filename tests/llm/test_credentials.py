import json
import traceback

import pytest

from proofloom.core.errors import EnvironmentSetupError
from proofloom.llm.credentials import PLACEHOLDER_KEY, select_api_key
from proofloom.llm.ledger import read_spending
from proofloom.llm.provider import _import_litellm
from proofloom.settings.llm import LLMSettings, ModelOptions
from tests.support.llm_servers import Response

KEY = "0123456789abcdef"


@pytest.mark.parametrize(
    ("provider", "api_base", "expected"),
    [
        ("openai", "https://llm.example.org/v1", PLACEHOLDER_KEY),
        ("openai", "https://eu.api.openai.com/v1", None),
        ("openai", "http://127.0.0.1:8000/v1", None),
        ("openai", None, None),
        ("azure", "https://llm.example.org/v1", None),
        ("custom_openai", "https://llm.example.org/v1", PLACEHOLDER_KEY),
        ("deepinfra", None, PLACEHOLDER_KEY),
        ("cerebras", None, None),
        ("together_ai", None, None),
    ],
)
def test_openai_key_is_withheld_from_other_hosts(monkeypatch, provider, api_base, expected):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("CEREBRAS_API_KEY", "other")
    monkeypatch.delenv("DEEPINFRA_API_KEY", raising=False)
    options = ModelOptions(api_base=api_base)
    assert select_api_key(_import_litellm(), f"{provider}/model", options) == expected


def test_api_key_variable_selects_the_key(client_factory, scripted_llm, monkeypatch):
    scripted_llm.reply = lambda prompt: "yes"
    options = json.dumps({"openai/scripted": {"api_key_variable": "PROVER_ACCESS"}})
    with pytest.raises(EnvironmentSetupError, match="needs PROVER_ACCESS"):
        client_factory(model_options=options).complete_prompts(["a"], str)
    monkeypatch.setenv("PROVER_ACCESS", f"{KEY}\r")
    client_factory().complete_prompts(["a"], str)
    assert scripted_llm.authorizations == [f"Bearer {KEY}"]


def test_launchpad_server_does_not_inherit_the_key():
    settings = LLMSettings(model="a/b", model_options={"a/b": {"api_key_variable": "ACCESS"}})
    options = settings.override_model(None, "http://127.0.0.1:2").get_options("a/b")
    assert options.api_key_variable is None


def test_key_that_a_server_echoes_is_redacted(client_factory, scripted_llm, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    scripted_llm.reply = lambda prompt: Response(f"Invalid key {KEY}", status=int(prompt))
    [failure] = client_factory().complete_prompts(["400"], str)
    assert failure.reason.endswith("Invalid key [redacted]")
    with pytest.raises(EnvironmentSetupError) as raised:
        client_factory().complete_prompts(["401"], str)
    assert KEY not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("key", [f"{KEY}\r", f"{KEY}é", None], ids=["CR", "non-ASCII", "unset"])
def test_unusable_key_stops_the_run_without_a_charge(
    client_factory, hosted_llm, home, monkeypatch, key
):
    monkeypatch.delenv("OPENAI_API_KEY")
    if key:
        monkeypatch.setenv("OPENAI_API_KEY", key)
    with pytest.raises(EnvironmentSetupError, match="its API key is unset") as raised:
        client_factory(model="openai/gpt-4o").complete_prompts(["a"], str)
    assert KEY not in "".join(traceback.format_exception(raised.value))
    assert read_spending(home.storage)["openai/gpt-4o"]["dollars"] == 0
