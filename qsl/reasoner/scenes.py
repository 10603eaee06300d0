"""Formulas about one scene, with each calculus in exact geometry."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction
from functools import cache

from qsl import core
from qsl.calculi import Extent, calculus, directions, intervals
from qsl.core.channels import Column
from qsl.errors import Error
from qsl.reasoner import sectors
from qsl.reasoner.forms import Form, Variable
from qsl.reasoner.logic import FALSE, TRUE, Proposition, Related, all_of, any_of, equal, less, unequal
from qsl.reasoner.terms import Terms, Vector, decimal, is_opaque
from qsl.reasoner.translation import Translator, atoms

_MOST_HEADINGS = 720


class SceneTranslator(Translator):
    """`settled` gives formulas to use in place of others. Unless `exact`, ends keep their tolerance."""

    def __init__(
        self, terms: Terms, root: core.Formula, settled: Mapping[core.Formula, core.Formula], *, exact: bool
    ) -> None:
        super().__init__(terms)
        self._settled, self._exact = settled, exact
        self._headings: dict[Form, int] = {}  # how many values each unknown heading can take
        self._compared: set[Variable] = set()
        self._pinned: dict[Form, set[Form]] = defaultdict(set)  # the constants that a signal is said to equal
        self._survey(root)

    def _survey(self, root: core.Formula) -> None:
        for atom in atoms(root):
            if isinstance(atom, core.Spatial):
                heading = atom.constraint.objects[0].heading
                if atom.constraint.calculus == "starvars" and isinstance(heading, core.Signal):
                    form = self._finite(heading, atom)
                    self._headings[form] = math.lcm(
                        self._headings.get(form, 1), atom.constraint.granularity or 1
                    )
        for atom in atoms(root) if self._headings else ():
            if isinstance(atom, core.Compare):
                for signal in core.signals(atom):
                    self._compared.update(self._finite(signal, atom).variables)
                for a, b in ((atom.left, atom.right), (atom.right, atom.left)):
                    if isinstance(a, core.Signal) and isinstance(b, core.Scalar) and math.isfinite(b.value):
                        self._pinned[self._finite(a, atom)].add(self._finite(b, atom))

    def _translate(self, formula: core.Formula, holds: bool) -> Proposition:
        if isinstance(formula, core.Known):
            return TRUE if holds else FALSE
        return super()._translate(self._settled.get(formula, formula), holds)

    def _spatial(self, atom: core.Spatial, holds: bool) -> Proposition:
        constraint = atom.constraint
        family, shapes = constraint.calculus, constraint.objects
        if not atom.reads or (family in ("allen", "block", "rcc8") and not self._exact):
            return self(atom.definition, holds)
        everything = frozenset(calculus(calculus_name(constraint)).relations)
        sets = [each if holds else everything - each for each in constraint.relations]
        if family == "rcc8":
            return self.boxes(shapes[0], shapes[1], sets[0])
        if family in ("allen", "block"):
            axes = constraint.plane if len(sets) == 2 else range(len(sets))
            each_axis = [
                self._intervals(shapes, axis, chosen) for axis, chosen in zip(axes, sets, strict=True)
            ]
            return all_of(each_axis) if holds else any_of(each_axis)
        return self._direction(atom, sets[0])

    def _direction(self, atom: core.Spatial, relations: frozenset[str]) -> Proposition:
        constraint = atom.constraint
        family, shapes = constraint.calculus, constraint.objects
        x, y = constraint.plane
        points = [
            (self._finite(shape.centre[x], atom), self._finite(shape.centre[y], atom)) for shape in shapes
        ]
        offset = _offset(points[-2], points[-1])
        if family == "tpcc":
            return self._tpcc(relations, _offset(points[0], points[1]), offset)
        layout = directions.zones(family, constraint.granularity)
        if family == "starvars":
            assert shapes[0].heading is not None
            return self._starvars(layout, relations, self._finite(shapes[0].heading, atom), offset)
        # Swapping the axes turns a clockwise bearing from +y into an ordinary angle.
        spell = cache(lambda chosen: sectors.direction(layout, chosen, (offset[1], offset[0])))
        return Related(calculus_name(constraint), (points[0], points[1]), relations, spell)

    def boxes(self, first: core.Shape, second: core.Shape, relations: frozenset[str]) -> Related:
        axes = [(self._extent(first, axis), self._extent(second, axis)) for axis in range(len(first.low))]
        spell = cache(lambda chosen: self(intervals.rcc8(chosen, axes, 0)))
        return Related("rcc8", (self.box(first), self.box(second)), relations, spell)

    def box(self, shape: core.Shape) -> tuple[Form | float, ...]:
        return tuple(map(self.terms, (*shape.low, *shape.high)))

    def _intervals(self, shapes: tuple[core.Shape, ...], axis: int, relations: frozenset[str]) -> Proposition:
        if len(relations) in (0, len(intervals.ALLEN)):
            return TRUE if relations else FALSE
        first, second = ((self.terms(shape.low[axis]), self.terms(shape.high[axis])) for shape in shapes)

        @cache
        def spell(chosen: frozenset[str]) -> Proposition:
            return self(
                intervals.allen(chosen, self._extent(shapes[0], axis), self._extent(shapes[1], axis), 0)
            )

        return Related("allen", (first, second), relations, spell)

    def _extent(self, shape: core.Shape, axis: int) -> Extent:
        def rounded(end: core.Term) -> core.Term:
            form = self.terms(end)
            return core.Scalar(float(form.constant)) if isinstance(form, Form) and not form.terms else end

        return Extent.between(rounded(shape.low[axis]), rounded(shape.high[axis]))

    def _finite(self, term: core.Term, atom: core.Formula) -> Form:
        form = self.terms(term)
        if not isinstance(form, Form):
            raise Error("a direction needs finite coordinates", atom.place)
        return form

    def _starvars(
        self, layout: directions.Zones, chosen: frozenset[str], heading: Form, offset: Vector
    ) -> Proposition:
        def facing(angle: Form) -> Proposition:
            self.budget.spend()
            return sectors.direction(layout, chosen, offset, sectors.turns(float(angle.constant)))

        if not heading.terms:
            return facing(heading)
        steps = self._headings.get(heading, math.inf)
        if steps <= _MOST_HEADINGS and self._compared.isdisjoint(heading.variables):
            angles = [_radians(Fraction(step, int(steps))) for step in range(int(steps))]
            return any_of([all_of([equal(heading, angle), facing(angle)]) for angle in angles])
        # The formula says something of this heading, so it may be any angle. That is not linear, but
        # two things are: the constraint at a given heading, and what it allows over one sector of headings.
        seen = self.terms.in_frame(
            (self.terms.apply("cos", heading), self.terms.apply("sin", heading)), offset
        )
        any_angle = all_of([sectors.is_not_zero(offset), sectors.points_into(layout, chosen, seen)])
        if "same" in chosen:
            any_angle = any_of([sectors.is_zero(offset), any_angle])
        pinned = sorted(self._pinned[heading], key=lambda angle: angle.constant)
        parts = [any_of([*(equal(heading, angle) for angle in pinned), any_angle])]
        parts += [any_of([unequal(heading, angle), facing(angle)]) for angle in pinned]
        names, count = list(layout), len(layout)
        swept = chosen | {name for index, name in enumerate(names) if names[index - 1] in chosen}
        for step in range(-count, count):
            self.budget.spend()
            start, stop = Fraction(step, count), Fraction(step + 1, count)
            elsewhere = [less(heading, _radians(start)), less(_radians(stop), heading)]
            parts.append(any_of([*elsewhere, sectors.direction(layout, swept, offset, start)]))
        return all_of(parts)

    def _tpcc(self, chosen: frozenset[str], base: Vector, offset: Vector) -> Proposition:
        layout, seen = directions.TPCC_ZONES, self.terms.in_frame(base, offset)
        self.terms.angles[base, offset] = None
        lengths = self.terms.norm(*offset), self.terms.norm(*base)
        placed = [
            all_of(
                [
                    self.compare(lengths[0], "<" if reach == "c" else ">=", lengths[1]),
                    sectors.points_into(layout, {name[1:] for name in chosen if name[0] == reach}, seen),
                ]
            )
            for reach in "cd"
        ]
        no_base, has_base = sectors.is_zero(base), sectors.is_not_zero(base)
        no_offset, has_offset = sectors.is_zero(offset), sectors.is_not_zero(offset)
        special = {"tri": [no_base, no_offset], "dou": [no_base, has_offset], "sam": [has_base, no_offset]}
        cases = [all_of(parts) for name, parts in special.items() if name in chosen]
        return any_of([*cases, all_of([has_base, has_offset, any_of(placed)])])


def beyond_scenes(bound: core.Bound) -> Error | None:
    """What keeps a formula from being about one scene, if anything does."""
    for node in core.walk(bound.root):
        place = node.place or bound.root.place
        if isinstance(node, core.Temporal | core.History):
            return Error("reasoning is about one scene, and this looks at other times", place)
        if isinstance(node, core.Signal) and not isinstance(node.channel, Column):
            return Error(f"reasoning is about plain signals, and {node.channel} needs a log", place)
    texts = {
        str(core.signals(node)[0].channel) for node in core.walk(bound.root) if isinstance(node, core.TextIs)
    }
    for node in core.walk(bound.root):
        place = node.place or bound.root.place
        if is_opaque(node):
            return Error("reasoning does not cover this function; it can be checked on a log", place)
        sides = [side for side in node.children if isinstance(side, core.Signal)]
        if isinstance(node, core.Compare) and any(str(side.channel) in texts for side in sides):
            return Error("in reasoning, a text is compared only with a string", place)
    return None


def calculus_name(constraint: core.Constraint) -> str:
    return f"{constraint.calculus}{constraint.granularity or ''}"


def _offset(origin: Vector, target: Vector) -> Vector:
    return target[0] - origin[0], target[1] - origin[1]


def _radians(turns: Fraction) -> Form:
    return Form(constant=decimal(turns * math.tau))
