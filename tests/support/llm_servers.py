"""OpenAI-compatible servers on loopback.

Each fixture sets environment variables, so call `Home.open()` after requesting it.
"""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness.ports import find_free_port, wait_for_url

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def build_usage(input_tokens, output_tokens, reasoning_tokens=0):
    return {
        "prompt_tokens": input_tokens,
        "completion_tokens": output_tokens + reasoning_tokens,
        "total_tokens": input_tokens + output_tokens + reasoning_tokens,
        "completion_tokens_details": {"reasoning_tokens": reasoning_tokens},
    }


@dataclass
class Response:
    text: str | None = ""
    finish_reason: str = "stop"
    status: int = 200
    delay: float = 0
    headers: dict = field(default_factory=dict)
    raw: bytes | None = None
    usage: dict | None = field(default_factory=lambda: build_usage(10, 5))
    disconnect: bool = False

    def encode_body(self):
        if self.raw is not None:
            return self.raw
        if self.status != 200:
            return json.dumps({"error": {"message": self.text}}).encode()
        message = {"role": "assistant", "content": self.text}
        completion = {
            "id": "reply",
            "object": "chat.completion",
            "created": 0,
            "model": "scripted",
            "choices": [{"index": 0, "message": message, "finish_reason": self.finish_reason}],
            "usage": self.usage,
        }
        return json.dumps(completion).encode()


class ScriptedHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = "\n".join(str(message["content"]) for message in request["messages"])
        self.server.prompts.append(prompt)
        self.server.requests.append(request)
        self.server.authorizations.append(self.headers["Authorization"])
        handle_request = self.server.handle_completion
        reply = handle_request(request) if handle_request else self.server.reply(prompt)
        reply = reply if isinstance(reply, Response) else Response(reply)
        time.sleep(reply.delay)
        if reply.disconnect:
            return
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in {"Content-Type": "application/json", **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.encode_body())

    def log_message(self, *arguments):
        pass


def configure_llm(monkeypatch, model, port):
    monkeypatch.setenv("PROOFLOOM_LLM__MODEL", f"openai/{model}")
    monkeypatch.setenv("PROOFLOOM_LLM__API_BASE", f"http://127.0.0.1:{port}/v1")


@contextmanager
def start_scripted_server():
    """Start a server with scripted replies, which records `.prompts`, `.requests` and keys.

    Set `.reply` to a function from the prompt to text or a `Response`, or `.handle_completion` to
    one that takes the request body.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedHandler) as server:
        server.prompts, server.requests, server.handle_completion = [], [], None
        server.authorizations = []
        server.api_base = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def scripted_llm(monkeypatch):
    """Yield a scripted server that is configured as `llm.model`."""
    with start_scripted_server() as server:
        configure_llm(monkeypatch, "scripted", server.server_port)
        monkeypatch.setenv("PROOFLOOM_LLM__REQUESTS_PER_MINUTE", "60000")
        yield server


@pytest.fixture(scope="session")
def real_llm_port():
    port = find_free_port()
    command = [Path(sys.executable).with_name("transformers"), "serve", SMALL_MODEL]
    options = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    offline_environment = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    with subprocess.Popen([*command, *options], env=os.environ | offline_environment) as server:
        try:
            wait_for_url(f"http://127.0.0.1:{port}/health", server)
            yield port
        finally:
            server.terminate()


@pytest.fixture
def real_llm(real_llm_port, monkeypatch):
    configure_llm(monkeypatch, SMALL_MODEL, real_llm_port)
