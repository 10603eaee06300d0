"""A daemon for one client, such as `acl repl --robot`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from qsl.errors import Error
from runtime.control.setup import Setup
from runtime.daemon import protocol
from runtime.daemon.server import PATIENCE, Server
from runtime.process.link import Child, Link


@contextmanager
def private_daemon(setup: Setup) -> Iterator[Path]:
    """The socket of a daemon that ends when this block does, or this process."""

    def serve(path: Path, link: Link) -> None:
        try:
            Server(setup, protocol.SILENCE, lambda _: None).serve(path, link, lambda: link.send(None))
        except Error as error:
            link.send(str(error))
        with suppress(OSError):
            path.parent.rmdir()  # in case its owner was killed

    with TemporaryDirectory(prefix="acl-") as folder:
        path = Path(folder, "daemon.sock")
        child = Child(partial(serve, path))
        said: list[str | None] = []
        try:
            while not (said or child.ended):
                child.wait()
                said = child.receive()
            if said == [None]:
                yield path
        finally:
            said += child.finish(2 * PATIENCE)
        if said != [None]:
            raise Error(said[-1] if said and said[-1] else "the robot's process has died")
