"""Dagster resources, instance configuration and cluster deployment."""
