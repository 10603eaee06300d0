"""Topic fields as sensors, and Twists as actions."""

from __future__ import annotations

import math
import os
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acl import Commands
from qsl.errors import suggestion
from runtime.drivers.custody import Watchdog, claim
from runtime.drivers.driver import Driver, DriverError, Observation, Options
from runtime.drivers.live import Setpoints, polling
from runtime.drivers.ros2.conventions import domain_id
from runtime.drivers.ros2.description import Channel, Description
from runtime.drivers.ros2.fields import Unmentioned
from runtime.extras import require

if TYPE_CHECKING:
    from runtime.drivers.ros2.participant import Participant

_CLOCK = Channel("/clock", "rosgraph_msgs/msg/Clock", "best-effort")
_MATCHING = 10.0
_DELIVERY = 0.5
_REPEATING = 0.03
_RESTING = 1.0  # seconds of zeros after a motion. Then the topic is left to others, such as a joystick.


class Ros2Robot(Driver):
    stale_after = math.inf  # each sensor has a timeout of its own

    def __init__(self, argument: str, options: Options) -> None:
        description = self._description = Description(argument)
        self.robot, self.period = description.robot, description.period
        self._sensors, self._motions = description.sensors, description.motions
        self.text_sensors = [name for name, sensor in self._sensors.items() if sensor.field.is_text]
        self._inputs = list(dict.fromkeys(sensor.channel for sensor in self._sensors.values()))
        self._inputs += [_CLOCK] if description.sim_time and _CLOCK not in self._inputs else []
        self._frames = {motion.channel: motion.frame for motion in self._motions.values()}
        # The sensors that are expected most often tell whether the robot is still there.
        self._silence = min((sensor.timeout for sensor in self._sensors.values()), default=math.inf)
        self._vital = {sensor.channel for sensor in self._sensors.values() if sensor.timeout == self._silence}
        self._participant: Participant | None = None
        self._file = Path(argument).absolute()
        self._held = ExitStack()

    def open(self) -> None:
        self.close()
        for channel in self._frames:
            self._held.enter_context(claim(f"{channel.topic} in ROS domain {domain_id(os.environ)}"))
        participant = self._join()
        # Some bases keep their last speed for ever.
        self._held.callback(Watchdog([sys.executable, "-P", "-m", __package__, str(self._file)]).close)
        self._setpoints = Setpoints(self.robot)
        self._values: dict[str, tuple[float | str | None, float]] = {}  # with when each came
        self._heard: dict[Channel, float] = {}
        for channel in self._inputs:
            participant.subscribe(channel)
        for _ in polling(_MATCHING, every=self.period):
            # How many more zeros each topic is owed.
            self._zeros = dict.fromkeys(self._frames, round(_RESTING / self.period))
            self.write({})  # a robot that an earlier run left moving must not wait for the sensors
            self._listen()
            unmatched = [each for each in self._frames if not participant.has_subscriber(each)]
            unheard = [each for each in self._inputs if each not in self._heard]
            if not unmatched and not unheard:
                self.write({})
                self._await_delivery()  # their end of a match can come after ours
                return
        problems = [self._absence(channel, publishes=False) for channel in unmatched]
        problems += [self._absence(channel, publishes=True) for channel in unheard]
        raise DriverError(f"after {_MATCHING:g} s in ROS domain {participant.domain}: {'. '.join(problems)}")

    def read(self, now: float) -> Observation:
        self._listen()
        clock = time.monotonic()
        fresh = {
            name: value
            for name, (value, came) in self._values.items()
            if clock - came <= self._sensors[name].timeout
        }
        return Observation(now, fresh)

    def write(self, commands: Commands) -> None:
        axes: dict[Channel, dict[str, float]] = {}
        for name, arguments in self._setpoints.of(commands).items():
            motion = self._motions[name]
            axes.setdefault(motion.channel, {}).update(zip(motion.axes, arguments, strict=True))
        if axes:
            self._require_robot(list(axes))
        for channel in self._frames:
            if channel in axes:
                self._zeros[channel] = round(_RESTING / self.period)
                self._publish(channel, axes[channel])
            elif self._zeros[channel] > 0:
                self._zeros[channel] -= 1
                self._publish(channel, {})

    def close(self) -> None:
        try:
            if self._participant:
                self._repeat_zeros(_REPEATING)
                self._await_delivery()
        finally:
            self._participant = None
            self._held.close()

    def stop_abandoned(self) -> None:
        """For a process that was killed. This takes no lock, so that it never keeps the next one out."""
        participant = self._join()
        for _ in polling(_MATCHING):
            self._repeat_zeros(self.period)
            if all(map(participant.has_subscriber, self._frames)):
                break
        self._repeat_zeros(_RESTING)
        self.close()

    def _join(self) -> Participant:
        require("cyclonedds", "ros", "a ROS 2 robot")
        from runtime.drivers.ros2.participant import Participant

        self._stamp: Any = None
        participant = self._participant = Participant(self._description.layouts)
        self._held.callback(participant.close)
        for channel in self._frames:
            participant.advertise(channel)
        return participant

    def _repeat_zeros(self, seconds: float) -> None:
        """More than once, because a best-effort subscriber acknowledges nothing."""
        for _ in polling(seconds, every=min(seconds / 3, self.period)):
            for channel in self._frames:
                with suppress(DriverError):
                    self._publish(channel, {})

    def _opened(self) -> Participant:
        if self._participant is None:
            raise DriverError("the ROS 2 robot is not open")
        return self._participant

    def _publish(self, channel: Channel, axes: Mapping[str, float]) -> None:
        self._opened().publish(channel, axes, self._frames[channel], self._stamp)

    def _await_delivery(self) -> None:
        """Not for ever: a subscriber that has died stays matched for many seconds."""
        any(all(map(self._opened().is_delivered, self._frames)) for _ in polling(_DELIVERY))

    def _listen(self) -> None:
        now = time.monotonic()
        for channel in self._inputs:
            if messages := self._opened().take(channel):
                self._heard[channel] = now
                self._take(channel, messages, now)

    def _take(self, channel: Channel, messages: Sequence[Any], now: float) -> None:
        if channel == _CLOCK and self._description.sim_time:
            self._stamp = messages[-1].clock
        for name, sensor in self._sensors.items():
            for message in reversed(messages) if sensor.channel == channel else ():
                with suppress(Unmentioned):
                    self._values[name] = (sensor.field.read(message), now)
                    break

    def _require_robot(self, channels: Sequence[Channel]) -> None:
        """Only to move: a robot at rest may drop off the network and come back."""
        if self._vital and time.monotonic() - max(map(self._heard.__getitem__, self._vital)) > self._silence:
            topics = ", ".join(sorted({channel.topic for channel in self._vital}))
            raise DriverError(f"the robot has gone silent: nothing on {topics} for {self._silence:g} s")
        for channel in channels:
            if not self._opened().has_subscriber(channel):
                raise DriverError(
                    f"the robot has stopped taking commands: nothing subscribes to {channel.topic}"
                )

    def _absence(self, channel: Channel, publishes: bool) -> str:
        participant, topic = self._opened(), channel.topic
        others = participant.others(publishes)
        if topic not in others:
            return (
                f"nothing {'publishes' if publishes else 'subscribes to'} {topic}{suggestion(topic, others)}"
            )
        if others[topic] != channel.type:
            return f"{topic} is a {others[topic]}, not a {channel.type}"
        if not publishes:
            return f"the subscriber of {topic} does not take reliable, volatile messages"
        if not participant.has_publisher(channel):
            return f"the publisher of {topic} does not offer {channel.qos} messages of this layout"
        return (
            f'no message came on {topic}; if it is sent only once, set qos = "latched", '
            f"and if the robot does not run {self._description.distro}, set distro"
        )
