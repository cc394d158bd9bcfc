"""Draws samples and results for people to look at: the figures of a run's page, and the pictures of failures."""
