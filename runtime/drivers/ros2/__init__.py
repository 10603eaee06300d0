"""A ROS 2 robot, reached through a node that runs under ROS's own Python: `ros2:ROBOT.toml`."""

from runtime.drivers.ros2.driver import Ros2Robot

__all__ = ["Ros2Robot"]
