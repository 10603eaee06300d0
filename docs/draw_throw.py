"""Draws images/throwing-pr2.png. Run it from the project's root: python docs/draw_throw.py"""

from pathlib import Path

import numpy as np
import pybullet
from PIL import Image

import acl
from runtime.drivers import create

SIZE = (640, 600)
TICKS_AFTER_RELEASE = (0, 12, 21)

frames = []
with create("sim:pr2:0.9,-0.25") as driver:
    run = acl.load("programs/throwing/pr2.acl").start("throw", driver.robot, [0, 0, -0.6, -0.4, 0.3])
    view = pybullet.computeViewMatrix((0.2, -2.7, 1.9), (0.45, 0, 0.7), (0, 0, 1))
    lens = pybullet.computeProjectionMatrixFOV(38, SIZE[0] / SIZE[1], 0.1, 20)
    flown = -1
    while flown < TICKS_AFTER_RELEASE[-1]:
        seen = driver.read(0)
        flown += not seen.readings["holding"]
        if flown in TICKS_AFTER_RELEASE:
            pixels = driver.physics.getCameraImage(*SIZE, view, lens, lightDirection=(-1, -3, 4))[2]
            frames.append(np.array(pixels, np.uint8).reshape(SIZE[1], SIZE[0], 4)[..., :3])
        driver.write(run.tick(seen.time, seen.readings))
picture = Image.fromarray(np.hstack(frames)).reduce(2)
picture.save(Path(__file__).parent / "images" / "throwing-pr2.png", optimize=True)
