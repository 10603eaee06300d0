"""Quantifiers in monitors: a body's code is written once, and run for each entry or each identity."""
