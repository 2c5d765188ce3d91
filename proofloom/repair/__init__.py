"""Proof repair: mutations, annotations, training examples and the repair search."""
