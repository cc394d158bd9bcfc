"""Calling a kernel, and deciding whether its output is right."""
