"""The pages of a format-1 home, before and after its statements are parsed again."""

from fastapi import FastAPI
from fastapi.testclient import TestClient

from proofloom.serve.service import GraphService
from proofloom.serve.web.pages import add_pages
from tests.support.papers import materialize_assets, query_rows
from tests.support.served import overwrite_partition
from tests.support.stored_homes import unpack_stored_home


def open_client(home):
    app = FastAPI()
    add_pages(app, GraphService.open(home))
    return TestClient(app)


def test_pages_are_served_without_and_with_new_columns(tmp_path):
    home = unpack_stored_home("format-1", tmp_path)
    home.storage.delete("receipts/search_index")
    query = "SELECT id, paper_id, month FROM statements JOIN papers USING (paper_id) ORDER BY id"
    statement_id, paper_id, month = query_rows(home, query)[0]
    paths = (f"/statement/{statement_id}", f"/paper/{paper_id}?at={statement_id}")
    client = open_client(home)
    for path in (*paths, "/papers"):
        assert "number uncertain" not in client.get(path).raise_for_status().text

    materialize_assets(home, "statements")
    assert query_rows(home, "SELECT count(*) FROM statements WHERE targets IS NULL") == [(0,)]
    uncertain_rows = f"""
        SELECT * REPLACE ('unknown package' AS ref_uncertainty) FROM statements
        SEMI JOIN (FROM papers WHERE month = '{month}') USING (paper_id)
    """
    overwrite_partition(home, "statements", month, uncertain_rows)
    client = open_client(home)
    for path in paths:
        assert "number uncertain</span> unknown package" in client.get(path).text
