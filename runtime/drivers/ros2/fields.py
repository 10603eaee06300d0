"""From a field of a ROS message to one reading."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from rosbags.interfaces import Nodetype

from qsl.errors import Error, suggestion

# By message type, its fields' names and rosbags' descriptions of them.
Layouts: TypeAlias = Mapping[str, Mapping[str, Any]]

REDUCTIONS: Mapping[str, Callable[..., Any]] = {"min": np.min, "max": np.max, "mean": np.mean, "sum": np.sum}
YAW = "yaw"

_SCAN, _RANGE = "sensor_msgs/msg/LaserScan", "sensor_msgs/msg/Range"
_QUATERNION = "geometry_msgs/msg/Quaternion"
_NAME_LISTS = ("name", "names", "joint_names")
_STEP = re.compile(r"""(\w+)(?:\[(?:(-?\d+)|(-?\d+)?:(-?\d+)?|['"]([^'"]+)['"])\])?(?:\.(?!$)|$)""")


class Unmentioned(Exception):
    """The message does not list the name. Another publisher's may."""


@dataclass(frozen=True)
class _Step:
    owner: str  # the type of the message that has the field
    field: str
    pick: int | slice | str | None
    names: str = ""  # the field beside it that names the entries


class Field:
    """A path such as `pose.pose.position.x`, `ranges[10:20]` or `position["elbow"]`, and how to reduce it."""

    def __init__(
        self, layouts: Layouts, message_type: str, path: str, reduce: str | None, degrees: list[float] | None
    ) -> None:
        self._reduce, self._degrees = reduce, degrees
        self._steps: list[_Step] = []
        kind, detail = Nodetype.NAME, message_type
        position = 0
        while position < len(path) or not self._steps:
            match = _STEP.match(path, position)
            if not match:
                raise Error(f"cannot read the field {path!r}; write it like pose.position.x or ranges[10:20]")
            if kind != Nodetype.NAME:
                raise Error(f"{path[: position - 1]} has no fields")
            kind, detail = self._descend(layouts, detail, match)
            position = match.end()
        self.is_text = kind == Nodetype.BASE and detail[0] == "string"
        self._check_end(layouts, path, kind, detail)

    def read(self, message: Any) -> float | str | None:
        value = message
        for step in self._steps:
            owner, value = value, getattr(value, step.field)
            if (step.owner, step.field) == (_SCAN, "ranges"):
                value = self._scan(owner)
            elif (step.owner, step.field) == (_RANGE, "range"):
                value = _distances(value, owner.min_range, owner.max_range)
            pick = step.pick
            if isinstance(pick, str):
                if pick not in (names := getattr(owner, step.names)):
                    raise Unmentioned
                pick = names.index(pick)
            if isinstance(pick, int) and not -len(value) <= pick < len(value):
                return None
            value = value if pick is None else value[pick]
        if self.is_text:
            return str(value)
        number = self._reduced(value) if self._reduce else float(value)
        return number if math.isfinite(number) else None

    def _reduced(self, value: Any) -> float:
        if self._reduce == YAW:
            x, y, z, w = value.x, value.y, value.z, value.w
            is_unset = not (x or y or z or w)
            return math.nan if is_unset else math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
        entries = np.asarray(list(value) if isinstance(value, bytes) else value, dtype=float)
        known = entries[~np.isnan(entries)]
        return float(REDUCTIONS[self._reduce or ""](known)) if len(known) else math.nan

    def _scan(self, scan: Any) -> NDArray[np.float64]:
        ranges = _distances(scan.ranges, scan.range_min, scan.range_max)
        if self._degrees is None:
            return ranges
        low, high = self._degrees
        angles = np.degrees(scan.angle_min + scan.angle_increment * np.arange(len(ranges)))
        slack = 1e-3  # the angles are single precision
        inside: NDArray[np.float64] = ranges[(angles - low + slack) % 360 <= high - low + 2 * slack]
        return inside

    def _descend(self, layouts: Layouts, owner: str, match: re.Match[str]) -> tuple[Nodetype, Any]:
        field, index, start, stop, name = match.groups()
        fields = layouts[owner]
        if field not in fields:
            hint = suggestion(field, fields) or f"; its fields are {', '.join(fields)}"
            raise Error(f"{owner} has no field {field}{hint}")
        kind, detail = fields[field]
        if "[" not in match[0]:
            self._steps.append(_Step(owner, field, None))
            return kind, detail
        if kind not in (Nodetype.ARRAY, Nodetype.SEQUENCE):
            raise Error(f"{field} is not an array")
        if index is None and name is None:
            self._steps.append(_Step(owner, field, slice(start and int(start), stop and int(stop))))
            return kind, detail
        names = next((each for each in _NAME_LISTS if fields.get(each, (None,))[0] == Nodetype.SEQUENCE), "")
        if name and not names:
            raise Error(f"{owner} has no list of names, so choose an entry of {field} by its number")
        self._steps.append(_Step(owner, field, name or int(index), names))
        entry: tuple[Nodetype, Any] = detail[0]
        return entry

    def _check_end(self, layouts: Layouts, path: str, kind: Nodetype, detail: Any) -> None:
        if kind == Nodetype.BASE:
            if self._reduce:
                raise Error(f"{path} is one value, so there is nothing to reduce")
        elif kind == Nodetype.NAME:
            if detail != _QUATERNION or self._reduce != YAW:
                yaw = f', or add reduce = "{YAW}"' if detail == _QUATERNION else ""
                raise Error(
                    f"{path} is a {detail}; name one of its fields ({', '.join(layouts[detail])}){yaw}"
                )
        elif detail[0][0] != Nodetype.BASE or detail[0][1][0] == "string":
            raise Error(f"{path} is an array that cannot be reduced; choose an entry, as in {path}[0]")
        elif self._reduce not in REDUCTIONS:
            raise Error(
                f"{path} is an array; choose an entry, or set reduce to one of {', '.join(REDUCTIONS)}"
            )
        if self._degrees is not None and self._steps[-1] != _Step(_SCAN, "ranges", None):
            raise Error("degrees goes only with the whole ranges of a LaserScan")


def _distances(measured: Any, least: float, most: float) -> NDArray[np.float64]:
    """As in REP 117: -inf is too near, +inf is no return, and anything else beyond the limits is invalid."""
    values = np.asarray(measured, dtype=float)
    valid = np.where((values >= least) & (values <= most), values, np.nan)
    return np.where(values == -np.inf, 0.0, np.where(values == np.inf, most, valid))
