"""Homes that earlier releases wrote, archived in `tests/upkeep/homes`. Never regenerate them.

`format-N` has versions 1 and 2 of `small_inputs.py`, and the rows of every view in `rows.json`.

`format-1-sensors` was written by 0.1.0 (commit d5765da), with a scripted LLM server. Its sensor
`new_releases` built v1.10.0 of the project in `releases.py`, through to a checkpoint. It includes
the git remote as `demo.git`, and the sensors' cursors and Dagster runs as `sensors.json`.
"""

import shutil
from pathlib import Path

import pytest

from proofloom.home import Home

ARCHIVE_DIRECTORY = Path(__file__).parents[1] / "upkeep/homes"


def unpack_stored_home(name, directory):
    shutil.unpack_archive(ARCHIVE_DIRECTORY / f"{name}.tar.xz", directory, filter="data")
    return Home.open(directory / "home")


@pytest.fixture
def format_1_home(tmp_path):
    """The corpus `tiny` in two revisions, two papers, and one trained checkpoint."""
    return unpack_stored_home("format-1", tmp_path)


@pytest.fixture
def sensor_home(home, tmp_path, monkeypatch):
    """The home of `format-1-sensors`, with its stored remote URL mapped to the unpacked remote."""
    stored_home = unpack_stored_home("format-1-sensors", tmp_path)
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.file://{tmp_path}/demo.git.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", stored_home.settings.releases.remote)
    return stored_home
