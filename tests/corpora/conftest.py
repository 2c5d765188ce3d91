import pytest

from proofloom.corpora import git


@pytest.fixture(autouse=True)
def temporary_git_cache(tmp_path, monkeypatch):
    """Redirect clones of temporary repositories from the user's cache to `tmp_path`."""

    def get_cache_directory(*parts):
        directory = tmp_path.joinpath("cache", *parts)
        directory.mkdir(parents=True, exist_ok=True)
        return directory

    monkeypatch.setattr(git, "get_cache_directory", get_cache_directory)
