"""A Pioneer 1 in PyBullet: `sim:pioneer`."""

from runtime.sim.pioneer.driver import SimulatedPioneer

__all__ = ["SimulatedPioneer"]
