"""Text embedding: encoders, their configuration and the vector cache."""
