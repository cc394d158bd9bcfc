"""The expression language in which ops are written."""
