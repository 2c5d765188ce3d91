"""Tests of the HTTP API, against a `proofloom serve` process."""

import httpx
import pytest

from proofloom.serve.lookup.filter_text import fold_filter_text
from proofloom.serve.signatures import convert_to_type
from proofloom.serve.source_urls import get_repository_url
from tests.support.served import ARXIV_ID, EQ_DEPENDENT_COUNT, MARKUP

GCD_QUERY = "the greatest common divisor is commutative"
COMMUTATIVITY_ID, SYMMETRY_ID = f"{ARXIV_ID}@lem:comm", f"{ARXIV_ID}@thm:symm"


def get_ids(nodes):
    return [node["statement_id"] for node in nodes]


def test_search_returns_formal_and_informal_results(get_json):
    results = get_json("/graph/embedding", query=GCD_QUERY, n_results=5)["results"]
    results_by_id = dict(zip(get_ids(results), results, strict=True))
    assert len(results_by_id) == 5
    assert results_by_id["lib:Nat.gcd_comm"]["body"] == "(m n : ℕ) : m.gcd n = n.gcd m"
    assert results_by_id["lib:Nat.gcd_comm"]["url"].endswith("/Init/Data/Nat/Gcd.html#Nat.gcd_comm")
    expected = {
        "name": "Lemma 1.2",
        "title": "Common divisors",
        "source": "arXiv",
        "authors": ["Ada Äuthor"],
        "year": 2024,
        "url": f"https://arxiv.org/abs/{ARXIV_ID}",
    }
    assert expected.items() <= results_by_id[COMMUTATIVITY_ID].items()
    assert 0.5 < results_by_id[COMMUTATIVITY_ID]["similarity"] <= 1


@pytest.mark.parametrize(
    ("filters", "expected_sources"),
    [
        ({"formality": "informal"}, {ARXIV_ID, "notes"}),
        ({"formality": "formal"}, {"lib"}),
        ({"sources": "arxiv"}, {ARXIV_ID}),
        ({"sources": ["lib", "local"]}, {"lib", "notes"}),
        ({"sources": "lib", "formality": "informal"}, set()),
        ({"types": "Corollary"}, {"notes"}),
        ({"authors": ["nobody", "ADA"]}, {ARXIV_ID}),
        ({"authors": "ADA\u0301"}, {ARXIV_ID}),
        ({"authors": "author"}, {ARXIV_ID}),
        ({"paper_filter": "NOTES"}, {"notes"}),
        ({"paper_filter": f"https://arxiv.org/abs/{ARXIV_ID}v2"}, {ARXIV_ID}),
        ({"authors": r"\"Author"}, {ARXIV_ID}),
        ({"types": "corollaries"}, {"notes"}),
        ({"types": "cor"}, {"notes"}),
        ({"authors": "Ada", "categories": "cs"}, set()),
        ({"categories": "math.NT"}, {ARXIV_ID}),
        ({"categories": "math"}, {ARXIV_ID}),
        ({"categories": "math.N"}, set()),
        ({"paper_filter": "not, nothing"}, {"notes"}),
        ({"paper_filter": "common DIV"}, {ARXIV_ID}),
        ({"year_min": 2025}, {"lib", "notes"}),
        ({"year_min": 2024, "year_max": 2024, "formality": "informal"}, {ARXIV_ID}),
    ],
)
def test_search_filters_restrict_results(get_json, filters, expected_sources):
    results = get_json("/graph/embedding", query=GCD_QUERY, n_results=20, **filters)["results"]
    assert {result["paper_id"].partition(":")[0] for result in results} == expected_sources


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        (r"Poincar\'e and the \emph{Erd\H{o}s} problem", "poincaré and the Erdos  problem"),
        ("Søren Łoś-Weiß", "SOREN LOS-WEISS"),
        ("Hall’s Cohen--Macaulay ring", "hall's cohen–macaulay ring"),
        ("Θεώρημα", "ΘΕΩΡΗΜΑ"),
    ],
)
def test_paper_filters_ignore_spelling_variants(stored, typed):
    assert fold_filter_text(stored) == fold_filter_text(typed) != ""


def test_paper_filters_distinguish_vowel_signs():
    assert fold_filter_text("मीना") != fold_filter_text("मोना")


@pytest.mark.parametrize("typed_id", [f"{ARXIV_ID}v3", f"arXiv:{ARXIV_ID}"])
def test_paper_is_found_by_each_form_of_its_arxiv_id(get_json, client, typed_id):
    assert get_json("/graph/paper", external_id=typed_id) == get_json(f"/graph/paper/{ARXIV_ID}")
    for path in (f"/paper/{typed_id}", f"/papers?q={typed_id}"):
        assert "Common divisors" in client.get(path).text


@pytest.mark.parametrize(
    "template",
    ["Lemma 1.2, {} [math.NT] divisors", "https://arxiv.org/pdf/{}v1.pdf result 1.2 on lists"],
)
def test_arxiv_id_and_number_identify_a_statement_among_other_words(get_json, template):
    best, absent_best = (
        get_json("/graph/embedding", query=template.format(arxiv_id))["results"][0]
        for arxiv_id in (ARXIV_ID, "2401.99999")
    )
    assert best["statement_id"] == COMMUTATIVITY_ID
    assert best["score"] > absent_best["score"] + 10


def test_similar_statements_are_listed_symmetrically(get_json, client):
    for statement_id, other_id in (
        (COMMUTATIVITY_ID, "notes@cor:order"),
        ("notes@cor:order", COMMUTATIVITY_ID),
    ):
        [similar] = get_json(f"/graph/statement/{statement_id}")["similar"]
        assert (similar["statement_id"], similar["similarity"]) == (other_id, 0.97)
        assert "In other papers" in client.get(f"/statement/{statement_id}").text


def test_declaration_response_includes_neighbours_and_counterparts(get_json):
    response = get_json("/graph/statement/Nat.gcd_comm")
    assert response["root"]["paper"]["paper_id"] == "lib:Init.Data.Nat.Gcd"
    assert get_ids(response["nodes"]) == ["lib:Nat.gcd_comm", "lib:Nat.gcd", "lib:Eq"]
    assert response["edges"][0] == {
        "src_id": "lib:Nat.gcd_comm",
        "dep_id": "lib:Nat.gcd",
        "edge_type": "sig",
    }
    assert "used_by" not in response
    best = response["counterparts"][0]
    assert (best["statement_id"], best["verdict"], best["method"]) == (
        COMMUTATIVITY_ID,
        "exact",
        "author",
    )
    assert 0.5 < best["similarity"] <= 1


def test_statement_dependents_include_same_paper_and_cross_paper_edges(get_json):
    response = get_json(f"/graph/statement/{COMMUTATIVITY_ID}", direction="both")
    assert response["root"]["proof"] == "Both sides have the same divisors."
    dependents = {
        edge["src_id"]: edge["methods"]
        for edge in response["edges"]
        if edge["dep_id"] == COMMUTATIVITY_ID
    }
    assert dependents.keys() == {SYMMETRY_ID, "notes@cor:order"}
    assert all("deterministic" in methods for methods in dependents.values())
    assert response["counterparts"][0]["statement_id"] == "lib:Nat.gcd_comm"
    [cited] = get_json("/graph/statement/notes@rem:more")["cited_papers"]
    assert cited["title"] == "Common divisors"


def test_dependents_of_high_degree_node_are_paginated(get_json):
    dependent_ids, offset = [], 0
    while offset is not None:
        response = get_json("/graph/statement/lib:Eq", direction="dep", offset=offset)
        assert len(response["edges"]) == min(50, EQ_DEPENDENT_COUNT + 2 - offset)
        dependent_ids += get_ids(response["nodes"][1:])
        offset = response["used_by"].get("next_offset")
        assert response["used_by"]["truncated"] == (offset is not None)
    assert (
        len(dependent_ids)
        == len(set(dependent_ids))
        == response["used_by"]["total"]
        == EQ_DEPENDENT_COUNT + 2
    )


def test_traversal_applies_edge_types_depth_and_limit(get_json):
    response = get_json("/graph/statement/Nat.gcd", direction="dep", edge_types="docref")
    assert get_ids(response["nodes"][1:]) == ["lib:Nat.Coprime"]
    assert (response["used_by"]["total"], response["used_by"]["by_type"]) == (
        1,
        {"sig": 2, "docref": 1},
    )
    deep_response = get_json("/graph/statement/Nat.Coprime.symm", depth=5)
    assert [(node["name"], node["depth"]) for node in deep_response["nodes"]] == [
        ("Nat.Coprime.symm", 0),
        ("Nat.Coprime", 1),
        ("Nat.gcd", 2),
    ]
    truncated_response = get_json("/graph/statement/Nat.Coprime.symm", depth=5, limit=1)
    assert (len(truncated_response["edges"]), truncated_response["uses"]["truncated"]) == (1, True)


def test_constructor_name_resolves_to_its_inductive_type(get_json):
    assert get_json("/graph/statement/Eq.refl")["root"]["statement_id"] == "lib:Eq"


def test_paper_endpoint_lists_statements_of_papers_and_modules(get_json):
    paper = get_json(f"/graph/paper/{ARXIV_ID}")
    assert paper == get_json("/graph/paper", external_id=ARXIV_ID)
    assert [s["kind"] for s in paper["statements"]] == ["definition", "lemma", "theorem", "remark"]
    assert (SYMMETRY_ID, COMMUTATIVITY_ID) in [
        (edge["src_id"], edge["dep_id"]) for edge in paper["dependencies"]
    ]
    assert MARKUP in paper["statements"][3]["body"]
    module = get_json("/graph/paper/lib:Table", limit=7, offset=3)
    assert (len(module["statements"]), module["total"], module["next_offset"]) == (
        7,
        EQ_DEPENDENT_COUNT,
        10,
    )


def test_bridge_endpoint_filters_by_verdict_and_similarity(get_json):
    [match] = get_json("/graph/bridge", verdict="inexact")["matches"]
    assert get_ids([match["declaration"], match["statement"]]) == [
        "lib:Nat.Coprime.symm",
        SYMMETRY_ID,
    ]
    similarities = [match["similarity"] for match in get_json("/graph/bridge")["matches"]]
    assert similarities == sorted(similarities, reverse=True)
    assert get_json("/graph/bridge", min_similarity=similarities[1])["total"] == 2
    assert get_json("/graph/bridge", verdict="unjudged")["total"] == len(similarities) - 2


def test_bridge_separates_author_links_from_guesses(get_json):
    authors, guesses = (
        get_json("/graph/bridge", evidence=e)["matches"] for e in ("author", "guess")
    )
    assert [(m["evidence"], "confidence" in m) for m in authors] == [("author", False)] * 2
    assert {(m["evidence"], m["confidence"] >= 0.5) for m in guesses} == {("guess", True)}


def test_statement_page_lists_tag_that_is_not_loaded(server):
    page = httpx.get(f"{server}/statement/{ARXIV_ID}@lem:comm").text
    assert "not loaded: <code>Nat.unloaded</code>" in page


def test_examples_endpoint_paginates_and_filters(get_json):
    first, second = get_json("/repair/examples"), get_json("/repair/examples", offset=20)
    assert (first["total"], first["next_offset"], len(second["examples"])) == (25, 20, 5)
    assert first["facets"]["kind"] == {"tactic": 3, "theorem": 22}
    assert get_json("/repair/examples", split="test", kind="tactic")["total"] == 3
    [example] = get_json("/repair/examples", q="N + 31 =")["examples"]
    assert example["state_at_error"].endswith("⊢ n + 31 = 31 + n")
    assert get_json(f"/repair/examples/{example['example_id']}") == example


def test_sources_endpoint_returns_row_counts(get_json):
    sources = get_json("/graph/sources")
    assert [(c["name"], c["declarations"]) for c in sources["corpora"]] == [
        ("lib", EQ_DEPENDENT_COUNT + 8)
    ]
    assert (sources["papers"], sources["statements"], sources["repair_examples"]) == (2, 7, 25)
    assert sources["kinds"]["informal"]["lemma"] == 2


@pytest.mark.parametrize(
    ("path", "parameters", "status", "expected_detail"),
    [
        ("/graph/embedding", {"query": " "}, 422, "empty"),
        ("/graph/embedding", {"query": "a" * 20_001}, 422, "20000"),
        ("/graph/embedding", {"query": "a", "n_results": 101}, 422, "n_results"),
        ("/graph/embedding", {"query": "a", "in_journal": True}, 422, "in_journal"),
        ("/graph/embedding", {"query": "a", "min_citations": 3}, 422, "min_citations"),
        ("/graph/embedding", {"query": "a", "sources": "Stacks"}, 422, "lib, arXiv, local"),
        ("/graph/statement/Eq", {"depth": 6}, 422, "depth"),
        ("/graph/statement/Eq", {"limit": 501}, 422, "limit"),
        ("/graph/statement/it's/not/here", {}, 404, "it's/not/here"),
        ("/graph/paper/none", {}, 404, "none"),
        ("/repair/examples/none", {}, 404, "none"),
    ],
)
def test_invalid_request_returns_status_and_error_detail(
    get_json, path, parameters, status, expected_detail
):
    assert expected_detail in get_json(path, status, **parameters)["detail"]


def test_leansearch_response_matches_client_schema(client):
    response = client.post(
        "/leansearch", json={"query": [GCD_QUERY, "coprime"], "num_results": "2"}
    ).json()
    assert [len(hits) for hits in response] == [2, 2]
    best = response[0][0]["result"]
    assert best["name"] == ["Nat", "gcd_comm"]
    assert best["type"] == "∀ (m n : ℕ), m.gcd n = n.gcd m"
    assert response[1][0]["result"]["docstring"].startswith("`m` and `n` are coprime")


def test_leanfinder_response_matches_client_schema(client):
    request = {"inputs": GCD_QUERY, "top_k": 1000, "version": "v4.28.0"}
    results = client.post("/leanfinder", json=request).json()["results"]
    assert len(results) <= 100
    assert (results[0]["formal_name"], results[0]["path"]) == ("Nat.gcd_comm", "Init/Data/Nat/Gcd")
    assert all(isinstance(value, str) for result in results for value in result.values())


@pytest.mark.parametrize(
    ("signature", "expected_type"),
    [
        (": 1 = 1", "1 = 1"),
        (
            ".{u} {α : Type u} [Inhabited α] : ∀ x : α, p x",
            "∀ {α : Type u} [Inhabited α], ∀ x : α, p x",
        ),
        ("(G : Type u) extends Monoid G : Type u", "∀ (G : Type u), Type u"),
        ("", ""),
    ],
)
def test_signature_converts_to_quantified_type(signature, expected_type):
    assert convert_to_type(signature) == expected_type


@pytest.mark.parametrize(
    ("remote", "expected_url"),
    [
        ("https://name:secret@github.com/a/b.git", "https://github.com/a/b"),
        ("git@gitlab.com:a/group/b", "https://gitlab.com/a/group/b"),
        ("https://git.example/github.com/a/b", None),
        ("/srv/a.git", None),
    ],
)
def test_repository_url_omits_credentials(remote, expected_url):
    assert get_repository_url(remote) == expected_url


def test_premise_retrieval_without_retriever_returns_409(client):
    response = client.post("/retrieve", json={"state": "⊢ True"})
    assert response.status_code == 409
    assert "run premise_retriever" in response.json()["detail"]
