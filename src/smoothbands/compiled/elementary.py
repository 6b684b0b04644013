"""Logarithms, roots and exponentials of `Lanes`, in compiled code."""

import math
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload

from smoothbands.compiled.jit import inlined
from smoothbands.compiled.lanes import LANES, VECTOR, WIDTH, larger

_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_ROUNDER = 1.5 * 2**52 + 1023


def _elementwise(name: str) -> Any:
    @intrinsic
    def apply(typing: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind, suffix = arguments[0].type, f"v{WIDTH}f64" if value == LANES else "f64"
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
        return builder.bitcast(builder.shl(builder.bitcast(arguments[0], _BITS), _BITS([52] * WIDTH)), VECTOR)

    return LANES(LANES), emit


@intrinsic
def _exponent(typing: Any, value: Any) -> Any:
    """The power of two at or below a positive number, plus `_ROUNDER`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        biased = builder.lshr(builder.bitcast(arguments[0], _BITS), _BITS([52] * WIDTH))
        return builder.bitcast(builder.or_(biased, builder.bitcast(VECTOR([_ROUNDER - 1023] * WIDTH), _BITS)), VECTOR)

    return LANES(LANES), emit


def exp(value: Any) -> Any:
    return math.exp(value)


@overload(exp, jit_options={"forceinline": True, "fastmath": {"contract"}, "error_model": "numpy"})
def _compiled_exp(value: Any) -> Any:
    return _exp_of_lanes if value == LANES else exp


def _exp_of_lanes(value: Any) -> Any:
    return exp_plus(value, 0.0)


@inlined
def exp_plus(value: Any, shift: float) -> Any:
    """exp(value) + shift, for lanes up to 700, to a relative error of 1e-11 even if the shift is -1.

    The C library would take the lanes one at a time.
    """
    value = larger(value, -700.0)
    biased = value * (1 / math.log(2)) + _ROUNDER  # The sum's low bits now hold the power of two, with its bias.
    remainder = value - (biased - _ROUNDER) * math.log(2)
    # Even and odd terms apart: two short chains of dependent operations are quicker than one long one.
    square = remainder * remainder
    even = 1 / 2 + square * (1 / 24 + square * (1 / 720 + square * (1 / 40320)))
    odd = 1.0 + square * (1 / 6 + square * (1 / 120 + square * (1 / 5040 + square * (1 / 362880))))
    power = _shift_into_exponent(biased)
    return (square * even + remainder * odd) * power + (power + shift)


@inlined
def quick_log(value: Any) -> Any:
    """Of lanes between 1e-300 and 1e300, to 1e-14."""
    biased = _exponent(value * math.sqrt(2))
    power = _shift_into_exponent(biased)
    ratio = (value - power) / (value + power)
    square, total = ratio * ratio, value * 0.0
    for k in range(8):
        total = total * square + 2 / (15 - 2 * k)
    return total * ratio + (biased - _ROUNDER) * math.log(2)


@inlined
def less_whole(value: Any) -> Any:
    """Less the nearest whole number."""
    return value - ((value + _ROUNDER) - _ROUNDER)
