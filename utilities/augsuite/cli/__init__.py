"""The command line. Each command parses its flags before it imports anything slow."""

from augsuite.cli.commands import as_tests, main, run
from augsuite.cli.replay import replay

__all__ = ["as_tests", "main", "replay", "run"]
