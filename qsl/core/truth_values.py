"""A number that stands where a formula must is a truth value, and so is 0 or 1."""

from dataclasses import dataclass

from qsl.core.formulas import Compare
from qsl.errors import Error, Place


@dataclass(frozen=True, eq=False)
class IsTrue(Compare):
    """`left != 0`, written as `left` alone. A row on which `left` is any number but 0 or 1 is an error."""


def no_truth_value(place: Place | None, value: float, where: str = "") -> Error:
    """`where` says, for a number that varies, on which row it had this value."""
    text = " ".join(place.text.split()) if place else "this"
    number = f"{value:.15g}"
    subject = number if text == number else f"{text} is {number}{where and ' '}{where}, which"
    compared = text if where else "x"
    return Error(
        f"{subject} is no truth value (0 or 1); write a comparison, such as {compared} != 0. "
        "& and | join formulas: to test a bit, use bit(x, N)",
        place,
    )
