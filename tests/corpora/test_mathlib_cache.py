"""Mathlib is downloaded, and is compiled only on request. A small project stands in for it."""

import shutil

import pytest

from proofloom.core.errors import EnvironmentSetupError
from proofloom.corpora.add import add_lean
from proofloom.fix import fix
from proofloom.lean_env.lake import BUILD_MATHLIB_VARIABLE
from proofloom.lean_env.locate import locate
from tests.support.projects import write_files, write_project
from tests.support.releases import install_fake_elan

CACHE_TOOL = """def main (arguments : List String) : IO UInt32 := do
  (← IO.Process.spawn { cmd := "sh", args := ("cache.sh" :: arguments).toArray }).wait
"""
OLEAN_PATH = ".lake/build/lib/lean/Mathlib.olean"


@pytest.fixture
def mathlib(tmp_path):
    settings = '[[lean_exe]]\nname = "cache"\nroot = "Cache"'
    files = {"Mathlib.lean": "prelude\n"}
    directory = write_project(tmp_path / "mathlib", files, name="mathlib", settings=settings)
    return write_files(directory, {"Cache.lean": CACHE_TOOL, "cache.sh": "touch called"})


def test_bundled_lean_compiles_mathlib_only_on_request(home, mathlib, monkeypatch):
    with pytest.raises(EnvironmentSetupError, match=rf"(?s)install elan.*{BUILD_MATHLIB_VARIABLE}"):
        add_lean(home, "mathlib", str(mathlib))
    assert not (mathlib / OLEAN_PATH).exists()

    monkeypatch.setenv(BUILD_MATHLIB_VARIABLE, "1")
    add_lean(home, "mathlib", str(mathlib))
    assert (mathlib / OLEAN_PATH).exists()

    # The copy has no stamp file, so Lake is asked whether it is built.
    monkeypatch.delenv(BUILD_MATHLIB_VARIABLE)
    copy = shutil.copytree(mathlib, mathlib.with_name("copy"))
    assert add_lean(home, "copy", str(copy)).shards
    assert not (mathlib / "called").exists() and not (copy / "called").exists()


@pytest.mark.parametrize("is_dependency", [True, False])
def test_fix_and_locate_do_not_compile_imported_mathlib(home, mathlib, tmp_path, is_dependency):
    source = "import Mathlib\ntheorem t : True := by skip\n"
    if is_dependency:
        requirement = '[[require]]\nname = "mathlib"\npath = "../mathlib"'
        file = (
            write_project(tmp_path / "p", {"Use.lean": source}, settings=requirement) / "Use.lean"
        )
    else:
        file = write_files(mathlib, {"Mathlib/Use.lean": source}) / "Mathlib/Use.lean"
    with pytest.raises(EnvironmentSetupError, match=r"Mathlib is not built.*such as Mathlib"):
        locate(file)
    with pytest.raises(EnvironmentSetupError, match="Mathlib is not built"):
        fix([file])
    assert not (mathlib / OLEAN_PATH).exists()


def test_build_is_checked_again_after_cache_get(home, mathlib, tmp_path, monkeypatch):
    install_fake_elan(tmp_path, monkeypatch)
    write_files(mathlib, {"lean-toolchain": "official\n"})
    for exit_code in (0, 7):
        write_files(mathlib, {"cache.sh": f'echo "$1: 1 file not found" >&2; exit {exit_code}'})
        with pytest.raises(EnvironmentSetupError, match=rf"(?s)code {exit_code}.*get: 1 file not"):
            add_lean(home, "mathlib", str(mathlib))
        assert not (mathlib / OLEAN_PATH).exists()

    write_files(mathlib, {"cache.sh": "lake --keep-toolchain build +Mathlib"})
    assert add_lean(home, "mathlib", str(mathlib)).shards
    assert (mathlib / OLEAN_PATH).exists()
