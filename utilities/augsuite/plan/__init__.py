"""From options to jobs."""
