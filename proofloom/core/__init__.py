"""Errors, hashing, logging, processes and storage, on which every other layer depends."""
