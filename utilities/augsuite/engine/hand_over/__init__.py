"""Shrinks the call that a row failed on, and saves it with a script that repeats it."""
