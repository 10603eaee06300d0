"""What the reasoner needs of formulas and of the checker, which sit above it and are handed in."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qsl import core
from qsl.calculi import Body
from qsl.language import Scope
from qsl.traces import Trace

Witness: TypeAlias = dict[str, float | str]


class Checked(Protocol):
    @property
    def holds(self) -> bool | None: ...

    @property
    def truth(self) -> NDArray[np.bool_]: ...


Check: TypeAlias = Callable[[core.Bound, Trace], Checked]


class Spec(Protocol):
    @property
    def scope(self) -> Scope: ...

    def formula(self, text: str) -> "Formula": ...


class Formula(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def spec(self) -> Spec: ...

    def bind_scene(self) -> core.Bound: ...

    def scene(
        self, also: Iterable[str] = ()
    ) -> Callable[[float | None], tuple[core.Bound, Mapping[str, Body]]]: ...

    def check(self, log: Any) -> Checked: ...
