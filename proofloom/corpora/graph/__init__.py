"""The formal graph: declarations and their dependencies, from compiled Lean or from dumps."""

#: Increment when a change to the extraction, in Lean or in Python, changes its output.
FORMAT_VERSION = "5"


def format_declaration_id(corpus: str, name: str, module: str, *, is_ambiguous: bool) -> str:
    """Return `corpus:name`, plus `@module` if `is_ambiguous` (`name` may be in two modules)."""
    return f"{corpus}:{name}@{module}" if is_ambiguous else f"{corpus}:{name}"
