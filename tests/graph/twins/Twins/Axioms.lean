axiom mul : Nat → Nat → Nat
axiom add : Nat → Nat → Nat

axiom mul_comm (a b : Nat) : mul a b = mul b a
axiom add_comm (a b : Nat) : add a b = add b a
@[simp] axiom mul_one (a : Nat) : mul a 1 = a
@[simp] axiom add_one (a : Nat) : add a 1 = a
axiom one_mul (a : Nat) : mul 1 a = a
axiom one_add (a : Nat) : add 1 a = a

theorem imported_mul (a : Nat) : mul 1 a = mul a 1 := mul_comm 1 a
