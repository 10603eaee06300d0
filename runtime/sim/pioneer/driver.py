"""The simulated Pioneer behind the driver interface."""

from random import Random

from acl import Commands
from runtime.drivers import Driver, DriverError, Observation, Options
from runtime.drivers.pioneer import PERIOD, PIONEER
from runtime.sim.physics import Physics, silenced
from runtime.sim.pioneer.simulation import STEPS_A_TICK, Simulation
from runtime.sim.pioneer.world import draw_scene, read_world


class SimulatedPioneer(Driver):
    """`argument` is a world file, a bundled world's name, or empty. Each `open` starts the scene afresh."""

    robot = PIONEER
    period = PERIOD
    simulated = True
    exploring = "explore"  # the world for `acl explore`, when none is given

    def __init__(self, argument: str, options: Options) -> None:
        self._options = options
        self.scene = draw_scene(read_world(argument), Random(f"scene {options.seed}"))
        self.physics: Physics | None = None
        self._simulation: Simulation | None = None

    def open(self) -> None:
        self.close()
        self.physics = Physics(PERIOD / STEPS_A_TICK, self._options.gui)
        with silenced():
            self._simulation = Simulation(self.physics, self.scene, Random(f"noise {self._options.seed}"))
        room = self.scene.room
        self.physics.show((room.pose.x, room.pose.y, -0.5), distance=0.75 * max(room.size))

    def read(self, now: float) -> Observation:
        return self._running().observation

    def write(self, commands: Commands) -> None:
        self._running().advance(commands)

    def close(self) -> None:
        if self.physics is not None:
            self.physics.close()
        self.physics = self._simulation = None

    def _running(self) -> Simulation:
        if self.physics is None or self._simulation is None:
            raise DriverError("the simulator is not open")
        self.physics.require_connection()
        return self._simulation
