"""Falsification: the search for a simulated run that violates a formula."""
