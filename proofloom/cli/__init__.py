"""The `proofloom` command."""
