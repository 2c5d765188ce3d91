import gzip
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofloom.core.errors import InvalidInputError
from proofloom.corpora.add import add_lean, refresh_corpora
from proofloom.corpora.dataset_files import DatasetRow, RejectedRow, list_local_files, read_rows
from proofloom.corpora.layouts import ID_COLUMNS, TEXT_COLUMNS, DatasetEntry, iter_entries
from proofloom.corpora.shards import find_visible_modules, open_shard, read_rejected_rows
from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.materialise import materialise
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.warehouse import corpus_registry
from tests.support.projects import write_files, write_project

THEOREM = "theorem t (n : Nat) : n ≤ n := by\n  omega"
ROWS = [{"id": 1, "header": "import Init.Coe\n", "formal_proof": THEOREM}, {"text": "-- é"}]
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]


def convert_rows(*rows, **options):
    results = iter_entries((DatasetRow(str(n), row) for n, row in enumerate(rows)), **options)
    return [entry.text.decode() if isinstance(entry, DatasetEntry) else entry for entry in results]


def write_rows(file, rows):
    file.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return str(file)


@pytest.fixture
def core_revision(home):
    return add_lean(home, "core", "core", ["Init.Coe", "Init.Prelude"])


def test_herald_and_whole_file_layouts_give_same_text():
    herald = {"header": "import Mathlib\n", "formal_theorem": "…", "formal_proof": THEOREM}
    whole = {"problem_id": "p", "full_proof": f"import Mathlib\r\n\r\n{THEOREM}"}
    assert convert_rows(herald, whole) == [f"import Mathlib\n\n{THEOREM}\n"] * 2
    assert convert_rows({"mine": THEOREM}, column="Mine", header="open Nat") == [
        f"open Nat\n\n{THEOREM}\n"
    ]


@pytest.mark.parametrize(
    ("ending", "proof"), [(" := by\n", "  omega"), (" := sorry", "by\n  omega"), ("", "omega")]
)
def test_bare_proof_is_joined_to_statement(ending, proof):
    row = {"formal_statement": f"theorem t (n : Nat) : n ≤ n{ending}", "formal_proof": proof}
    assert convert_rows(row) == [f"{THEOREM}\n"]


def test_header_that_is_not_text_is_rejected_unless_overridden():
    row = {"header": ["import Mathlib"], "formal_proof": THEOREM}
    assert convert_rows(row) == [RejectedRow("0", "Its header has type list, not text")]
    assert convert_rows(row, header="open Nat") == [f"open Nat\n\n{THEOREM}\n"]


def test_numina_ground_truth_is_used_only_if_complete():
    row = {"formal_ground_truth": "truth", "formal_proof": "model"}
    assert convert_rows(
        row | {"ground_truth_type": "complete"},
        row | {"ground_truth_type": "with_sorry"},
        row | {"ground_truth_type": "with_sorry", "formal_proof": None},
    ) == ["truth\n", "model\n", RejectedRow("2", "It has no text in formal_proof")]


def test_workbook_steps_are_joined_by_id():
    step = {"id": "a", "status": "proved", "formal_statement": "theorem a : P  :=  by sorry"}
    assert convert_rows(
        step | {"tactic": "have h : Q := by\n  simp"},
        step | {"id": "b", "status": "disproved", "tactic": "simp"},
        step | {"tactic": "exact h"},
        header="",
    ) == [
        "theorem a : P := by\n  have h : Q := by\n    simp\n  exact h\n",
        RejectedRow("1", "Its status is 'disproved'"),
    ]


@pytest.mark.parametrize(
    "data",
    [
        "\n".join(LINES).encode(),
        "\r\n\r\n".join(["", *LINES, ""]).encode("utf-8-sig"),
        "\r\n".join(LINES).encode("utf-16"),
        "\n".join(LINES).replace("formal_proof", "Formal_Proof").encode(),
        json.dumps(ROWS, indent=2).encode(),
        gzip.compress("\n".join(LINES).encode(), mtime=0),
    ],
)
def test_encodings_and_containers_give_same_rows(tmp_path, data):
    (file := tmp_path / "rows").write_bytes(data)
    assert [row.columns for row in read_rows("rows", file)] == ROWS


cells = st.none() | st.integers() | st.text(max_size=8) | st.just("\ud800") | st.lists(st.none())
names = st.sampled_from([*TEXT_COLUMNS, *ID_COLUMNS, "header", "tactic", "formal_statement"])


@given(st.lists(st.dictionaries(names, cells), max_size=4))
def test_arbitrary_row_yields_entry_or_rejection(rows):
    results = convert_rows(*rows)
    assert all(item.reason if isinstance(item, RejectedRow) else item.strip() for item in results)
    assert len(results) == len(rows) or any("tactic" in row for row in rows)


def test_directory_lists_data_files_of_all_formats(tmp_path):
    expected_names = ["train.parquet", "test.JSONL", "more/val.jsonl.gz", "more/extra.json"]
    other_names = ["README.md", "dataset_info.json", ".cache/old.jsonl"]
    write_files(tmp_path, dict.fromkeys(expected_names + other_names, ""))
    assert list(list_local_files(tmp_path)) == expected_names


def test_steps_in_two_formats_are_not_joined():
    step = {"id": "a", "formal_statement": "theorem a : P := by sorry"}
    locations = ["0.parquet:9", "1.parquet:1", "all.jsonl:1", "all.jsonl:2"]
    rows = [
        DatasetRow(location, step | {"tactic": tactic})
        for location, tactic in zip(locations, ["intro", "simp"] * 2, strict=True)
    ]
    expected_text = b"theorem a : P := by\n  intro\n  simp\n"
    assert [entry.text for entry in iter_entries(rows, header="")] == [expected_text] * 2


def test_indented_json_object_is_one_row(tmp_path):
    (file := tmp_path / "config.json").write_text(json.dumps({"a": 1, "b": [2]}, indent=2))
    assert list(read_rows(file.name, file)) == [DatasetRow("config.json:1", {"a": 1, "b": [2]})]


def test_valid_rows_become_modules_and_invalid_rows_are_rejected(home, core_revision, tmp_path):
    file = tmp_path / "rows.jsonl"
    lines = [LINES[0], "{broken", "[1]", LINES[0], '{"a": 1}', '{"id": "m", "text": "import No"}']
    file.write_bytes("\n".join(lines).encode() + b'\n{"text": "caf\xe9"}')
    added = add_lean(home, "set", str(file), project="core")
    assert (added.kind, added.index) == ("dataset", core_revision.key)
    assert add_lean(home, "set", str(file), project="core") == added
    file.unlink()

    [shard] = added.shards
    project, [module] = open_shard(home.storage, shard)
    assert (project.root / module.path).read_text() == f"import Init.Coe\n\n{THEOREM}\n"
    assert not module.trusted
    assert find_visible_modules(home.storage, shard) == {module.name: {"Init.Coe", "Init.Prelude"}}
    assert [(item, reason[:19]) for item, reason in read_rejected_rows(home.storage, shard)] == [
        ("rows.jsonl:2", "It is not JSON: Exp"),
        ("rows.jsonl:3", "It is not a JSON ob"),
        ("rows.jsonl:4", "It repeats rows.jso"),
        ("rows.jsonl:5", "It has no column na"),
        ("rows.jsonl:7", "Its text is not UTF"),
        ("Row.m", "It imports No, whic"),
    ]


def test_only_compiling_rows_become_proofs_and_no_code_executes(home, core_revision, tmp_path):
    touched = tmp_path / "touched"
    rows = [
        {"id": "good", "text": THEOREM},
        {"id": "wrong", "text": "theorem w : 1 = 2 := rfl"},
        {"id": "io", "text": f'#eval IO.FS.writeFile "{touched}" ""\n{THEOREM}'},
        {"id": "blank", "text": ""},
    ]
    add_lean(home, "set", write_rows(tmp_path / "rows.jsonl", rows), project="core")
    materialise(home, Selection(stages_named(["proofs"]), corpora=("set",)))
    with open_warehouse(home) as warehouse:
        proofs = warehouse.execute("SELECT module, text FROM proofs").fetchall()
        rejects = warehouse.execute("SELECT item FROM rejects ORDER BY item").fetchall()
    assert proofs == [("Row.good", THEOREM)]
    assert rejects == [("Row.io",), ("Row.wrong:w",), ("rows.jsonl:4",)]
    assert not touched.exists()


def test_valid_rows_become_proofs_and_rows_with_broken_headers_do_not(
    home, core_revision, tmp_path
):
    files = sorted((Path(__file__).parent / "regressions").iterdir())
    statement = "theorem t (n : Nat) : n = n := sorry"
    bare_proofs = {
        "unlisted_tactic": "rfl",
        "undotted_term": "id rfl",
        "wrong_term": "Nat.le_refl n",
    }
    uses_namespace = "theorem t : reverse [1] = [1] := reverse_singleton"
    broken_headers = {
        "open": "/- é -/ open Missing",
        "definition": 'def broken : Nat := ""',
        "syntax": "open Nat,",
        "lemma": "theorem helper : 1 = 2 := rfl",
        "no_command": "improt Std",
    }
    rows = [
        *(json.loads(file.read_text("utf-8")) for file in files),
        *({"id": k, "formal_statement": statement, "proof": v} for k, v in bare_proofs.items()),
        *({"id": k, "header": v, "text": THEOREM} for k, v in broken_headers.items()),
        {"id": "consequence", "header": "open List Missing", "text": uses_namespace},
        {"id": "trailing_end", "header": "open Nat", "text": f"{THEOREM}\nend Missing"},
    ]
    add_lean(home, "set", write_rows(tmp_path / "rows.jsonl", rows), project="core")
    materialise(home, Selection(stages_named(["proofs"]), corpora=("set",)))
    with open_warehouse(home) as warehouse:
        forms = dict(warehouse.execute("SELECT module[5:], form FROM proofs").fetchall())
        rejects = dict(warehouse.execute("SELECT item[5:], reason FROM rejects").fetchall())
    assert forms == {
        "gcd_same": "term",
        "gcd_swap": "tactic",
        "gcd_with_one": "tactic",
        "gcd_with_zero": "tactic",
        "unlisted_tactic": "tactic",
        "undotted_term": "term",
        "trailing_end": "tactic",
    }
    assert rejects.pop("wrong_term:t").startswith("Not proved: Type mismatch")
    assert rejects.pop("lemma:helper").startswith("Not proved")
    assert rejects.keys() == {f"{name}:t" for name in [*broken_headers, "consequence"]}
    assert all("before it does not compile: line 1" in reason for reason in rejects.values())
    assert "Missing" in rejects["open:t"]


def test_refresh_rebases_dataset_when_project_directory_changes(home, tmp_path):
    def list_row_names(revision):
        return [row.name for row in open_shard(home.storage, revision.shards[0]).modules]

    directory = write_project(tmp_path / "p", {"Demo.lean": "prelude\n"})
    add_lean(home, "demo", str(directory))
    rows = [{"id": "root", "text": "import Demo"}, {"id": "extra", "text": "import Demo.Extra"}]
    rows += [{"header": "import Demo.Extra", "formal_statement": "theorem t : p", "proof": "h"}]
    first = add_lean(home, "set", write_rows(tmp_path / "rows.jsonl", rows), project="demo")
    assert refresh_corpora(home) == []
    write_files(directory, {"Demo.lean": "prelude\n-- changed"})
    library, second = refresh_corpora(home, ["set"])
    assert second.index == library.key
    assert second.shards != first.shards
    assert open_shard(home.storage, second.shards[0]).project.search_path
    assert list_row_names(second) == ["Row.root"]

    # `Demo.Extra` is not in the library's revision, since `Demo` does not import it.
    for text in ("prelude\n", "prelude\n-- changed"):
        write_files(directory, {"Demo/Extra.lean": text})
        [revision] = refresh_corpora(home)
        assert list_row_names(revision) == ["Row.root", "Row.extra"]
        [(item, reason)] = read_rejected_rows(home.storage, revision.shards[0])
        assert item == "rows.jsonl:3" and "when the dataset was added" in reason

    directory = directory.rename(tmp_path / "moved")
    files = {"Demo.lean": None, "Demo/Extra.lean": None, "Demo/Other.lean": "prelude\n"}
    add_lean(home, "demo", str(write_files(directory, files)))
    [empty] = refresh_corpora(home)
    assert list_row_names(empty) == []
    rejected_rows = read_rejected_rows(home.storage, empty.shards[0])
    assert [item for item, _ in rejected_rows] == ["rows.jsonl:3", "Row.extra", "Row.root"]
    with pytest.raises(InvalidInputError, match="already has kind 'dataset'"):
        add_lean(home, "set", "core")


def test_unusable_dataset_raises_invalid_input(home, core_revision, tmp_path):
    (tmp_path / "cut.parquet").write_bytes(b"PAR1 and no more")
    (tmp_path / "empty.jsonl").touch()
    mathlib = write_rows(tmp_path / "m.jsonl", [{"text": "import Mathlib"}])
    for source, project, message in [
        (mathlib, "core", "imports Mathlib, which core does not have"),
        (mathlib, "mathlib", "Register it first"),
        (str(tmp_path / "cut.parquet"), "core", "damaged Parquet"),
        (str(tmp_path / "empty.jsonl"), "core", "no usable row"),
        ("data/typo.jsonl", "core", "is not a file"),
    ]:
        with pytest.raises(InvalidInputError, match=message):
            add_lean(home, "set", source, project=project)


@pytest.fixture
def dataset_hub(tmp_path, monkeypatch):
    """A loopback server with the Hub's dataset API, serving only Herald."""
    pq.write_table(pa.Table.from_pylist(ROWS[:1]), tmp_path / "train.parquet")
    name, sha = "FrenzyMath/Herald_proofs", "a" * 40
    siblings = [{"rfilename": file} for file in ("README.md", "data/train.parquet", "raw.json")]
    pages = {
        f"/api/datasets/{name}": json.dumps(
            {"id": name, "sha": sha, "siblings": siblings}
        ).encode(),
        f"/datasets/{name}/resolve/{sha}/data/train.parquet": (
            tmp_path / "train.parquet"
        ).read_bytes(),
    }

    class DatasetHubHandler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            body = pages.get(self.path.partition("?")[0], b"")
            self.send_response(200 if body else 404)
            headers = {"ETag": '"b"', "X-Repo-Commit": sha, "Content-Length": len(body)}
            for header in (headers | ({} if body else {"X-Error-Code": "RepoNotFound"})).items():
                self.send_header(*header)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), DatasetHubHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for variable in ("HF_HUB_OFFLINE", "HF_HUB_CACHE", "HF_TOKEN"):
            monkeypatch.delenv(variable, raising=False)
        yield
        server.shutdown()


def test_preset_is_downloaded_from_hub(home, core_revision, dataset_hub):
    def add_dataset_via_cli(source):
        # huggingface_hub reads its endpoint at import time, so this needs a new process.
        command = [sys.executable, "-m", "proofloom", "add", "lean", "set", source]
        return subprocess.run([*command, "--project", "core"], capture_output=True, text=True)

    result = add_dataset_via_cli("Herald")
    assert "1 row in 1 shard" in result.stdout
    assert "To read raw.json too" in result.stderr
    [added] = corpus_registry.list_revisions(home.storage, "set")
    project, [module] = open_shard(home.storage, added.shards[0])
    assert THEOREM in (project.root / module.path).read_text()
    missing = add_dataset_via_cli("nobody/nothing")
    assert (missing.returncode, "accessible Hub dataset" in missing.stderr) == (2, True)
