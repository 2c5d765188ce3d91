"""Seeded inputs of one size, drawn from Lean's library and the sample data."""

import gzip
import json
import random
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from proofloom.lean_env.toolchain import get_default_toolchain
from proofloom.repair.splits import assign_split
from proofloom.settings.repair import RepairSettings

#: At size 1.
THEOREMS = {"train": 16, "val": 4, "test": 4}
PAPERS, DECLARATIONS, QUERIES, PROOFS, STEPS = 4, 400, 20, 3, 3
PAPER_BYTES = 250_000
PROOF = """
theorem step_{n} (a b : Nat) (h : a ≤ b) : a + {n} ≤ {n} + b := by
  rw [Nat.add_comm {n} b]
  exact Nat.{lemma} h _
"""


@dataclass(frozen=True)
class BenchmarkInputs:
    size: int
    directory: Path
    modules: list[str]
    papers: list[Path]
    queries: list[str]

    def __truediv__(self, name: str) -> Path:
        return self.directory / name

    @property
    def settings(self) -> str:
        steps = STEPS * self.size
        return f"[training]\nmax_steps = {steps}\ntest_examples = {steps}\nval_examples = 2\n"


def sample_inputs(data_directory: Path, directory: Path, size: int, seed: int) -> BenchmarkInputs:
    directory.mkdir(parents=True)
    rng = random.Random(seed)
    with gzip.open(
        rng.choice(sorted(data_directory.glob("retrieval/mathlib_decls_*"))), "rt"
    ) as file:
        (directory / "dump.jsonl").write_text("".join(file.readlines()[: DECLARATIONS * size]))
    documents = [
        document
        for document in sorted(data_directory.glob("latex/*/"))
        if sum(file.stat().st_size for file in document.rglob("*.tex")) < PAPER_BYTES
    ]
    rng.shuffle(documents)
    papers = [directory / f"paper-{number}" for number in range(PAPERS * size)]
    for number, paper in enumerate(papers):
        shutil.copytree(documents[number % len(documents)], paper, copy_function=shutil.copyfile)
    query_lines = (data_directory / "retrieval" / "mathlibqr.jsonl").read_text().splitlines()
    lines = rng.sample(query_lines, QUERIES * size)
    (directory / "queries.jsonl").write_text("\n".join(lines))
    for name, lemma in {"Right": "add_le_add_right", "Broken": "add_le_add_left"}.items():
        proofs = (PROOF.format(n=n + 1, lemma=lemma) for n in range(PROOFS * size))
        (directory / f"{name}.lean").write_text("".join(proofs))
    queries = [json.loads(line)["query"] for line in lines]
    return BenchmarkInputs(size, directory, _sample_modules(rng, size), papers, queries)


def _sample_modules(rng: random.Random, size: int) -> list[str]:
    """Return random modules of Init.Data that nearly fill each split's theorem quota."""
    sources = get_default_toolchain().source_directory
    files = sorted(f for f in sources.glob("Init/Data/**/*.lean") if not f.with_suffix("").is_dir())
    rng.shuffle(files)
    remaining_counts, chosen = {split: count * size for split, count in THEOREMS.items()}, []
    for file in files:
        module = ".".join(file.relative_to(sources).with_suffix("").parts)
        split = assign_split(module, RepairSettings())
        if (
            3 * size**0.5
            <= (count := len(re.findall(r"\btheorem ", file.read_text())))
            <= remaining_counts[split]
        ):
            remaining_counts[split] -= count
            chosen.append(module)
    return chosen
