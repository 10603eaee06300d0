"""Draws images/simulator.png. Run it from the project's root: python docs/draw_simulator.py"""

from pathlib import Path

import numpy as np
import pybullet
from PIL import Image

import acl
from runtime.drivers import Options
from runtime.sim.pioneer import SimulatedPioneer

SIZE = (1600, 900)

with SimulatedPioneer("patrol", Options(seed=1)) as driver:
    run = acl.load("programs/pioneer/examples/patrol.acl").start("main", driver.robot)
    while run.outcome is None:
        seen = driver.read(0)
        driver.write(run.tick(seen.time, seen.readings))
    x, y = seen.truth["robot.x"], seen.truth["robot.y"]
    view = pybullet.computeViewMatrix((x - 1.25, y - 0.1, 0.75), (x + 0.5, y + 0.45, 0), (0, 0, 1))
    lens = pybullet.computeProjectionMatrixFOV(42, SIZE[0] / SIZE[1], 0.1, 20)
    pixels = driver.physics.getCameraImage(*SIZE, view, lens, lightDirection=(-2, -1, 4))[2]
picture = Image.fromarray(np.array(pixels, np.uint8).reshape(SIZE[1], SIZE[0], 4)[..., :3])
picture.reduce(2).quantize(64).save(Path(__file__).parent / "images" / "simulator.png", optimize=True)
