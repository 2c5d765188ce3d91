"""Installation of the committed code into a virtual environment without the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.projects import run_git
from tests.support.small_inputs import BRIEF_TRAINING

pytestmark = [pytest.mark.operations, pytest.mark.timeout(3600)]

CHECKOUT = Path(__file__).parents[2]
LIST_FILES_SCRIPT = (
    "import importlib.metadata as m, json; print(json.dumps(list(map(str, m.files('proofloom')))))"
)


@pytest.fixture(scope="module")
def bin_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", directory], check=True)
    return directory / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_runs_demo_and_search(source, bin_directory, tmp_path):
    variables = {name: text for name, text in os.environ.items() if name != "PYTHONPATH"} | {
        "PROOFLOOM_HOME": str(tmp_path / "home"),
        "PROOFLOOM_TRAINING": BRIEF_TRAINING,
        "PROOFLOOM_REPAIR__MUTANTS_PER_PROOF": "1",
    }

    def run_program(program, *arguments):
        command = [bin_directory / program, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=variables, text=True)

    run_git(tmp_path, "clone", CHECKOUT, "clone")
    requirement = f"git+{(tmp_path / 'clone').as_uri()}"
    if source == "wheel":
        run_program("pip", "wheel", "--no-deps", "./clone")
        [requirement] = tmp_path.glob("proofloom-*.whl")
    run_program("pip", "uninstall", "--yes", "proofloom")
    run_program(
        "pip", "install", "--no-compile", "--constraint", CHECKOUT / "constraints.txt", requirement
    )
    tracked_files = run_git(tmp_path / "clone", "ls-files", "proofloom").splitlines()
    assert set(tracked_files) <= set(json.loads(run_program("python", "-c", LIST_FILES_SCRIPT)))

    lines = map(json.loads, run_program("proofloom", "demo", "--json").splitlines())
    rows = {line["view"]: line["rows"] for line in lines}
    assert all(rows[view] for view in ("diagnostics", "evaluations", "statements", "bridge_edges"))
    assert "Nat.gcd_comm" in run_program("proofloom", "search", "gcd is commutative", "--json")
