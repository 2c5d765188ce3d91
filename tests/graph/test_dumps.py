import gzip
import json

import pytest

from proofloom.core.errors import InvalidInputError
from proofloom.corpora.graph.dumps import add_declarations
from tests.graph.helpers import build_graph, query_rows, run_cli_json

ENTRIES = [
    {"name": "Magma", "kind": "class", "module": "A", "members": [{"name": "Magma.op"}]},
    {"name": "Semi", "kind": "class", "module": "A", "extends": ["Magma"], "member_refs": ["aux"]},
    {"name": "aux", "kind": "abbrev", "module": "A", "signature": ": ℕ", "deprecated": True},
    {
        "name": "aux",
        "kind": "def",
        "module": "B",
        "doc": "Not `Semi`.",
        "doc_refs": ["Semi", "aux"],
    },
    {"name": "t", "kind": "theorem", "module": "C", "sig_refs": ["Magma.op", "Magma", "aux", "Eq"]},
]
LINES = [json.dumps(entry, ensure_ascii=False) for entry in ENTRIES]


def write_dump(directory, data, name="dump.jsonl"):
    (directory / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return directory / name


def test_dump_produces_declarations_edges_and_duplicate_reject(home, tmp_path):
    duplicate = json.dumps({**ENTRIES[0], "signature": ": Type"})
    file = write_dump(tmp_path, "\n".join([*LINES, duplicate]))
    assert run_cli_json(home, "add", "declarations", "d", file)[0]["declarations"] == 5
    file.unlink()
    build_graph(home)
    assert query_rows(home, "SELECT id, kind, is_deprecated FROM declarations ORDER BY id") == [
        ("d:Magma", "class", False),
        ("d:Semi", "class", False),
        ("d:aux@A", "definition", True),
        ("d:aux@B", "definition", False),
        ("d:t", "theorem", False),
    ]
    assert query_rows(home, "SELECT src_id, edge_type, dep_id FROM formal_edges ORDER BY ALL") == [
        ("d:Semi", "extends", "d:Magma"),
        ("d:Semi", "field", "d:aux@A"),
        ("d:aux@B", "docref", "d:Semi"),
        ("d:t", "sig", "d:Magma"),
    ]
    assert query_rows(home, "SELECT item FROM rejects") == [("Magma",)]


def test_revision_is_independent_of_bom_line_order_and_compression(home, tmp_path):
    plain = write_dump(tmp_path, "\n".join(LINES))
    windows = write_dump(tmp_path, "\ufeff" + "\r\n\r\n".join(reversed(LINES)), "windows.txt")
    zipped = write_dump(tmp_path, gzip.compress(plain.read_bytes()), "zipped.JSONL.GZ")
    added = [
        add_declarations(home.storage, "d", files)
        for files in ([plain], [windows], [zipped, plain])
    ]
    assert added[0] == added[1] == added[2]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "no declarations"),
        (f"{LINES[0]}\n{{", "line 2: Invalid JSON"),
        ('{"query": "x"}', "name: Field required"),
        ('{"name": "é"}'.encode("latin-1"), "not in UTF-8"),
        (gzip.compress(LINES[0].encode(), mtime=0)[:-12], "Cannot read"),
    ],
)
def test_invalid_dump_raises_and_registers_no_corpus(home, tmp_path, data, message):
    with pytest.raises(InvalidInputError, match=message):
        add_declarations(home.storage, "d", [write_dump(tmp_path, data)])
    assert home.storage.list_relative_keys("corpora") == []
