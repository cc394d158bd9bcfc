"""CPU code for pixel ops and warps."""
