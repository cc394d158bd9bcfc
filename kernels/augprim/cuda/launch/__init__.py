"""Compiling, loading and launching on the GPU."""
