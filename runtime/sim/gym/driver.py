"""`--robot gym:ENV` and `--robot gym:ROBOT.toml`: a tick is a step, and each `open` begins an episode."""

import math
from collections.abc import Mapping
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from acl import Commands
from runtime.drivers.driver import Driver, DriverError, Observation, Options
from runtime.sim.gym.description import describe
from runtime.sim.gym.environments import arrays, borrowed, make


class GymRobot(Driver):
    """The reward and the environment's own verdicts are true state, which no program or learner sees."""

    simulated = True
    ran_out = "the environment ended the episode"

    def __init__(self, argument: str, options: Options) -> None:
        description = self._description = describe(argument)
        self.robot, self.period = description.robot, description.period
        self.longest_episode = description.steps * self.period if description.steps else math.inf
        self.environment_code = description.code  # episodes that were kept from other code are stale
        self._options = options
        self._stack = ExitStack()
        self._environment: Any = None
        self._latest: Observation | None = None
        self._steps = 0
        self._is_over = False

    def open(self) -> None:
        self.close()
        name, options = self._description.environment, self._description.options
        shown = {**options, "render_mode": "human"}
        self._environment = self._stack.enter_context(
            closing(make(name, shown)) if self._options.gui else borrowed(name, options)
        )
        space = self._environment.action_space
        self._rest = np.clip(np.zeros(space.shape), space.low, space.high).ravel()
        self._steps, self._is_over = 0, False
        observation, info = self._call("reset", seed=self._options.seed)
        self._latest = self._observation(observation, 0.0, False, info)

    def read(self, now: float) -> Observation | None:
        self._require_open()
        return self._latest

    def write(self, commands: Commands) -> None:
        self._require_open()
        if self._is_over:
            self._latest = None
            return
        action = self._rest.copy()
        for command in commands.values():
            action[self._description.arguments[command.action]] = command.arguments
        self._rest[self._description.held] = action[self._description.held]
        space = self._environment.action_space
        observation, reward, terminated, truncated, info = self._call(
            "step", action.astype(space.dtype).reshape(space.shape)
        )
        self._steps += 1
        self._is_over = bool(terminated or truncated)
        self._latest = self._observation(observation, reward, terminated, info)

    def close(self) -> None:
        self._environment = None
        self._stack.close()

    def _call(self, method: str, *arguments: Any, **named: Any) -> Any:
        try:
            return getattr(self._environment, method)(*arguments, **named)
        except Exception as error:  # an environment's own code may raise anything
            raise DriverError(f"{self._description.environment} failed in {method}: {error}") from error

    def _require_open(self) -> None:
        if self._environment is None:
            raise DriverError("the simulator is not open")

    def _observation(
        self, observation: Any, reward: float, terminated: bool, info: Mapping[str, Any]
    ) -> Observation:
        values = {name: array.tolist() for name, array in arrays(observation).items()}
        readings = {name: values[array][at] for name, (array, at) in self._description.sensors.items()}
        truth = {
            "environment.success": float(info.get("is_success", info.get("success", math.nan))),
            "environment.reward": float(reward),
            "environment.terminated": float(terminated),
        }
        return Observation(self._steps * self.period, readings, truth=truth)
