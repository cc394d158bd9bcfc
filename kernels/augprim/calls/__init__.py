"""From the arguments of a call to its launches: checks, geometry and the cache of plans."""
