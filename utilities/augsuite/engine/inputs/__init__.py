"""A job's inputs: samples, parameters and buffers."""
