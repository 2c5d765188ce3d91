import shutil
from pathlib import Path

import pytest

from proofloom.corpora.add import add_lean
from proofloom.home import Home
from tests.graph.helpers import build_graph


@pytest.fixture(scope="session")
def shapes_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("projects") / "shapes"
    return shutil.copytree(Path(__file__).parent / "shapes", directory)


@pytest.fixture(scope="session")
def shapes_home(shapes_directory, tmp_path_factory):
    """A read-only home with the formal graph of the project in `shapes/`."""
    home = Home.open(tmp_path_factory.mktemp("home"))
    add_lean(home, "shapes", str(shapes_directory))
    build_graph(home)
    return home
