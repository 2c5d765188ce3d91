"""Autoformalisation: draft a Lean statement from informal text and retrieved declarations."""
