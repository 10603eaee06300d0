"""Linear truths about the variables that stand for something else.

They define maxima and switches completely, and roots and quotients in terms of products. Of products,
lengths and the like they say only part, so a conflict with them is a proof, while a solution may be spurious.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import combinations, permutations, product

from qsl.reasoner.forms import Form, Rational, Values, Variable, dependencies
from qsl.reasoner.logic import Proposition, Row, all_of, any_of, at_most, equal, less
from qsl.reasoner.sectors import is_not_zero, is_zero
from qsl.reasoner.terms import HALF, ONE, Terms, Vector, decimal

_ZERO = Form()
_JUST_OVER_PI = Form(constant=decimal(math.nextafter(math.pi, 4)))
_MOST_LENGTHS = 40  # triangles are sought among every pair


def variables_of(rows: Sequence[Row]) -> list[Variable]:
    return list(dependencies(row.form for row in rows))


def definitions(variables: Sequence[Variable], terms: Terms) -> list[Proposition]:
    """All that polynomial arithmetic needs. The further lemmas would only slow it down."""
    found = [lemma for variable in variables for lemma in _about(variable, terms)]
    present = set(variables)
    sizes = [size for size in terms.sizes.values() if not present.isdisjoint(size.variables)]
    return [*found, *(at_most(_ZERO, size) for size in sizes)]


def lemmas(variables: Sequence[Variable], terms: Terms) -> list[Proposition]:
    found = definitions(variables, terms)
    present = set(variables)
    found += [at_most(_ZERO, square) for square in terms.squares if present.issuperset(square.variables)]
    for pair in terms.angles:
        if all(present.issuperset(component.variables) for vector in pair for component in vector):
            found += _about_angle(*pair, terms)
    lengths = [variable for variable in variables if variable.function == "norm"][:_MOST_LENGTHS]
    return [*found, *_triangles(lengths)]


def _about(variable: Variable, terms: Terms) -> Iterator[Proposition]:
    itself, arguments = variable.form, variable.arguments
    match variable.function:
        case "max":
            yield from (at_most(argument, itself) for argument in arguments)
            yield any_of(at_most(itself, argument) for argument in arguments)
        case "if":
            test, value = arguments
            on, off = [less(_ZERO, test), equal(itself, value)], [at_most(test, _ZERO), equal(itself, _ZERO)]
            yield any_of([all_of(on), all_of(off)])
        case "norm":
            yield from (at_most(argument * sign, itself) for argument in arguments for sign in (1, -1))
        case "sqrt":
            yield at_most(_ZERO, itself)
            yield any_of([less(arguments[0], _ZERO), equal(terms.multiply(itself, itself), arguments[0])])
        case "/":
            numerator, divisor = arguments
            yield any_of([equal(divisor, _ZERO), equal(terms.multiply(itself, divisor), numerator)])
        case "sin" | "cos" | "atan2":
            limit = _JUST_OVER_PI if variable.function == "atan2" else ONE
            yield from (at_most(itself, limit), at_most(-limit, itself))


def trigonometric_identities(variables: Sequence[Variable], terms: Terms) -> Iterator[Proposition]:
    """sin² + cos² = 1, for each angle of which both are taken."""
    cosines = {variable.arguments: variable.form for variable in variables if variable.function == "cos"}
    for sine in variables:
        if sine.function == "sin" and sine.arguments in cosines:
            direction = cosines[sine.arguments], sine.form
            yield equal(terms.in_frame(direction, direction)[0], ONE)


def domain(form: Form) -> Proposition:
    """Where a form has a value: the root of a negative number has none, nor has 0 / 0."""
    conditions = []
    for variable in dependencies([form]):
        if variable.function == "sqrt":
            conditions.append(at_most(_ZERO, variable.arguments[0]))
        elif variable.function == "/":
            numerator, divisor = variable.arguments
            conditions.append(is_not_zero((numerator, divisor)))
    return all_of(conditions)


def _about_angle(u: Vector, v: Vector, terms: Terms) -> Iterator[Proposition]:
    """What dot² + cross² = |u|²|v|² implies. Around one triangle these are all sums of the same products."""
    dot, cross = terms.in_frame(u, v)
    uu, vv = (terms.in_frame(each, each)[0] for each in (u, v))
    for vector, square in ((u, uu), (v, vv)):
        yield any_of([is_zero(vector), less(_ZERO, square)])
        yield any_of([is_not_zero(vector), all_of(equal(each, _ZERO) for each in (square, dot, cross))])
    for (first, its_square), (second, other_square) in permutations([(u, uu), (v, vv)]):
        lengths = terms.norm(*first), terms.norm(*second)
        yield any_of([at_most(*lengths), less(other_square, its_square)])
        yield any_of([less(*lengths), at_most(other_square, its_square)])
    diagonals = [dot * a + cross * b for a, b in product((1, -1), repeat=2)]
    yield from (at_most(each * sign, (uu + vv) * HALF) for each in (dot, cross) for sign in (1, -1))
    yield from (at_most(each, (uu + vv) * _root(HALF)[1]) for each in diagonals)
    yield any_of(at_most(square, each) for square in (uu, vv) for each in diagonals)


def _triangles(lengths: Sequence[Variable]) -> Iterator[Proposition]:
    """The triangle inequality, where two vectors' sum or difference is constant or has a length here."""
    by_components = {length.arguments: length.form for length in lengths}
    for first, second in combinations(lengths, 2):
        if len(first.arguments) != len(second.arguments):
            continue
        third = tuple(
            min(a - b, a + b, key=lambda form: len(form.terms)).unsigned()
            for a, b in zip(first.arguments, second.arguments, strict=True)
        )
        if third in by_components:
            least = most = by_components[third]
        elif not any(component.terms for component in third):
            least, most = (Form(constant=end) for end in _root(sum(each.constant**2 for each in third)))
        else:
            continue
        yield at_most(least, first.form + second.form)
        yield from (at_most(a.form, b.form + most) for a, b in ((first, second), (second, first)))


def _root(square: Rational) -> tuple[Fraction, Fraction]:
    """Bounds on a square root, equal where it is rational."""
    unit = square.denominator * 10**12
    scaled = int(square * unit**2)
    floor = math.isqrt(scaled)
    return Fraction(floor, unit), Fraction(floor + (floor**2 < scaled), unit)


def cutting_planes(solution: Mapping[Variable, float], terms: Terms) -> Iterator[Proposition]:
    """Truths that a solution breaks, where it gives a length a false value."""
    values = Values(solution)
    for variable, claimed in solution.items():
        if variable.function != "norm":
            continue
        components = [argument.value(values) for argument in variable.arguments]
        length = math.hypot(*components)
        if math.isclose(claimed, length) or not math.isfinite(length):
            continue
        if claimed > length:
            yield at_most(variable.form, Form.sum(map(terms.absolute, variable.arguments)))
        elif length:
            # A length is at least its vector's component along any direction, here rounded towards zero.
            direction = [Fraction(int(each / length * 0.9999999 * 10**6), 10**6) for each in components]
            along = Form.sum(form * share for form, share in zip(variable.arguments, direction, strict=True))
            yield at_most(along, variable.form)
