"""A forward model as it is stored: a tree and a process for each effect, and what a planner needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import acl
import qsl
from acl.learn.arrays import Floats
from acl.learn.forward.tree import Leaf, Node, Split, walk
from acl.learn.gaussian_process import Kernel
from qsl.task import Task

MOST_ROWS = 600  # that a process remembers; time grows with the cube of this


@dataclass(frozen=True)
class Range:
    """A quantity, with the least and the greatest value that was learned from."""

    name: str
    low: float
    high: float

    @property
    def span(self) -> float:
        return self.high - self.low or 1.0


def shares(inputs: Sequence[Range], actions: Floats) -> Floats:
    """How far along each input's range the actions are."""
    along: Floats = (actions - [each.low for each in inputs]) / [each.span for each in inputs]
    return along


@dataclass(frozen=True)
class Process:
    """A Gaussian process, of the effect itself or of what its tree gets wrong."""

    kernel: Kernel
    seen: tuple[float, ...]  # the effect of each action that the model remembers
    corrects_tree: bool
    mae: float
    rmse: float

    def __post_init__(self) -> None:
        kernel = self.kernel
        if not all(
            1e-4 < value < 1e3 for value in (*kernel.lengths, kernel.signal, kernel.slope, kernel.noise)
        ):
            raise ValueError("no tuning gives these settings")


@dataclass(frozen=True)
class Effect(Range):
    tree: Leaf | Split
    mae: float = 0.0  # of the tree alone; cross-validated, as are all these errors
    rmse: float = 0.0
    process: Process | None = None

    @property
    def errors(self) -> tuple[float, float]:
        """The mean absolute and root mean square errors of what plans use."""
        used = self.process or self
        return used.mae, used.rmse


@dataclass(frozen=True)
class Performer:
    """The ACL program that performs the action."""

    file: str  # relative to the file that this is stored in
    program: str
    parameters: tuple[str, ...]  # the task's names for them, in the program's order
    digest: str  # of its sources


@dataclass(frozen=True)
class ForwardModel:
    KIND: ClassVar[str] = "forward-model"
    VERSION: ClassVar[int] = 2

    inputs: tuple[Range, ...]
    effects: tuple[Effect, ...]
    rows: int
    filter: str | None = None
    # The chance that an action gives a trial such as the effects were learned from; None if all did.
    chance: Leaf | Split | None = None
    performer: Performer | None = None
    task_sources: dict[str, str] = field(default_factory=dict)
    tried: tuple[tuple[float, ...], ...] = ()  # the actions that the processes learned from

    def __post_init__(self) -> None:
        names = sorted(each.name for each in self.inputs)
        trees = [*(effect.tree for effect in self.effects), *([self.chance] if self.chance else [])]
        if not (
            self.inputs
            and self.effects
            and all(each.low <= each.high for each in (*self.inputs, *self.effects))
            and all(_fits(node, len(names)) for tree in trees for node in walk(tree))
            and len(self.tried) <= MOST_ROWS
            and all(len(action) == len(names) for action in self.tried)
            and all(self._suits(effect.process) for effect in self.effects)
            and (self.performer is None or sorted(self.performer.parameters) == names)
        ):
            raise acl.Error("the forward model is damaged: its parts do not fit its inputs; fit it again")

    def _suits(self, process: Process | None) -> bool:
        if process is None:
            return not self.tried
        return 0 < len(process.seen) == len(self.tried) and len(process.kernel.lengths) == len(self.inputs)

    def task(self) -> Task | None:
        if not self.task_sources:
            return None
        return qsl.load(next(iter(self.task_sources)), acl.reader(self.task_sources)).task


def _fits(node: Node, inputs: int) -> bool:
    return 0 <= node.input < inputs if isinstance(node, Split) else len(node.coefficients) == inputs
