"""Gymnasium's environments as robots."""

from runtime.sim.gym.driver import GymRobot

__all__ = ["GymRobot"]
