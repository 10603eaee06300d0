"""Goals as users write them, read into a condition on each sensor."""

import itertools
import math
from collections.abc import Iterator, Mapping

import acl
from acl.language.syntax import Code, Part, code
from acl.learn.expressions import all_of, weighted
from acl.learn.operators.conditions import has_reading, symbol
from acl.learn.operators.model import Condition, Operators, Sensor
from acl.learn.operators.relations import Sum, read_sum, with_sum
from qsl.errors import Error
from qsl.traces import Names
from qsl.traces.names import fold

MOST_PARTS = 6
_FORMS = (
    "(= A B), the same with < <= > or >=, (<= LOW A HIGH), (< (abs A) TOLERANCE), "
    "(< (hypot A B...) TOLERANCE), (known SENSOR), or an (and ...) of those, "
    "where A and B are sensors, numbers, or their sums, differences and multiples"
)


class Goal:
    """A condition for each sensor that the goal names, in written order. A tolerance makes `=` a range.

    A sum of sensors counts as a sensor, which `model` has besides those that were learned.
    """

    def __init__(self, text: str, model: Operators, tolerance: Mapping[str, float]) -> None:
        self.model, self._names = model, _names(model)
        self.sums: dict[str, Mapping[str, float]] = {}  # the weights of each, by its name
        self._parts: dict[str, Condition] = {}
        nodes = code(acl.read(text, "--goal"))
        if len(nodes) != 1:
            raise Error(f"a goal is one test: {_FORMS}", nodes[1].place if nodes else None)
        for node in _conjuncts(nodes[0]):
            for part in self._conditions(node):
                self._add(part, node)
        if not self._parts:
            raise Error(f"a goal names from 1 to {MOST_PARTS} sensors, not 0", nodes[0].place)
        exact = [part for part in self._parts.values() if part.is_exact]
        for name, room in tolerance.items():
            sensor = self._names.require(name)
            named = [part for part in exact if sensor in self.sums.get(part.sensor, [part.sensor])]
            if not named:
                raise Error(f"a tolerance for {name} needs (= {name} NUMBER) in the goal")
            for part in named:
                scale = abs(self.sums.get(part.sensor, {}).get(sensor, 1))
                wanted = _around(part.sensor, part.low or 0.0, room * scale)
                if self._parts[part.sensor] is part:
                    self._parts[part.sensor] = wanted
                self._add(wanted, nodes[0])  # of two tolerances for one part, the finer

    @property
    def parts(self) -> list[Condition]:
        return list(self._parts.values())

    def _add(self, part: Condition, node: Code) -> None:
        both = part.intersection(self._parts.get(part.sensor, part))
        if both is None:
            raise Error(f"this contradicts what the goal already asks of {part.sensor}", node.place)
        self._parts[part.sensor] = both
        if len(self._parts) > MOST_PARTS:
            raise Error(f"a goal names from 1 to {MOST_PARTS} sensors, and this is one more", node.place)

    def _conditions(self, node: Code) -> Iterator[Condition]:
        match node.code if isinstance(node, acl.List) else ():
            case (acl.Symbol(key="known"), acl.Symbol() as name):
                yield Condition(self._names.require(name.name, name.place))
            case (
                acl.Symbol(key="<" | "<=" as test),
                acl.List(head="abs" | "hypot") as size,
                acl.Number(room),
            ):
                axes = size.code[1:]
                if not axes or (size.head == "abs" and len(axes) > 1):
                    raise _unplannable(size)
                # The largest box inside the ball, so that no corner of it is too far.
                half = room * (0.999 if test == "<" or len(axes) > 1 else 1) / math.sqrt(len(axes))
                for axis in axes:
                    sensor, zero, scale = self._solved(self._sum(axis), axis)
                    yield _around(sensor.name, zero, half / abs(scale))
            case (acl.Symbol(key="=" | "<" | "<=" | ">" | ">=" as test), *sides) if len(sides) > 1:
                for left, right in itertools.pairwise(map(self._sum, sides)):
                    yield self._compared(test, left.minus(right), node)
            case _:
                raise _unplannable(node)

    def _compared(self, test: str, difference: Sum, node: Code) -> Condition:
        sensor, zero, scale = self._solved(difference, node)
        if test == "=":
            return Condition(sensor.name, zero, zero)
        if (test[0] == "<") == (scale > 0):
            return Condition(sensor.name, high=zero - _inset(test, zero, sensor))
        return Condition(sensor.name, low=zero + _inset(test, zero, sensor))

    def _sum(self, node: Code) -> Sum:
        if (found := read_sum(node, self._names)) is None:
            raise _unplannable(node)
        return found

    def _solved(self, term: Sum, node: Code) -> tuple[Sensor, float, float]:
        """The sensor of which the term is a multiple, its reading where the term is 0, and the multiple."""
        if not term.weights or not all(map(math.isfinite, (term.constant, *term.weights.values()))):
            raise _unplannable(node)
        moved = {ramp.sensor for operator in self.model.operators for ramp in operator.ramps}
        names = sorted(term.weights, key=lambda name: (name not in moved, name))
        scale = term.weights[names[0]]
        weights = {name: term.weights[name] / scale for name in names}
        name = names[0] if len(names) == 1 else self._named(weights)
        return self.model.sensor(name), -term.constant / scale + 0.0, scale

    def _named(self, weights: Mapping[str, float]) -> str:
        for name, earlier in self.sums.items():
            if earlier == weights:
                return name
        first, *rest = weights
        name = symbol(self.model.sensor(first))
        for other in rest:
            name += f"-{'plus' if weights[other] > 0 else 'minus'}-{symbol(self.model.sensor(other))}"
        if any(abs(weight) != 1 for weight in weights.values()):
            name += "-scaled"
        while any(fold(name) == fold(sensor.name) for sensor in self.model.sensors):
            name += "-2"
        self.model, self.sums[name] = with_sum(self.model, name, weights), weights
        return name

    def definitions(self) -> Iterator[acl.List]:
        for name, weights in self.sums.items():
            parts = [(symbol(self.model.sensor(sensor)), weight) for sensor, weight in weights.items()]
            yield acl.form("define", (name,), weighted(parts))

    def spelt_out(self, part: Part) -> Part:
        """With calls to those definitions where it reads a sum as if that were a sensor."""
        match part:
            case str() if part in self.sums:
                return (part,)
            case ("known", str(name)) if name in self.sums:
                return all_of(*(has_reading(self.model.sensor(sensor)) for sensor in self.sums[name]))
            case ("and", *tests):
                return all_of(*map(self.spelt_out, tests))
            case tuple() | list():
                return tuple(map(self.spelt_out, part))
        return part


def _unplannable(node: Code) -> Error:
    return Error(f"cannot plan for this; a goal is {_FORMS}", node.place)


def _around(sensor: str, value: float, room: float) -> Condition:
    if not (math.isfinite(room) and value - room < value + room):
        raise Error(f"the tolerance for {sensor} must be a number above 0, not {room:g}")
    return Condition(sensor, value - room, value + room)


def read_start(start: Mapping[str, float], model: Operators) -> dict[str, float]:
    """By the model's own names, and with NaN for a sentinel."""
    sensors = {name: model.sensor(_names(model).require(name)) for name in start}
    return {
        sensor.name: math.nan if start[name] in sensor.sentinels else start[name]
        for name, sensor in sensors.items()
    }


def _names(model: Operators) -> Names:
    return Names((sensor.name for sensor in model.sensors), owner="the model")


def _conjuncts(goal: Code) -> Iterator[Code]:
    pending = [goal]
    while pending:
        node = pending.pop()
        if isinstance(node, acl.List) and node.head == "and":
            pending += reversed(node.code[1:])
        else:
            yield node


def _inset(test: str, value: float, sensor: Sensor) -> float:
    """How far inside a strict bound the nearest allowed reading lies."""
    return max(sensor.notable / 10, abs(value) * 1e-9, 1e-9) if test in ("<", ">") else 0.0
