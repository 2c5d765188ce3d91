namespace Shapes

/-- Unary numbers. See `double`, `isZero?` and `N.succ`; `triple` comes later, `nowhere` never. -/
inductive N where
  | zero
  | succ (n : N)

def N.isZero? : N → Bool
  | .zero => true
  | .succ _ => false

def double : N → N
  | .zero => .zero
  | .succ n => .succ (.succ (double n))

def unit : N := .succ .zero

structure Point where
  x : N
  y : N := unit

structure Tagged extends Point where
  even : double x = y

class Sized (α : Type) where
  size : α → N

class Small (α : Type) extends Sized α where
  bound : N

instance : Sized Point := ⟨fun p => p.x⟩

scoped instance sizedN : Sized N := ⟨double⟩

local instance : Sized Tagged := ⟨fun _ => unit⟩

def half (n : Nat) : Nat := n / 2

theorem half_lt (n : Nat) (h : n ≠ 0) : half n < n := by unfold half; omega

def bits (n : Nat) : N := if h : n = 0 then .zero else .succ (bits (half n))
termination_by n
decreasing_by exact half_lt n h

mutual
def isEven : N → Bool
  | .zero => true
  | .succ n => isOdd n
def isOdd : N → Bool
  | .zero => false
  | .succ n => isEven n
end

def quadruple (n : N) : N := go (go n)
where go (m : N) : N := double m

partial def climb (n : N) : N := climb (double n)

@[simp] private theorem double_zero : double .zero = .zero := by rw [double]

theorem quadruple_zero : quadruple .zero = .zero := by simp [quadruple, quadruple.go]

@[deprecated quadruple_zero (since := "2024-01-01")]
protected theorem old : quadruple .zero = .zero := quadruple_zero

axiom huge : N

opaque secret : Nat

theorem unproved : huge = unit := sorry

private theorem turned : unit = huge := unproved.symm

theorem tainted (h : isEven huge = true) : unit = huge := turned

macro "twice" : term => `(double)

end Shapes
