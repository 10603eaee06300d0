"""The keys of a ROS 2 robot's file."""

import math
from dataclasses import dataclass
from typing import Any, TypeAlias

from runtime.drivers.ros2.fields import COUNT, REDUCTIONS, YAW
from runtime.drivers.ros2.layouts import DISTROS
from runtime.tomlfile import Flag, Interval, Named, Scalar, Section, Text

Entry: TypeAlias = dict[str, Any]  # a sensor, an action or a skill, by the keys below

HOLD = "hold"


@dataclass(frozen=True)
class _Reading:
    default: None = None

    def problem(self, value: Any) -> str | None:
        is_reading = isinstance(value, str) or (isinstance(value, int | float) and math.isfinite(value))
        return None if is_reading else "must be a number, true, false or text in quotes"


@dataclass(frozen=True)
class _Values:
    """Values by path. TOML makes tables of dotted keys, so no schema fits."""

    words: tuple[str, ...] = ()
    default: None = None

    def problem(self, value: Any) -> str | None:
        if isinstance(value, dict) or value in self.words:
            return None
        return "must be values by field, such as { data = 0 }" + "".join(
            f', or "{word}"' for word in self.words
        )


@dataclass(frozen=True)
class _Feedback:
    default: None = None

    def problem(self, value: Any) -> str | None:
        table = value if isinstance(value, dict) else {"field": value}
        is_right = (
            isinstance(table.get("field"), str)
            and table.keys() <= {"field", "text", "default"}
            and isinstance(table.get("text", False), bool)
            and not _Reading().problem(table.get("default", 0))
        )
        return (
            None
            if is_right
            else 'must be a path, or as in { field = "state", text = true, default = "idle" }'
        )


SENSOR = Section(
    {
        "topic": Text(),
        "type": Text(),
        "field": Text(),
        "reduce": Text(None, (*REDUCTIONS, YAW, COUNT)),
        "degrees": Interval(),
        "frame": Text("base_link"),
        "timeout": Scalar(None, 0.01, math.inf, "seconds"),
        "stamped": Flag(True),
        "qos": Text("best-effort", ("best-effort", "reliable", "latched")),
        "default": _Reading(),
        "text": Flag(),
    }
)
ACTION = Section(
    {
        "topic": Text(),
        "type": Text(),
        "fields": Named(Text()),
        "constants": _Values(),
        "rest": _Values((HOLD,)),
        "frame": Text(),
        "subscriber": Text(),
    },
    required=["topic", "type"],
)
SKILL = Section(
    {
        "action": Text(),
        "service": Text(),
        "type": Text(),
        "actuator": Text(),
        "resumable": Flag(),
        "fields": Named(Text()),
        "parameters": Named(Interval()),
        "constants": _Values(),
        "results": Named(Text()),
        "feedback": Named(_Feedback()),
        "timeout": Scalar(5, 0.1, 86_400, "seconds"),
        "help": Text(""),
    },
    required=["type"],
)
TOP = Section(
    {
        "python": Text(),
        "namespace": Text(""),
        "distro": Text(None, tuple(DISTROS)),
        "sim_time": Flag(),
        "messages": Named(Text()),
        "skills": Named(SKILL),
    }
)
