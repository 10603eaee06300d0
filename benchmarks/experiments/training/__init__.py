"""What `acl train` achieves: `python -m benchmarks.experiments.training`."""
