"""A Gymnasium environment for tests: a slider that is to reach a mark, driven by a reversed control."""

import gymnasium
import numpy as np


class Slider(gymnasium.Env):
    """`ends` is "at the mark", "once" (the first time that it is there) or never."""

    dt = 0.1
    steps = 0  # of all sliders
    has_ended = False
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,), float)
    action_space = gymnasium.spaces.Box(-2, 2, (1,), float)

    def __init__(self, ends=None, verdict=False, breaks=None):
        self.ends, self.verdict, self.breaks = ends, verdict, breaks

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.fail_in("reset")
        self.place, self.mark = 0.0, self.np_random.uniform(1, 2)
        return np.array([self.place, self.mark]), {}

    def step(self, action):
        self.fail_in("step")
        Slider.steps += 1
        self.place -= action[0] * self.dt
        ends = abs(self.place - self.mark) < 0.1 and (
            self.ends == "at the mark" or (self.ends == "once" and not Slider.has_ended)
        )
        Slider.has_ended |= ends
        verdict = {"is_success": self.verdict}
        return np.array([self.place, self.mark]), float(self.verdict), ends, False, verdict

    def fail_in(self, method):
        if self.breaks == method:
            raise RuntimeError("the rail is bent")


gymnasium.register("Slider-v0", Slider, max_episode_steps=30)

ROBOT = """
environment = "Slider-v0"
options = {{ {options} }}
sensors = {{ place = "observation[0]", mark = "observation[1]" }}
actions.slide.parameters = {{ speed = 0 }}
"""
