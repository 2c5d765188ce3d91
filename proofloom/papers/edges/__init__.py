"""The deterministic, heuristic and notation edge extractors, and cross-paper resolution."""
