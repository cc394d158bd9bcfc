"""From results to files and to the terminal. Reports read the results and nothing else."""
