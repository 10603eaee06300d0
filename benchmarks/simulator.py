"""The simulated Pioneer's speed, beside real time and beside PyBullet's steps alone."""

from acl import Command
from benchmarks.measure import best_times, duration, table
from runtime.drivers import Options, create
from runtime.sim.pioneer.simulation import STEPS_A_TICK

TICKS = 300
CIRCLING = {"drive": Command("move", (50,)), "steering": Command("turn", (30,))}


def tick_row(label, commands):
    with create("sim:pioneer") as driver:

        def ticks():
            for _ in range(TICKS):
                driver.read(0)
                driver.write(commands)

        def steps():
            for _ in range(TICKS * STEPS_A_TICK):
                driver.physics.stepSimulation()

        whole, physics = (seconds / TICKS for seconds in best_times(ticks, steps))
    return [
        label,
        duration(whole),
        f"{driver.period / whole:.0f}×",
        duration(physics),
        f"{whole / physics:.1f}×",
    ]


def new_scene():
    with create("sim:pioneer:explore", Options(seed=1)):
        pass


def main():
    header = ["", "time", "faster than real time", "PyBullet's steps alone", "ratio"]
    rows = [tick_row("a tick, driving", CIRCLING), tick_row("a tick, at rest", {})]
    table(
        "The simulated Pioneer",
        header,
        [*rows, ["a new scene", duration(*best_times(new_scene)), "", "", ""]],
    )


if __name__ == "__main__":
    main()
