"""How each family of ops turns its arguments into launches. Their arithmetic is in `image`, `voxel` and so on."""
