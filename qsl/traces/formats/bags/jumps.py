"""Where a bag's clock was set: messages are judged in the order in which they were written."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from qsl.traces import leaps
from qsl.traces.formats.bags.storage import OUT_OF_TURN, PLAIN_STEPS, Storage, placed
from qsl.traces.series import Integers

FEWEST_IN_A_RUN = 3


@dataclass(frozen=True)
class Jump:
    source: str  # a topic, or a link of /tf
    topic: str
    message: int  # counted from 0 on its topic
    order: int
    before: int  # nanoseconds
    after: int

    def __str__(self) -> str:
        step = leaps.jump(self.before / 1e9, self.after / 1e9).replace(",", "", 1)
        return step.replace(" from", f" at message {self.message} of {self.source}, from", 1)


@dataclass(frozen=True)
class Timeline:
    """When a topic's messages were logged, in the order in which they were written."""

    topic: str
    times: Integers
    order: Integers

    def jump(self, message: int, before: int) -> Jump:
        return Jump(
            self.topic, self.topic, message, int(self.order[message]), before, int(self.times[message])
        )


def is_latched(topic: str) -> bool:
    """Static transforms hold whenever they were logged, so tools copy them with their old times."""
    return topic.rpartition("/")[2] == "tf_static"


def timelines(storages: Sequence[Storage]) -> list[Timeline]:
    times: dict[str, list[Integers]] = defaultdict(list)
    orders: dict[str, list[Integers]] = defaultdict(list)
    for number, storage in enumerate(storages):
        for batch in storage.read(storage.streams, []):
            topic = storage.streams[batch.stream].topic
            times[topic].append(batch.times)
            orders[topic].append(placed(batch.order, number))
    found = []
    for topic in times:
        order = np.concatenate(orders[topic])
        in_turn = np.argsort(order, kind="stable")
        found.append(Timeline(topic, np.concatenate(times[topic])[in_turn], order[in_turn]))
    return [line for line in found if len(line.times)]


def resets(lines: Iterable[Timeline]) -> list[Jump]:
    """Each topic is judged alone, since a converter may write one after another."""
    found = []
    for line in lines:
        if is_latched(line.topic):
            continue
        steps = np.diff(line.times)
        back = np.flatnonzero(steps < PLAIN_STEPS[0]) + 1
        starts_again = (line.times[back] <= line.times[0]) & (back >= FEWEST_IN_A_RUN)
        for message in back[starts_again | (steps[back - 1] < -OUT_OF_TURN)].tolist():
            found.append(line.jump(message, int(line.times[message - 1])))
    return found


def forward_leaps(lines: Sequence[Timeline]) -> list[Jump]:
    """Those of the bag as a whole, each at every topic's first message after it."""
    if (
        not lines
        or max(line.times.max() for line in lines) - min(line.times.min() for line in lines) < 10**13
    ):
        return []  # too short to need the sort
    merged = np.sort(np.concatenate([line.times for line in lines]))
    found = []
    for position in leaps.find_leaps(merged // 1000).tolist():
        before = int(merged[position - 1])
        for line in lines:
            is_after = line.times > before
            crossings = np.flatnonzero(is_after & ~np.concatenate([[False], is_after[:-1]]))
            found += [line.jump(message, before) for message in crossings.tolist()]
    return found
