"""A small library and a paper about it, written for these tests."""

import json

from click.testing import CliRunner

from proofloom.cli.main import main
from proofloom.home import Home
from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.materialise import materialise
from proofloom.pipeline.selection import Selection, stages_named


def make_declaration(name, module, signature, doc=None, kind="theorem", refs=()):
    fields = {"name": name, "kind": kind, "module": module, "signature": signature}
    return fields | {"sig_refs": list(refs)} | ({"doc": doc} if doc else {})


GCD, PERM = ["Nat.gcd"], ["List.Perm"]
DECLARATIONS = [
    make_declaration("Nat.gcd", "Gcd", "(m n : ℕ) : ℕ", "The greatest common divisor.", "def"),
    make_declaration("Nat.gcd_comm", "Gcd", "(m n : ℕ) : m.gcd n = n.gcd m", refs=GCD),
    make_declaration("Nat.gcd_dvd_left", "Gcd", "(m n : ℕ) : m.gcd n ∣ m", refs=GCD),
    make_declaration("Nat.gcd_dvd_right", "Gcd", "(m n : ℕ) : m.gcd n ∣ n", refs=GCD),
    make_declaration("Nat.mul_comm", "Basic", "(a b : ℕ) : a * b = b * a"),
    make_declaration("Nat.add_comm", "Basic", "(a b : ℕ) : a + b = b + a"),
    make_declaration("Nat.le_trans", "Basic", "{a b c : ℕ} (h : a ≤ b) (k : b ≤ c) : a ≤ c"),
    make_declaration(
        "List.Perm",
        "Perm",
        "{α : Type u} : List α → List α → Prop",
        "Two lists have the same elements, as often, in any order.",
        "inductive",
    ),
    make_declaration(
        "List.Perm.length_eq", "Perm", "{s t : List α} (p : s ~ t) : s.length = t.length", refs=PERM
    ),
    make_declaration("IO.sleep", "System", "(ms : UInt32) : IO Unit", "Pauses the thread.", "def"),
]

PAPER = r"""
\documentclass{article}
\newtheorem{lemma}{Lemma}
\title{Divisors}
\begin{document}
\begin{lemma}\label{comm}
The greatest common divisor of natural numbers is commutative: $\gcd(m, n) = \gcd(n, m)$.
\end{lemma}
\begin{proof}Both sides have the same divisors.\end{proof}
\begin{lemma}[Chains]\label{chain}\lean{Nat.le_trans, Nat.not_declared}
By Lemma~\ref{comm} or otherwise, a step after a step is a step.
\end{lemma}
\end{document}
"""
LATER_PAPER = r"""
\documentclass{article}
\newtheorem{lemma}{Lemma}
\begin{document}
\begin{lemma}\label{length}
A list and any permutation of that list have equal length.
\end{lemma}
\end{document}
"""


def run_cli(home, *arguments, **options):
    environment = {"PROOFLOOM_HOME": str(home.directory)}
    return CliRunner().invoke(main, [*map(str, arguments)], env=environment, **options)


def add_library(home, name="lib", declarations=DECLARATIONS):
    file = home.directory / f"{name}.jsonl"
    file.write_text("\n".join(map(json.dumps, declarations)))
    assert run_cli(home, "add", "declarations", name, file).exit_code == 0


def add_paper(home, name="divisors", text=PAPER, month="2024-01"):
    file = home.directory / f"{name}.tex"
    file.write_text(text)
    assert run_cli(home, "add", "papers", file, "--month", month).exit_code == 0


def materialize_assets(home, *assets, **selection):
    """Under the settings as they are now."""
    materialise(Home.open(home.directory), Selection(stages_named(assets), **selection))


def query_rows(home, query):
    with open_warehouse(home) as warehouse:
        return warehouse.execute(query).fetchall()


def replace_json(file, value):
    """Overwrite a stored file at its original size, which its materialization record stores."""
    file.write_text(json.dumps(value).ljust(file.stat().st_size))
