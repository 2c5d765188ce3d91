"""A Lake project and two months of papers, small enough to materialise every asset in seconds."""

import json

from tests.support.papers import TWO_RESULTS, write_paper
from tests.support.projects import write_project

BRIEF_TRAINING = json.dumps(
    {"max_steps": 2, "lora_layers": 1, "lora_rank": 1, "val_examples": 1, "test_examples": 2}
    | {"val_every": 1, "max_reply_tokens": 8}
)
MONTHS = ("2020-01", "2020-02")

SUMS = """\
/-- Twice a number. -/
def double (n : Nat) : Nat := n + n

/-- Doubling is multiplication by two. -/
theorem {name} (n : Nat) : double n = 2 * n := by
  unfold double
  rw [Nat.two_mul]

theorem double_add (a b : Nat) : double (a + b) = double a + double b := by
  rw [{name}, {name}, {name}]
  exact Nat.mul_add 2 a b

theorem le_double (n : Nat) : n ≤ double n := by
  unfold double
  exact Nat.le_add_right n n
"""
PAIRS = """\
import Tiny.Sums

theorem double_pair (a b : Nat) : double a + double b = double (b + a) := by
  rw [double_add]
  exact Nat.add_comm _ _
"""
PARITY = """\
import Tiny.Sums

/-- Twice a number is even. -/
theorem double_mod (n : Nat) : double n % 2 = 0 := by
  rw [{name}]
  exact Nat.mul_mod_right 2 n
"""
EVEN = r"""
\begin{definition}\label{def:d} The \emph{double} of $n$ is $n + n$. \end{definition}
\begin{lemma}\label{lem:e}\lean{double_mod} Twice a natural number is even. \end{lemma}
\begin{proof} By Definition~\ref{def:d} and \cite[Lemma 1.1]{chains}. \end{proof}
\begin{thebibliography}{1}
\bibitem{chains} \emph{Fixed points of monotone maps}, 2020.
\end{thebibliography}
"""


def write_inputs(directory, version):
    """Write and return the project and each month's paper.

    `version` changes one lemma name and one paper. The three modules cover the train, validation
    and test splits.
    """
    name = f"double_eq_{version}"
    modules = {"Sums": SUMS, "Pairs": PAIRS, "Parity": PARITY}
    files = {f"Tiny/{module}.lean": text.format(name=name) for module, text in modules.items()}
    files["Tiny.lean"] = "import Tiny.Pairs\nimport Tiny.Parity\n"
    extra = rf"\begin{{corollary}} The double of ${version}$ is even. \end{{corollary}}"
    papers = (
        write_paper(directory / "chains", TWO_RESULTS),
        write_paper(directory / "doubles", extra + EVEN, title="On doubles"),
    )
    return write_project(directory / "tiny", files), dict(zip(MONTHS, papers, strict=True))
