"""A Numba number type that holds 16 doubles, so that one pass solves for 16 signal-to-noise ratios.

LLVM does not reliably vectorise a short innermost loop, so the vector is made explicit. Code written with these
functions, and with those in `memory`, runs on plain floats too.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from smoothbands.base import Floats

WIDTH = 16
VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


LANES = Lanes()


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, VECTOR)


def packed(values: Floats) -> Floats:
    """Flatten an array whose last axis has 1 lane, or blocks of 16, into the form that `memory.load` reads."""
    return values.ravel().reshape(-1, WIDTH) if values.shape[-1] > 1 else values.ravel()


def padded(values: Floats) -> Floats:
    """The last lane fills the last block."""
    lanes = values.shape[-1]
    return values.take(np.arange(lanes + -lanes % WIDTH), axis=-1, mode="clip") if lanes % WIDTH else values


def in_blocks(values: Floats) -> Floats:
    """`packed`, for any number of lanes."""
    return padded(values).ravel().reshape(-1, WIDTH)


def widen(context: Any, builder: Any, value: Any, kind: Any, target: Any = LANES) -> Any:
    """Convert a value of one `kind` to the `target`. A number fills every lane."""
    if kind == LANES:
        return value
    if target != LANES:
        return context.cast(builder, value, kind, target)
    value = context.cast(builder, value, kind, types.float64)
    single = builder.insert_element(VECTOR(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INDEX, WIDTH)(None))


def _define(operation: Callable[..., Any], emit: Callable[..., Any]) -> None:
    @type_callable(operation)
    def result_type(context: Any) -> Any:
        return lambda left, right: LANES if LANES in (left, right) else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *(widen(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True)))

    for operands in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(operation, *operands)(lower)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, left, right: getattr(builder, instruction)(left, right, flags=("contract",))


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define(getattr(operator, _name), _arithmetic(_instruction))
    _define(getattr(operator, f"i{_name}"), _arithmetic(_instruction))


@intrinsic
def powers(typing: Any, base: Any) -> Any:
    """base^k in lane k."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result, factor = (ir.VectorType(ir.DoubleType(), 1)([1.0]) for _ in range(2))
        factor = builder.insert_element(factor, arguments[0], _INDEX(0))
        while (size := result.type.count) < WIDTH:
            higher = builder.fmul(result, builder.shuffle_vector(factor, factor, ir.VectorType(_INDEX, size)(None)))
            result = builder.shuffle_vector(result, higher, ir.VectorType(_INDEX, 2 * size)(list(range(2 * size))))
            factor = builder.fmul(factor, factor)
        return result

    return LANES(types.float64), emit


@intrinsic
def summed(typing: Any, value: Any) -> Any:
    """Over the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = arguments[0]
        while half := total.type.count // 2:
            indices = (ir.VectorType(_INDEX, half)(list(range(start, start + half))) for start in (0, half))
            total = builder.fadd(*(builder.shuffle_vector(total, total, part) for part in indices))
        return builder.extract_element(total, _INDEX(0))

    return types.float64(LANES), emit


def _selector(*comparisons: str) -> Any:
    """A function that compares its first argument with each of the others in turn, and keeps the winner."""

    def select(typing: Any, value: Any, first: Any, second: Any = None) -> Any:
        kinds = (value, first, second)[: 1 + len(comparisons)]
        result = LANES if LANES in kinds else typing.unify_types(types.intp, *kinds)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kept, *others = (widen(context, builder, *pair, result) for pair in zip(arguments, kinds, strict=False))
            compare = builder.icmp_signed if result == types.intp else builder.fcmp_ordered
            for comparison, other in zip(comparisons, others, strict=True):
                kept = builder.select(compare(comparison, kept, other), kept, other)
            return kept

        return result(value, first, second or types.none), emit

    return intrinsic(select)


# Lane by lane; a NaN in the first argument loses. These and `whole` serve plain numbers too, because Numba would spend
# a tenth of a first run on compiling `max`, `min` and `int`.
larger, smaller, clip = _selector(">"), _selector("<"), _selector(">", "<")


@intrinsic
def whole(typing: Any, value: Any) -> Any:
    """`int(value)`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.cast(builder, arguments[0], value, types.intp)

    return types.intp(value), emit


@intrinsic
def any_above(typing: Any, value: Any, limit: Any) -> Any:
    """Whether any lane exceeds `limit`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        above = builder.fcmp_ordered(">", arguments[0], widen(context, builder, arguments[1], limit, value))
        bits = ir.IntType(WIDTH)
        return builder.icmp_unsigned("!=", builder.bitcast(above, bits), bits(0)) if value == LANES else above

    return types.boolean(value, limit), emit


# Determinants are kept as products, and moved into a sum of logarithms only when they near overflow.
PRODUCT_LIMIT = 1e150
