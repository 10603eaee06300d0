"""For ROS's Python: `robot` times the answers to its messages, and `echo` answers as fast as rclpy can."""

import itertools
import json
import random
import sys
import time

import rclpy
from geometry_msgs.msg import Twist, Vector3
from rclpy.action import ActionServer, CancelResponse
from std_msgs.msg import Float64
from test_msgs.action import Fibonacci


def say(kind, value):
    print(json.dumps([kind, value]), flush=True)


def echo(node):
    wheels = node.create_publisher(Twist, "cmd_vel", 1)
    node.create_subscription(
        Float64, "level", lambda level: wheels.publish(Twist(linear=Vector3(x=level.data))), 1
    )
    rclpy.spin(node)


def robot(node):
    sent, phases = {}, random.Random(0)

    def obey(twist):
        if not twist.linear.x:
            say("rest", time.monotonic())
        elif moment := sent.pop(twist.linear.x, None):
            say("delay", time.monotonic() - moment)

    def cancel(goal):
        say("cancel", time.monotonic())
        return CancelResponse.ACCEPT

    sensor = node.create_publisher(Float64, "level", 1)
    node.create_subscription(Twist, "cmd_vel", obey, 10)
    # Its goals are accepted and never run, so they last.
    ActionServer(
        node, Fibonacci, "work", print, handle_accepted_callback=lambda goal: None, cancel_callback=cancel
    )
    for level in itertools.count(1):
        if len(sent) > 400:
            sys.exit("nothing answers the robot")
        # More than a tick apart, and at any moment of one.
        due = time.monotonic() + phases.uniform(0.055, 0.105)
        while (left := due - time.monotonic()) > 0:
            rclpy.spin_once(node, timeout_sec=left)
        sent[level] = time.monotonic()
        sensor.publish(Float64(data=float(level)))


rclpy.init()
{"echo": echo, "robot": robot}[sys.argv[1]](rclpy.create_node(sys.argv[1]))
