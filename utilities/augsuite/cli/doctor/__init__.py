"""`augsuite doctor`. It needs only the standard library, since it is run when the rest is missing or broken."""
