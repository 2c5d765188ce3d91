"""Format values for messages."""


def format_count(count: int, noun: str) -> str:
    """Return `count` with thousands separators, followed by `noun` in the singular or plural."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
