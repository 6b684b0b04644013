"""The backward pass over the filter's records: means, variances and draws at the output points."""

from smoothbands.base import Floats
from smoothbands.compiled.elementary import sqrt
from smoothbands.compiled.jit import compiled, inlined
from smoothbands.compiled.lanes import larger
from smoothbands.compiled.memory import allocate, load, store, zeros
from smoothbands.solvers.kalman.filter import TINY

_ROUNDING = 1e-14


@inlined
def _cholesky(matrices: Floats, start: int, order: int) -> None:
    """Overwrite one matrix with its lower Cholesky factor. A direction that rounding has emptied is left out."""
    for c in range(order):
        pivot = load(matrices, start + c * order + c)
        for r in range(c, order):
            value = load(matrices, start + r * order + c)
            for k in range(c):
                value -= load(matrices, start + r * order + k) * load(matrices, start + c * order + k)
            if r == c:
                value = larger(value, 0.0)
                pivot = sqrt(value) / (value + TINY)
            else:
                store(matrices, start + c * order + r, 0.0)
            store(matrices, start + r * order + c, value * pivot)


@compiled
def link(records: Floats, outputs: int, states: tuple[int, ...]) -> None:
    """Rewrite each record as the rule z_j = offset + G z_(j + 1) + R e, where e is standard normal.

    R takes the place of the anchor covariance, G of the cross covariance, and the offsets of the anchor means.
    The length of `states` is their number, which is then known when compiling.
    """
    order = len(states)
    size, square = len(records) // outputs, order * order
    vector = (size - 3 * square) // 2
    for start in range(0, len(records), size):
        cross, current, means = start + square, start + 2 * square, start + 3 * square
        _cholesky(records, current, order)
        for r in range(order):
            for c in range(order):
                value = load(records, cross + r * order + c)
                for k in range(c):
                    value -= load(records, cross + r * order + k) * load(records, current + c * order + k)
                diagonal = load(records, current + c * order + c)
                store(records, cross + r * order + c, value * diagonal / (diagonal * diagonal + TINY))
            for c in range(r + 1):
                # Between close points this difference is all rounding, which must not become a pivot.
                value = load(records, start + r * order + c) * (1 + _ROUNDING if c == r else 1.0)
                for k in range(order):
                    value -= load(records, cross + r * order + k) * load(records, cross + c * order + k)
                store(records, start + r * order + c, value)
        _cholesky(records, start, order)
        for r in range(order):
            for c in range(order - 1, -1, -1):
                value = load(records, cross + r * order + c)
                for k in range(c + 1, order):
                    value -= load(records, cross + r * order + k) * load(records, current + k * order + c)
                diagonal = load(records, current + c * order + c)
                value = value * diagonal / (diagonal * diagonal + TINY)
                store(records, cross + r * order + c, value)
                for a in range(0, vector, order):
                    offset = load(records, means + a + r) - value * load(records, means + vector + a + c)
                    store(records, means + a + r, offset)


@compiled
def walk_back(records: Floats, outputs: int, readout: Floats, count: int, shocks: Floats) -> Floats:
    """readout' z at each output for `count` columns: the means if `shocks` is empty, else deviations from them."""
    order = len(readout)
    size, square = len(records) // outputs, order * order
    result = allocate(outputs * count, records)
    states = zeros(2 * count * order, records)
    for j in range(outputs - 1, -1, -1):
        start, new, old = j * size, (j & 1) * count * order, (~j & 1) * count * order
        for a in range(count):
            total = load(records, 0) * 0.0
            for r in range(order):
                value = total * 0.0
                if len(shocks):
                    for c in range(r + 1):
                        value += load(records, start + r * order + c) * load(shocks, (j * count + a) * order + c)
                else:
                    value += load(records, start + 3 * square + a * order + r)
                for c in range(order):
                    value += load(records, start + square + r * order + c) * load(states, old + a * order + c)
                store(states, new + a * order + r, value)
                total += value * readout[r]
            store(result, j * count + a, total)
    return result


@compiled
def walk_back_variance(records: Floats, outputs: int, readout: tuple[float, ...]) -> Floats:
    """The variance of readout' z at each output, from V_j = R R' + G V_(j + 1) G'."""
    order = len(readout)
    size, square = len(records) // outputs, order * order
    result = allocate(outputs, records)
    variance = zeros(square, records)
    half = allocate(square, records)
    zero = load(records, 0) * 0.0
    for j in range(outputs - 1, -1, -1):
        root, gain = j * size, j * size + square
        for r in range(order):
            for c in range(order):
                value = zero
                for k in range(order):
                    value += load(records, gain + r * order + k) * load(variance, k * order + c)
                store(half, r * order + c, value)
        total = zero
        for r in range(order):
            for c in range(order):
                value = zero
                for k in range(order):
                    value += load(half, r * order + k) * load(records, gain + c * order + k)
                    value += load(records, root + r * order + k) * load(records, root + c * order + k)
                store(variance, r * order + c, value)
                total += value * (readout[r] * readout[c])
        store(result, j, total)
    return result
