"""Calibration of embedder-specific parameters: cosine weights and the bridge threshold."""
