"""CPU code for the audio kernels."""
