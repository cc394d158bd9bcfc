"""Building blocks of CUDA C source."""
