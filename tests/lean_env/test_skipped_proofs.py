from proofloom.lean_env.lake import build_modules
from proofloom.lean_env.locate import locate
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.records import Candidate
from proofloom.lean_env.settings import LeanSettings
from tests.support.projects import write_project

#: Like Mathlib's `to_dual`, the attribute declares its result only after a kernel error.
ATTRIBUTE = """
import Lean
open Lean
initialize registerBuiltinAttribute {
  name := `fallback, descr := ""
  add := fun name _ _ => withOptions (Elab.async.set · false) do
    let declare (suffix type : Name) := addDecl <| .thmDecl
      { name := name ++ suffix, levelParams := [], type := .const type []
        value := .const ``trivial [] }
    let env ← getEnv
    try declare `illTyped ``False catch _ => setEnv env *> declare `twin ``True }
"""
USE = "import Lib.Attribute\n@[fallback] theorem a : True := trivial\ntheorem b : True := a.twin\n"


def test_attribute_of_a_skipped_proof_sees_kernel_errors(tmp_path):
    write_project(tmp_path, {"Lib/Attribute.lean": ATTRIBUTE, "Lib/Use.lean": USE})
    project, module = locate(tmp_path / "Lib/Use.lean")
    build_modules(project, [module])
    with LeanPool(project, LeanSettings(workers=1)) as pool:
        proof = pool.proofs(module)[-1]
        [verdict] = pool.check(module, [Candidate(proof.span, proof.text)])
    assert proof.heartbeats is None
    assert verdict.accepted, verdict
