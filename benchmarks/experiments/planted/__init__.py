"""Ten bugs planted in the example programs, and the same searches on the examples as they are.

python -m benchmarks.experiments.planted [--unmodified] [--runs N] [--seed N] [NAME...]

Each search's requirements are in the .qsl file of its name. A search is the command `acl falsify`.
"""
