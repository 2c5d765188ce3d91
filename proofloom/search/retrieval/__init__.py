"""Query parsing, candidate retrieval and ranking."""
