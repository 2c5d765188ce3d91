"""Dagster asset and job definitions for the pipeline's stages."""
