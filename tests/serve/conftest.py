import httpx
import pytest


@pytest.fixture(scope="session")
def client(server):
    with httpx.Client(base_url=server, timeout=60) as client:
        yield client


@pytest.fixture(scope="session")
def get_json(client):
    def request_json(path, expected_status=200, **parameters):
        response = client.get(path, params=parameters)
        assert response.status_code == expected_status, response.text
        return response.json()

    return request_json
