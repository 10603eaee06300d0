"""Making Gymnasium environments, and lending them out, since making one costs as much as an episode."""

import io
import json
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qsl.errors import Error, Place
from qsl.extras import require

_idle: dict[str, list[Any]] = defaultdict(list)


@contextmanager
def borrowed(name: str, options: Mapping[str, Any], place: Place | None = None) -> Iterator[Any]:
    """An environment that nothing else is using. It must be reset before use."""
    idle = _idle[json.dumps([name, options], sort_keys=True, default=str)]
    environment = idle.pop() if idle else make(name, options, place)
    yield environment
    idle.append(environment)


def make(name: str, options: Mapping[str, Any], place: Place | None = None) -> Any:
    require("gymnasium", "gym", "--robot gym")
    import gymnasium

    if name not in gymnasium.registry and find_spec("gymnasium_robotics"):
        with redirect_stderr(io.StringIO()):  # it prints release notes
            import_module("gymnasium_robotics")
    try:
        with warnings.catch_warnings(action="ignore"):
            return gymnasium.make(name, disable_env_checker=True, **options)
    except Exception as error:  # an environment's own code may raise anything
        raise Error(f"cannot make the Gymnasium environment {name}: {error}", place) from None


def arrays(observation: Any, name: str = "") -> dict[str, NDArray[np.float64]]:
    """An observation as flat arrays by name. One that has no parts is called `observation`."""
    if isinstance(observation, tuple):
        observation = {f"{'' if name else 'observation_'}{at}": part for at, part in enumerate(observation)}
    if not isinstance(observation, Mapping):
        return {name or "observation": np.asarray(observation, dtype=float).ravel()}
    found: dict[str, NDArray[np.float64]] = {}
    for key, part in observation.items():
        found |= arrays(part, f"{name}_{key}" if name else str(key))
    return found
