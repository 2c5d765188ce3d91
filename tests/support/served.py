"""A small home with rows in every served view, and `proofloom serve` on it. Needs no Lean."""

import json
import os
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.ports import wait_for_url
from proofloom.home import Home
from tests.support.cli import COMMAND

#: How many declarations are stated with `Eq`, besides the named ones.
EQ_DEPENDENT_COUNT = 120
MARKUP = "<script>alert(1)</script>"
ARXIV_ID = "2401.00001"

DIVISORS = r"""
\begin{definition}[Coprime]\label{def:coprime}
Two natural numbers are coprime if their only common divisor is $1$.
\end{definition}
\begin{lemma}\label{lem:comm}\lean{Nat.gcd_comm, Nat.unloaded}
The greatest common divisor of natural numbers is commutative: $\gcd(m, n) = \gcd(n, m)$.
\end{lemma}
\begin{proof}Both sides have the same divisors.\end{proof}
\begin{theorem}[Symmetry]\label{thm:symm}\lean{Nat.Coprime.symm}
Being coprime (Definition~\ref{def:coprime}) is a symmetric relation, and $\frac{m}{n}$ is reduced
exactly when $\frac{n}{m}$ is.
\end{theorem}
\begin{proof}Apply Lemma~\ref{lem:comm}.\end{proof}
\begin{remark}\label{rem:markup}
A web page may hold the text MARKUP and still be harmless.
\end{remark}
""".replace("MARKUP", MARKUP)
NOTES = r"""
\section{Lists}
Write \begin{equation}\label{eq:length} |s| = n \end{equation} for the length.
\begin{lemma}\label{lem:length}
A list and any permutation of that list have equal length \eqref{eq:length}.
\end{lemma}
\section{Divisors of $n^2$}
\begin{corollary}\label{cor:order}
The order of the arguments of a greatest common divisor is immaterial, by \cite[Lemma 1.2]{d}.
\end{corollary}
\begin{remark}\label{rem:more}
Much more on the divisors of natural numbers is said in \cite{d}.
\end{remark}
\begin{thebibliography}{9}
\bibitem{d} A. Author, Common divisors, arXiv:2401.00001.
\end{thebibliography}
"""


def _build_declarations():
    def build_entry(name, module, signature, *refs, kind="theorem", **extra_fields):
        fields = {"name": name, "kind": kind, "module": module, "signature": signature}
        return fields | {"sig_refs": refs} | extra_fields

    gcd, perm = "Init.Data.Nat.Gcd", "Init.Data.List.Perm"
    return [
        build_entry(
            "Eq",
            "Init.Prelude",
            "{α : Sort u} : α → α → Prop",
            kind="inductive",
            doc="Equality.",
            members=[{"name": "Eq.refl"}],
        ),
        build_entry(
            "Nat.gcd", gcd, "(m n : ℕ) : ℕ", kind="def", doc="The greatest common divisor."
        ),
        build_entry("Nat.gcd_comm", gcd, "(m n : ℕ) : m.gcd n = n.gcd m", "Eq", "Nat.gcd"),
        build_entry("Nat.gcd_dvd_left", gcd, "(m n : ℕ) : m.gcd n ∣ m", "Nat.gcd"),
        build_entry(
            "Nat.Coprime",
            gcd,
            "(m n : ℕ) : Prop",
            kind="def",
            doc="`m` and `n` are coprime if their `Nat.gcd` is 1.",
            doc_refs=["Nat.gcd"],
        ),
        build_entry(
            "Nat.Coprime.symm", gcd, "{n m : ℕ} : n.Coprime m → m.Coprime n", "Nat.Coprime"
        ),
        build_entry("List.Perm", perm, "{α : Type u} : List α → List α → Prop", kind="inductive"),
        build_entry(
            "List.Perm.length_eq",
            perm,
            "{s t : List α} (p : s ~ t) : s.length = t.length",
            "Eq",
            "List.Perm",
        ),
        *(
            build_entry(f"Table.row_{n}", "Table", f": {n} = {n}", "Eq")
            for n in range(EQ_DEPENDENT_COUNT)
        ),
    ]


def _build_example(number, wrong_tactic):
    statement = f"theorem lean_problem (n : ℕ) : n + {number} = {number} + n := by\n  "
    return {
        "correct_proof": f"{statement}rw [Nat.add_comm]",
        "incorrect_proof": f"{statement}{wrong_tactic}",
        "error": f"Tactic `{wrong_tactic.split()[0]}` failed",
        "line": 2,
        "col": 2,
        "line_at_error": f"  {wrong_tactic}",
        "state_at_error": f"n : ℕ\n⊢ n + {number} = {number} + n",
        "explanation": "The goal is about the order of a sum.",
        "fix_suggestion": "Rewrite with `Nat.add_comm`.",
    }


def _write_lines(file, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return file


def overwrite_partition(home, asset, partition, query):
    """Replace the stored `partition` of `asset` with the rows of `query`, as a stage would."""
    from proofloom.pipeline.catalog import open_warehouse
    from proofloom.pipeline.stages import ASSETS
    from proofloom.warehouse import engine
    from proofloom.warehouse.materialization_records import read_record, write_record
    from proofloom.warehouse.partition_writer import PartitionWriter
    from proofloom.warehouse.tables import TABLES

    with tempfile.TemporaryDirectory() as scratch, engine.connect_duckdb() as connection:
        writer = PartitionWriter(TABLES[ASSETS[asset].table], Path(scratch, "rows"), connection)
        with open_warehouse(home) as warehouse:
            writer.add_arrow(warehouse.query_relation(query).to_arrow_table())
        writer.close()
        table_files = {writer.table.name: writer.commit_partition(home.storage, asset, partition)}
        rows, version = writer.count_and_hash_rows()
    record = read_record(home.storage, asset, partition)
    table_files = record.table_files | table_files
    record = record._replace(version=version, rows=rows, table_files=table_files)
    write_record(home.storage, asset, partition, record)


@pytest.fixture(scope="session")
def served_home(tmp_path_factory):
    """Return a read-only home with the corpus `lib`, papers 2401.00001 and `notes`, and 25
    examples.
    """
    from proofloom.corpora.graph.dumps import add_declarations
    from proofloom.papers.add import add_papers
    from proofloom.repair.example_import import add_examples
    from tests.support.papers import materialize_assets, write_paper

    home = Home.open(tmp_path_factory.mktemp("served"))
    inputs = tmp_path_factory.mktemp("inputs")
    swaps = [_build_example(n, "rw [Nat.mul_comm]") for n in range(22)]
    _write_lines(inputs / "examples/thme_train.jsonl", swaps)
    _write_lines(
        inputs / "examples/tme_test.jsonl", [_build_example(n, "rfl") for n in (30, 31, 32)]
    )
    add_examples(home.storage, "sums", [inputs / "examples"])
    add_declarations(
        home.storage, "lib", [_write_lines(inputs / "lib.jsonl", _build_declarations())]
    )
    divisors = write_paper(inputs / ARXIV_ID, DIVISORS, title="Common divisors")
    list(add_papers(home, [divisors], None))
    list(add_papers(home, [write_paper(inputs / "notes", NOTES, title="Notes")], "2025-02"))
    materialize_assets(
        home,
        "bridge_edges",
        "similar_statements",
        "informal_edges",
        "cross_paper_edges",
        "repair_examples",
    )
    pair = f"'notes@cor:order' statement_id, '{ARXIV_ID}@lem:comm' other_id"
    overwrite_partition(
        home, "similar_statements", "all", f"SELECT {pair}, 0.97::DOUBLE similarity"
    )
    described = "SELECT * REPLACE (['Ada Äuthor'] AS authors, ['math.NT'] AS categories)"
    overwrite_partition(
        home, "papers", "2024-01", f"{described} FROM papers WHERE month = '2024-01'"
    )
    judged = """
        SELECT * REPLACE (ruling AS verdict, if(ruling IS NULL, NULL, 'scripted') AS judge,
            if(ruling IS NULL, NULL, 'The two were compared.') AS reason)
        FROM bridge_edges, LATERAL (SELECT CASE WHEN method != 'author' THEN NULL
            WHEN declaration_id = 'lib:Nat.gcd_comm' THEN 'exact' ELSE 'inexact' END AS ruling)
    """
    overwrite_partition(home, "bridge_edges", "all", judged)
    return home


@contextmanager
def start_server_process(home, *options, command="serve"):
    """Start the server `command` on a free port, and yield the process and its URL."""
    with tempfile.NamedTemporaryFile("r") as log:
        process = subprocess.Popen(
            [*COMMAND, command, "--port", "0", "--workers", "1", *options],
            env=os.environ | {"PROOFLOOM_HOME": str(home.directory)},
            stderr=log,
        )
        try:
            while not (match := re.search(r"Serving at (\S+) ", Path(log.name).read_text())):
                assert process.poll() is None, Path(log.name).read_text()
                time.sleep(0.1)
            if command == "serve":
                wait_for_url(f"{match[1]}/graph/sources", process)
            yield process, match[1]
        finally:
            process.terminate()
            process.wait()
            print(Path(log.name).read_text())


@contextmanager
def serve_home(home):
    with start_server_process(home) as (_, url):
        yield url


@pytest.fixture(scope="session")
def server(served_home):
    with serve_home(served_home) as url:
        yield url
