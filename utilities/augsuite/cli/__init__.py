"""The command line. Each command parses its flags before it imports anything slow."""

from augsuite.cli.commands import main
from augsuite.cli.replay import replay

__all__ = ["main", "replay"]
