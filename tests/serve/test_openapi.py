import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.served import ARXIV_ID

# Random ids would all return 404, and leave most of each handler untested.
CONFIGURATION = f"""
[dictionaries.statements]
values = ["lib:Eq", "Nat.gcd", "{ARXIV_ID}@lem:comm", "notes@rem:more"]
[dictionaries.papers]
values = ["lib:Table", "{ARXIV_ID}"]
[parameters]
"path.statement_id" = {{ dictionary = "statements", probability = 0.7 }}
"path.paper_id" = {{ dictionary = "papers", probability = 0.7 }}
"""


@pytest.mark.operations
def test_generated_requests_conform_to_schema_without_server_errors(server, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
    checks = "not_a_server_error,response_schema_conformance,status_code_conformance"
    options = ["--checks", checks, "--seed", "0", "--max-examples", "25", "--mode", "all"]
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server}/openapi.json"]
    result = subprocess.run(
        [*command, *options, "--phases", "coverage,fuzzing", "--suppress-health-check", "all"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    print(result.stdout)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Tested: 14" in result.stdout


@pytest.mark.parametrize(
    "body",
    [
        b'{"inputs": "\\ud800"}',
        b'{"inputs": "a", "top_k": NaN}',
        b'{"inputs": "a", "top_k": 1e999}',
        b'{"inputs": "\xff"}',
        b"[" * 100_000,
        b"",
    ],
    ids=["surrogate", "nan", "infinity", "latin-1", "nested", "empty"],
)
def test_malformed_body_returns_client_error(client, body):
    response = client.post(
        "/leanfinder", content=body, headers={"Content-Type": "application/json"}
    )
    assert response.status_code in (400, 422)
    assert response.json()["detail"]


def test_docs_page_loads_only_local_assets(client):
    page = client.get("/docs", follow_redirects=True)
    assert "//" not in page.text
    for name in ("swagger-ui-bundle.js", "swagger-ui.css", "start.js"):
        assert f'"{name}"' in page.text
        assert client.head(f"/docs/{name}").status_code == 200
