"""`proofloom check-server`, through the real `kimina-client`."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import httpx
import psutil
import pytest
import typing_extensions

from proofloom.home import Home
from proofloom.lean_env.lake import build_modules, load_lake_project
from proofloom.lean_env.module_scanner import ModuleScanner
from tests.support.cli import run_cli
from tests.support.projects import write_project
from tests.support.served import start_server_process

# kimina-client 0.2.1 passes `typing.TypedDict` to pydantic, which rejects it before Python 3.12.
with mock.patch("typing.TypedDict", typing_extensions.TypedDict):
    from kimina_client import AsyncKiminaClient, Infotree, KiminaClient, Snippet
    from kimina_client.proof_utils import parse_client_response

TOKEN = "a-token-of-sixteen-characters"
HEADERS = {"Authorization": f"Bearer {TOKEN}"}
VALID = "theorem t (a b : Nat) : a + b = b + a := by omega"
ENDLESS = """set_option maxHeartbeats 0
theorem t : True := by repeat (first | skip)
"""
TWO_ERRORS = """theorem t (p q : Prop) (hp : p) : q ∧ q := by
  constructor
  · exact hp
  · exact missing
"""
#: Plain `lean` accepts each of these. The values are the client's status and a part of the reply.
REFUSED_BY_AUDIT = {
    "axiom a : False\ntheorem t : False := a": ("lean_error", "t: it depends on the axiom `a`"),
    "theorem t : False := sorryAx False false": ("sorry", "declaration uses 'sorry'"),
    "theorem t : False := by admit": ("sorry", "declaration uses 'sorry'"),
    "set_option warn.sorry false\nexample : False := sorryAx _ false": ("sorry", "uses 'sorry'"),
    "set_option warn.sorry false\ntheorem t : False := by sorry": ("sorry", "⊢ False"),
    "theorem t : 2 ^ 8 = 256 := by native_decide": ("lean_error", "native_decide"),
    f"{VALID}\n#exit\ntheorem u : False := rfl": ("lean_error", "#exit"),
    "set_option debug.skipKernelTC true in\ntheorem t : True := trivial": ("lean_error", "skipK"),
    "#guard_msgs (drop all) in\ntheorem t : False := by omega": None,
    "": ("lean_error", "no declaration"),
    "/- theorem t : False := rfl -/": ("lean_error", "no declaration"),
}


@pytest.fixture(scope="module")
def check_server(tmp_path_factory):
    home = Home.open(tmp_path_factory.mktemp("check"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROOFLOOM_SERVE__TOKEN", TOKEN)
        with start_server_process(home, "--workers=2", command="check-server") as (process, url):
            patch.undo()
            yield process, url
    assert process.returncode == 0


@pytest.fixture(scope="module")
def kimina(check_server):
    return KiminaClient(check_server[1], TOKEN, n_retries=1)


def check_codes(kimina, *codes, **options):
    snippets = [Snippet(id=str(index), code=code) for index, code in enumerate(codes)]
    return kimina.api_check(snippets, **{"timeout": 300} | options).results


def get_statuses(results):
    return [result.analyze().status.value for result in results]


def get_ranges(items):
    return [(*item["pos"].values(), *(item.get("endPos") or {}).values()) for item in items]


def assert_refused_snippets_are_not_valid(kimina):
    results = check_codes(kimina, *REFUSED_BY_AUDIT)
    for (code, expected), result in zip(REFUSED_BY_AUDIT.items(), results, strict=True):
        [status] = get_statuses([result])
        assert status in ("sorry", "lean_error"), code
        assert not parse_client_response({"response": result.response})["is_valid_no_sorry"], code
        if expected:
            assert status == expected[0], code
            assert any(
                expected[1] in item.get("data", item.get("goal"))
                for item in (*result.response["messages"], *result.response.get("sorries", ()))
            ), result


def test_client_health_check_and_self_test_pass(kimina):
    assert kimina.health() == {"status": "ok"}
    kimina.test()


def test_sync_and_async_clients_check_in_batches(kimina):
    expected = {VALID: "valid", TWO_ERRORS: "lean_error", "example : False := sorry": "sorry"}
    snippets = [Snippet(id=code, code=code) for code in expected]
    options = {"timeout": 300, "batch_size": 2, "show_progress": False}

    async def check_asynchronously():
        client = AsyncKiminaClient(kimina.api_url, TOKEN)
        async with client.session:
            await client.test()
            return await client.check(snippets, **options)

    for response in (kimina.check(snippets, **options), asyncio.run(check_asynchronously())):
        assert {item.id: item.analyze().status.value for item in response.results} == expected


def test_refused_snippets_are_not_valid(kimina):
    assert_refused_snippets_are_not_valid(kimina)


def test_untrusted_snippet_runs_no_code(kimina, tmp_path):
    file = tmp_path / "written"
    [result] = check_codes(kimina, f'{VALID}\n#eval IO.FS.writeFile "{file}" ""')
    [message] = result.response["messages"]
    assert (message["severity"], message["pos"]) == ("error", {"line": 2, "column": 0})
    assert "#eval" in message["data"]
    assert not file.exists()


def test_positions_count_from_the_top_of_the_snippet_in_code_points(kimina):
    text = f"\n-- A comment\n{TWO_ERRORS}example (𝔸 : Prop) : 𝔸 := by sorry\nexample : True :=\n"
    results = check_codes(kimina, text, text.replace("\n", "\r\n"), f"\ufeff{text}")
    response = results[0].response
    assert get_ranges(response["messages"]) == [
        (5, 4, 5, 12),
        (6, 10, 6, 17),
        (7, 0, 7, 7),
        (8, 17),
    ]
    assert get_ranges(response["sorries"]) == [(7, 29, 7, 34)]
    assert response["sorries"][0]["goal"] == "𝔸 : Prop\n⊢ 𝔸"
    assert [result.response for result in results] == [response] * 3


def test_syntax_error_after_a_command_follows_its_messages(kimina):
    [result] = check_codes(kimina, "theorem t : True :=\nbegin\n  simp,")
    assert get_ranges(result.response["messages"]) == [(2, 0, 2, 5), (3, 6, 3, 7)]


def test_workers_are_reused_by_header_and_share_no_declarations(kimina):
    def get_worker(header, **options):
        [result] = check_codes(kimina, f"{header}\n{VALID}", debug=True, **options)
        assert get_statuses([result]) == ["valid"]
        return result.diagnostics["repl_uuid"]

    first, second = get_worker("import Init.Omega"), get_worker("import Init.Data.Nat")
    assert first != second
    assert get_worker("/- A comment -/ import  Init.Omega -- another\n") == first
    assert get_worker("import Init.Data.Nat") == second
    assert get_worker("import Init.Omega", reuse=False) != first


def check_on_one_worker(kimina, *codes):
    """Check `codes` in order, under a header that no concurrent snippets have used."""
    results = [check_codes(kimina, f"import Init.Core\n{code}", debug=True)[0] for code in codes]
    assert len({result.diagnostics["repl_uuid"] for result in results}) == 1
    return results


def test_later_snippet_reuses_resolved_instances(kimina):
    code = """set_option trace.Meta.synthInstance.cache true
theorem t : True := by have := (inferInstance : Inhabited Ordering); trivial"""
    traces = [str(result.response) for result in check_on_one_worker(kimina, code, code)]
    assert ["new: Inhabited Ordering" in trace for trace in traces] == [True, False]
    assert "cached: Inhabited Ordering" in traces[1]


def test_snippets_share_instances_only_where_they_are_equal(kimina):
    def infer_instance(goal, tactic="skip"):
        return f"theorem t : True := by\n  {tactic}\n  have := (inferInstance : {goal})\n  trivial"

    goal = "Decidable (∀ n : Nat, n = n)"
    expected = [
        (infer_instance(goal), "lean_error"),
        (infer_instance(goal, "classical"), "valid"),
        (f"open Classical\n{infer_instance(goal)}", "valid"),
        (f"open Classical in\n{infer_instance(goal)}", "valid"),
        (f"instance : {goal} := isTrue fun _ => rfl\n{infer_instance(goal)}", "valid"),
        (infer_instance(goal), "lean_error"),
        (f"abbrev T := Unit\n{infer_instance('Inhabited T')}", "valid"),
        (f"abbrev T := Empty\n{infer_instance('Inhabited T')}", "lean_error"),
        (infer_instance("Inhabited (Nat × Nat)"), "valid"),
        (
            f"set_option synthInstance.maxSize 1\n{infer_instance('Inhabited (Nat × Nat)')}",
            "lean_error",
        ),
    ]
    results = check_on_one_worker(kimina, *(code for code, _ in expected))
    assert get_statuses(results) == [status for _, status in expected]


def test_snippet_near_its_heartbeat_limit_is_checked_without_shared_instances(kimina):
    code = """set_option trace.Meta.synthInstance.cache true
set_option maxHeartbeats 1000 in
theorem t : True := by have := (inferInstance : Inhabited Ordering); trivial"""
    for result in check_on_one_worker(kimina, code, code):
        assert get_statuses([result]) == ["valid"]
        assert "new: Inhabited Ordering" in str(result.response)


def test_timeout_fails_only_its_snippet(kimina):
    assert get_statuses(check_codes(kimina, ENDLESS, timeout=1)) == ["timeout_error"]
    assert get_statuses(check_codes(kimina, VALID)) == ["valid"]


def test_crash_fails_only_its_snippet_and_requests_run_concurrently(kimina, check_server):
    [warm] = check_codes(kimina, f"import Init.Omega\n{VALID}", debug=True)
    worker = psutil.Process(int(warm.diagnostics["repl_uuid"]))
    idle_seconds = worker.cpu_times().user
    with ThreadPoolExecutor() as executor:
        batch = executor.submit(check_codes, kimina, f"import Init.Omega\n{ENDLESS}", VALID)
        while worker.cpu_times().user < idle_seconds + 0.1:
            assert not batch.done()
            time.sleep(0.05)
        assert get_statuses(check_codes(kimina, VALID)) == ["valid"]
        assert worker.ppid() == check_server[0].pid
        worker.kill()
        assert get_statuses(batch.result()) == ["server_error", "valid"]
    assert "crashed" in batch.result()[0].error


@pytest.mark.parametrize(
    ("codes", "options", "expected"),
    [
        ([VALID], {"infotree": Infotree.original}, "infotree='original' is not supported"),
        ([VALID], {"timeout": 0}, "timeout=0 must be above 0"),
        ([VALID] * 1001, {}, "has 1001 snippets; the limit is 1000"),
        ([" " * 1_000_001], {}, "the limit is 1000000"),
        ([f"import Missing\n{VALID}"], {}, "unknown module prefix 'Missing'"),
    ],
)
def test_client_receives_the_cause_of_a_rejection(kimina, codes, options, expected):
    results = check_codes(kimina, *codes, **options)
    assert get_statuses(results) == ["server_error"] * len(codes)
    assert expected in results[0].error


def test_verify_endpoint_works_with_the_older_analysis(kimina):
    codes = [{"custom_id": 1, "proof": VALID}, {"custom_id": "b", "code": "def n : Nat := sorry"}]
    response = httpx.post(
        kimina.build_url("verify"), json={"codes": codes}, headers=HEADERS, timeout=300
    )
    analyses = {row["custom_id"]: parse_client_response(row) for row in response.json()["results"]}
    assert analyses["1"]["is_valid_no_sorry"]
    assert analyses["1"]["time"] is not None
    assert not analyses["b"]["is_valid_no_sorry"]
    assert analyses["b"]["is_valid_with_sorry"]


def test_invalid_requests_are_rejected(kimina):
    url, body = kimina.build_url("api/check"), {"snippets": [{"id": "a", "code": VALID}]}
    with httpx.Client(headers=HEADERS, timeout=300) as client:
        assert client.post(url, json=body, headers={"Authorization": ""}).status_code == 401
        assert client.post(url, json=body, headers={"Origin": "null"}).status_code == 403
        assert client.post(url, json={"snippets": []}).status_code == 422
        assert "allTactics" in client.post(url, json=body | {"allTactics": True}).json()["detail"]
        assert "Content-Type" in client.post(url, content="{}").json()["detail"]
        truncated = client.post(url, content="{", headers={"Content-Type": "application/json"})
        assert "invalid JSON at character 1" in truncated.json()["detail"]
        surrogates = client.post(
            url,
            content=r'{"snippets": [{"id": "\ud800", "code": "-- \ud800"}]}',
            headers={"Content-Type": "application/json"},
        )
    assert "not UTF-8" in surrogates.json()["results"][0]["error"]


def test_other_host_names_need_a_token(home, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_SERVE__HOSTS", '["checker.example"]')
    assert "needs a token" in run_cli("check-server", "--port=0", expected_exit_code=2).stderr


def test_trusted_server_with_project_and_first_error(home, tmp_path):
    library = """def two := 2
theorem unproved : False := sorry
macro "compute" : tactic => `(tactic| rfl)
"""
    directory = write_project(tmp_path / "project", {"Demo.lean": library})
    project = load_lake_project(directory)
    build_modules(project, ModuleScanner(project).get_import_closure(["Demo"]))
    options = ["--trusted", "--first-error", f"--project={directory}"]
    with start_server_process(home, *options, command="check-server") as (_, url):
        kimina = KiminaClient(url, n_retries=1)
        assert_refused_snippets_are_not_valid(kimina)
        results = check_codes(
            kimina,
            "import Demo\n\n#eval two\ntheorem t : two = 2 := by first | exact 0 | compute",
            "import Demo\ntheorem t : False := unproved",
            f"import Demo\n{TWO_ERRORS}example : False := rfl",
        )
    assert get_statuses(results) == ["valid", "sorry", "lean_error"]
    assert [message["data"] for message in results[0].response["messages"]] == ["2"]
    assert get_ranges(results[2].response["messages"]) == [(4, 4, 4, 12)]


@pytest.mark.operations
def test_disconnection_cancels_queued_snippets(kimina):
    snippets = [{"id": str(index), "code": ENDLESS} for index in range(1000)]
    with pytest.raises(httpx.ReadTimeout):
        httpx.post(
            kimina.build_url("api/check"),
            json={"snippets": snippets, "timeout": 3},
            headers=HEADERS,
            timeout=1,
        )
    # The queued snippets would take 1,500 s, which exceeds the client's HTTP timeout.
    assert get_statuses(check_codes(kimina, VALID)) == ["valid"]
