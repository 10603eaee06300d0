import math

import acl
from qsl.errors import Source
from runtime.drivers import Driver

LIBRARY = """
(define cruise 100)

; Drive ahead until told to stop.
(define-control-program move+100 (move cruise))

(define-control-program ahead (move+100))

(define-control-program look (wait-until (> vision 0)))
"""

ROBOT = acl.Robot(
    sensors=["x", "y", "a", "b", "c", "bump", "mode", "Front-Range"],
    actions={
        "move": acl.Action("wheels", ["speed"], {"speed": (-400, 400)}),
        "brake": acl.Action("wheels"),
        "turn": acl.Action("steering", ["rate"]),
        "grip": acl.Action("gripper", ["direction"], {"direction": (-1, 1)}),
    },
    skills={
        "go": acl.Skill("wheels", ["to"], ["odd"], ["at"], resumable=True),
        "aim": acl.Skill("steering", ["to"], ["odd"], ["at"], resumable=True, limits={"to": (-90, 90)}),
        "lift": acl.Skill("gripper", ["to"], ["odd"], ["at"]),
        "detect": acl.Skill("camera", ["kind"], ["missing"], ["x", "y"]),
    },
    library=Source("library.acl", LIBRARY),
    unavailable={"vision": "no camera is fitted"},
)


class Bench(Driver):
    """For the scripts under language/. Its period is endless, so their steps are their only ticks."""

    robot, period = ROBOT, math.inf

    def read(self, now):
        raise AssertionError("a script must not touch its robot")

    write = read
