"""Gymnasium environments as users would write them, for `gym:MODULE:ENV` with no robot file."""

import math

import gymnasium
import numpy as np
from gymnasium.spaces import Box


class Plant(gymnasium.Env):
    """`start` draws a scene, and `advance` takes a step and gives whether the episode is over."""

    dt, steps = 0.05, 160
    low, high = (), ()

    def __init__(self):
        self.action_space = Box(np.float32(self.low), np.float32(self.high))
        self.observation_space = Box(-np.inf, np.inf, self.reset(seed=0)[0].shape)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.start(self.np_random.uniform)
        return np.float32(self.observed()), {}

    def step(self, action):
        is_over = self.advance(np.float64(action))
        return np.float32(self.observed()), 0.0, bool(is_over), False, {}


def direction(angle):
    return np.array([math.cos(angle), math.sin(angle)])


class Drifter(Plant):
    """A mass with drag, in a wind, with its thrusters askew."""

    low, high = (-5, -5), (5, 5)

    def start(self, draw):
        self.place, self.speed, self.goal = draw(-4, 4, 2), np.zeros(2), draw(-4, 4, 2)

    def observed(self):
        return [*self.goal, *self.speed, *self.place]

    def advance(self, action):
        thrust = np.array([[0.6, -0.8], [0.8, 0.6]]) @ action / 1.5
        self.speed += (thrust - 0.5 * self.speed + [0.8, 0]) * self.dt
        self.place += self.speed * self.dt


class Crane(Plant):
    """Centimetres with y up, sluggish axes, and a suction cup that takes time to hold."""

    low, high = (0, -1, -1, -1), (1, 1, 1, 1)

    def start(self, draw):
        self.head, self.speed = draw([30, 25, 30], [70, 40, 70]), np.zeros(3)
        self.part, self.goal = draw([10, 2, 10], [90, 2, 90]), draw([10, 2, 10], [90, 30, 90])
        self.suction, self.is_held = 0.0, False

    def observed(self):
        return [*self.part, self.suction, *self.goal, *self.head]

    def advance(self, action):
        self.speed += 0.35 * (60 * action[[3, 1, 2]] - self.speed)
        shift = np.clip(self.head + self.speed * self.dt, [0, 2, 0], [100, 60, 100]) - self.head
        self.head += shift
        self.suction += np.clip(action[0] - self.suction, -0.25, 0.25)
        self.is_held = self.suction > 0.7 and (self.is_held or math.dist(self.head, self.part) < 2.5)
        self.part += shift if self.is_held else [0, max(-8, 2 - self.part[1]), 0]


class Claw(Plant):
    """In a vertical plane. It holds only what it closes on, 6 cm below the point that is sensed."""

    low, high = (-1, -1, -1), (1, 1, 1)

    def start(self, draw):
        self.wrist, self.part = draw([0.2, 0.4], [0.8, 0.4]), draw([0.1, 0.02], [0.9, 0.02])
        self.goal, self.opening, self.is_held = draw([0.1, 0.02], [0.9, 0.3]), 1.0, False

    def observed(self):
        return [*self.part, self.opening, *self.goal, *self.wrist]

    def advance(self, action):
        shift = np.clip(self.wrist + 0.5 * action[:2] * self.dt, 0, [1, 0.6]) - self.wrist
        self.wrist += shift
        can_take = self.opening >= 0.4 and math.dist(self.wrist - [0, 0.06], self.part) < 0.025
        self.opening = np.clip(self.opening + 0.3 * action[2], 0, 1)
        self.is_held = self.opening < 0.4 and (self.is_held or can_take)
        self.part += shift if self.is_held else [0, -0.08]
        self.part[1] = max(self.part[1], 0.02)


class Puck(Plant):
    """A pusher that is driven by force, and senses its speed."""

    steps = 200
    low, high = (-1, -1), (1, 1)

    def start(self, draw):
        self.pusher, self.speed = draw(-0.1, 0.1, 2), np.zeros(2)
        self.puck, self.goal = 0.4 * direction(draw(0, math.tau)), draw(-0.6, 0.6, 2)

    def observed(self):
        return [*self.pusher, *self.speed, *self.puck, *self.goal]

    def advance(self, action):
        for _ in range(3):
            self.speed += (4 * action - 3 * self.speed) * self.dt / 3
            self.pusher += self.speed * self.dt / 3
            if (apart := math.dist(self.puck, self.pusher)) < 0.12:
                self.puck = self.pusher + (self.puck - self.pusher) * 0.12 / apart


class Cart(Plant):
    """A cart that is to take its pole to a mark. The angle is sensed in degrees."""

    dt, steps = 0.02, 300
    low, high = (-15,), (15,)

    def start(self, draw):
        self.place, self.speed, self.tilt, self.spin = draw(-0.05, 0.05, 4)
        self.goal = draw(-1, 1)

    def observed(self):
        return [math.degrees(self.tilt), math.degrees(self.spin), self.place, self.speed, self.goal]

    def advance(self, action):
        cos, sin = direction(self.tilt)
        push = (action[0] + 0.08 * self.spin**2 * sin) / 1.2
        falling = (9.8 * sin - cos * push) / (0.4 * (4 / 3 - cos**2 / 6))
        self.place += self.speed * self.dt
        self.speed += (push - falling * cos / 15) * self.dt
        self.tilt += self.spin * self.dt
        self.spin += falling * self.dt
        return abs(self.tilt) > 0.3 or abs(self.place) > 2.4


class Beam(Plant):
    """A ball on a beam that is tilted by torque."""

    dt, steps = 0.02, 300
    low, high = (-4,), (4,)

    def start(self, draw):
        self.place, self.goal = draw(-0.4, 0.4, 2)
        self.speed = self.tilt = self.spin = 0.0

    def observed(self):
        return [self.place, self.speed, self.tilt, self.spin, self.goal]

    def advance(self, action):
        self.spin += (action[0] - 0.5 * self.spin) * self.dt
        self.tilt += self.spin * self.dt
        self.speed += (0.7 * self.place * self.spin**2 - 7 * math.sin(self.tilt)) * self.dt
        self.place += self.speed * self.dt
        return abs(self.place) > 1


class Arm(Plant):
    """Two links of 0.7 m and 0.5 m, driven by torque, in a level plane."""

    dt, steps = 0.02, 150
    low, high = (-20, -8), (20, 8)
    weights = (0, 0)  # each link's moment about its own joint, when it is level

    def start(self, draw):
        self.angles, self.speeds = draw([-1, 0.4], [1, 2]), np.zeros(2)
        self.goal = draw(0.5, 1.1) * direction(draw(-1.5, 1.5))

    def observed(self):
        tip = 0.7 * direction(self.angles[0]) + 0.5 * direction(self.angles.sum())
        return [*self.angles, *self.speeds, *tip, *self.goal]

    def advance(self, action):
        for _ in range(2):
            (cos, sin), (first, second) = 0.175 * direction(self.angles[1]), self.speeds
            inertia = [[1.1 + 2 * cos, 0.2 + cos], [0.2 + cos, 0.2]]
            coriolis = sin * np.array([-2 * first * second - second**2, first**2])
            upper, lower = self.weights * np.cos(self.angles.cumsum())
            torques = action - coriolis - [first, 0.4 * second] - [upper + lower, lower]
            self.speeds += np.linalg.solve(inertia, torques) * self.dt / 2
            self.angles += self.speeds * self.dt / 2


class UprightArm(Arm):
    weights = (9, 2.5)


class Swing(Plant):
    """A pendulum whose motor has a third of the torque to lift it. Its angle wraps at the bottom."""

    dt, steps = 0.04, 250
    low, high = (-1.5,), (1.5,)

    def start(self, draw):
        self.angle, self.speed = draw(-0.3, 0.3), 0.0

    def observed(self):
        return [self.angle % math.tau, self.speed]

    def advance(self, action):
        self.speed += (2 * action[0] - 9 * math.sin(self.angle) - 0.1 * self.speed) * self.dt
        self.angle += self.speed * self.dt


for plant in (Drifter, Crane, Claw, Puck, Cart, Beam, Arm, UprightArm, Swing):
    gymnasium.register(f"{plant.__name__}-v0", plant, max_episode_steps=plant.steps)
