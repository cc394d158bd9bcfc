"""What all kernels share: expressions and pixel formats in CUDA C, and the form of a launch."""
