"""Retrieve candidate lemmas for a failing proof from its text, its diagnostic and its scope."""
