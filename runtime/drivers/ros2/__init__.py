"""A ROS 2 robot, reached over DDS with no ROS installed: `ros2:ROBOT.toml`."""

from runtime.drivers.ros2.driver import Ros2Robot

__all__ = ["Ros2Robot"]
