"""Construction of repair examples, with deduplication and removal of leaks across splits."""

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from proofloom.core.hashing import digest_bytes
from proofloom.lean_env.syntax import NAME_PATTERN, replace_comments
from proofloom.repair.anonymization import ProofAnonymizer
from proofloom.repair.canonical_statement import compute_canonical_hash
from proofloom.repair.failures import FailedProof
from proofloom.repair.splits import assign_split
from proofloom.settings.repair import RepairSettings
from proofloom.warehouse.delta import quote_literal
from proofloom.warehouse.tables.repair import ERROR_TYPES, HIDDEN_NAME, SPLITS

BATCH_ROW_COUNT = 4096
_HIDDEN_NAME = re.compile(rf"\b{HIDDEN_NAME}\b")
_DECLARATION_HEADER = re.compile(rf"(?<![\w.'])(?:(?:theorem|lemma)\s+{NAME_PATTERN}|example\b)")


def compute_example_hashes(correct: str, incorrect: str, statement: str) -> dict[str, str]:
    """Return the hash columns of an example, which ignore its name, comments and line layout.

    `correct` and `incorrect` are declarations, and `statement` is the text of their binders and
    type, without comments.
    """
    correct, incorrect, statement = (
        " ".join(text.split())
        for text in (get_text_after_name(correct), get_text_after_name(incorrect), statement)
    )
    return {
        "example_id": digest_bytes(f"{correct}\n{incorrect}".encode()),
        "src_hash": digest_bytes(correct.encode()),
        "statement_hash": digest_bytes(statement.encode()),
        "canonical_hash": compute_canonical_hash(statement),
    }


def get_text_after_name(text: str) -> str:
    """Return the declaration `text` after its name, with comments removed.

    The name is the placeholder or, in an imported row that lacks it, that of the last theorem.
    """
    code = replace_comments(text, " ")
    if placeholder := _HIDDEN_NAME.search(code):
        return code[placeholder.end() :]
    return _DECLARATION_HEADER.split(code)[-1]


def build_example(
    anonymizer: ProofAnonymizer,
    failure: FailedProof,
    row: Mapping[str, Any],
    split_by_module: bool,
    settings: RepairSettings,
) -> dict[str, Any]:
    """Return the `repair_examples` row for `failure`.

    `row` supplies the proof's location, the mutant's kind and id, and the annotation. The split is
    assigned by module if `split_by_module` is true, and otherwise by statement hash.
    """
    proof = anonymizer.proof
    hashes = compute_example_hashes(failure.correct, failure.incorrect, proof.statement)
    split_key = proof.module if split_by_module else hashes["statement_hash"]
    copied_columns = ("corpus", "shard", "path", "kind", "mutant_id")
    original_theorems = (change.right for change in failure.changes if change.kind == "theorem")
    return {
        **{name: row[name] for name in copied_columns},
        **hashes,
        **failure.swap_columns,
        "theorem": next(original_theorems)
        if len(failure.changes) == 1 and failure.swap_columns
        else None,
        "correct_proof": failure.correct,
        **failure.get_problem_columns(),
        "error_class": failure.error_class,
        "explanation": anonymizer.anonymize_message(row["explanation"]),
        "fix_suggestion": anonymizer.anonymize_message(row["fix_suggestion"]),
        "source": row["corpus"],
        "error_type": ERROR_TYPES[row["kind"]],
        "split": assign_split(split_key, settings),
        "split_key": split_key,
        "proof_id": proof.proof_id,
        "module": proof.module,
        "name": proof.name,
    }


def classify_examples(
    connection: duckdb.DuckDBPyConnection, parquet_path: Path, held_out_hashes: Sequence[str] = ()
) -> dict[str, int]:
    """Classify each example in `parquet_path` as `kept`, `duplicate` or `leak`; return the counts.

    The result is written to the table `example_statuses`. A statement or proof that occurs in
    several splits is retained only in the first of them in `SPLITS`. A statement whose
    `canonical_hash` is in `held_out_hashes` is retained only in the test split.
    """
    connection.execute(
        """
        CREATE TABLE example_statuses AS
        WITH ranked AS (
            SELECT file_row_number AS number, example_id, src_hash, canonical_hash, corpus,
                proof_id, mutant_id, source, split, list_position($splits, split) AS rank,
                len(string_split(correct_proof, chr(10))) AS lines
            FROM read_parquet($file, file_row_number = true, hive_partitioning = false)
        ), marked AS (
            SELECT *, rank > least(
                min(rank) OVER (PARTITION BY canonical_hash), min(rank) OVER (PARTITION BY src_hash)
            ) OR (
                split <> 'test' AND canonical_hash IN (SELECT unnest($held_out::VARCHAR[]))
            ) AS leaks
            FROM ranked
        )
        SELECT number, coalesce(mutant_id, example_id) AS item, source, split, lines, CASE
            WHEN leaks THEN 'leak'
            WHEN row_number() OVER (
                PARTITION BY example_id ORDER BY leaks, proof_id, mutant_id, corpus, number
            ) > 1 THEN 'duplicate'
            ELSE 'kept'
        END AS status
        FROM marked
        """,
        {
            "splits": list(SPLITS),
            "file": glob.escape(str(parquet_path)),
            "held_out": list(held_out_hashes),
        },
    )
    query = "SELECT status, count(*) FROM example_statuses GROUP BY status"
    return dict(connection.execute(query).fetchall())


def iter_retained_batches(
    connection: duckdb.DuckDBPyConnection, parquet_path: Path
) -> Iterator[pa.RecordBatch]:
    """Yield the rows of `parquet_path` that `classify_examples` marked as `kept`."""
    path_literal = quote_literal(glob.escape(str(parquet_path)))
    query = f"""
        FROM read_parquet({path_literal}, file_row_number = true, hive_partitioning = false)
        ANTI JOIN (FROM example_statuses WHERE status <> 'kept') ON number = file_row_number
    """
    yield from connection.sql(query).to_arrow_reader(BATCH_ROW_COUNT)


def list_leaked_items(connection: duckdb.DuckDBPyConnection) -> list[str]:
    """Return the mutant id, or else the example id, of each row classified as `leak`."""
    query = "SELECT item FROM example_statuses WHERE status = 'leak'"
    return [item for (item,) in connection.execute(query).fetchall()]


def count_strata(connection: duckdb.DuckDBPyConnection) -> list[tuple[Any, ...]]:
    """Return one row per source and proof length range, with its retained count in each split."""
    query = f"""
        SELECT source,
            CASE WHEN lines < 4 THEN '1-3' WHEN lines < 10 THEN '4-9' ELSE '10+' END AS length,
            {", ".join(f"count(*) FILTER (split = '{split}')" for split in SPLITS)}
        FROM example_statuses WHERE status = 'kept' GROUP BY ALL ORDER BY source, min(lines)
    """
    return connection.execute(query).fetchall()
