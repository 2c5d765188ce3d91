"""Normalisation and tokenisation of Lean and LaTeX text."""
