"""The commands that need no package of their own. Each parses its flags before it imports anything slow."""
