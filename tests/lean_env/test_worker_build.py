"""Builds of the worker from edited sources. Each reuses the Lake directory of the real build."""

import json
import re
import shutil

import pytest

from proofloom.core.errors import EnvironmentSetupError
from proofloom.fix import fix
from proofloom.lean_env import worker_build
from proofloom.lean_env.locate import locate
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import get_core_project
from proofloom.lean_env.protocol import ExtractGraphRequest
from proofloom.lean_env.records import Candidate
from proofloom.lean_env.settings import LeanSettings
from proofloom.lean_env.source import SourceText
from proofloom.lean_env.toolchain import get_default_toolchain
from proofloom.lean_env.worker_build import (
    SOURCE_DIRECTORY,
    build_worker,
    get_worker_version,
    list_omitted_parts,
    list_optional_parts,
)
from tests.support.lean import InMemoryModule

STATEMENT = "theorem grows (a b : Nat) : a ≤ b + a := by\n  "
GRAPH_MODULE = "Init.PropLemmas"
COMPILE_ERROR = "#check Lean.removedInThisVersion\n"


def test_only_main_imports_the_optional_parts():
    importers = {
        (file.name, part)
        for file in SOURCE_DIRECTORY.rglob("*.lean")
        for part in re.findall(r"^import Worker\.Optional\.(\w+)", file.read_text("utf-8"), re.M)
    }
    assert importers == {("Main.lean", part) for part in list_optional_parts()}


def test_default_toolchain_omits_no_part():
    assert list_omitted_parts(build_worker(get_default_toolchain())) == []


def collect_results(directory):
    """Return the results of `verify`, checks in a built module, graph extraction and `fix`."""
    file = directory / "Broken.lean"
    file.write_text(STATEMENT + "rfl\n")
    project, module = locate(file)
    with LeanPool(project, LeanSettings(workers=1)) as pool:
        verdicts = [
            pool.verify_candidate(module, SourceText((STATEMENT + line).encode(), "New.lean"))
            for line in ("exact Nat.le_add_left a b", "rfl", "sorry")
        ]
    assert [verdict.status for ((_, verdict),) in verdicts] == ["accepted", "error", "refused"]

    project, module = locate(get_default_toolchain().source_directory / "Init/ByCases.lean")
    with LeanPool(project, LeanSettings(workers=1)) as pool:
        proofs = pool.proofs(module)
        candidates = [
            Candidate(proof.span, text)
            for proof in proofs
            for text in (proof.text, proof.text + " rfl rfl")
        ]
        built_verdicts = pool.check(module, candidates)
        pool.send_request(ExtractGraphRequest([GRAPH_MODULE], str(directory), 1))
    assert {verdict.status for verdict in built_verdicts} == {"accepted", "error"}
    graph = json.loads((directory / "0.json").read_text("utf-8"))
    assert all(declaration["signature"] for declaration in graph["declarations"])

    assert [finding.status for finding in fix(file, seconds=600).findings] == ["repaired"]
    return verdicts, built_verdicts, graph


@pytest.fixture(scope="module")
def expected_results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("expected")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PROOFLOOM_HOME", str(directory / "home"))
        return collect_results(directory)


@pytest.fixture(scope="module")
def workers_directory(tmp_path_factory):
    """Return a cache of workers that holds a copy of the real Lake directory."""
    real_directory = build_worker(get_default_toolchain()).parent.parent
    directory = tmp_path_factory.mktemp("cache") / "workers" / real_directory.name
    shutil.copytree(real_directory / "lake", directory / "lake")
    (directory / "builds").mkdir()
    return directory.parent


@pytest.fixture
def sources(expected_results, workers_directory, home, tmp_path, monkeypatch):
    """Yield an editable copy of the worker's sources, from which this process builds."""
    directory = shutil.copytree(SOURCE_DIRECTORY, tmp_path / "worker")
    monkeypatch.setattr(worker_build, "SOURCE_DIRECTORY", directory)
    monkeypatch.setattr(worker_build, "get_cache_directory", workers_directory.parent.joinpath)
    get_worker_version.cache_clear()
    yield directory
    get_worker_version.cache_clear()


@pytest.mark.operations
@pytest.mark.parametrize("part", list_optional_parts())
def test_broken_optional_part_is_omitted_and_changes_no_result(
    part, sources, expected_results, tmp_path, caplog
):
    (sources / f"Worker/Optional/{part}.lean").write_text(COMPILE_ERROR)
    directory = build_worker(get_default_toolchain())
    assert list_omitted_parts(directory) == [part]
    assert f"optional part {part} does not build" in caplog.text
    assert "removedInThisVersion" in (directory / f"omitted/{part}.log").read_text("utf-8")
    assert collect_results(tmp_path) == expected_results


@pytest.mark.operations
def test_broken_required_module_raises_with_the_compiler_error(sources):
    (sources / "Main.lean").write_text(COMPILE_ERROR)
    with pytest.raises(EnvironmentSetupError, match="removedInThisVersion"):
        build_worker(get_default_toolchain())


@pytest.mark.operations
def test_variants_for_older_toolchains_change_no_result(sources, expected_results, tmp_path):
    compat = sources / "Worker/Compat.lean"
    before, after = compat.read_text("utf-8").split("selectsOlderVariants := false")
    compat.write_text(f"{before}selectsOlderVariants := true{after}", "utf-8")
    # Older toolchains have only this elaborator of `do` blocks.
    with (sources / "lakefile.toml").open("a") as lakefile:
        lakefile.write("\n[leanOptions]\nbackward.do.legacy = true\n")
    assert list_omitted_parts(build_worker(get_default_toolchain())) == []
    assert collect_results(tmp_path) == expected_results

    with LeanPool(get_core_project(), LeanSettings(workers=1)) as pool:
        for header in ("", "module\n"):
            module = InMemoryModule(pool, f"{header}{STATEMENT}exact Nat.le_add_left a b\n")
            standard, extra = module.check_candidates(
                "grows",
                STATEMENT + "omega",
                STATEMENT + "exact (fun _ => Nat.le_add_left a b) Lean.trustCompiler",
            )
            assert standard.status == "accepted"
            assert extra.reason == "it depends on the axiom `Lean.trustCompiler`"
