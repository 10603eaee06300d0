"""From the choices on a command line to a control loop."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from qsl.errors import Error
from runtime.control.faults import INJECTED, CancelAfter, Faulty, time_limit
from runtime.control.loop import Loop, Sink
from runtime.drivers import Driver, Options, create
from runtime.drivers.blame import blaming_the_driver
from runtime.drivers.faults import Fault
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
    settings: Mapping[str, float] = field(default_factory=dict)  # of a simulator
    faults: tuple[Fault, ...] = ()
    limit: float | None = None  # seconds after which each run is cancelled

    @cached_property
    def driver(self) -> Driver:
        driver = create(self.robot, Options(self.seed, self.gui, self.settings))
        return Faulty(driver, self.faults) if self.faults else driver

    def command_line(self) -> list[str]:
        """The options with which `acl run` has the same robot, scene, faults and limit."""
        words = ["--robot", str(self.robot), "--seed", str(self.seed)]
        for name, value in self.settings.items():
            words += ["--set", f"{name}={float(value)!r}"]
        for fault in self.faults:
            words += ["--fault", str(fault)]
        return words if self.limit is None else [*words, "--limit", repr(float(self.limit))]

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
        with blaming_the_driver(), ExitStack() as stack:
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
            loop = Loop(self.driver, realtime=self.paced, guards=guards, sinks=sinks)
            loop.sinks += self._cancels(loop)
            yield loop

    def _cancels(self, loop: Loop) -> Iterator[Sink]:
        period = self.driver.period
        if self.limit is not None:
            yield time_limit(self.limit, period, loop.request)
        for fault in self.faults:
            if fault.kind == "cancel":
                yield CancelAfter(fault.at, period, partial(loop.request, "cancel", f"{INJECTED}{fault}"))

    def _protect_the_replayed_log(self, record: Path) -> None:
        source = Path(self.robot.partition(":")[2])
        if record.exists() and source.is_file() and record.samefile(source):
            raise Error(f"cannot record to {record}: the robot reads that file")
