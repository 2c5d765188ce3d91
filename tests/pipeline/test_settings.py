import pytest

from proofloom.core.errors import InvalidInputError
from proofloom.home import Home

TEXT = 'seed = 3\n\n[llm]\nmodel = "a/b"\nspending_cap = 1\n'


@pytest.mark.parametrize("content", [TEXT, "\ufeff" + TEXT, TEXT.replace("\n", "\r\n")])
def test_environment_overrides_file_with_bom_or_crlf(home, monkeypatch, content):
    (home.directory / "proofloom.toml").write_bytes(content.encode())
    monkeypatch.setenv("PROOFLOOM_LLM__SPENDING_CAP", "2")
    settings = Home.open().settings
    assert (settings.seed, settings.llm.model, settings.llm.spending_cap) == (3, "a/b", 2)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"[llm]\nmodle = 'x'", r"llm\.modle"),
        (b"sed = 1", "sed"),
        (b"[llm]\nspending_cap = -1", "spending_cap"),
        (b"seed = ", "not TOML"),
        (b"# caf\xe9", "UTF-8"),
        (b"storage = 'ftp://x/y'", "directory"),
        (b"storage = 'a[1]'", "Delta"),
    ],
)
def test_invalid_settings_file_error_names_the_cause(home, content, cause):
    (home.directory / "proofloom.toml").write_bytes(content)
    with pytest.raises(InvalidInputError, match=cause):
        assert Home.open().storage
