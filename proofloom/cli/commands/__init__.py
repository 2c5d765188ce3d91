"""One module for each command, holding `command`. `add_x` is `proofloom add x`."""
