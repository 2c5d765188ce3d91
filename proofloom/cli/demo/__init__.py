"""The inputs and summary of `proofloom demo`, which materialises every asset on a small sample."""
