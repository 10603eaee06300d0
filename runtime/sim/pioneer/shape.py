"""The robot's measurements in metres: x ahead of the axle, y to the left, z above the floor."""

from runtime.drivers.pioneer import CAMERA_TO_GRIPPER

TRACK = 0.3
WHEEL_RADIUS = 0.0625
WIDTH = 0.33
HEIGHT = 0.22
REACH = 0.26  # from the axle to the paddles' tips, and to the tail
NOSE = 0.16
GRIPPER_BACK = 0.17
OPENING = 0.2
PADDLE_THICKNESS = 0.015
LIFT = 0.06
REAR_BEAM = GRIPPER_BACK + 0.01
FRONT_BEAM = GRIPPER_BACK + 0.06
SONAR_HEIGHT = 0.19
CAMERA = GRIPPER_BACK - CAMERA_TO_GRIPPER / 1000
CAMERA_HEIGHT = 0.167
