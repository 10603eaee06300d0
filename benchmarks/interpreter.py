"""The cost of a tick beside py_trees, and the memory of a long run."""

import gc
import sys
from array import array
from functools import partial

import py_trees
from py_trees.common import Status

import acl
from benchmarks.measure import best_times, duration, table

ACTIVITIES = 100
TICKS = 50
CHECKPOINTS = (10_000, 100_000, 1_000_000)
ROBOT = acl.Robot(
    sensors=[f"s{index}" for index in range(ACTIVITIES)],
    actions={f"a{index}": acl.Action(f"m{index}", ["v"], {"v": (-9, 9)}) for index in range(ACTIVITIES)},
    skills={f"k{index}": acl.Skill(f"m{index}", ["v"]) for index in range(ACTIVITIES)},
)
READINGS = dict.fromkeys(ROBOT.sensors, 1.0)
CASES = (("constant", False, "a"), ("computed from a sensor", True, "a"), ("goals of skills", False, "k"))

PATROL = """
(define-control-program main
  (with-interrupt ((> s0 5) (log "bump") (wait 0.05))
    (repeat
      (unwind-protect
        (initiate (a0 (integral s1 -1 1))
          (termination-conditions (success (violated "always(count(s1 > 0, 1s) < 100)"))))
        (log "leg")))))
"""


class Drive(py_trees.behaviour.Behaviour):
    """Sensors and commands are plain dictionaries, which are faster than the blackboard."""

    def __init__(self, index, commands, feedback):
        super().__init__(f"a{index}")
        self.sensor, self.actuator = f"s{index}", f"m{index}"
        self.commands, self.feedback = commands, feedback

    def is_clear(self):
        return READINGS[self.sensor] <= 5

    def update(self):
        self.commands[self.actuator] = (self.name, (-0.4 * READINGS[self.sensor] if self.feedback else 1.0,))
        return Status.RUNNING


class DriveWithItsOwnTest(Drive):
    def update(self):
        if READINGS[self.sensor] > 5:
            return Status.SUCCESS
        self.commands[self.actuator] = (self.name, (-0.4 * READINGS[self.sensor] if self.feedback else 1.0,))
        return Status.RUNNING


def tree_ticks(feedback, fused):
    commands = {}
    children = [
        (DriveWithItsOwnTest if fused else Drive)(each, commands, feedback) for each in range(ACTIVITIES)
    ]
    if not fused:
        children = [py_trees.decorators.EternalGuard("guard", child, child.is_clear) for child in children]
    root = py_trees.composites.Parallel("main", py_trees.common.ParallelPolicy.SuccessOnAll(), children)

    def ticks():
        for _ in range(TICKS):
            root.tick_once()
        return commands

    return ticks


def acl_ticks(feedback, prefix):
    branches = [
        f"(initiate ({prefix}{index} {f'(* -0.4 s{index})' if feedback else 1})"
        f" (termination-conditions (success (> s{index} 5))))"
        for index in range(ACTIVITIES)
    ]
    tick = acl.parse("").start_form(f"(parallel {' '.join(branches)})", ROBOT).tick
    return partial(repeat_ticks, tick, iter(range(sys.maxsize)))


def repeat_ticks(tick, clock):
    for _ in range(TICKS):
        commands = tick(next(clock) / 100, READINGS)
    return commands


def compare_ticks():
    rows = []
    for name, feedback, prefix in CASES:
        jobs = (
            acl_ticks(feedback, prefix),
            tree_ticks(feedback, fused=False),
            tree_ticks(feedback, fused=True),
        )
        sent = [{actuator: command[1] for actuator, command in job().items()} for job in jobs]
        assert sent[0] == sent[1] == sent[2]
        ours, *peers = (total / TICKS for total in best_times(*jobs, rounds=30))
        rows.append([name, duration(ours), *(f"{duration(peer)} ({peer / ours:.1f}×)" for peer in peers)])
    title = f"A tick of {ACTIVITIES} parallel guarded activities"
    table(
        title, ["commands", "ACL", "py_trees, a guard over each leaf", "py_trees, the test in the leaf"], rows
    )


def follow_memory():
    run = acl.parse(PATROL).start("main", ROBOT)
    blocks = array("q")  # a list of numbers would itself add to the count
    for tick in range(1, CHECKPOINTS[-1] + 1):
        run.tick(tick / 100, {"s0": 9.0 if tick % 250 == 0 else 0.0, "s1": 1.0})
        if tick in CHECKPOINTS:
            gc.collect()
            blocks.append(sys.getallocatedblocks())
    assert run.outcome is None, run.error
    title = "Memory of a run with a loop, an interrupt, a cleanup and a QSL guard"
    counts = zip(CHECKPOINTS, blocks, strict=True)
    shown = [[f"{tick:,}", f"{count:,}", f"{count - blocks[0]:+,}"] for tick, count in counts]
    table(title, ["ticks", "blocks that Python has allocated", "change"], shown)


if __name__ == "__main__":
    compare_ticks()
    follow_memory()
