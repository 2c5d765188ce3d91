import json
import os
import shutil
from pathlib import Path

from proofloom.fix.mirror import ProjectMirror
from proofloom.fix.scratch import acquire_scratch_directory, replace_file
from tests.support.projects import write_files

BUILD_FILES = {f".lake/build/lib/A.{ending}": "1" for ending in ("olean", "olean.hash", "trace")}


def list_copied_files(directory):
    paths = (Path(parent, name) for parent, _, names in os.walk(directory) for name in names)
    return {str(path.relative_to(directory)) for path in paths if not path.is_symlink()}


def test_dependencies_are_linked_except_for_files_that_lake_overwrites(tmp_path):
    sources = {"lakefile.toml": "", "A.lean": "", "A/B.lean": "", **BUILD_FILES}
    other = write_files(tmp_path / "other", sources)
    entry = {"name": "clone", "type": "git", "rev": "abc"}
    files = {
        "lakefile.toml": f'[[require]]\npath = "{other}"',
        "lake-manifest.json": json.dumps({"packages": [entry]}),
        ".venv/big": "",
    }
    root = write_files(tmp_path / "root", sources | files)
    clone = write_files(root / ".lake/packages/clone", sources | {".git/HEAD": "abc\n"})
    (root / "loop").symlink_to(root)
    mirror = ProjectMirror(tmp_path / "scratch")
    copy = mirror.add_project(root)
    always_copied = {"lakefile.toml", ".lake/build/lib/A.trace"}
    assert list_copied_files(mirror.get_mirror_path(other)) == always_copied
    assert list_copied_files(mirror.get_mirror_path(clone)) == always_copied | {".git/HEAD"}
    assert (mirror.get_mirror_path(other) / "A/B.lean").is_file()
    assert [name for name in sources if (copy / name).is_symlink()] == [".lake/build/lib/A.olean"]
    assert not (copy / ".venv").exists()
    assert f'"{mirror.get_mirror_path(other)}"' in (copy / "lakefile.toml").read_text()
    [override] = json.loads((copy / ".lake/package-overrides.json").read_text())["packages"]
    assert (override["type"], override["dir"]) == ("path", str(mirror.get_mirror_path(clone)))


def test_mirror_keeps_its_builds_until_the_original_is_rebuilt(tmp_path):
    files = {"lakefile.toml": "", "A.lean": "original", "Gone.lean": "", **BUILD_FILES}
    root = write_files(tmp_path / "root", files)
    copy = ProjectMirror(tmp_path / "scratch").add_project(root)
    for name in ("A.lean", *BUILD_FILES):
        replace_file(copy / name, b"scratch!")
    write_files(root, {"Gone.lean": None})
    ProjectMirror(tmp_path / "scratch").add_project(root)
    assert (copy / "A.lean").read_text() == "original" and not (copy / "Gone.lean").exists()
    assert {(copy / name).read_text() for name in BUILD_FILES} == {"scratch!"}

    write_files(root, {".lake/build/lib/A.olean": None})
    ProjectMirror(tmp_path / "scratch").add_project(root)
    assert not (copy / ".lake/build/lib/A.olean").exists()
    assert (copy / ".lake/build/lib/A.trace").read_text() == "1"


def test_scratch_directory_lasts_as_long_as_its_project(tmp_path):
    root = write_files(tmp_path / "root", {"lakefile.toml": ""})
    with acquire_scratch_directory(root) as first, acquire_scratch_directory(root) as second:
        assert first != second
    with acquire_scratch_directory(root) as directory:
        assert directory == first and second.is_dir()
    shutil.rmtree(root)
    with acquire_scratch_directory(tmp_path), acquire_scratch_directory(None) as temporary:
        assert temporary.is_dir()
    assert not first.exists() and not temporary.exists()
