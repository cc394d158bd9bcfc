"""Rewrites that make a kernel or a launch cheaper, and change no result."""
