"""Simulated robots. Only opening one needs pybullet."""
