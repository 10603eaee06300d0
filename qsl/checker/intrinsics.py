"""Machine instructions that numba has no name for."""

from collections.abc import Callable
from functools import reduce
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_WORD, _INT, _DOUBLE = ir.IntType(64), ir.IntType(32), ir.DoubleType()
_FLOATS, _WORDS = ir.VectorType(_DOUBLE, 4), ir.VectorType(_WORD, 4)


def _instruction(name: str, signature: Any, emit: Callable[..., Any]) -> Callable[..., Any]:
    """`emit(builder, *arguments)` as a function that kernels can call."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return emit(builder, *arguments)

    typed = (signature, generate)
    # numba reads the number of arguments from the typing function's own signature.
    typings: list[Callable[..., Any]] = [lambda _, a: typed, lambda _, a, b: typed, lambda _, a, b, c: typed]
    typing = typings[len(signature.args) - 1]
    typing.__name__ = name
    return cast(Callable[..., Any], intrinsic(typing))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _pointer(name: str, item: Any, machine_item: Any) -> Callable[..., Any]:
    def emit(builder: Any, address: Any) -> Any:
        return builder.inttoptr(address, machine_item.as_pointer())

    return _instruction(name, types.CPointer(item)(types.int64), emit)


def _comparison(name: str, predicate: str, arity: int = 2) -> Callable[..., Any]:
    """Compares a with b, or a - b with c, for the 64 floats at each address.

    Gives a word with the first result in its highest bit, and a word that is not 0 if there was a NaN.
    Each of four lanes gathers every fourth bit, which is cheaper than packing sixteen masks.
    """

    def emit(builder: Any, *addresses: Any) -> Any:
        pointers = [builder.inttoptr(address, _FLOATS.as_pointer()) for address in addresses]
        compare = builder.fcmp_unordered if predicate == "uno" else builder.fcmp_ordered
        bits = gaps = _WORDS([0] * 4)
        for group in range(16):
            *terms, right = (builder.load(builder.gep(at, [_INT(group)]), align=8) for at in pointers)
            left = reduce(builder.fsub, terms)
            holds = builder.sext(compare(predicate, left, right), _WORDS)
            bits = builder.sub(builder.shl(bits, _WORDS([4] * 4)), holds)
            gaps = builder.add(gaps, builder.sext(builder.fcmp_unordered("uno", left, right), _WORDS))
        words = (builder.shl(bits, _WORDS([3, 2, 1, 0])), gaps)
        folded = [_call(builder, "llvm.vector.reduce.or.v4i64", _WORD, lanes) for lanes in words]
        return cgutils.pack_array(builder, folded)

    return _instruction(name, types.UniTuple(types.uint64, 2)(*[types.int64] * arity), emit)


def _prefetch(builder: Any, address: Any) -> Any:
    pointer = builder.inttoptr(address, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _INT(0), _INT(3), _INT(1))
    return address


floats_at = _pointer("floats_at", types.float64, _DOUBLE)
codes_at = _pointer("codes_at", types.int32, _INT)
words_at = _pointer("words_at", types.uint64, _WORD)
less = _comparison("less", "<")
at_most = _comparison("at_most", "<=")
equal = _comparison("equal", "==")
either_nan = _comparison("either_nan", "uno")
difference_less = _comparison("difference_less", "<", 3)
difference_at_most = _comparison("difference_at_most", "<=", 3)
difference_nan = _comparison("difference_nan", "uno", 3)
# Never faults, so it may look past the end of an array.
prefetch = _instruction("prefetch", types.int64(types.int64), _prefetch)
fma = _instruction(
    "fma",
    types.float64(types.float64, types.float64, types.float64),
    lambda builder, *factors: _call(builder, "llvm.fma.f64", _DOUBLE, *factors),
)
reversed_bits = _instruction(
    "reversed_bits", types.uint64(types.uint64), lambda builder, word: builder.bitreverse(word)
)
leading_zeros = _instruction(
    "leading_zeros", types.int64(types.uint64), lambda builder, word: builder.ctlz(word, ir.IntType(1)(0))
)
