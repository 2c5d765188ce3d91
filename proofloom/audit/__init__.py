"""The audit of a Lake project against its blueprint."""
