import json
import shutil
from dataclasses import replace

import pytest
from click.testing import CliRunner

from proofloom.cli.main import main
from proofloom.core.errors import EnvironmentSetupError, InvalidInputError
from proofloom.corpora.add import add_lean, refresh_corpora
from proofloom.corpora.git import resolve_commit
from proofloom.corpora.manifest import read_manifest
from proofloom.corpora.shards import find_visible_modules, open_shard
from proofloom.lean_env import lake
from proofloom.lean_env.lake import load_lake_project
from proofloom.lean_env.locate import locate
from proofloom.lean_env.module_scanner import ModuleScanner
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import get_core_project
from proofloom.settings.corpora import CorporaSettings
from proofloom.warehouse import corpus_registry
from tests.support.projects import commit_files, run_git, write_files, write_project

LAKEFILE = """import Lake
open Lake DSL
def common : Array LeanOption := #[⟨`autoImplicit, false⟩, ⟨`maxRecDepth, (700 : Nat)⟩]
package «my-demo» where
  srcDir := "src"
  leanOptions := common
@[default_target] lean_lib Demo where
  globs := #[.submodules `Demo]
  leanOptions := #[⟨`maxRecDepth, (900 : Nat)⟩]
  moreLeanArgs := #["-Dpp.proofs=true"]
lean_lib Tests
"""


def configure_single_module_shards(home):
    corpora = CorporaSettings(modules_per_shard=1)
    return replace(home, settings=home.settings.model_copy(update={"corpora": corpora}))


def test_core_contains_init_and_std_and_registration_is_idempotent(home):
    added = add_lean(home, "core", "core")
    modules = read_manifest(home.storage, added.key).modules
    assert {name.split(".")[0] for name in modules} == {"Init", "Std"}
    assert modules["Init.Prelude"].imports == ()
    assert "Init.Prelude" in modules["Init.Coe"].imports
    assert add_lean(home, "core", "core") == added
    assert refresh_corpora(home) == []
    assert corpus_registry.list_revisions(home.storage, "core") == [added]
    project, shard = open_shard(home.storage, added.shards[-1])
    assert all((project.root / module.path).is_file() for module in shard)
    assert all(
        "Init.Prelude" in seen
        for seen in find_visible_modules(home.storage, added.shards[-1]).values()
    )


def test_module_prefix_matches_whole_components(home):
    def invoke_add_lean(*arguments):
        return CliRunner().invoke(main, ["add", "lean", *arguments])

    result = invoke_add_lean(
        "c", "core", "--modules", "Init.Data.Nat.Gcd", "--modules", "Init.Coe", "--json"
    )
    assert json.loads(result.stdout)["modules"] == 2
    for arguments, message in [
        (("c", "core", "--modules", "Init.Data.Na"), "No module is named"),
        (("c", "core", "--modules", ""), "No module is named"),
        (("c", "core", "--history", "3"), "does not apply"),
        (("a/b", "core"), "A name is"),
        (("c", "nowhere"), "--project"),
        (("c", str(home.directory)), "not a Lake project"),
    ]:
        failure = invoke_add_lean(*arguments)
        assert (failure.exit_code, message in failure.stderr) == (2, True), failure.stderr


def test_dependency_change_invalidates_only_importing_shards(home, tmp_path):
    home = configure_single_module_shards(home)
    write_project(tmp_path / "dep", {"Dep.lean": "def two := 2\n"}, name="dep")
    files = {
        "Demo/Uses.lean": "/- import Wrong -/ import Dep\r\n",
        "Demo/Far.lean": "import Demo.Uses\n",
        "Demo/my-own.lean": "prelude\n",
    }
    require = '[[require]]\nname = "dep"\npath = "../dep"'
    directory = write_project(tmp_path / "demo", files, settings=require)
    first = add_lean(home, "demo", str(directory))
    project, [module] = open_shard(home.storage, first.shards[1])
    assert (module.name, module.imports) == ("Demo.Uses", ("Init", "Dep"))
    assert [project.get_package(m) for m in ("Demo.Far", "Dep", "Init")] == ["demo", "dep", "core"]
    assert refresh_corpora(home) == []

    with (
        pytest.raises(EnvironmentSetupError, match=r"Dep\.lean changed while Lean was using it"),
        LeanPool(project, home.settings.lean),
    ):
        write_files(tmp_path / "dep", {"Dep.lean": "def two := 1 + 1\n"})
    with pytest.raises(EnvironmentSetupError, match=r"Demo\.Far, what it imports"):
        open_shard(home.storage, first.shards[0])
    [second] = refresh_corpora(home)
    [unchanged_shard] = set(first.shards) & set(second.shards)
    assert [module.name for module in open_shard(home.storage, unchanged_shard).modules] == [
        "Demo.«my-own»"
    ]

    shutil.rmtree(directory / ".lake")
    open_shard(home.storage, unchanged_shard)
    assert (directory / ".lake/build/lib/lean/Demo/my-own.olean").exists()


def test_lean_lakefile_sets_directories_options_and_default_targets(tmp_path):
    files = {"src/Demo/A.lean": "", "src/Tests.lean": "", "lakefile.lean": LAKEFILE}
    scanner = ModuleScanner(load_lake_project(write_files(tmp_path, files)))
    [module] = scanner.select_modules()
    assert (module.name, module.path, module.package) == ("Demo.A", "src/Demo/A.lean", "my-demo")
    assert module.options == {"autoImplicit": "false", "maxRecDepth": "900", "pp.proofs": "true"}
    assert scanner.select_modules(["Tests"])[0].options["maxRecDepth"] == "700"


def test_project_with_build_failure_is_not_registered(home, tmp_path):
    directory = write_project(tmp_path / "p", {"Demo.lean": "theorem no : 1 = 2 := rfl\n"})
    with pytest.raises(EnvironmentSetupError, match=r"(?s)`lake build` failed.*Demo\.lean:1"):
        add_lean(home, "demo", str(directory))
    write_files(directory, {"Demo.lean": "import Demo.A", "Demo/A.lean": "import Demo"})
    with pytest.raises(InvalidInputError, match="import each other"):
        add_lean(home, "demo", str(directory))
    write_files(directory, {"lakefile.toml": "name = "})
    with pytest.raises(EnvironmentSetupError, match=r"lakefile\.toml"):
        add_lean(home, "demo", str(directory))
    assert corpus_registry.read_corpora(home.storage) == {}


def test_locate_resolves_library_script_and_standalone_files(tmp_path):
    files = {"Demo/Base.lean": "prelude\n", "Demo/Broken.lean": "import Demo.Base\nnonsense"}
    directory = write_project(tmp_path / "p", files, settings="[leanOptions]\npp.proofs = true")
    project, module = locate(directory / "Demo/Broken.lean")
    assert (module.name, module.options) == ("Demo.Broken", {"pp.proofs": "true"})
    assert (project.search_path[0] / "Demo/Base.olean").exists()

    write_files(
        tmp_path, {"p/scripts/x.lean": "import Demo.Base", "alone.lean": "\ufeffimport Std"}
    )
    _, script = locate(directory / "scripts/x.lean")
    assert (script.path, script.options) == ("scripts/x.lean", {"pp.proofs": "true"})
    project, standalone = locate(tmp_path / "alone.lean")
    assert (project.root, standalone.imports) == (tmp_path, ("Init", "Std"))
    assert locate(get_core_project().root / "Init/Coe.lean")[1].name == "Init.Coe"


def test_git_url_registers_tag_and_head_as_separate_revisions(home, tmp_path):
    directory = write_project(tmp_path / "remote", {"Demo.lean": "prelude\n"})
    commit_files(directory)
    run_git(directory, "tag", "v1.0")
    head = commit_files(directory, {"Demo.lean": "prelude\n-- newer\n"})
    url = directory.as_uri()
    old, new = add_lean(home, "demo", url, revision="v1.0"), add_lean(home, "demo", url)
    assert old.revision.startswith("v1.0-")
    assert new.revision.startswith(head[:9])
    shutil.rmtree(directory)
    assert refresh_corpora(home) == []
    texts = [(open_shard(home.storage, r.shards[0]).project.root / "Demo.lean") for r in (old, new)]
    assert [file.read_text() for file in texts] == ["prelude\n", "prelude\n-- newer\n"]


def test_head_names_the_checked_out_commit_of_the_remote(tmp_path):
    first = commit_files(directory := tmp_path / "remote", {"file": "1"})
    run_git(directory, "branch", "master")
    run_git(directory, "checkout", "-b", "topic")
    second = commit_files(directory, {"file": "2"})
    commits = [resolve_commit(str(directory), name) for name in ("HEAD", "HEAD~1", "@", "master")]
    assert commits == [second, first, second, first]


def test_shallow_clone_is_a_valid_remote(home, tmp_path):
    commit_files(directory := write_project(tmp_path / "remote", {"Demo.lean": "prelude\n"}))
    commit_files(directory, {"Demo.lean": "prelude\n-- newer\n"})
    run_git(directory, "tag", "v1.0")
    run_git(tmp_path, "clone", "--depth=1", directory.as_uri(), "shallow")
    revision = add_lean(home, "demo", str(tmp_path / "shallow"), revision="v1.0")
    assert revision.revision.startswith("v1.0-")


def test_dependencies_are_fetched_with_the_global_git_configuration(home, tmp_path, monkeypatch):
    dependency = write_project(tmp_path / "mirror", {"Base.lean": "prelude\n"}, name="base")
    commit = commit_files(dependency)
    absent_url = (tmp_path / "absent").as_uri()
    write_files(tmp_path, {"gitconfig": f'[url "{dependency}"]\ninsteadOf = {absent_url}\n'})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    requirement = f'[[require]]\nname = "base"\ngit = "{absent_url}"\nrev = "{commit}"'
    directory = write_project(tmp_path / "demo", {"Demo.lean": "prelude\n"}, settings=requirement)
    assert load_lake_project(directory).get_package("Base") == "base"

    # The cached workspace must not outlive the dependency's checkout.
    load_lake_project(directory)
    shutil.rmtree(directory / ".lake")
    assert load_lake_project(directory).get_package("Base") == "base"


def test_lake_runs_only_if_the_workspace_or_a_module_changed(home, tmp_path, monkeypatch):
    home, commands = configure_single_module_shards(home), []
    files = {"Demo.lean": "prelude\nimport Demo.Base\n", "Demo/Base.lean": "prelude\n"}
    directory = write_project(tmp_path / "demo", files)
    add_lean(home, "demo", str(directory))
    run_lake = lake.run_lake

    def record_lake_command(toolchain, directory, *arguments):
        commands.append(arguments[0])
        return run_lake(toolchain, directory, *arguments)

    # Lake wrote the manifest during the first load, so only this one is cached.
    load_lake_project(directory)
    monkeypatch.setattr(lake, "run_lake", record_lake_command)
    for shard in add_lean(home, "demo", str(directory)).shards:
        open_shard(home.storage, shard)
    assert commands == []

    (directory / ".lake/build/lib/lean/Demo/Base.olean").unlink()
    locate(directory / "Demo.lean")
    assert commands == ["build"]
    with (directory / "lakefile.toml").open("a") as lakefile:
        lakefile.write('\n[[lean_lib]]\nname = "Extra"\n')
    assert load_lake_project(directory).libraries[0].roots == ("Extra",)
    assert commands == ["build", "env"]


def test_invalid_git_source_or_revision_raises(home, tmp_path):
    commit_files(directory := write_project(tmp_path / "remote", {"Demo.lean": ""}))
    for source, revision, message in [
        (directory.as_uri(), "v9", "no branch, tag or commit named 'v9'"),
        (directory.as_uri(), "--help", "not a branch"),
        ("--help", "main", "not `core`, a directory or a git URL"),
        ("https://me:secret@127.0.0.1:0/x", None, "credential helper"),
    ]:
        with pytest.raises(InvalidInputError, match=message):
            add_lean(home, "demo", source, revision=revision)
    with pytest.raises(EnvironmentSetupError, match="`git fetch` failed"):
        add_lean(home, "demo", (tmp_path / "missing").as_uri())
