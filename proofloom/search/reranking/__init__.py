"""The second ranking stage, which reorders the best declarations with learned models."""
