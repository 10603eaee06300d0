"""`acl view` on an hour at 10 Hz with 40 noisy sensors: its size, and how fast it answers in chromium."""

import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import acl
from benchmarks.measure import duration, table
from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.drivers import Driver, Observation
from runtime.recording import Header, Recorder
from runtime.view.recorded import recording_page
from tests.browser import browser

TICKS = 36_000
SENSORS = ["x", "y", *(f"range-{number}" for number in range(38))]
PROGRAM = """
(define-control-program (leg speed)
  (race (drive (+ speed x y range-0 range-1 range-2 range-3 range-4)) (wait 2)))
(define-control-program main
  (with-interrupt ((> (abs range-5) 2) (log range-5) (wait 0.5))
    (repeat (for-each ((speed) (1 -1)) (leg speed)))))
"""
# The time of the frame that follows an action. The scene's long paths are drawn once a zoom rests.
TIMED = """(async () => {{
  const times = [];
  for (let step = 0; step < 30; step++) {{
    const began = await new Promise((done) => {{
      requestAnimationFrame(() => done(performance.now()));
      {action};
    }}).then((began) => new Promise((done) => setTimeout(() => done(began))));
    times.push(performance.now() - began);
  }}
  return times;
}})()"""
ACTIONS = {
    "Move the cursor": "time.moveTo(Math.random() * time.end)",
    "Zoom, with most of the hour in view": "time.show(step, time.end)",
}
LIMIT = 0.1  # seconds in which an answer feels immediate


class Noisy(Driver):
    robot = acl.Robot(SENSORS, {"drive": acl.Action("wheels", ["speed"])})
    period, simulated = 0.1, True

    def open(self):
        self._random, self._readings = random.Random(0), dict.fromkeys(SENSORS, 0.0)

    def read(self, now):
        self._readings = {
            name: 0.9 * value + self._random.gauss(0, 0.4) for name, value in self._readings.items()
        }
        return Observation(now, self._readings)

    def write(self, commands):
        pass


def main(folder):
    recording, html = folder / "hour.mcap", folder / "hour.html"
    with Noisy() as robot, Recorder(recording, Header.of(robot)) as recorder:
        loop = Loop(robot, sinks=[recorder])
        loop.start(Job(Script().extended(PROGRAM, robot.robot)))
        loop.idle(TICKS)
    began = time.perf_counter()
    html.write_text(recording_page(recording)[0], encoding="utf-8")
    rows = [["Write the page", duration(time.perf_counter() - began), ""]]
    with browser(folder / "profile") as page:
        began = time.perf_counter()
        page.open(html.as_uri())
        page.value("ready")
        page.value("0")
        rows.append(["Open it", duration(time.perf_counter() - began), ""])
        for name, action in ACTIONS.items():
            median = statistics.median(page.value(TIMED.format(action=action))) / 1000
            rows.append([name, duration(median), "yes" if median <= LIMIT else "NO"])
    sizes = [f"{path.stat().st_size / 1e6:.1f} MB" for path in (html, recording)]
    table(
        "An hour's page of {}, from a recording of {}".format(*sizes), ["To", "Takes", "Within 100 ms"], rows
    )


if __name__ == "__main__":
    if shutil.which("chromium"):
        with tempfile.TemporaryDirectory() as name:
            main(Path(name))
    else:
        print("acl view is not measured: chromium is not installed")
