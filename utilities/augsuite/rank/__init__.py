"""`augsuite rank`: every case beside every installed peer and a plain copy, worst first."""
