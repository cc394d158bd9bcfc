"""CPU code for arrays of any rank, and for statistics."""
