"""Lean corpora: their sources, revisions and shards."""
