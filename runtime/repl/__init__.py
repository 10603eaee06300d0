"""`acl repl`. It is always a client of a daemon, so typing and parsing never delay a tick."""

from runtime.repl.session import Session

__all__ = ["Session"]
