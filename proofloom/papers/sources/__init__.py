"""Reads paper sources from directories, archives and bulk tars, and stores them as snapshots."""
