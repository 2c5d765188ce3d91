import Twins.Axioms
import Twins.Commands

/-- `simp` finds `mul_one`, whose type has the shape of `one_mul`. -/
@[to_twin]
theorem mul_ones (a : Nat) : mul 1 (mul a 1) = a := by
  rw [one_mul]
  simp

@[to_twin named_twin] theorem mul_swap (a b : Nat) : mul a b = mul b a := mul_comm a b

def outer : Nat := inner where inner := 1

theorem later_mul (a : Nat) : mul a 2 = mul 2 a := mul_comm a 2

attribute [to_twin] -- 𝔸 [
  later_mul
attribute [to_twin] imported_mul

theorem first_mul : mul 1 1 = 1 := mul_one 1
theorem second_mul : mul 1 2 = 2 := one_mul 2
attribute [to_twin] first_mul second_mul

/-- Not an alias of `mul_one`. -/ alias commute := mul_comm

structure Left where value : Nat
structure Right where value : Nat
attribute [ext] Left Right

@[ext] structure Pair where
  left : Nat
  deriving Inhabited

section
  attribute [local simp] mul_comm
  /-- An alias -/ theorem indented : mul 3 1 = 3 := mul_one 3
end
