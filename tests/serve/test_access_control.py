"""Tests of Host, Origin, token and request size validation."""

import socket

import pytest
from click.testing import CliRunner
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from proofloom.cli.main import main
from proofloom.serve.access_control import AccessControlMiddleware
from proofloom.settings.serve import ServeSettings

TOKEN = "a-long-enough-secret"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "other.example"}, 421),
        ({"Host": "localhost.other.example"}, 421),
        ({"Host": "192.0.2.1"}, 421),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
    ],
)
def test_foreign_host_or_origin_is_rejected(client, headers, status):
    response = client.get("/graph/sources", headers=headers)
    assert response.status_code == status
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
    if status != 200:
        assert client.post("/mcp", json={}, headers=headers).status_code == status


@pytest.mark.parametrize("path", ["/leansearch", "/mcp"])
def test_oversized_body_returns_413(client, path):
    assert client.post(path, json={"query": ["a" * 2**20]}).status_code == 413


def test_requests_without_valid_token_return_401():
    settings = ServeSettings(token=TOKEN, hosts=("Proofs.example",))
    client = TestClient(
        AccessControlMiddleware(PlainTextResponse("in"), settings, "::"), "http://proofs.example"
    )
    bearer = {"Authorization": f"Bearer {TOKEN}"}
    assert client.get("/", headers=bearer).text == "in"
    assert client.get("/", headers=bearer | {"Host": "192.0.2.1:8000"}).text == "in"
    assert client.get("/", auth=("anyone", TOKEN)).text == "in"
    assert client.post("/leanfinder", params={"token": TOKEN}).text == "in"
    assert client.get("/", headers=bearer | {"Host": "other.example"}).status_code == 421
    for authorization in (
        "",
        "Bearer",
        f"Bearer {TOKEN}x",
        "Basic !",
        b"Basic \xff",
        b"Bearer \xff",
    ):
        response = client.get(
            "/", params={"token": TOKEN}, headers={"Authorization": authorization}
        )
        assert response.status_code == 401
        assert response.headers["WWW-Authenticate"].startswith("Basic")


def test_non_loopback_host_requires_token(home, monkeypatch):
    monkeypatch.setattr(
        socket, "create_server", lambda *_, **__: pytest.fail("The server must not open a socket")
    )
    exposed = CliRunner().invoke(main, ["serve", "--host", "0.0.0.0"])
    proxied = CliRunner().invoke(main, ["serve"], env={"PROOFLOOM_SERVE__HOSTS": '["a.example"]'})
    for result in (exposed, proxied):
        assert (result.exit_code, "needs a token" in result.stderr) == (2, True)


def test_port_in_use_error_includes_port(home):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
        result = CliRunner().invoke(main, ["serve", "--port", port])
    assert (result.exit_code, port in result.stderr) == (1, True)
