"""Cuts work into tiles, and runs them on native threads."""
