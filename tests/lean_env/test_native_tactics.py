"""The library of compiled tactics, on a small stand-in for Mathlib."""

import psutil
import pytest

from proofloom.lean_env.lake import build_modules, load_lake_project
from proofloom.lean_env.module_scanner import ModuleScanner
from proofloom.lean_env.native_tactics import build_tactic_library
from proofloom.lean_env.settings import LeanSettings
from proofloom.serve.checking.checker import CheckerOptions, open_checker
from tests.support.projects import write_project

#: Only compiled code can call `isCompiled`. `Registry` is compiled because `Ring` references it.
#: `Unreferenced` stays interpreted, and its initializer must still run, once and in import order.
FILES = {
    "Mathlib/Registry.lean": "initialize registry : IO.Ref (List String) ← IO.mkRef []\n",
    "Mathlib/Unreferenced.lean": """import Mathlib.Registry
initialize registry.modify (· ++ ["unreferenced"])
""",
    "Mathlib/Tactic/Ring.lean": """import Mathlib.Unreferenced
initialize registry.modify (· ++ ["ring"])
@[extern c inline "(#1 == #1)"] opaque isCompiled (argument : Nat) : Bool
@[noinline] def describe (argument : Nat) : IO String :=
  return s!"{isCompiled argument} {← registry.get}"
""",
    "Mathlib/Tactic/NormNum.lean": """@[extern "undefined_symbol"] opaque external : Nat → Nat
def callExternal (argument : Nat) := external argument + 1
""",
    "Mathlib.lean": "import Mathlib.Tactic.Ring\nimport Mathlib.Tactic.NormNum\n",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = load_lake_project(write_project(tmp_path_factory.mktemp("native"), FILES))
    build_modules(project, ModuleScanner(project).select_modules())
    return project


@pytest.fixture(scope="module")
def check_code(project):
    options = CheckerOptions(project.root, trusted=True, worker_count=1)
    with open_checker(LeanSettings(), options) as checker:
        yield lambda code, timeout=300: checker.submit_snippet(code, timeout, reuse=True).result()


def test_snippet_runs_compiled_code_and_every_initializer_once(check_code):
    result = check_code("import Mathlib.Tactic.Ring\n#eval describe 1")
    assert [message["data"] for message in result.response["messages"]] == [
        '"true [unreferenced, ring]"'
    ]


def test_snippet_near_its_heartbeat_limit_is_checked_without_the_library(project, check_code):
    library = str(build_tactic_library(project, ["Mathlib.Tactic.Ring"]))
    for limit, is_loaded in ((200000, True), (1000, False)):
        code = f"import Mathlib.Tactic.Ring\nset_option maxHeartbeats {limit} in\n#check Nat"
        mappings = psutil.Process(check_code(code).process_id).memory_maps()
        assert (library in {mapping.path for mapping in mappings}) == is_loaded


def test_recheck_gets_only_the_rest_of_the_timeout(check_code):
    code = "set_option maxHeartbeats 1000 in\n#eval IO.sleep 1100"
    assert "timed out" in check_code(code, timeout=2).error


def test_library_is_reused(project):
    library = build_tactic_library(project, ["Mathlib.Tactic.Ring"])
    inode = library.stat().st_ino
    assert build_tactic_library(project, ["Mathlib.Tactic.Ring"]).stat().st_ino == inode


def test_imports_without_tactics_have_no_library(project):
    assert build_tactic_library(project, ["Mathlib.Unreferenced", "Missing"]) is None


def test_library_that_does_not_load_is_omitted_with_a_warning(project, caplog):
    assert build_tactic_library(project, ["Mathlib"]) is None
    assert "undefined_symbol" in caplog.text


def test_invalid_import_fails_only_its_snippet(check_code):
    assert "imports" in check_code(f"import Mathlib.{'A' * 5000}\n#check Nat").error
