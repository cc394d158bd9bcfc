"""`fuse`: a chain of image ops as one pass over memory."""
