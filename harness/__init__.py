"""Drivers for the real server processes, shared by tests and benchmarks."""
