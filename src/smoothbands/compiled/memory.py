"""Arrays for compiled loops: plain ones hold a number at each index, and those of shape (n, 16) hold `Lanes`.

Numba compiles `np.empty` and `np.zeros` afresh for each way of calling them. These take no time to compile.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from smoothbands.compiled.lanes import LANES, WIDTH, widen

_CACHE_LINE = 64

# Once glibc has freed so large a block, it keeps smaller ones for reuse. Until then it returns them to the system,
# and a small fit spends a sixth of its time on getting them back. This one is never touched.
np.empty(30_000_000, np.uint8)


def _allocator(cleared: bool) -> Any:
    def make(typing: Any, size: Any, given: Any = None) -> Any:
        like = given if isinstance(given, types.Array) else types.Array(getattr(given, "dtype", types.float64), 1, "C")
        kind = types.Array(like.dtype, like.ndim, "C")

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            count, item = arguments[0], like.dtype.bitwidth // 8
            row = item * WIDTH ** (like.ndim - 1)
            length = builder.mul(count, count.type(row))
            block = context.nrt.meminfo_alloc_aligned(builder, length, _CACHE_LINE)
            array = context.make_array(kind)(context, builder)
            data = context.nrt.meminfo_data(builder, block)
            if cleared:
                cgutils.memset(builder, data, length, 0)
            context.populate_array(
                array, data=builder.bitcast(data, array.data.type), meminfo=block, itemsize=item,
                shape=[count, count.type(WIDTH)][: like.ndim], strides=[count.type(row), count.type(item)][: like.ndim],
            )  # fmt: skip
            return array._getvalue()

        return kind(types.intp, given or types.none), emit

    return intrinsic(make)


# Each takes a size, and then a NumPy type, or an array whose lanes to copy, or nothing for plain floats.
allocate, zeros = _allocator(False), _allocator(True)


def _element(array: Any) -> Any:
    return LANES if array.ndim == 2 else types.float64


def _accessors(element: Callable[[Any], Any]) -> tuple[Any, Any]:
    """Functions for `array[index]` and `array[index] = value`, without bounds checks or negative indices."""

    def address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
        def pointer(to: Any) -> Any:
            return context.get_value_type(to).as_pointer()

        data = builder.bitcast(context.make_array(kind)(context, builder, array).data, pointer(_element(kind)))
        return builder.bitcast(builder.gep(data, [index]), pointer(element(kind)))

    def read(typing: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(address(context, builder, array, *arguments), align=8)

        return (element(array)(array, types.intp), emit) if array.layout == "C" else None

    def write(typing: Any, array: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            item = widen(context, builder, arguments[2], value, element(array))
            builder.store(item, address(context, builder, array, *arguments[:2]), align=8)

        return (types.none(array, types.intp, value), emit) if array.layout == "C" else None

    return intrinsic(read), intrinsic(write)


load, store = _accessors(_element)

# These take 16 consecutive numbers of a 1-d array as the lanes.
load_run, store_run = _accessors(lambda array: LANES)


@intrinsic
def registers(typing: Any, like: Any) -> Any:
    """Room on the stack for a 4 x 4 matrix of numbers like `like`. LLVM keeps it in registers once loops unroll."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_value_type(like), size=16)

    return types.CPointer(like)(like), emit
