"""Each bug is one edit of an example, and each search knows the requirements but not the edit."""

from typing import NamedTuple


class Search(NamedTuple):
    example: str  # under programs/pioneer
    world: str
    limit: int
    options: tuple[str, ...] = ()


class Bug(NamedTuple):
    search: str
    slip: str
    right: str
    wrong: str


SEARCHES = {
    "stop": Search("examples/stop.acl", "default", 30),
    "square": Search("examples/square.acl", "default", 60),
    "wander": Search("examples/wander.acl", "default", 60),
    "wander-by-a-kerb": Search("examples/wander.acl", "patrol", 60),
    "fetch": Search("examples/fetch.acl", "default", 60, ("--fault", "cancel")),
    "follow-wall": Search("examples/follow-wall.acl", "walls", 60),
    "patrol": Search("examples/patrol.acl", "patrol", 300),
    "grasp": Search("grasp.acl", "default", 60),
    "pick-and-place": Search(
        "missions/pick-and-place.acl", "default", 120, ("--fault", "fail", "--fault", "cancel")
    ),
    "deliver": Search("missions/deliver.acl", "office", 600, ("--fault", "fail")),
    "navigate": Search("missions/navigate.acl", "office", 300, ("--fault", "fail for 3")),
}

BUGS = [
    Bug("stop", "a window for a threshold", "(< sonar-3 600)", "(< 560 sonar-3 600)"),
    Bug(
        "square",
        "equality for arrival",
        "(>= (hypot (- odom-x x) (- odom-y y)) length)",
        "(< (abs (- (hypot (- odom-x x) (- odom-y y)) length)) 2)",
    ),
    Bug(
        "wander", "two sonars left out", "sonar-1 sonar-2 sonar-3 sonar-4 sonar-5", "sonar-2 sonar-3 sonar-4"
    ),
    Bug("wander-by-a-kerb", "the wrong bumper", "(= bump 1)", "(= grip-bumper 1)"),
    Bug("fetch", "no cleanup", "unwind-protect", "sequence"),
    Bug("follow-wall", "a margin's sign", "(+ gap 70)", "(- gap 70)"),
    Bug("patrol", "too small a reserve", "(< battery-level 12)", "(< battery-level 11.1)"),
    Bug("pick-and-place", "no cleanup", "unwind-protect", "sequence"),
    Bug("deliver", "a miss is forgotten", "(push! undelivered room)", '(log "missed" room)'),
    Bug("navigate", "too few recoveries", "(with-recovery 7", "(with-recovery 2"),
]
