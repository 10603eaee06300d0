"""Plain rclpy nodes that use ours. Each line of input is a command, and the output is JSON lines.

`ros_user.py client` sends goals to /mission. `ros_user.py talker` plays a scene, records it as a bag's
recorder would, and listens to /diagnostics.
"""

import json
import select
import struct
import sys
import time

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist
from rclpy.action import ActionClient
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState, LaserScan
from std_msgs.msg import Bool, Empty, String
from test_msgs.action import Fibonacci
from test_msgs.msg import Strings as TfCarrier


def say(*words):
    print(json.dumps(words), flush=True)


def commands():
    while True:
        rclpy.spin_once(node, timeout_sec=0.01)
        if select.select([sys.stdin], [], [], 0)[0]:
            if not (line := sys.stdin.readline()):
                return
            yield line.split()


def done(future):
    rclpy.spin_until_future_complete(node, future)
    return future.result()


def client():
    action, feedback = ActionClient(node, Fibonacci, "/mission"), []
    for command, *arguments in commands():
        if command == "send":
            action.wait_for_server()
            goal = Fibonacci.Goal(order=int(arguments[0]))
            sent = done(
                action.send_goal_async(goal, lambda got: feedback.append(list(got.feedback.sequence)))
            )
            say(sent.accepted)
            if sent.accepted:
                accepted, result = sent, sent.get_result_async()
        elif command == "cancel":
            say(done(accepted.cancel_goal_async()).return_code)
        else:
            say(done(result).status, list(result.result().result.sequence), feedback)
            feedback.clear()


def joints(**positions):
    return JointState(
        name=list(positions), position=list(positions.values()), velocity=[0.0] * len(positions)
    )


def transform(stamp, parent, child, x):
    """A TFMessage in CDR. Both frames have three letters, so nothing is padded but the pose."""
    header = struct.pack("<3I", 1, *divmod(round(stamp * 1e9), 10**9))
    frames = struct.pack("<I4sI4s4x", 4, parent.encode(), 4, child.encode())
    return b"\0\1\0\0" + header + frames + struct.pack("<7d", x, 0, 0, 0, 0, 0, 1)


def talker():
    def send(topic, message):
        publishers[topic].publish(message)
        data = message if isinstance(message, bytes) else serialize_message(message)
        say("message", time.time_ns(), topic, data.hex())

    def hear(array):
        say("diagnostics", {each.name: [ord(each.level), each.message] for each in array.status})

    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    topics = {
        "/cmd_vel": (Twist, 10),
        "/scan": (LaserScan, qos_profile_sensor_data),
        "/joint_states": (JointState, 10),
        "/mode": (String, latched),
        "/door": (Bool, latched),
        "/beep": (Empty, 10),
        "/tf": (TfCarrier, 100),
        "/tf_static": (TfCarrier, latched),
    }
    publishers = {topic: node.create_publisher(kind, topic, qos) for topic, (kind, qos) in topics.items()}
    node.create_subscription(DiagnosticArray, "/diagnostics", hear, 10)
    script = commands()
    next(script)
    while not all(publisher.get_subscription_count() for publisher in publishers.values()):
        rclpy.spin_once(node, timeout_sec=0.01)
    send("/mode", String(data="docked"))
    send("/door", Bool(data=False))
    send("/tf_static", transform(0, "car", "cam", 0.5))
    for tick in range(40):
        if tick < 20:  # the van keeps 2 m ahead
            send("/tf", transform(100 + tick / 20, "map", "car", tick / 20))
            send("/tf", transform(100.02 + tick / 20, "map", "van", 2.02 + tick / 20))
        twist = Twist()
        twist.linear.x = 0.5 if tick == 20 else 0.1
        send("/cmd_vel", twist)
        if tick < 10:
            send("/scan", LaserScan(ranges=[0.3, 2.0, 0.2 if tick == 5 else 1.0]))
        send("/joint_states", joints(wheel=9.0))
        send("/joint_states", joints(hip=0.5, elbow=tick / 40))
        if tick == 10:
            send("/door", Bool(data=True))
            send("/beep", Empty())
        time.sleep(0.05)
    say("played")
    while True:
        time.sleep(0.05)
        send("/cmd_vel", twist)
        send("/joint_states", joints(elbow=0.0))
        rclpy.spin_once(node, timeout_sec=0)


rclpy.init()
node = rclpy.create_node("user")
{"client": client, "talker": talker}[sys.argv[1]]()
