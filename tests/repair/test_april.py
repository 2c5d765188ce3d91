"""Import, deduplication, splitting and export of examples in APRIL's layout."""

import json
from collections import Counter

import duckdb
import pytest
from click.testing import CliRunner

from proofloom.cli.main import main
from proofloom.ml.problem import Problem
from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.materialise import materialise
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.pipeline.stages.repair import CHECKS
from proofloom.repair.splits import assign_split
from proofloom.settings.repair import RepairSettings
from proofloom.warehouse.tables import TABLES
from proofloom.warehouse.tables.repair import APRIL_COLUMNS


def build_row(number, proof="rfl", **columns):
    statement = f"theorem lean_problem : ({number} : ℕ) = {number} := by\n  "
    return {
        "correct_proof": statement + proof,
        "incorrect_proof": statement + "skip",
        "error": "unsolved goals",
        "explanation": "Nothing closes the goal.",
        "fix_suggestion": f"Use `{proof}`.",
        "line": 1,
    } | columns


def write_jsonl_files(directory, files, *, line_end="\n", encoding="utf-8"):
    for name, rows in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        text = "".join(json.dumps(item, ensure_ascii=False) + line_end for item in rows)
        (directory / name).write_bytes(text.encode(encoding))
    return directory


def invoke_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


FILES = {
    "train/lme_train.jsonl": [
        build_row(1),
        build_row(1, error="the same again"),
        build_row(2, explanation=" "),
    ],
    "train/thme_train.jsonl": [build_row(3, correct_name="Eq.refl")],
    "val/mlme_val.jsonl": [build_row(4, metadata={"extra": 1})],
    "test/tme_test.jsonl": [build_row(5), build_row(3, "simp")],
}


@pytest.fixture
def home_with_examples(home, tmp_path):
    assert (
        invoke_cli("add", "examples", "april", write_jsonl_files(tmp_path / "in", FILES)).exit_code
        == 0
    )
    materialise(home, Selection(stages_named(["repair_examples"])))
    return home


def test_duplicate_incomplete_and_leaking_examples_are_excluded(home_with_examples):
    with open_warehouse(home_with_examples) as warehouse:
        query = "SELECT split, kind, correct_proof[25] FROM repair_examples ORDER BY 3"
        assert warehouse.execute(query).fetchall() == [
            ("train", "line", "1"),
            ("train", "theorem", "3"),
            ("val", "multi_line", "4"),
            ("test", "tactic", "5"),
        ]
        reasons = warehouse.execute("SELECT reason FROM rejects ORDER BY 1").fetchall()
    assert [reason[:25] for (reason,) in reasons] == ["Its theorem is also in a ", "No explanation"]


def test_statement_in_another_spelling_leaks(home, tmp_path):
    def create_row(header):
        proofs = {"correct_proof": f"{header} := rfl", "incorrect_proof": f"{header} := x"}
        return build_row(0) | proofs

    headers = [
        "lemma helper : True := trivial\ntheorem real_name (a b : Nat) : a + b = a + b",
        "@[to_additive (attr := simp) lean_problem_twin1] theorem lean_problem (a b : Nat) : "
        "a + b = a + b",
        "example (x : ℕ) {y : ℕ} -- c\n  : x+y = x+y",
        "theorem lean_problem (a b : Nat) : a + b = b + a",
    ]
    files = {
        "lme_train.jsonl": [create_row("theorem lean_problem (a b : Nat) : a + b = a + b")],
        "lme_test.jsonl": list(map(create_row, headers)),
    }
    invoke_cli("add", "examples", "april", write_jsonl_files(tmp_path / "in", files))
    materialise(home, Selection(stages_named(["repair_examples"])))
    with open_warehouse(home) as warehouse:
        query = "SELECT correct_proof FROM repair_examples WHERE split = 'test'"
        assert warehouse.execute(query).fetchall() == [(f"{headers[-1]} := rfl",)]


def test_misnamed_file_in_directory_is_reported(home, tmp_path):
    files = {"lme_train.jsonl": [build_row(1)], "lme_validation.jsonl": [build_row(2)]}
    result = invoke_cli("add", "examples", "april", write_jsonl_files(tmp_path / "in", files))
    assert "lme_validation.jsonl is not imported" in result.stderr


def test_import_removes_header_and_placeholder_goal(home, tmp_path):
    header = "import Mathlib\n\nset_option maxHeartbeats 0\nopen Real Nat\n\n"

    def make_file_row(number, **columns):
        plain = build_row(number, **columns)
        return plain | {name: header + plain[name] for name in ("correct_proof", "incorrect_proof")}

    rows = [
        make_file_row(1, line=7, state_at_error="Could not retrieve proof state."),
        make_file_row(2, line=None, line_at_error="skip", state_at_error="⊢ 2 = 2"),
        make_file_row(3, line=None, line_at_error="linarith"),
        make_file_row(4, line=4, line_at_error="open Real Nat"),
    ]
    directory = write_jsonl_files(tmp_path / "in", {"train/tme_train.jsonl": rows})
    assert invoke_cli("add", "examples", "april", directory).exit_code == 0
    materialise(home, Selection(stages_named(["repair_examples"])))
    with open_warehouse(home) as warehouse:
        query = "FROM repair_examples ORDER BY split_part(correct_proof, 'lean_problem', 2)"
        examples = list(warehouse.rows(query))
    assert [example["correct_proof"] for example in examples] == [
        *(build_row(number)["correct_proof"] for number in (1, 2, 3)),
        rows[3]["correct_proof"],
    ]
    assert [example["line"] for example in examples] == [2, 2, None, 4]
    assert [example["state_at_error"] for example in examples] == ["", "⊢ 2 = 2", "", ""]
    expected = [("  skip", ""), ("  skip", "⊢ 2 = 2"), ("linarith", ""), ("open Real Nat", "")]
    # Rows that an earlier version imported are stored as released.
    released = [{"col": None, "state_at_error": None} | item for item in rows]
    for stored in (examples, released):
        problems = map(Problem.from_example, stored)
        assert [(problem.line_at_error, problem.goal) for problem in problems] == expected


def test_export_loads_in_datasets_and_can_be_reimported(home_with_examples, tmp_path):
    import datasets

    assert invoke_cli("export", tmp_path / "it's out").exit_code == 0
    loaded = datasets.load_dataset(str(tmp_path / "it's out"), cache_dir=str(tmp_path / "cache"))
    assert loaded.num_rows == {"train": 2, "validation": 1, "test": 1}
    assert loaded["train"].column_names == [column.name for column in APRIL_COLUMNS]
    assert set(loaded["train"]["correct_name"]) == {None, "Eq.refl"}
    reimport = invoke_cli("add", "examples", "again", tmp_path / "it's out", "--json")
    assert json.loads(reimport.stdout)["examples"] == 4


def test_export_overwrites_only_layout_files_and_requires_force(home_with_examples, tmp_path):
    directory = write_jsonl_files(
        tmp_path / "out", {"notes.txt": ["mine"], "test/lme_test.jsonl": ["stale"]}
    )
    unforced = invoke_cli("export", directory)
    assert (unforced.exit_code, "--force" in unforced.stderr) == (2, True)
    assert not (directory / "train").exists()
    assert invoke_cli("export", directory, "--force").exit_code == 0
    files = {path.relative_to(directory).as_posix() for path in directory.rglob("*.*")}
    assert files == {"notes.txt", "README.md", *FILES}


def test_duckdb_export_contains_every_view(home_with_examples, tmp_path):
    file = tmp_path / "all.duckdb"
    assert invoke_cli("export", file).exit_code == 0
    assert invoke_cli("export", file).exit_code == 2
    with duckdb.connect(file) as copy:
        assert {name for (name,) in copy.sql("SHOW TABLES").fetchall()} == set(TABLES)
        assert copy.sql("SELECT count(*) FROM repair_examples").fetchall() == [(4,)]


def test_export_without_examples_fails_and_writes_nothing(home, tmp_path):
    result = invoke_cli("export", tmp_path / "out")
    assert (result.exit_code, "run repair_examples" in result.stderr) == (1, True)
    assert not (tmp_path / "out").exists()


def test_crlf_bom_and_uppercase_names_import_as_same_revision(home, tmp_path):
    upper = {name.upper(): rows for name, rows in FILES.items()}
    windows = write_jsonl_files(
        tmp_path / "windows", upper, line_end="\r\n\r\n", encoding="utf-8-sig"
    )
    plain = invoke_cli("add", "examples", "a", write_jsonl_files(tmp_path / "plain", FILES))
    assert invoke_cli("add", "examples", "a", windows).stdout == plain.stdout != ""


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("lme_val.jsonl", b'{"line": 1}\n{"line": ', "line 2: Invalid JSON"),
        ("lme_val.jsonl", b'{"line": "first"}', "line 1: line: Input should be a valid integer"),
        ("lme_val.jsonl", b'{"line": 99999999999}', "line 1: line: Input should be less"),
        ("lme_val.jsonl", b'{"error": "\xe9"}', "not in UTF-8"),
        ("lme_val.jsonl", b'{"error": "only"}', "no complete example"),
        ("rows.jsonl", b"{}", "not in APRIL's layout"),
    ],
)
def test_invalid_file_exits_2_and_reports_cause(home, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    result = invoke_cli("add", "examples", "bad", tmp_path / name)
    assert (result.exit_code, cause in result.stderr) == (2, True)
    assert home.storage.list_relative_keys("corpora") == []


@pytest.mark.parametrize(
    ("check", "violation"),
    [
        (None, "error = 'Nat.foo_bar and Int.Nat.foo'"),
        ("no_leakage", "split = 'test', split_key = 'A'"),
        ("no_leakage", "split = 'val', canonical_hash = '1'"),
        ("names_hidden", "error = 'fail to show termination for\n  Nat.foo'"),
        ("names_hidden", "correct_proof = 'theorem foo : True := trivial'"),
        ("no_empty_fields", "explanation = ' \n'"),
        ("no_empty_fields", "fix_suggestion = NULL"),
        ("no_duplicates", "example_id = '1'"),
    ],
)
def test_each_asset_check_detects_only_its_violation(check, violation):
    texts = [column.name for column in APRIL_COLUMNS if column.name not in ("split", "src_hash")]
    with duckdb.connect() as connection:
        connection.execute(f"""
            CREATE TABLE repair_examples AS
            SELECT *, example_id AS src_hash, example_id AS canonical_hash, 'train' AS split,
                'Nat.foo' AS name, {", ".join(f"'lean_problem' AS {name}" for name in texts)}
            FROM (VALUES ('1', 'A'), ('2', 'B')) AS t(example_id, split_key);
            UPDATE repair_examples SET {violation} WHERE example_id = '2'
        """)
        failed = [
            asset_check.name
            for asset_check in CHECKS
            if connection.sql(asset_check.query).fetchall()
        ]
    assert failed == ([check] if check else [])


def test_splits_match_shares_and_test_share_does_not_affect_validation():
    keys = [f"Module{number}" for number in range(5000)]
    splits = [assign_split(key, RepairSettings()) for key in keys]
    assert Counter(splits) == pytest.approx({"train": 4000, "val": 500, "test": 500}, rel=0.12)
    larger = [assign_split(key, RepairSettings(test_share=0.3)) for key in keys]
    assert {
        (before, after) for before, after in zip(splits, larger, strict=True) if before != after
    } == {("train", "test")}
