"""Best-first search for the repair of one broken proof."""
