"""A simulated PR2 that throws a jar in a kitchen."""

from runtime.sim.pr2.driver import SimulatedPR2

__all__ = ["SimulatedPR2"]
