"""Extracts citations: commands, locators and bibliography entries."""
