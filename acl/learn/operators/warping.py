"""The dynamic time warping kernel.

One pair's table is a serial chain, since each cell needs its left neighbour. So one series is warped
against LANES others at once, a pair to each lane of a vector. The vector is spelt out for LLVM, which
maps it to whatever SIMD registers the machine has: left to vectorise loops, numba keeps the chain in
memory and runs at half the speed.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending

from acl.learn.arrays import Floats, Integers
from qsl.kernel import kernel

LANES = 16
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


class _Lanes(numba.types.Type):  # type: ignore[misc]
    pass


_lanes = _Lanes("warping lanes")
extending.register_model(_Lanes)(lambda models, kind: extending.models.PrimitiveModel(models, kind, _VECTOR))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [index])


@_intrinsic
def _load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=8)

    return _lanes(array, index), emit


@_intrinsic
def _store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=8)

    return numba.void(array, index, vector), emit


@_intrinsic
def _in_every_lane(_: Any, number: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(number), emit


@_intrinsic
def _least(_: Any, one: Any, other: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values), *values)

    return _lanes(one, other), emit


@_intrinsic
def _plus_squared_gap(_: Any, total: Any, one: Any, other: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        gap = builder.fsub(values[1], values[2])
        return builder.fadd(values[0], builder.fmul(gap, gap, flags=["contract"]), flags=["contract"])

    return _lanes(total, one, other), emit


@kernel()
def warp_block(rows: Floats, offsets: Integers, first: int, costs: Floats) -> None:
    """Fill `costs[other, lane]` with the least cost of warping series `other` onto `first + lane`.

    Series n is `rows[offsets[n]:offsets[n + 1]]`, and lengths ascend. Short lanes are padded: a cell
    depends on none to its right, so a lane's answer is ready in its own last column.
    """
    channels = rows.shape[1]
    used = len(offsets) - 1 - first
    width = offsets[-1] - offsets[-2]
    block = np.zeros((width, channels, LANES))
    for lane in range(used):
        start = offsets[first + lane]
        for column in range(offsets[first + lane + 1] - start):
            for channel in range(channels):
                block[column, channel, lane] = rows[start + column, channel]

    cells = np.zeros((width, LANES))
    for other in range(len(costs)):
        for column in range(width):
            _store(cells, column, _in_every_lane(np.inf))
        for row in range(offsets[other], offsets[other + 1]):
            diagonal = _in_every_lane(0.0 if row == offsets[other] else np.inf)
            cell = _in_every_lane(np.inf)
            for column in range(width):
                above = _load(cells, column)
                cell = _least(_least(above, diagonal), cell)
                for channel in range(channels):
                    theirs = _load(block, column * channels + channel)
                    cell = _plus_squared_gap(cell, _in_every_lane(rows[row, channel]), theirs)
                _store(cells, column, cell)
                diagonal = above
        for lane in range(used):
            costs[other, lane] = cells[offsets[first + lane + 1] - offsets[first + lane] - 1, lane]
