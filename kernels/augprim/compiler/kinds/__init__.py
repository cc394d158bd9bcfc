"""Kernels that are not maps of pixels, each with its NumPy interpretation."""
