from types import SimpleNamespace

import duckdb
import pytest

from proofloom.ml.sampling import sample_examples, select_held_out_examples, select_real_failures


@pytest.fixture
def warehouse():
    """A warehouse with 100 examples, of which the last four by id are real breakages."""
    connection = duckdb.connect()
    connection.execute("""
        CREATE TABLE repair_examples AS SELECT format('{:03}', n) AS example_id, 'val' AS split,
            if(n < 96, 'tactic', 'real') AS kind, 'shard' AS shard, 's' || n % 10 AS statement_hash,
            'c' || n % 10 AS canonical_hash
        FROM range(100) AS t(n)
    """)

    connection.execute("""
        CREATE TABLE failed_attempts AS SELECT *, example_id AS proof_id FROM (VALUES
            ('a', 'train', 'p'), ('b', 'train', 'q'), ('c', 'val', 'q'), ('d', 'train', 'c1'),
            ('e', 'val', 'r'), ('f', 'test', 'r')
        ) AS t(example_id, split, canonical_hash), (VALUES ('s7')) AS s(statement_hash);
        CREATE SCHEMA history; CREATE VIEW history.failed_attempts AS FROM main.failed_attempts
    """)

    def query_rows(query, *parameters):
        return connection.sql(query, params=parameters).to_arrow_table().to_pylist()

    return SimpleNamespace(rows=query_rows)


def test_real_breakages_are_interleaved_at_real_share_until_exhausted(warehouse, create_recipe):
    examples = sample_examples(warehouse, create_recipe(real_share=0.25), "val", 40)
    kinds = [example["kind"] for example in examples]
    assert (kinds[:8].count("real"), kinds[:16].count("real"), len(kinds)) == (2, 4, 40)


def test_held_out_examples_omit_excluded_statement_hashes(warehouse):
    examples = select_held_out_examples(warehouse, "val", 5, ["c1", "s7"])
    assert [int(example["example_id"]) for example in examples] == [0, 2, 3, 4, 5, 96, 98, 99]


def test_attempt_is_used_only_in_the_last_split_with_its_problem(warehouse, monkeypatch):
    monkeypatch.setattr("proofloom.ml.sampling._convert_attempt", lambda row: row)
    for split, expected in (("train", ["a"]), ("val", ["c"]), ("test", ["f"])):
        failures = select_real_failures(warehouse, split, 9)
        assert [row["example_id"] for row in failures if "kind" not in row] == expected
