import shutil

import pytest

from proofloom.home import Home
from tests.search.library import DECLARATIONS, add_library, add_paper, materialize_assets


@pytest.fixture(scope="session")
def indexed_home(tmp_path_factory):
    """A read-only home with two corpora, one paper and bridge edges."""
    home = Home.open(tmp_path_factory.mktemp("indexed"))
    add_library(home)
    add_library(home, "tiny", DECLARATIONS[-1:])
    add_paper(home)
    materialize_assets(home, "bridge_edges", "bridge_evaluation")
    return home


@pytest.fixture
def writable_home(indexed_home, tmp_path):
    """A writable copy of `indexed_home`."""
    return Home.open(shutil.copytree(indexed_home.directory, tmp_path / "copy"))
