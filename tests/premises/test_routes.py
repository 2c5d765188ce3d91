import shutil

import pytest
from fastapi.testclient import TestClient

from proofloom.core.storage import Storage
from proofloom.home import Home
from proofloom.serve.app import create_app
from proofloom.serve.lookup.update import update_lookup_tables
from proofloom.serve.premise_index import NameNumbering

PLAIN_GOAL = "x y : Nat\n⊢ Eq (double (HAdd.hAdd x y)) (HAdd.hAdd (double x) (double 1))"


@pytest.fixture(scope="module")
def client(premise_home, tmp_path_factory):
    directory = tmp_path_factory.mktemp("served") / "home"
    home = Home.open(shutil.copytree(premise_home.directory, directory))
    update_lookup_tables(home)
    return TestClient(create_app(home), "http://127.0.0.1")


def retrieve_names(client, state=PLAIN_GOAL, **fields):
    response = client.post("/retrieve", json={"state": state, **fields})
    assert response.status_code == 200, response.text
    assert all(0 <= suggestion["score"] <= 1 for suggestion in response.json())
    return [suggestion["name"] for suggestion in response.json()]


def test_request_without_scope_searches_all_public_theorems(client):
    names = retrieve_names(client, new_premises=[], k=32)
    assert names[0] == "double_add"
    assert "length_mirror" in names
    assert not {"double_one", "double_plus"} & set(names)
    assert retrieve_names(client, k=0) == []


def test_modules_and_premises_are_selected_by_position_or_name(client):
    modules, premises = (client.get(f"/indexed-{kind}").json() for kind in ("modules", "premises"))
    imported = [modules.index("Demo.Double"), -1, 10**30, "Unknown"]
    names = retrieve_names(
        client, imported_modules=imported, local_premises=[], caller_in_module_system=True
    )
    assert names == ["double_add", "double_zero"]
    selected = [premises.index("le_double"), "double_succ", "double_one"]
    names = retrieve_names(client, imported_modules=[], local_premises=selected)
    assert names == ["double_succ", "le_double"]


def test_new_theorems_are_ranked_and_new_definitions_are_not(client):
    declarations = {
        "halve": "def halve (n : Nat) : Nat",
        "«a b»": "theorem «a b».{u_1, u_2} {α : Type u_1} (a : α) : Eq a a",
        "halve_le": f"/-- {'long ' * 300_000}-/\ntheorem halve_le (n : Nat) : LE.le (halve n) n",
    }
    new_premises = [{"name": name, "decl": text} for name, text in declarations.items()]
    names = retrieve_names(client, "⊢ halve 4 ≤ 4", imported_modules=[], new_premises=new_premises)
    assert names == ["halve_le", "«a b»"]


def test_invalid_requests_return_422(client):
    count = client.get("/max-new-premises").json() + 1
    too_many = {"state": "⊢ True", "new_premises": [{"name": "a", "decl": ""}] * count}
    for body in (too_many, {"state": " "}, {"state": "⊢ True", "k": -1}, {}):
        assert client.post("/retrieve", json=body).status_code == 422


def test_numbers_keep_their_names_after_retraining(tmp_path):
    storage = Storage(str(tmp_path))
    assert NameNumbering(storage, "modules", ["B", "C"]).listing == ["B", "C"]
    retrained = NameNumbering(storage, "modules", ["A", "C"])
    assert retrained.listing == ["", "C", "A"]
    assert retrained.select_names([0, 1]).tolist() == [False, True]
