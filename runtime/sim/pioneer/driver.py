"""The simulated Pioneer behind the driver interface."""

from dataclasses import replace
from random import Random

from acl import Commands
from runtime.drivers import Observation, Options
from runtime.drivers.pioneer import PERIOD, PIONEER
from runtime.sim.driver import PhysicsDriver
from runtime.sim.physics import Physics
from runtime.sim.pioneer.simulation import STEPS_A_TICK, Simulation
from runtime.sim.pioneer.skills import SKILLS, Skills
from runtime.sim.pioneer.world import draw_scene, read_world, settings_of


class SimulatedPioneer(PhysicsDriver):
    """`argument` is a world file, a bundled world's name, or empty."""

    robot = replace(PIONEER, skills=SKILLS, text_sensors=())
    period = PERIOD
    steps_a_tick = STEPS_A_TICK
    exploring = "explore"  # the world for `acl explore`, when none is given

    def __init__(self, argument: str, options: Options) -> None:
        super().__init__(options)
        world = read_world(argument)
        self.settings = settings_of(world)
        self.scene = draw_scene(world, Random(f"scene {options.seed}"), options.settings)

    def build(self, physics: Physics, random: Random) -> Simulation:
        self._skills = Skills(self.scene)
        self._pioneer = Simulation(physics, self.scene, random)
        return self._pioneer

    def read(self, now: float) -> Observation:
        observation = super().read(now)
        return replace(observation, results=self._skills.results) if self._skills.results else observation

    def write(self, commands: Commands) -> None:
        readings = super().read(0).readings
        super().write(self._skills.serve(commands, readings))

    def is_at_rest(self) -> bool:
        return self._pioneer.is_at_rest

    def show(self, physics: Physics) -> None:
        room = self.scene.room
        physics.show((room.pose.x, room.pose.y, -0.5), distance=0.75 * max(room.size))
