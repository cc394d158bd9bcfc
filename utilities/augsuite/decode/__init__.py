"""`augsuite decode` measures how many pictures a second get from files to a network's input."""
