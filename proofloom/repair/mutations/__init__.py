"""Mutation operators. Each yields the mutations of one proof in a seeded random order."""
