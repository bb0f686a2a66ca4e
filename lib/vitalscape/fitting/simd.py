"""A vector type for numba, so that a kernel reads as scalar code and runs on a block of rows at once.

A value spans `DEPTH` vector registers, which keeps that many independent operations in flight. LLVM maps
it onto whatever the processor has (AVX-512, AVX2, SSE, NEON). Arrays are flat and contiguous, and are
indexed in whole values, without bounds checks. The same source serves float32 and float64.
"""

import math
import operator
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import get_or_insert_function
from numba.core.registry import cpu_target
from numba.extending import models, overload, register_model
from numpy.polynomial import Chebyshev, Polynomial

from vitalscape.fitting.compiling import compiled

REGISTER_BYTES = 64 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 32
DEPTH = 4
BLOCK_BYTES = DEPTH * REGISTER_BYTES
intrinsic: Any = extending.intrinsic  # callers omit its first argument, which type checkers cannot know
_FUSE = ("contract",)  # also stops numba from adding `reassoc`, which would undo the rounding in `exp2`


class Vector(types.Type):
    def __init__(self, dtype: Any, registers: int) -> None:
        self.dtype = dtype
        self.count = registers * REGISTER_BYTES * 8 // dtype.bitwidth
        self.llvm = ir.VectorType(ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType(), self.count)
        super().__init__(f"Vector({dtype}, {self.count})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


@compiled
def empty(size: int, like: np.ndarray) -> np.ndarray:
    """A flat array that starts on a cache line, as a load that straddles two costs double."""
    spare = np.empty(size + 16, like.dtype)
    skip = -np.int64(spare.ctypes.data) % 64 // like.itemsize
    return spare[skip : skip + size]


@compiled
def zeros(size: int, like: np.ndarray) -> np.ndarray:
    array = empty(size, like)
    array[:] = 0.0
    return array


def _pick(builder: Any, value: Any, lanes: Any, following: Any = None) -> Any:
    order = ir.VectorType(ir.IntType(32), len(lanes))(list(lanes))
    return builder.shuffle_vector(value, following or value, order)


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if kind == vector:
        return value
    scalar = context.cast(builder, value, kind, vector.dtype)
    return _pick(
        builder, builder.insert_element(vector.llvm(None), scalar, ir.IntType(32)(0)), [0] * vector.count
    )


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    first = builder.gep(data, [builder.mul(arguments[1], arguments[1].type(vector.count))])
    return builder.bitcast(first, vector.llvm.as_pointer())


def _loader(registers: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        vector = Vector(array.dtype, registers)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = _address(context, builder, signature, arguments, vector)
            return builder.load(address, align=1, typ=vector.llvm)

        return vector(array, types.intp), emit

    return load


load, load_register = _loader(DEPTH), _loader(1)


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, vector), align=1)

    return types.void(array, types.intp, vector), emit


@intrinsic
def fold(_: Any, register: Any, left: Any, right: Any) -> Any:
    """Add the products of two full values into one register of partial sums."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, products = arguments[0], builder.fmul(*arguments[1:], flags=_FUSE)
        for first in range(0, left.count, register.count):
            sums = builder.fadd(
                sums, _pick(builder, products, range(first, first + register.count)), flags=_FUSE
            )
        return sums

    return register(register, left, right), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, as a float64."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, half = arguments[0], vector.count
        while half := half // 2:
            sums = builder.fadd(
                _pick(builder, sums, range(half)), _pick(builder, sums, range(half, 2 * half))
            )
        return context.cast(
            builder, builder.extract_element(sums, ir.IntType(32)(0)), vector.dtype, types.float64
        )

    return types.float64(vector), emit


@intrinsic
def add_totals(_: Any, array: Any, index: Any, registers: Any) -> Any:
    """Add the `total` of each of eight registers to eight neighbours in a float64 array, all at once."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        parts, lanes = [builder.extract_value(arguments[2], i) for i in range(8)], registers[0].count
        while lanes > 1:  # add neighbouring lanes, and join two parts into one while there are several
            joined = [_pick(builder, a, range(2 * a.type.count), b) for a, b in pairwise(parts)][::2] or parts
            halves = [[_pick(builder, a, range(at, a.type.count, 2)) for at in (0, 1)] for a in joined]
            parts, lanes = [builder.fadd(*each) for each in halves], lanes // 2
        if len(parts) == 2:
            parts = [_pick(builder, parts[0], range(8), parts[1])]
        eight = ir.VectorType(ir.DoubleType(), 8)
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), eight.as_pointer())
        sums = builder.fadd(builder.load(address, align=1, typ=eight), builder.fpext(parts[0], eight))
        builder.store(sums, address, align=1)

    return types.void(array, types.intp, registers), emit


def _lanewise(operation: Callable[..., Any]) -> Any:
    """An intrinsic of two operands, either of which may be a scalar."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, Vector) else right

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            operands = zip(arguments, signature.args, strict=True)
            return operation(builder, *(_spread(context, builder, *each, vector) for each in operands))

        return vector(left, right), emit

    return apply


def _define(symbols: list[Any], instruction: str) -> None:
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSE))
    for symbol in symbols:
        overload(symbol)(
            lambda a, b: (lambda a, b: apply(a, b)) if Vector in (type(a), type(b)) else None,
        )


_define([operator.add, operator.iadd], "fadd")
_define([operator.sub], "fsub")
_define([operator.mul], "fmul")
_define([operator.truediv], "fdiv")
# A NaN in the first operand passes through these.
at_least = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))
at_most = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))
fill = _lanewise(lambda builder, like, value: value)


def _economised(series: list[float], domain: list[float], degrees: dict[int, int]) -> dict[int, Any]:
    """For each precision, the coefficients of a Taylor series cut down in the Chebyshev basis."""
    full = Polynomial(series).convert(kind=Chebyshev, domain=domain)
    return {bits: full.cutdeg(degree).convert(kind=Polynomial).coef for bits, degree in degrees.items()}


_BERNOULLI = [1, 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6]  # the even ones
_COTH = _economised(  # f coth(f log(2) / 2), in powers of f^2
    [2 * b * math.log(2) ** (2 * n - 1) / math.factorial(2 * n) for n, b in enumerate(_BERNOULLI)],
    [0, 1 / 4],
    {32: 1, 64: 4},
)
_ATANH = _economised([1 / (2 * n + 1) for n in range(20)], [0, 1 / 9], {32: 4, 64: 10})


def _horner(builder: Any, x: Any, coefficients: Any) -> Any:
    value = x.type([float(coefficients[-1])] * x.type.count)
    for coefficient in coefficients[-2::-1]:
        constant = x.type([float(coefficient)] * x.type.count)
        value = builder.fadd(builder.fmul(value, x, flags=_FUSE), constant, flags=_FUSE)
    return value


@intrinsic
def exp2(_: Any, vector: Any) -> Any:
    """A numerator and denominator of 2**x, for |x| < 120: good to 1e-6 in float32 and 1e-15 in float64.

    Callers divide anyway, and for a fraction f, 2**f = (c + f) / (c - f) with c a very short series.
    """
    bits = vector.dtype.bitwidth
    mantissa = int(np.finfo(vector.dtype.name).nmant)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # Adding 1.5 * 2**mantissa rounds x to an integer and leaves that integer in the lowest bits.
        shifter = vector.llvm([1.5 * 2.0**mantissa] * vector.count)
        shifted = builder.fadd(arguments[0], shifter, flags=_FUSE)
        whole = builder.fsub(shifted, shifter, flags=_FUSE)
        fraction = builder.fsub(arguments[0], whole, flags=_FUSE)
        series = _horner(builder, builder.fmul(fraction, fraction, flags=_FUSE), _COTH[bits])
        above, below = (step(series, fraction, flags=_FUSE) for step in (builder.fadd, builder.fsub))
        integers = ir.VectorType(ir.IntType(bits), vector.count)
        exponent = builder.shl(builder.bitcast(shifted, integers), integers([mantissa] * vector.count))
        above = builder.bitcast(builder.add(builder.bitcast(above, integers), exponent), vector.llvm)
        return context.make_tuple(builder, signature.return_type, [above, below])

    return types.UniTuple(vector, 2)(vector), emit


@intrinsic
def atanh(_: Any, vector: Any) -> Any:
    """The inverse of tanh for |x| <= 1/3."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        square = builder.fmul(arguments[0], arguments[0])
        return builder.fmul(arguments[0], _horner(builder, square, _ATANH[vector.dtype.bitwidth]))

    return vector(vector), emit


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = f"llvm.sqrt.v{vector.count}f{vector.dtype.bitwidth}"
        function = get_or_insert_function(builder.module, ir.FunctionType(vector.llvm, [vector.llvm]), name)
        return builder.call(function, arguments)

    return vector(vector), emit
