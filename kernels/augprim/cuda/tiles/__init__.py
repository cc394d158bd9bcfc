"""GPU code for kernels on pixels: a block makes one tile of the output."""
