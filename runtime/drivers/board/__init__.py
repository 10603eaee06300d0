"""A home-made robot whose microcontroller speaks a small line protocol: `serial:ROBOT.toml`."""

from runtime.drivers.board import codec
from runtime.drivers.board.driver import Board

__all__ = ["Board", "codec"]
