"""A robot on rclpy, for ROS's Python. Its base has no watchdog, and its laser looks to the left.

`ros_robot.py NODE` is instead a node of that name which only subscribes to /cmd_vel, as a recorder does.
"""

import math
import os
import sys
import time
from pathlib import Path

import rclpy
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from notes import note, trouble
from rclpy.action import ActionClient, ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.task import Future
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState, Joy, LaserScan
from std_msgs.msg import Bool, Empty, Float64MultiArray, String
from std_srvs.srv import SetBool, Trigger
from test_msgs.action import Fibonacci
from tf2_msgs.msg import TFMessage

HERE, BORN = Path(), time.monotonic_ns()
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
REJECT, ABORT = -1, -2  # orders of /count. Any other is how many fiftieths of a second it takes.


def link(parent, child, x, yaw):
    message = TFMessage(child_frame_id=child)
    message.header.frame_id, message.transform.translation.x = parent, x
    message.transform.rotation.z, message.transform.rotation.w = math.sin(yaw / 2), math.cos(yaw / 2)
    return message


class Robot(Node):
    def __init__(self):
        super().__init__("base", namespace=os.environ.get("NAMESPACE", ""))
        self.speed = self.travelled = 0.0
        self.trouble, self.counting, self.outputs = "", {}, {}
        self.send("mode", String(data="docked"), LATCHED)
        self.send("brake", Bool(data=True), LATCHED)
        self.joy = self.create_publisher(Joy, "joy", 10)
        if trouble(HERE) != "no transform":
            self.send("tf_static", link("base_link", "laser", 0.1, math.pi / 2), LATCHED)
        self.stop, self.beep = (
            self.create_publisher(Bool, "stop", 10),
            self.create_publisher(Empty, "beep", 10),
        )
        self.wheels = self.create_subscription(TwistStamped, "cmd_vel", self.drive, 10)
        self.keep(Twist, "plain/cmd_vel", lambda got: [got.linear.x, got.linear.y, got.angular.x])
        self.keep(Float64MultiArray, "pumps", lambda got: list(got.data))
        self.keep(PoseStamped, "look", lambda got: [got.header.frame_id, got.pose.orientation.z])
        self.create_service(SetBool, "light", self.light)
        group = ReentrantCallbackGroup()
        self.create_service(Trigger, "hang", self.hang, callback_group=group)
        self.server = ActionServer(
            self,
            Fibonacci,
            "count",
            self.count,
            callback_group=group,
            goal_callback=lambda goal: GoalResponse.REJECT if goal.order == REJECT else GoalResponse.ACCEPT,
            cancel_callback=self.cancel,
        )
        self.rival = ActionClient(self, Fibonacci, "count", callback_group=group)
        self.create_timer(0.04, self.sense)
        self.working = self.create_timer(0.02, self.work)

    def keep(self, kind, topic, summary):
        path = HERE / topic.partition("/")[0]
        self.create_subscription(kind, topic, lambda message: note(path, summary(message)), 10)

    def send(self, topic, message, qos=10):
        if topic not in self.outputs:
            self.outputs[topic] = self.create_publisher(type(message), topic, qos)
        if hasattr(message, "header"):
            message.header.stamp = self.stamp()
        self.outputs[topic].publish(message)

    def stamp(self):
        stamp = self.get_clock().now().to_msg()
        if "SIMULATED" in os.environ:  # so slow a clock that it stays within its first second
            stamp.sec, stamp.nanosec = 77, (time.monotonic_ns() - BORN) // 1000
        stamp.sec -= 30 * (self.trouble == "late")
        stamp.sec += int(os.environ.get("CLOCK_AHEAD", "0"))
        return stamp

    def drive(self, message):
        self.speed = message.twist.linear.x
        note(HERE / "stamped", [message.header.stamp.sec, message.header.frame_id, message.twist.angular.z])
        note(HERE / "journal", self.speed)

    def light(self, request, response):
        note(HERE / "light", request.data)
        response.success, response.message = request.data, "lit" if request.data else "it is stuck"
        return response

    async def hang(self, request, response):
        await Future(executor=self.executor)

    def cancel(self, goal):
        note(HERE / "goals", "cancel")
        return CancelResponse.ACCEPT

    async def count(self, goal):
        """As in Nav2, a new goal aborts the one before."""
        note(HERE / "goals", goal.request.order)
        for other in list(self.counting.values()):
            self.end(other[0], other[0].abort)
        done, result = Future(executor=self.executor), Fibonacci.Result()
        self.counting[id(goal)] = (goal, done, result)
        self.working.reset()
        await done
        return result

    def end(self, goal, how):
        how()
        self.counting.pop(id(goal))[1].set_result(None)

    def work(self):
        if not self.counting:
            self.working.cancel()
        for goal, _, result in list(self.counting.values()):
            result.sequence.append(len(result.sequence))
            if goal.is_cancel_requested:
                self.end(goal, goal.canceled)
            elif len(result.sequence) >= goal.request.order:
                self.end(goal, goal.abort if goal.request.order == ABORT else goal.succeed)
            else:
                goal.publish_feedback(Fibonacci.Feedback(sequence=result.sequence[-1:]))

    def suffer(self, new):
        if new == "unplugged":
            os._exit(0)
        if new == "deaf":
            self.destroy_subscription(self.wheels)
        if new == "hearing again":
            self.wheels = self.create_subscription(TwistStamped, "cmd_vel", self.drive, 10)
        if new == "serverless":
            self.server.destroy()
            self.counting.clear()
        if new == "rival":
            self.rival.send_goal_async(Fibonacci.Goal(order=20))
        if new == "press":
            self.stop.publish(Bool(data=True))
            self.stop.publish(Bool(data=False))
            for button in (1, 0):
                self.joy.publish(Joy(buttons=[button]))
            for _ in range(3):
                self.beep.publish(Empty())

    def sense(self):
        if (new := trouble(HERE)) != self.trouble:
            self.trouble = new
            self.suffer(new)
        self.travelled += 0.04 * self.speed
        if self.trouble == "silent":
            return
        self.send("/clock", Clock(clock=self.stamp()))
        scan = LaserScan(angle_increment=math.pi / 18, range_min=0.125, range_max=8.0, ranges=[5.0] * 36)
        scan.header.frame_id, scan.ranges[27] = "laser", 2 - self.travelled  # the wall ahead of the base
        self.send("scan", scan, qos_profile_sensor_data)
        odometry = Odometry()
        pose = odometry.pose.pose
        pose.position.x, pose.position.y = 1.5 + self.travelled, -2.5
        pose.orientation.z, pose.orientation.w = math.sin(0.25), math.cos(0.25)
        self.send("odom", odometry)
        self.send("tf", link("odom", "base_link", 1.5 + self.travelled, 0.5))
        self.send("joint_states", JointState(name=["hip", "elbow"], position=[0.5, -0.75]))
        self.send("joint_states", JointState(name=["wheel"], position=[time.monotonic()]))


rclpy.init()
if sys.argv[1:]:
    node = Node(sys.argv[1])
    node.create_subscription(TwistStamped, "cmd_vel", lambda message: note(HERE / "recorded", 1), 10)
else:
    node = Robot()
rclpy.spin(node)
