"""CPU code for resizing."""
