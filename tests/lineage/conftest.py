import shutil

import pytest

from proofloom.corpora.releases import add_release
from proofloom.home import Home
from tests.support.months import YEAR, add_months
from tests.support.papers import materialize_assets
from tests.support.releases import SECOND_RELEASE_FILES, create_first_release, create_tag

SETTINGS = """
[releases]
corpus = "demo"
remote = "../remote"
[search]
representations = []
[repair]
mutants_per_proof = 2
"""


@pytest.fixture(scope="session")
def template_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("lineage")
    create_tag(create_first_release(directory / "remote"), "v1.10.0", SECOND_RELEASE_FILES)
    (directory / "home").mkdir()
    (directory / "home/proofloom.toml").write_text(SETTINGS)
    home = Home.open(directory / "home")
    add_release(home)
    add_months(home, directory / "papers", YEAR[:1])
    materialize_assets(home, "repair_examples", "bridge_edges")
    return directory


@pytest.fixture
def built_home(template_directory, tmp_path, monkeypatch):
    """A writable copy of a home with a release, a dump and a paper, built through the bridge."""
    for name in ("home", "remote"):
        shutil.copytree(template_directory / name, tmp_path / name)
    monkeypatch.setenv("PROOFLOOM_HOME", str(tmp_path / "home"))
    return Home.open()
