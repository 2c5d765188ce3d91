"""Lean toolchains, projects and the worker pool."""
