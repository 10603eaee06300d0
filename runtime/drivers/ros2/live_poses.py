"""`tf(...)` on live topics, by the rules that qsl/traces/formats/bags/transforms.py has for a bag."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from qsl.core.channels import Transform
from qsl.monitor.silence import Silence
from qsl.traces.formats.bags import links
from qsl.traces.formats.bags.storage import OUT_OF_TURN
from runtime.drivers.ros2.bridge import frames

_STRAGGLERS = 32  # a longer run of transforms from far back means that their clock was reset


@dataclass
class _Link:
    silence: Silence
    is_static: bool = False
    newest: float = -math.inf  # stamp
    stragglers: int = 0


class LivePose:
    """One part of one pose. It goes silent by itself, when any moving link does. Times are microseconds."""

    def __init__(self, channel: Transform, stale_after: int | str) -> None:
        self._channel, self._stale_after = channel, stale_after
        self._tree = frames.Tree()
        self._links: dict[str, _Link] = {}  # by child
        self._chain: list[str] | None = None
        self._is_known = False

    def take(self, now: int, fields: Mapping[str | None, Any], is_static: bool) -> float | None:
        """The sample that this message of transforms gives, if any."""
        changed = {
            child.lstrip("/")
            for parent, child, stamp, *pose in zip(*(fields[path] for path in links.FIELDS), strict=True)
            if parent
            and child
            and self._add(now, parent.lstrip("/"), child.lstrip("/"), stamp, pose, is_static)
        }
        before, self._chain = self._chain, self._find_chain()
        if before == self._chain and not changed.intersection(before or ()):
            return None
        self._is_known = self._chain is not None and self._expiry(now) > now
        return self._value() if self._is_known else math.nan

    def lapse(self, now: int) -> int | None:
        """The instant before `now` at which it became unknown, if it did. Each is given once."""
        if not self._is_known or (expiry := self._expiry(now)) >= now:
            return None
        self._is_known = False
        return int(expiry)

    def _add(
        self, now: int, parent: str, child: str, stamp: float, pose: list[float], is_static: bool
    ) -> bool:
        size = math.hypot(*pose[3:])
        if parent == child or any(map(math.isnan, pose)) or not abs(size**2 - 1) < links.NORM_TOLERANCE:
            return False
        link = self._links.setdefault(child, _Link(Silence(self._stale_after)))
        if not is_static:
            link.stragglers = link.stragglers + 1 if stamp < link.newest - OUT_OF_TURN else 0
            if stamp < link.newest and link.stragglers <= _STRAGGLERS:
                return False
            link.newest = stamp
            link.silence.taken.append(now)
        link.is_static = is_static
        position, rotation = tuple(map(float, pose[:3])), tuple(float(each) / size for each in pose[3:])
        self._tree.links[child] = parent, frames.Pose(position, rotation, 0.0)
        return True

    def _find_chain(self) -> list[str] | None:
        """The frames whose links join the two ends."""
        paths = [[frame.lstrip("/")] for frame in (self._channel.parent, self._channel.child)]
        for path in paths:
            while path[-1] in self._tree.links:
                if (parent := self._tree.links[path[-1]][0]) in path:
                    return None
                path.append(parent)
        shared = set(paths[0]) & set(paths[1])
        return [frame for path in paths for frame in path if frame not in shared] if shared else None

    def _expiry(self, now: int) -> float:
        chain = (self._links[frame] for frame in self._chain or ())
        return min((link.silence.expiry(now) for link in chain if not link.is_static), default=math.inf)

    def _value(self) -> float:
        pose = self._tree.pose(self._channel.parent, self._channel.child)
        assert pose is not None
        x, y, z, w = pose.rotation
        left, up = 2 * (w * x + y * z), 1 - 2 * (x * x + y * y)
        return {
            **dict(zip("xyz", pose.position, strict=True)),
            "heading": frames.yaw(x, y, z, w),
            "roll": math.atan2(left, up),
            "pitch": math.atan2(2 * (w * y - z * x), math.hypot(left, up)),
        }[self._channel.part]
