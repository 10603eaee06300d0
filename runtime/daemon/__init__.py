"""`acl serve`, which owns a robot, and the client that talks to it.

The daemon is up to four processes, so that nothing slow shares one with the ticks: the server has the
sockets, the loader parses and checks, the engine ticks, and the engine's recorder writes to disk.
The server's side (`server`, `private`) is not imported here, so that a client does not wait for it.
"""

from runtime.daemon.client import Client
from runtime.daemon.protocol import MOST_STEPS, SILENCE
from runtime.process.endpoint import default_socket

__all__ = ["MOST_STEPS", "SILENCE", "Client", "default_socket"]
