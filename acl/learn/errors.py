from qsl.errors import Error


class UnreachableError(Error):
    """The goal is well formed, and nothing that was learned leads to it."""
