"""CPU code for window filters and block transforms."""
