from proofloom.corpora.graph.usages import SourceLines


def test_body_start_column_is_in_utf16_code_units(tmp_path):
    (tmp_path / "A.lean").write_bytes("\r\ndef 𝓐 : 𝓑 := x\r\n".encode())
    assert SourceLines(tmp_path / "A.lean").find_body_start(2, 5, 2, 14) == (1, 12)
