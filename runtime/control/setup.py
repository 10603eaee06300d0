"""From the choices on a command line to a control loop."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from qsl.errors import Error
from runtime.control.loop import Loop, Sink
from runtime.drivers import Driver, Options, create
from runtime.guards import Guards
from runtime.recording import recorder


@dataclass(frozen=True)
class Setup:
    robot: str
    seed: int = 0
    gui: bool = False
    realtime: bool = False
    guards: tuple[str, ...] = ()
    record: str | None = None
    overwrite: bool = False
    rotate: int | None = None  # bytes
    cancel_guards: tuple[str, ...] = ()

    @cached_property
    def driver(self) -> Driver:
        return create(self.robot, Options(self.seed, self.gui))

    def load_guards(self) -> Guards:
        return Guards(self.guards, self.driver.robot, cancelling=self.cancel_guards)

    @property
    def paced(self) -> bool:
        return self.realtime or self.gui or not self.driver.simulated

    @contextmanager
    def loop(self, guards: Guards | None = None) -> Iterator[Loop]:
        """A loop on the open robot. Guards and the recording are seen to before the robot is touched."""
        guards = guards or self.load_guards()
        sinks: list[Sink] = []
        with ExitStack() as stack:
            if self.record is not None:
                self._protect_the_replayed_log(Path(self.record))
                writer = recorder(
                    self.record,
                    self.driver,
                    realtime=self.paced,
                    overwrite=self.overwrite,
                    rotate=self.rotate,
                )
                stack.enter_context(writer)
                sinks.append(writer)
            stack.enter_context(self.driver)
            yield Loop(self.driver, realtime=self.paced, guards=guards, sinks=sinks)

    def _protect_the_replayed_log(self, record: Path) -> None:
        source = Path(self.robot.partition(":")[2])
        if record.exists() and source.is_file() and record.samefile(source):
            raise Error(f"cannot record to {record}: the robot reads that file")
