"""GPU code for the kinds of kernel in `compiler/kinds`."""
