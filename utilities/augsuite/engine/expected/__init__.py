"""Where the expected output comes from: a reference or a golden."""
