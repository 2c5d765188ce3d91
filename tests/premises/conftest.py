import pytest

from proofloom.corpora.add import add_lean
from proofloom.home import Home
from tests.support.papers import materialize_assets
from tests.support.projects import write_project

PROJECT_FILES = {
    "Demo.lean": "import Demo.Quadruple\nimport Demo.Mirror\nimport Demo.Top\nimport Demo.Box\n",
    "Demo/Double.lean": """\
def double (n : Nat) := n + n
theorem double_zero : double 0 = 0 := rfl
theorem double_add (a b : Nat) : double (a + b) = double a + double b := by unfold double; omega
private theorem double_one : double 1 = 2 := rfl
@[deprecated double_add (since := "2020-01-01")]
theorem double_plus (a b : Nat) : double (a + b) = double a + double b := double_add a b
""",
    "Demo/Quadruple.lean": """\
import Demo.Double
theorem double_succ (a : Nat) : double (a + 1) = double a + double 1 := by rw [double_add]
theorem double_double_zero : double (double 0) = 0 := by rw [double_zero, double_zero]
theorem le_double (a : Nat) : a ≤ double a := by unfold double; omega
""",
    "Demo/Base.lean": "module\npublic theorem base_true : True := trivial\n",
    "Demo/Middle.lean": "module\nimport Demo.Base\npublic theorem middle_true : True := trivial\n",
    "Demo/Top.lean": "module\npublic import Demo.Middle\n",
    "Demo/Box.lean": """\
inductive Box | mk (n : Nat)
@[ext]
theorem Box.same {a b : Box} (h : a.1 = b.1) : a = b := by
  cases a; cases b; exact congrArg _ h
""",
    "Demo/Mirror.lean": """\
def mirror (l : List Nat) := l ++ l.reverse
theorem length_mirror (l : List Nat) : (mirror l).length = l.length + l.length := by simp [mirror]
""",
}


@pytest.fixture(scope="session")
def premise_home(tmp_path_factory):
    """A read-only home with the retriever of `PROJECT_FILES`, registered as `demo`."""
    home = Home.open(tmp_path_factory.mktemp("home"))
    add_lean(home, "demo", str(write_project(tmp_path_factory.mktemp("demo"), PROJECT_FILES)))
    materialize_assets(home, "premise_retriever")
    return home
