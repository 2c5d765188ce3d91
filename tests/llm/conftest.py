import pytest

from proofloom.home import Home
from proofloom.llm.client import open_llm
from tests.support.llm_servers import start_scripted_server


@pytest.fixture
def client_factory(home, monkeypatch):
    def open_with_settings(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"PROOFLOOM_LLM__{name.upper()}", str(value))
        return open_llm(Home.open(), "judge")

    return open_with_settings


@pytest.fixture
def hosted_llm(monkeypatch):
    """A scripted server that replaces the hosted providers' APIs, without an `api_base` setting."""
    with start_scripted_server() as server:
        for provider in ("OPENAI", "DEEPSEEK", "XAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{provider}_API_KEY", "test")
            monkeypatch.setenv(f"{provider}_API_BASE", server.api_base)
        monkeypatch.setenv("OPENAI_BASE_URL", server.api_base)
        monkeypatch.setenv("PROOFLOOM_LLM__REQUESTS_PER_MINUTE", "60000")
        server.reply = lambda prompt: "yes"
        yield server
