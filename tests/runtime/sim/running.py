"""Two ways to run the simulated Pioneer: from fixed commands, or from a program."""

import numpy as np

from acl.robot import Command
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.drivers import Options, create
from runtime.drivers.pioneer.description import PIONEER
from runtime.recording import Table

MOST_TICKS = 3000


def drive(world, *steps, seed=0):
    """Each step is a number of ticks and the actions' arguments. Gives readings and truth as columns."""
    rows = []
    with create(f"sim:pioneer:{world}", Options(seed=seed)) as driver:
        for ticks, actions in steps:
            commands = {PIONEER.actions[name].actuator: Command(name, (x,)) for name, x in actions.items()}
            for _ in range(ticks):
                seen = driver.read(0)
                rows.append({"time": seen.time, **seen.readings, **seen.truth})
                driver.write(commands)
    return {name: np.array([row[name] for row in rows], dtype=float) for name in rows[0]}


def run(what, world="", seed=0, settings=None, **arguments):
    """Run a file's program, or a form, and then idle for a second. Gives outcome and trace."""
    job = Job(Script(), form=what) if isinstance(what, str) else Job(Script.load(what), arguments=arguments)
    with create(f"sim:pioneer:{world}", Options(seed, settings=settings or {})) as driver:
        table = Table(driver)
        loop = Loop(driver, sinks=[table])
        loop.start(job)
        while loop.current and loop.ticks < MOST_TICKS:
            loop.tick()
        assert loop.report, "the program does not end"
        assert loop.report.outcome != "error", loop.report.reason
        loop.idle(10)
    return loop.report.outcome, table.trace()


def true_speed(log):
    """Millimetres a second over the tick that ends at each row."""
    return np.r_[0, np.hypot(np.diff(log["robot.x"]), np.diff(log["robot.y"]))] * 1e4


def onsets(flags):
    """The rows at which a flag comes on."""
    return np.flatnonzero(np.diff(np.asarray(flags, dtype=int), prepend=0) > 0)
