"""`proofloom check-server`: the strict verdict over the protocol of Kimina Lean Server."""
