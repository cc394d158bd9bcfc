"""Cutting work into tiles, and running them on native threads."""
