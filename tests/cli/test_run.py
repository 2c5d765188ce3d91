import subprocess
import sys

import pytest
from click.testing import CliRunner

from proofloom.cli.main import main
from proofloom.resources.instance import (
    PROCESS_TAG,
    fail_orphaned_runs,
    get_process_identity,
    open_instance,
)
from tests.support.cli import run_cli, run_cli_json
from tests.support.papers import query_rows, write_paper
from tests.support.projects import write_files, write_project


@pytest.mark.operations
def test_run_detects_new_revision_without_duplicating_rows(home, tmp_path, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_CORPORA__MODULES_PER_SHARD", "1")
    files = {
        "Lib/A.lean": "theorem a : 1 = 1 := rfl\n",
        "Lib/B.lean": "import Lib.A\ntheorem b : 1 = 1 := a\n",
    }
    project = write_project(tmp_path / "project", files)
    run_cli("add", "lean", "lib", project)
    assert len(run_cli_json("run", "proofs", "formal_edges")) == 2

    write_files(project, {"Lib/B.lean": "import Lib.A\ntheorem c : 1 = 1 := a.symm\n"})
    [batch] = run_cli_json("run", "proofs", "formal_edges")
    assert batch["partition"].startswith("lib.Lib.B.")
    for view in ("proofs", "declarations"):
        assert query_rows(home, f"SELECT name FROM {view} ORDER BY 1") == [("a",), ("c",)]
        assert query_rows(home, f"SELECT count(DISTINCT revision) FROM {view}") == [(1,)]
    assert query_rows(home, "SELECT src_id, dep_id FROM formal_edges") == [("lib:c", "lib:a")]
    assert query_rows(home, "SELECT name FROM history.proofs ORDER BY 1") == [(n,) for n in "aabc"]

    with open_instance(home) as instance:
        assert [run.is_success for run in instance.get_runs()] == [True] * 3
        assert len(instance.get_dynamic_partitions("shard")) == 2
        assert not instance.telemetry_enabled

    write_files(project, {"Lib/B.lean": "theorem c : 1 = 2 := rfl\n"})
    run_cli("run", "statements")
    assert "Lib/B.lean" in run_cli("run", "proofs", expected_exit_code=1).stderr


@pytest.mark.operations
def test_environment_error_aborts_run_before_next_partition(home, tmp_path, monkeypatch):
    for month in ("2020-01", "2020-02"):
        run_cli("add", "papers", write_paper(tmp_path / month, title=month), "--month", month)
    monkeypatch.setenv("PROOFLOOM_LLM__MODEL", "no-such-model")
    message = run_cli("run", "informal_taglines", expected_exit_code=1).stderr
    assert "litellm has no provider" in message
    assert "2020-02" not in message
    assert "Traceback" not in message


def test_run_of_exited_process_is_marked_failed(home):
    import dagster as dg

    with subprocess.Popen([sys.executable, "-c", ""]) as exited_process:
        pass
    job = dg.job(name="nothing")(lambda: None)
    owners = [get_process_identity(), f"{get_process_identity().split()[0]} {exited_process.pid}"]
    with open_instance(home) as instance:
        runs = [instance.create_run_for_job(job, tags={PROCESS_TAG: owner}) for owner in owners]
        fail_orphaned_runs(instance)
        assert [instance.get_run_by_id(run.run_id).is_failure for run in runs] == [False, True]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "statments"], "Did you mean statements"),
        (["run", "proofs", "--corpus", "none"], "No corpus is named"),
        (["run", "papers", "--from", "2024-1"], "YYYY-MM"),
        (["sql", "SELECT nothing FROM proofs"], "nothing"),
        (["sql", " "], "empty"),
        (["sql", "/* comment */;", "--json"], "empty"),
    ],
)
def test_invalid_input_exits_2_with_error_message(home, arguments, cause):
    result = CliRunner().invoke(main, arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_doctor_reports_lean_path_and_invalid_setting(home, monkeypatch):
    [report] = run_cli_json("doctor")
    assert report["lean_version"] in subprocess.check_output([report["lean"], "-v"], text=True)
    monkeypatch.setenv("PROOFLOOM_SEED", "x")
    [report] = run_cli_json("doctor", expected_exit_code=1)
    assert "seed" in report["problems"]["home"]


@pytest.mark.parametrize(
    ("arguments", "forbidden_modules"),
    [
        (["--help"], {"pydantic", "duckdb", "numpy"}),
        (["sql", "FROM proofs"], {"numpy"}),
        (["status"], {"duckdb", "numpy"}),
        (["run", "papers"], {"duckdb", "numpy"}),
    ],
)
def test_light_commands_do_not_import_heavy_libraries(home, arguments, forbidden_modules):
    command = [sys.executable, "-X", "importtime", "-m", "proofloom", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {
        "dagster",
        "torch",
        "litellm",
        "pandas",
        "lean_interact",
        *forbidden_modules,
    }


def test_json_output_has_decimals_as_numbers_and_dates_as_keys(home):
    query = "SELECT [0.5 * count(*)] AS half, histogram(DATE '2024-01-02') AS days"
    result = CliRunner().invoke(main, ["sql", query, "--json"])
    assert result.stdout == '{"half": [0.5], "days": {"2024-01-02": 1}}\n'


def test_json_output_replaces_nan_and_infinity_with_null(home):
    result = run_cli("sql", "SELECT 'nan'::DOUBLE AS a, ['inf'::DOUBLE, 1] AS b", "--json")
    assert result.stdout == '{"a": null, "b": [null, 1.0]}\n'
