"""Writes LLVM IR for one CPU, and compiles it."""
