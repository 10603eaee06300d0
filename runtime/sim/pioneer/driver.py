"""The simulated Pioneer behind the driver interface."""

from random import Random

from runtime.drivers import Options
from runtime.drivers.pioneer import PERIOD, PIONEER
from runtime.sim.driver import PhysicsDriver
from runtime.sim.physics import Physics
from runtime.sim.pioneer.simulation import STEPS_A_TICK, Simulation
from runtime.sim.pioneer.world import draw_scene, read_world


class SimulatedPioneer(PhysicsDriver):
    """`argument` is a world file, a bundled world's name, or empty."""

    robot = PIONEER
    period = PERIOD
    steps_a_tick = STEPS_A_TICK
    exploring = "explore"  # the world for `acl explore`, when none is given

    def __init__(self, argument: str, options: Options) -> None:
        super().__init__(options)
        self.scene = draw_scene(read_world(argument), Random(f"scene {options.seed}"))

    def build(self, physics: Physics, random: Random) -> Simulation:
        return Simulation(physics, self.scene, random)

    def show(self, physics: Physics) -> None:
        room = self.scene.room
        physics.show((room.pose.x, room.pose.y, -0.5), distance=0.75 * max(room.size))
