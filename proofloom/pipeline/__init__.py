"""Stage declarations, the planner that finds stale partitions, and the executor."""
