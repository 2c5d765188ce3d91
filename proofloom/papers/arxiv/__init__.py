"""arXiv identifiers, metadata and downloads."""
