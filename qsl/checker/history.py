"""Kernels for the terms that look back in time. Each is one pass, however long its span.

A span in steps is a span on a clock that ticks once a row, which an empty `times` stands for.
"""

import math

import numpy as np
from numpy.typing import NDArray

from qsl.checker.bits import Plane
from qsl.checker.native import kernel
from qsl.checker.timeline import Times

Values = NDArray[np.float64]
Sampled = NDArray[np.bool_]


@kernel(forceinline=True)
def _clock(times: Times, row: int) -> int:
    return times[row] if len(times) else row


@kernel(forceinline=True)
def _bit(plane: Plane, row: int) -> int:
    return 1 if plane[row >> 6] >> np.uint64(63 - (row & 63)) & np.uint64(1) else 0


@kernel()
def count(sure: Plane, maybe: Plane, times: Times, span: int, out: Values) -> None:
    oldest = held = possible = 0
    for row in range(len(out)):
        held, possible = held + _bit(sure, row), possible + _bit(maybe, row)
        while _clock(times, row) - _clock(times, oldest) > span:
            held, possible = held - _bit(sure, oldest), possible - _bit(maybe, oldest)
            oldest += 1
        out[row] = held if held == possible else math.nan


@kernel()
def ago(values: Values, slopes: Values, times: Times, span: int, out: Values) -> None:
    recent = 0  # the first row that is not old enough
    for row in range(len(out)):
        while recent <= row and _clock(times, row) - _clock(times, recent) >= span:
            recent += 1
        out[row] = values[recent - 1] if recent else math.nan
        if recent and len(slopes):
            out[row] += slopes[recent - 1] * (times[row] - span - times[recent - 1])


@kernel()
def at_last(sure: Plane, maybe: Plane, values: Values, out: Values) -> None:
    latest = math.nan
    for row in range(len(out)):
        if _bit(maybe, row):
            latest = values[row] if _bit(sure, row) else math.nan
        out[row] = latest


@kernel()
def rate(values: Values, sampled: Sampled, times: Times, span: int, in_steps: bool, out: Values) -> None:
    slope = math.nan
    older, recent = -1, 0  # the latest sample that is old enough, and the first row not yet tried as one
    waiting = 0  # the samples from `recent` on
    for row in range(len(out)):
        if sampled[row]:
            waiting += 1
            while recent <= row and (waiting > span if in_steps else times[row] - times[recent] >= span):
                if sampled[recent]:
                    older, waiting = recent, waiting - 1
                recent += 1
            slope = math.nan
            if older >= 0 and times[row] > times[older]:
                slope = (values[row] - values[older]) / ((times[row] - times[older]) / 1e6)
        out[row] = math.nan if np.isnan(values[row]) else slope


@kernel()
def age(sampled: Sampled, times: Times, latest: int, out: Values) -> None:
    for row in range(len(out)):
        out[row] = (times[row] - latest) / 1e6
        if sampled[row]:
            latest = times[row]


@kernel()
def frequency(sampled: Sampled, times: Times, span: int, out: Values) -> None:
    oldest = recent = 0
    for row in range(len(out)):
        recent += sampled[row]
        while times[row] - times[oldest] >= span:
            recent -= sampled[oldest]
            oldest += 1
        out[row] = recent / (span / 1e6) if oldest else math.nan


@kernel()
def unwrap(angles: Values, may_jump: Sampled, out: Values) -> None:
    """Whole turns are counted, so rounding does not build up."""
    latest, turns = math.nan, 0.0
    for row in range(len(out)):
        angle, out[row] = angles[row], math.nan
        if abs(angle) < math.inf:
            if may_jump[row] and abs(latest - angle) > math.pi:
                turns += np.rint((latest - angle) / (2 * math.pi))
            latest, out[row] = angle, angle + turns * (2 * math.pi)
