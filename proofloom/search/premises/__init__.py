"""Premise selection: ranks the theorems in scope by how likely a proof of a goal uses them."""
