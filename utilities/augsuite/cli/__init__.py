"""The command line. Each command parses its flags before it imports anything slow."""

from augsuite.cli.commands import main

__all__ = ["main"]
