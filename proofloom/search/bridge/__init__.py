"""Edges between Lean declarations and equivalent informal statements."""
