"""Immutable index shards: one for each corpus revision and each month."""
