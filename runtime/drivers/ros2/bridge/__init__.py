"""The ROS 2 node. It runs under ROS's own Python, 3.10 or later, which may be on another computer.

So these modules are sent to it as text. They import only each other, rclpy and the standard library.

Each line on its standard input and output is a JSON object.

1. It says {"hello": true}, or {"fault": WHY} if this Python has no rclpy.
2. It is sent {"types": [...]}, and answers {"layouts": {TYPE: {FIELD: KIND}}}, without the types it lacks.
3. It is sent {"name", "namespace", "sim_time", "parts": {MODULE: SETTINGS}}, and makes the `Part` of each.
4. From then on it is sent orders, {"sent": TIME, MODULE: ...}, and it sends reports, {"clock": TIME,
   MODULE: ...}. Times are by its own monotonic clock. Until an order says "started", reports also list
   what is "lacking" and what is merely "awaited".
5. An order holds for `pipe.LEASE` seconds from when it was sent. After that every part is halted.
6. When its input ends, or after {"fault": WHY}, it halts every part, and exits once the robot has heard.
   It tries for `node.PERSISTENCE` seconds, so it may outlive its driver.
"""
