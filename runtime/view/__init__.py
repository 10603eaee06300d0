"""The picture of a run: a page made from a recording, or served while the daemon runs."""
