"""A Numba number type that holds 16 doubles, so that one pass solves for 16 signal-to-noise ratios.

LLVM does not reliably vectorise a short innermost loop, so the vector is made explicit. Code written with these
functions runs on plain floats too: `load` reads a float from a 1-d array, and a `Lanes` from a row of an (n, 16) array.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from smoothbands.base import Floats
from smoothbands.solvers.compiled import inlined

WIDTH = 16
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_ROUNDER = 1.5 * 2**52 + 1023
_INDEX = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = Lanes()


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def packed(values: Floats) -> Floats:
    """Flatten an array whose last axis has 1 or 16 lanes into the form that `load` reads."""
    lanes, values = values.shape[-1], values.ravel()
    return values.reshape(-1, WIDTH) if lanes == WIDTH else values


@inlined
def allocate(size: int, like: Floats) -> Floats:
    """An uninitialised array of `size` numbers, with as many lanes as the packed array `like`."""
    return np.empty((size, *like.shape[1:]))


def _widen(context: Any, builder: Any, value: Any, kind: Any, target: Any = _LANES) -> Any:
    if kind == _LANES:
        return value
    value = context.cast(builder, value, kind, types.float64)
    if target != _LANES:
        return value
    single = builder.insert_element(_VECTOR(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INDEX, WIDTH)(None))


def _define(operation: Callable[..., Any], emit: Callable[..., Any]) -> None:
    @type_callable(operation)
    def result_type(context: Any) -> Any:
        return lambda left, right: _LANES if _LANES in (left, right) else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *(_widen(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True)))

    for operands in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(operation, *operands)(lower)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, left, right: getattr(builder, instruction)(left, right, flags=("contract",))


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define(getattr(operator, _name), _arithmetic(_instruction))
    _define(getattr(operator, f"i{_name}"), _arithmetic(_instruction))


def _element(array: Any) -> Any:
    return _LANES if array.ndim == 2 else types.float64


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, context.get_value_type(_element(kind)).as_pointer()), [index])


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """`array[index]`, without bounds checks or negative indices."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=8)

    return (_element(array)(array, types.intp), emit) if array.layout == "C" else None


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """`array[index] = value`, without bounds checks or negative indices."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item = _widen(context, builder, arguments[2], value, _element(array))
        builder.store(item, _address(context, builder, array, *arguments[:2]), align=8)

    return (types.none(array, types.intp, value), emit) if array.layout == "C" else None


@intrinsic
def registers(typing: Any, like: Any) -> Any:
    """Room on the stack for a 3 x 3 matrix of numbers like `like`. LLVM keeps it in registers once loops unroll."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_value_type(like), size=9)

    return types.CPointer(like)(like), emit


@intrinsic
def larger(typing: Any, left: Any, right: Any) -> Any:
    """The larger of two numbers in each lane; `right` where `left` is NaN."""
    result = _LANES if _LANES in (left, right) else types.float64

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (_widen(context, builder, *pair, result) for pair in zip(arguments, (left, right), strict=True))
        return builder.select(builder.fcmp_ordered(">", a, b), a, b)

    return result(left, right), emit


@intrinsic
def any_above(typing: Any, value: Any, limit: Any) -> Any:
    """Whether any lane exceeds `limit`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        above = builder.fcmp_ordered(">", arguments[0], _widen(context, builder, arguments[1], limit, value))
        bits = ir.IntType(WIDTH)
        return builder.icmp_unsigned("!=", builder.bitcast(above, bits), bits(0)) if value == _LANES else above

    return types.boolean(value, limit), emit


def _elementwise(name: str) -> Any:
    @intrinsic
    def apply(typing: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind, suffix = arguments[0].type, f"v{WIDTH}f64" if value == _LANES else "f64"
            function = cgutils.get_or_insert_function(
                builder.module, ir.FunctionType(kind, [kind]), f"llvm.{name}.{suffix}"
            )
            return builder.call(function, arguments)

        return value(value), emit

    return apply


log = _elementwise("log")
sqrt = _elementwise("sqrt")


@intrinsic
def _shift_into_exponent(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integers = ir.VectorType(ir.IntType(64), WIDTH)
        return builder.bitcast(builder.shl(builder.bitcast(arguments[0], integers), integers([52] * WIDTH)), _VECTOR)

    return _LANES(_LANES), emit


@inlined
def exp(value: Any) -> Any:
    """For `Lanes` up to 700, to a relative error of 1e-11. The C library would take the lanes one at a time."""
    value = larger(value, -700.0)
    biased = value * (1 / math.log(2)) + _ROUNDER  # The sum's low bits now hold the power of two, with its bias.
    remainder = value - (biased - _ROUNDER) * math.log(2)
    # Even and odd terms apart: two short chains of dependent operations are quicker than one long one.
    square = remainder * remainder
    even = 1.0 + square * (1 / 2 + square * (1 / 24 + square * (1 / 720 + square * (1 / 40320))))
    odd = 1.0 + square * (1 / 6 + square * (1 / 120 + square * (1 / 5040 + square * (1 / 362880))))
    series = even + remainder * odd
    return series * _shift_into_exponent(biased)


# Determinants are kept as products, and moved into a sum of logarithms only when they near overflow.
PRODUCT_LIMIT = 1e150
