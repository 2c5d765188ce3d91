"""Each form of Lean declaration, with a placeholder `PROOF` for a proof of `0 < 1`."""

VALID_PROOF = "Nat.zero_lt_one"
FIN = "(⟨0, PROOF⟩ : Fin 1)"
CLASS = "class Positive (α : Type) where\n  positive : 0 < 1\n"

FORMS = {
    "theorem": "theorem item : 0 < 1 := PROOF",
    "private theorem": "private theorem item : 0 < 1 := PROOF",
    "protected theorem": "protected theorem Inner.item : 0 < 1 := PROOF",
    "theorem with attribute": "/-- Text. -/\n@[simp] theorem item : 0 < 1 := PROOF",
    "theorem with auxiliary name": "theorem proof_1 : 0 < 1 := PROOF",
    "theorem with example name": "theorem «example 1» : 0 < 1 := PROOF",
    "theorem by cases": "theorem item : Bool → 0 < 1\n  | true => by decide\n  | false => PROOF",
    "theorem with fields": "theorem item : 0 < 1 ∧ True where\n  left := PROOF\n  right := trivial",
    "theorem statement": f"theorem item : {FIN}.val = 0 := rfl",
    "unused where helper": "theorem item : True := trivial\nwhere helper : 0 < 1 := PROOF",
    "unused let rec": "def item : Nat :=\n  let rec helper : 0 < 1 := PROOF\n  1",
    "example": "example : 0 < 1 := PROOF",
    "data example": f"example := {FIN}",
    "noncomputable example": f"noncomputable example : Fin 1 := Classical.choice ⟨{FIN}⟩",
    "example with helper": "example : True := trivial\nwhere helper : 0 < 1 := PROOF",
    "def": f"def item := {FIN}",
    "def of a proof": "def item : 0 < 1 := PROOF",
    "def by cases": f"def item : Nat → Fin 1\n  | 0 => {FIN}\n  | n + 1 => item n",
    "noncomputable def": f"noncomputable def item : Fin 1 := Classical.choice ⟨{FIN}⟩",
    "partial def": f"partial def item (n : Nat) : Nat := if n = 0 then {FIN}.val else item (n + 1)",
    "partial fixpoint": (
        f"def item (n : Nat) : Option (Fin 1) := if n = 0 then some {FIN} else item (n + 1)\n"
        "partial_fixpoint"
    ),
    "termination proof": (
        "def item (n : Nat) : Nat := if h : 0 < n then item (n - 1) else 0\n"
        "termination_by n\ndecreasing_by exact Nat.sub_lt h PROOF"
    ),
    "default argument": f"def item (index := {FIN}) : Nat := index.val",
    "abbrev": f"abbrev item := {FIN}",
    "opaque": f"opaque item : Fin 1 := {FIN}",
    "instance": f"instance : Inhabited (Fin 1) := ⟨{FIN}⟩",
    "named instance": f"instance (priority := low) item : Nonempty (Fin 1) := ⟨{FIN}⟩",
    "instance field": f"{CLASS}instance : Positive Nat where\n  positive := PROOF",
    "local instance": f"{CLASS}local instance : Positive Nat := ⟨PROOF⟩",
    "structure field": f"structure Item where\n  isZero : {FIN}.val = 0",
    "structure default": f"structure Item where\n  index : Fin 1 := {FIN}",
    "default tactic": "structure Item where\n  positive : 0 < 1 := by exact PROOF",
    "class default": "class Item where\n  positive : 0 < 1 := PROOF",
    "inductive": f"inductive Item : Fin 1 → Prop\n  | zero : Item {FIN}",
    "class inductive": f"class inductive Item : Fin 1 → Prop\n  | zero : Item {FIN}",
    "coinductive": f"coinductive Item : Fin 1 → Prop\n  | step : Item {FIN} → Item 0",
    "deriving": f"structure Item where\n  index : Fin ({FIN}.val + 1)\nderiving BEq",
    "mutual theorems": "mutual\ntheorem one : True := trivial\ntheorem two : 0 < 1 := PROOF\nend",
    "mutual definitions": (
        "mutual\ndef one : Nat → Fin 1\n  | 0 => 0\n  | n + 1 => two n\n"
        f"def two : Nat → Fin 1\n  | 0 => {FIN}\n  | n + 1 => one n\nend"
    ),
    "mutual example": "mutual\nexample : 0 < 1 := PROOF\nend",
    "mutual inductives": (
        "mutual\ninductive Left\n  | mk : Right → Left\n"
        f"inductive Right\n  | mk : {FIN}.val = 0 → Right\nend"
    ),
    "section variable": f"variable (h : {FIN}.val = 0)\ninclude h\ntheorem item : True := trivial",
    "notation": 'local notation "positive" => (PROOF : 0 < 1)\ntheorem item : 0 < 1 := positive',
}

SCOPES = {
    "none": "{}",
    "namespace": "namespace Outer\n{}\nend Outer",
    "noncomputable section": "noncomputable section\n{}\nend",
    "open in": "open Nat in\n{}",
    "warning disabled": "set_option warn.sorry false\n{}",
}

AXIOM = "axiom assumed : 0 < 1\n"
INVALID_PROOFS = ["sorry", "(by sorry)", "(by admit)", "(sorryAx _ false)", "assumed"]


def render_form(form, proof, scope="none"):
    """Return a file with one declaration of `form`, preceded by the axiom if `proof` uses it."""
    return f"{AXIOM * (proof == 'assumed')}{render_declaration(form, proof, scope)}\n"


def render_declaration(form, proof, scope="none"):
    return SCOPES[scope].format(FORMS[form].replace("PROOF", proof))
