"""Running a program on a robot: the control loop, its jobs and its reports."""
