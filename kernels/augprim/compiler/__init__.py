"""From an op's Python function to a `Kernel`, which any back end can render."""
