"""The parameters that a rule's conclusion allows, as a union of polyhedra, and the distance to them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qsl import core
from qsl.core.channels import Column
from qsl.errors import Error
from qsl.reasoner.forms import Form, Values, Variable, dependencies
from qsl.reasoner.logic import Disjunction, Proposition, Row, parts_of, rows_of
from qsl.reasoner.terms import ONE, Terms, is_opaque
from qsl.reasoner.translation import Translator

# normal · point + offset < 0 if strict, else <= 0.
_HalfSpace: TypeAlias = tuple[tuple[float, ...], float, bool]
_Polyhedron: TypeAlias = tuple[_HalfSpace, ...]

MOST_PIECES = 4096
_ROUNDING = 1e-9


class Conclusion:
    """A formula without temporal operators that is linear in `parameters`, the names of some of its signals.

    Distances count one `scale` along each parameter as 1.
    """

    def __init__(self, formula: core.Formula, parameters: Sequence[str], scale: ArrayLike = 1.0) -> None:
        self._place = formula.place
        if opaque := next(filter(is_opaque, core.walk(formula)), None):
            raise Error("a conclusion cannot use this function", opaque.place or self._place)
        self._terms = terms = Terms()
        self._parameters = [_variable(terms(core.Signal(Column(name)))) for name in parameters]
        self._scale = np.broadcast_to(np.asarray(scale, np.float64), len(parameters))
        self._proposition = Translator(terms)(formula)
        self._inputs = {
            name: _variable(form) for name, form in terms.signals.items() if name not in parameters
        }
        rows = rows_of(self._proposition)
        known = {*self._parameters, *self._inputs.values()}
        if any(
            each.function == "free" and each not in known for each in dependencies(row.form for row in rows)
        ):
            raise Error("a conclusion is about one moment, and cannot look at others", self._place)
        self._linear = {row: self._by_parameter(row.form) for row in rows}

    def region(self, values: Mapping[str, float | str]) -> Region:
        """With `values` for the other signals. A condition on a value that is NaN allows nothing."""
        given = Values()
        for name, variable in self._inputs.items():
            if name not in values:
                raise Error(f"this conclusion needs a value for {name}", self._place)
            value = values[name]
            given[variable] = (
                self._terms.texts.get(name, {}).get(value, 0) if isinstance(value, str) else value
            )
        return Region(self._pieces(self._proposition, given, {}), self._scale)

    def _by_parameter(self, form: Form) -> list[Form]:
        """The coefficient of each parameter, and then the rest; none of them reads a parameter."""
        parts: dict[Variable | None, list[Form]] = {each: [] for each in (*self._parameters, None)}
        parts[None].append(Form(constant=form.constant))
        for variable, coefficient in form.terms:
            parameter, factor = self._factored(variable)
            parts[parameter].append(factor * coefficient)
        return [Form.sum(each) for each in parts.values()]

    def _factored(self, variable: Variable) -> tuple[Variable | None, Form]:
        if variable in self._parameters:
            return variable, ONE
        reading = [
            form for form in variable.arguments if not set(self._parameters).isdisjoint(dependencies([form]))
        ]
        if not reading:
            return None, variable.form
        if variable.function == "product" and len(reading) == 1 and _variable(reading[0]) in self._parameters:
            others = [form for form in variable.arguments if form is not reading[0]]
            return _variable(reading[0]), self._terms.apply("product", *others)
        raise Error("a conclusion must be linear in the primed parameters", self._place)

    def _pieces(
        self, part: Proposition, given: Values, done: dict[Proposition, list[_Polyhedron]]
    ) -> list[_Polyhedron]:
        if isinstance(part, Row):
            *normal, offset = (float(form.value(given)) for form in self._linear[part])
            if any(normal) and np.isfinite(sum(normal) + offset):
                return [((tuple(normal), offset, part.strict),)]
            return [()] if offset < 0 or (offset == 0 and not part.strict and not any(normal)) else []
        if part not in done:
            is_union = isinstance(part, Disjunction)
            pieces: list[_Polyhedron] = [] if is_union else [()]
            for each in parts_of(part):
                more = self._pieces(each, given, done)
                if (len(pieces) + len(more) if is_union else len(pieces) * len(more)) > MOST_PIECES:
                    raise Error(f"this conclusion has more than {MOST_PIECES} alternatives", self._place)
                pieces = pieces + more if is_union else [a + b for a, b in product(pieces, more)]
            done[part] = pieces
        return done[part]


class Region:
    def __init__(self, pieces: Sequence[_Polyhedron], scale: NDArray[np.float64]) -> None:
        self._pieces, self._scale = pieces, scale

    def distance(self, points: ArrayLike) -> NDArray[np.float64]:
        """From each row of `points`: 0 inside or on the border, and infinite if nothing is allowed."""
        columns = np.asarray(points, np.float64).T
        squares = np.full(columns.shape[1], np.inf)
        for piece in self._pieces:
            is_box = all(len(normal) - normal.count(0) == 1 for normal, _, _ in piece)
            np.minimum(
                squares, (_to_box if is_box else _to_polyhedron)(piece, columns, self._scale), out=squares
            )
        np.sqrt(squares, out=squares)
        return squares


def _variable(form: Form | float) -> Variable:
    assert isinstance(form, Form)
    return form.terms[0][0]


def _to_box(piece: _Polyhedron, columns: Any, scale: Any) -> Any:
    """Squared distances, as from `_to_polyhedron`."""
    # Of two equal bounds the strict one wins, whether they are upper ones or negated lower ones.
    bounds: dict[int, list[tuple[float, bool]]] = {}
    for normal, offset, strict in piece:
        slope = sum(normal)
        sides = bounds.setdefault(normal.index(slope), [(np.inf, True), (np.inf, True)])
        sides[slope > 0] = min(sides[slope > 0], (-offset / abs(slope), not strict))
    total = 0.0
    for axis, ((negated_low, has_low), (high, has_high)) in bounds.items():
        if -negated_low > high or (-negated_low == high and not (has_low and has_high)):
            return np.inf
        outside = columns[axis] - np.minimum(np.maximum(columns[axis], -negated_low), high)
        outside /= scale[axis]
        total = total + outside * outside
    return total


def _to_polyhedron(piece: _Polyhedron, columns: Any, scale: Any) -> Any:
    """The nearest point lies on some face, so project onto each and keep what lands inside."""
    normals = np.array([normal for normal, _, _ in piece]) * scale
    lengths = np.linalg.norm(normals, axis=1)
    normals /= lengths[:, None]
    offsets = np.array([offset for _, offset, _ in piece]) / lengths
    # Drawing strict sides in a little makes a piece such as x + y < 1 and x + y > 1 come out empty.
    allowance = _ROUNDING * (1 + np.abs(offsets))
    offsets += 4 * allowance * [strict for _, _, strict in piece]
    excess = normals @ (columns / scale[:, None]) + offsets[:, None]
    gram = normals @ normals.T
    best = np.where((excess <= 0).all(axis=0), 0.0, np.inf)
    for count in range(1, min(normals.shape) + 1):
        for face in map(list, combinations(range(len(piece)), count)):
            among = gram[face][:, face]
            if count == 1 or np.linalg.det(among) > 1e-12:
                moves = np.linalg.inv(among) @ excess[face]
                lands_inside = (excess - gram[:, face] @ moves <= allowance[:, None]).all(axis=0)
                np.minimum(best, (moves * excess[face]).sum(axis=0), out=best, where=lands_inside)
    best[(excess <= 5 * allowance[:, None]).all(axis=0) & (best < np.inf)] = 0
    return best
