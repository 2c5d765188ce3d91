import pytest

from proofloom.core.files import write_atomically


def test_path_is_replaced_only_after_the_block_succeeds(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary_path:
        temporary_path.write_text("incomplete")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        assert path.read_text() == "old"
    assert [file.read_text() for file in tmp_path.iterdir()] == ["new"]


def test_directory_left_by_a_killed_writer_is_deleted(tmp_path):
    (tmp_path / "partial/stale").mkdir(parents=True)
    with write_atomically(tmp_path / "result", tmp_path / "partial") as temporary_path:
        temporary_path.mkdir()
    assert list(tmp_path.rglob("*")) == [tmp_path / "result"]
