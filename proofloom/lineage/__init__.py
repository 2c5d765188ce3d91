"""Column-level and row-level lineage."""
