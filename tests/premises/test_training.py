import numpy as np
import pyarrow as pa
import pytest

from proofloom.search.premises.library import PremiseLibrary
from proofloom.search.premises.modules import ModuleImports
from proofloom.search.premises.retriever import PremiseRetriever
from proofloom.search.premises.training import train_ranker

MODULE_COUNT = 110


@pytest.fixture(scope="module")
def library():
    """Each module's last proof uses the lemma before it, not the one that resembles its goal."""
    theorems, imports = [], {}
    for number in range(MODULE_COUNT):
        module = f"M{number:03}"
        imports[module] = ModuleImports((), (), is_module_file=False)
        theorems += [
            {"id": name, "corpus": "demo", "module": module, "name": name, "signature": signature}
            | {"line": line, "end_line": line, "is_private": False, "is_deprecated": False}
            for line, (name, signature) in enumerate(build_theorems(number))
        ]
    users = np.arange(2, len(theorems), 3)
    uses = pa.table({"user": users, "premise": users - 1, "written": [True] * MODULE_COUNT})
    return PremiseLibrary.build(pa.Table.from_pylist(theorems), uses, imports)


def build_theorems(number):
    return [
        (f"similar{number}", f"(n : Nat) : size{number} n ≤ n + n"),
        (f"used{number}", f"(n : Nat) : size{number} n = 0"),
        (f"goal{number}", f"(n : Nat) : size{number} n ≤ n"),
    ]


def test_trained_ranker_generalizes_to_new_premises_after_reloading(library, tmp_path):
    def rank_names(retriever):
        *premises, (_, goal) = build_theorems(MODULE_COUNT)
        scope = retriever.create_scope([], premises)
        return [premise.name for premise in retriever.rank_premises(goal, scope)]

    PremiseRetriever(library, train_ranker(library)).save(tmp_path)
    assert rank_names(PremiseRetriever(library, None)) == ["similar110", "used110"]
    assert rank_names(PremiseRetriever.load(tmp_path)) == ["used110", "similar110"]
