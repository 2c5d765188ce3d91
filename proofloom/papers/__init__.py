"""Ingestion of arXiv and local papers, LaTeX parsing, and dependency extraction."""
