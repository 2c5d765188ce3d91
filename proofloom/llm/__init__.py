"""The LLM client that all stages share."""
