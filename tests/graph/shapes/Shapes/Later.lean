import Shapes.Basic

namespace Shapes

notation:max "‹‹" n "››" => double n

/-- Unlike `double_zero`, which is private, and `n`. -/
def triple (n : N) : N := n

private theorem turned : ‹‹unit›› = ‹‹unit›› := rfl

end Shapes
