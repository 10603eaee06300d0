"""Linear truths about the variables that stand for something else.

They define maxima and switches completely. Of products, lengths and the like they say only part, so a
conflict with them is a proof, while a solution may be spurious; `refinements` then rules it out.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from itertools import combinations, permutations, product

from qsl.reasoner.forms import Form, Rational, Values, Variable, dependencies
from qsl.reasoner.logic import Proposition, Row, all_of, any_of, at_most, equal, less, unequal
from qsl.reasoner.sectors import is_not_zero, is_zero
from qsl.reasoner.terms import HALF, ONE, Terms, Vector, decimal

_ZERO = Form()
_JUST_OVER_PI = Form(constant=decimal(math.nextafter(math.pi, 4)))
_MOST_BOUNDS = 4
_MOST_LENGTHS = 40  # triangles are sought among every pair


def variables_of(rows: Sequence[Row]) -> list[Variable]:
    return list(dependencies(row.form for row in rows))


def lemmas(variables: Sequence[Variable], terms: Terms) -> list[Proposition]:
    found = [lemma for variable in variables for lemma in _about(variable, terms)]
    present = set(variables)
    found += [at_most(_ZERO, square) for square in terms.squares if present.issuperset(square.variables)]
    found += [at_most(_ZERO, size) for size in terms.sizes.values() if not present.isdisjoint(size.variables)]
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


def refinements(
    solution: Mapping[Variable, float], rows: Sequence[Row], terms: Terms
) -> Iterator[Proposition]:
    """Truths that a solution breaks, where it gives a product or a length a false value."""
    values = Values(solution)
    bounds: dict[Form, dict[Rational, None]] = defaultdict(dict)
    for row in rows:
        if len(row.form.terms) == 1 and row.form.constant:
            variable, sign = row.form.terms[0]
            bounds[variable.form][-row.form.constant * sign] = None
    for variable, claimed in solution.items():
        arguments = [argument.value(values) for argument in variable.arguments]
        if variable.function == "norm" and not math.isclose(claimed, length := math.hypot(*arguments)):
            if claimed > length:
                sizes = [terms.absolute(argument) for argument in variable.arguments]
                yield at_most(variable.form, Form.sum(sizes))
            else:
                # A length is at least its vector's component along any direction.
                shares = [Fraction(int(each / length * 0.9999999 * 10**6), 10**6) for each in arguments]
                along = Form.sum(form * share for form, share in zip(variable.arguments, shares, strict=True))
                yield at_most(along, variable.form)
        elif variable.function == "product" and not math.isclose(claimed, math.prod(arguments)):
            first, rest = variable.arguments[0], reduce(terms.multiply, variable.arguments[1:])
            here = arguments[0], math.prod(arguments[1:])
            yield _tangent(
                variable.form, first, rest, *(Fraction(each).limit_denominator(1000) for each in here)
            )
            # At the factors' own bounds these are the tightest linear limits on a product.
            for corner in product(*([0, *bounds[factor]][:_MOST_BOUNDS] for factor in (first, rest))):
                yield _tangent(variable.form, first, rest, *corner)


def _tangent(xy: Form, x: Form, y: Form, a: Rational, b: Rational) -> Proposition:
    """(x - a)(y - b), which is linear in x, y and their product, has the sign that its factors give it."""
    u, v, uv = x - a, y - b, xy - x * b - y * a + a * b
    signs = [
        any_of([at_most(u * first, _ZERO), at_most(v * second, _ZERO), less(_ZERO, uv * (first * second))])
        for first in (1, -1)
        for second in (1, -1)
    ]
    return all_of([*signs, *(any_of([unequal(factor, _ZERO), equal(uv, _ZERO)]) for factor in (u, v))])
