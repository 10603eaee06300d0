"""The driver of any robot that is simulated with pybullet."""

from abc import abstractmethod
from random import Random
from typing import Protocol

from acl.robot import Commands
from runtime.drivers.driver import Driver, DriverError, Observation, Options
from runtime.sim.physics import Physics, silenced


class Simulation(Protocol):
    def observe(self, time: float) -> Observation: ...

    def advance(self, commands: Commands) -> None:
        """Move on by a tick."""


class PhysicsDriver(Driver):
    """Each `open` starts the scene afresh."""

    simulated = True
    steps_a_tick = 1

    def __init__(self, options: Options) -> None:
        self._options = options
        self.physics: Physics | None = None
        self._simulation: Simulation | None = None
        self._ticks = 0

    @abstractmethod
    def build(self, physics: Physics, random: Random) -> Simulation: ...

    def show(self, physics: Physics) -> None:
        physics.show((0.7, 0, 0.5), distance=2.5, pitch=-20)

    def open(self) -> None:
        self.close()
        self.physics = Physics(self.period / self.steps_a_tick, self._options.gui)
        with silenced():
            self._simulation = self.build(self.physics, Random(f"noise {self._options.seed}"))
        self._ticks = 0
        self.show(self.physics)

    def read(self, now: float) -> Observation:
        return self._running().observe(self._ticks * self.period)

    def write(self, commands: Commands) -> None:
        self._running().advance(commands)
        self._ticks += 1

    def close(self) -> None:
        if self.physics is not None:
            self.physics.close()
        self.physics = self._simulation = None

    def _running(self) -> Simulation:
        if self.physics is None or self._simulation is None:
            raise DriverError("the simulator is not open")
        self.physics.require_connection()
        return self._simulation
