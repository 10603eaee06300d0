"""What a driver's watchdog runs, with the robot's file."""

import sys

from runtime.drivers.driver import Options
from runtime.drivers.ros2.driver import Ros2Robot

Ros2Robot(sys.argv[1], Options()).stop_abandoned()
