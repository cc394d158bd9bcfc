"""The ragged batch: its formats, where its samples lie, and the ways to make, slice and stack one."""
