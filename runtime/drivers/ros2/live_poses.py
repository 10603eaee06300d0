"""`tf(...)` on live topics: when a pose has a sample, and when it goes stale."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from qsl import quaternions
from qsl.core.channels import Transform
from qsl.monitor.silence import Silence
from qsl.traces.formats.bags import links
from runtime.drivers.ros2.bridge.frames import Chain, Link, Pose, Tree


class LivePose:
    """One part of one pose. It goes silent by itself, when any moving link does. Times are microseconds."""

    def __init__(self, channel: Transform, stale_after: int | str) -> None:
        self._channel, self._tree = channel, Tree()
        self._silences: dict[Link, Silence] = defaultdict(lambda: Silence(stale_after))
        self._chain: Chain | None = None
        self._has_begun = self._is_known = False

    def take(self, now: int, fields: Mapping[str | None, Any], is_static: bool) -> float | None:
        """The sample that this message of transforms gives, if any."""
        reporting = self._add(now, fields, is_static)
        before, chain = self._chain, self._tree.chain(self._channel.parent, self._channel.child)
        self._chain = chain
        self._has_begun |= chain is not None and not chain.is_too_early
        if not self._has_begun or not _is_news(before, chain, reporting):
            return None
        self._is_known = chain is not None and self._expiry(now) > now
        return _parts(chain.pose())[self._channel.part] if chain and self._is_known else math.nan

    def lapse(self, now: int) -> int | None:
        """The instant before `now` at which it became unknown, if it did. Each is given once."""
        if not self._is_known or (expiry := self._expiry(now)) >= now:
            return None
        self._is_known = False
        return int(expiry)

    def _add(self, now: int, fields: Mapping[str | None, Any], is_static: bool) -> set[Link]:
        reporting = set()
        for parent, child, stamp, *numbers in zip(*(fields[path] for path in links.FIELDS), strict=True):
            pose = Pose(tuple(map(float, numbers[:3])), tuple(map(float, numbers[3:])))
            if link := self._tree.add(parent or "", child or "", int(stamp) // 1000, pose, is_static):
                reporting.add(link)
                if not is_static:
                    self._silences[link].taken.append(now)
        return reporting

    def _expiry(self, now: int) -> float:
        chain = self._chain.links if self._chain else []
        expiries = (self._silences[link].expiry(now) for link in chain if not link.is_static)
        return min(expiries, default=math.inf)


def _is_news(before: Chain | None, chain: Chain | None, reporting: set[Link]) -> bool:
    if before is None or chain is None:
        return before is not chain
    is_waiting = chain.is_taken_back and chain.common_time == before.common_time
    return before.links != chain.links or (not is_waiting and not reporting.isdisjoint(chain.links))


def _parts(pose: Pose) -> dict[str, float]:
    x, y, z, w = pose.rotation
    return dict(zip("xyz", pose.position, strict=True)) | quaternions.angles(x, y, z, w)
