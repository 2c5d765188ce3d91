module

theorem inner (n : Nat) : n + 0 = n := by omega

public theorem outer (n : Nat) : n = n + 0 := (inner n).symm

public structure Box where
  private mk ::
  private value : Nat

public def unbox : Box → Nat := (·.value)
