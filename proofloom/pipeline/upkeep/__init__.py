"""Pruning of superseded table files, indexes and cache entries."""
