import subprocess

import pytest
import rattler

from proofloom.core.errors import EnvironmentSetupError
from proofloom.lean_env import toolchain
from proofloom.lean_env.toolchain import DEFAULT_VERSION, get_default_toolchain, resolve_toolchain
from tests.support.projects import write_files
from tests.support.releases import install_fake_elan


@pytest.fixture
def environment_without_elan(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    monkeypatch.setenv("ELAN_HOME", str(tmp_path / "elan"))


@pytest.mark.parametrize("text", ["", "leanprover/lean4:v{}\n", "\ufeffv{}\r\n", "{}"])
def test_matching_version_without_elan_uses_default_toolchain(
    tmp_path, environment_without_elan, text
):
    write_files(tmp_path, {"lean-toolchain": text.format(DEFAULT_VERSION)})
    assert resolve_toolchain(tmp_path / "sub") == get_default_toolchain()


def test_version_mismatch_without_elan_reports_both_versions(tmp_path, environment_without_elan):
    write_files(tmp_path, {"lean-toolchain": "leanprover/lean4:v4.22.0-rc4\n"})
    with pytest.raises(
        EnvironmentSetupError, match=rf"v4\.22\.0-rc4.*{DEFAULT_VERSION}.*Install elan"
    ):
        resolve_toolchain(tmp_path)


def test_project_toolchain_is_resolved_through_elan(tmp_path, environment_without_elan):
    default = get_default_toolchain()
    script = f'#!/bin/sh\n[ "$4" = mine ] && exec "{default.lean}" "$6"\n'
    write_files(tmp_path, {"elan/bin/elan": script, "a/lean-toolchain": "mine"})
    (tmp_path / "elan/bin/elan").chmod(0o755)
    resolved = resolve_toolchain(tmp_path / "a")
    assert (resolved.version, resolved.prefix, len(resolved.commit)) == (
        default.version,
        default.prefix,
        40,
    )
    write_files(tmp_path, {"a/lean-toolchain": "other"})
    with pytest.raises(EnvironmentSetupError, match=r"could not install .* other"):
        resolve_toolchain(tmp_path / "a")


@pytest.mark.parametrize(
    "name",
    [
        "leanprover/lean4:v4.21.0",
        "v4.9.0-rc1",
        "leanprover-community/lean:3.51.1",
        "leanprover/lean4:nightly-2024-01-01",
    ],
)
def test_old_toolchain_is_refused_before_download(tmp_path, monkeypatch, name):
    elan_log = install_fake_elan(tmp_path, monkeypatch)
    with pytest.raises(EnvironmentSetupError, match=rf"requires {name}, .* 4\.22 or newer"):
        resolve_toolchain(write_files(tmp_path, {"lean-toolchain": name}))
    assert not elan_log.exists()


@pytest.mark.parametrize(
    ("name", "version", "is_supported"),
    [
        ("leanprover/lean4:v4.22.0-rc4", "4.22.0-rc4", True),
        ("v4.100.0", "4.100.0", True),
        ("v5.0.0", "5.0.0", True),
        ("nightly-2026-01-01", "4.28.0-nightly-2026-01-01", True),
        ("linked", "4.20.0-pre", False),
    ],
)
def test_version_that_elan_resolves_must_not_be_old(
    tmp_path, environment_without_elan, name, version, is_supported
):
    script = f"#!/bin/sh\necho 'Lean (version {version}, Release)'\n"
    write_files(tmp_path, {"elan/bin/elan": script, "lean-toolchain": name})
    (tmp_path / "elan/bin/elan").chmod(0o755)
    if is_supported:
        assert resolve_toolchain(tmp_path).version == version
    else:
        with pytest.raises(EnvironmentSetupError, match=f"which is Lean {version}"):
            resolve_toolchain(tmp_path)


def test_partial_install_is_deleted_and_download_error_is_reported(tmp_path, monkeypatch):
    async def raise_connection_error(*arguments, **options):
        raise ConnectionError("no route")

    monkeypatch.setattr(toolchain, "get_cache_directory", lambda name: tmp_path)
    monkeypatch.setattr(rattler, "solve", raise_connection_error)
    write_files(tmp_path, {f"lean-{DEFAULT_VERSION}/bin/lean": "half"})
    with pytest.raises(EnvironmentSetupError, match=r"Could not install Lean.*no route"):
        get_default_toolchain()
    assert not (tmp_path / f"lean-{DEFAULT_VERSION}").exists()


@pytest.mark.parametrize("directory, is_preloaded", [("cache", True), ("my cache", False)])
def test_lean_starts_silently_with_the_allocator(tmp_path, directory, is_preloaded):
    (tmp_path / directory).symlink_to(get_default_toolchain().prefix)
    linked = toolchain.Toolchain(DEFAULT_VERSION, tmp_path / directory)
    program = '#eval do IO.print (← IO.FS.readFile "/proc/self/maps")'
    result = subprocess.run(
        [linked.lean, "--stdin"],
        input=program,
        env=linked.get_environment(),
        capture_output=True,
        text=True,
        check=True,
    )
    assert ("libtcmalloc" in result.stdout, result.stderr) == (is_preloaded, "")


def test_build_environment_excludes_api_keys(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    monkeypatch.setenv("LEAN_PATH", "elsewhere")
    monkeypatch.setenv("LC_ALL", "C")
    environment = get_default_toolchain().get_environment()
    assert environment["LC_ALL"] == "C"
    assert not {"OPENAI_API_KEY", "LEAN_PATH"} & environment.keys()
