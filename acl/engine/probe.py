"""An expression from outside a run, such as one typed at the REPL."""

from collections.abc import Mapping, Sequence

from acl.engine.expressions import MICROSECONDS, Clock, Expression, Fault, Frame, Missing, Slot, Variable
from acl.engine.memory import Memory
from acl.engine.outline import Within
from acl.language.syntax import Value
from acl.robot import Readings
from qsl.errors import Error


class Probe:
    """Each call of `value` is a tick to the memories in it, such as `held-for`."""

    def __init__(
        self,
        expression: Expression,
        names: Sequence[Variable],
        timer: Slot,
        memories: Sequence[Memory],
        variables: Mapping[str, Value],
    ) -> None:
        self._expression, self._names, self._timer = expression, names, timer
        self._memories, self._variables = memories, variables
        self.forget()

    def forget(self) -> None:
        self._frame, self._ticks = Frame({}), 0
        for memory in self._memories:
            memory.forget(self._frame)

    def value(
        self,
        time: float,
        readings: Readings,
        variables: Mapping[str, Value],
        within: Within,
        if_missing: Value | None = None,
    ) -> Value:
        frame = self._frame
        frame.readings, frame.stored = dict(readings), {**self._variables, **variables}
        frame.values[self._timer] = (Clock(round(within.elapsed * MICROSECONDS)), 0)
        for name in self._names:
            if name.name not in within.names:
                raise Error(f"the program that is running has no {name.name}")
            frame.values[name] = within.names[name.name]
        self._ticks += 1
        try:
            for memory in self._memories:
                memory.sample(frame, self._ticks, round(time * MICROSECONDS))
            value: Value = self._expression.value(frame)
        except Fault as fault:
            if if_missing is not None and isinstance(fault, Missing):
                return if_missing
            raise Error(fault.message, fault.place) from None
        return value
