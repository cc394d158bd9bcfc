"""Kernels that are no map of pixels, each with its meaning in NumPy."""
