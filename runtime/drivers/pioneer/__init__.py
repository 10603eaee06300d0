"""The Pioneer mobile robot."""

from runtime.drivers.pioneer.description import (
    CAMERA_TO_GRIPPER,
    CHANNELS,
    NO_BLOB,
    NO_ECHO,
    PERIOD,
    PIONEER,
    SONARS,
    derive,
)

__all__ = ["CAMERA_TO_GRIPPER", "CHANNELS", "NO_BLOB", "NO_ECHO", "PERIOD", "PIONEER", "SONARS", "derive"]
