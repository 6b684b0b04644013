"""The Kalman filter for a process with (D + decay)^order f = white noise, in units of 1 / rate.

The state is z_k = (D + decay)^k f for k < order. Over a step t it is multiplied by the upper-triangular matrix with
exp(-decay t) t^k / k! on its k-th diagonal, and gains noise with covariance I_(a + b) / (a! b!), where
a = order - 1 - i, b = order - 1 - j and I_k is the integral of s^k exp(-2 decay s) from 0 to t.
Matern kernels have decay 1. The cubic spline has order 2 and decay 0.

Small matrices are flat, with entry (i, j) at i * order + j.
"""

import math
from typing import Any

from smoothbands.base import Floats
from smoothbands.compiled.jit import compiled, inlined
from smoothbands.compiled.lanes import PRODUCT_LIMIT, any_above, log
from smoothbands.compiled.memory import allocate, load, registers, store, zeros

_FORGOTTEN = 60.0  # after so long a step, exp(-t) t^2 is below 1e-22 and the state is a fresh stationary draw
_SHORT = 0.01  # below this step, 7 terms of each series reach double precision; below 1, 24 terms do
TINY = 1e-140  # keeps a decaying covariance out of the subnormal numbers, which some processors handle very slowly


@inlined
def _series(z: float, start: int, terms: int) -> float:
    """1 + z / start + z^2 / (start (start + 1)) + ..."""
    total = 1.0
    for j in range(terms - 1):
        total = 1 + total * (z * (1 / (start + terms - 2 - j)))
    return total


@inlined
def _transition(t: float, decay: float, order: int, jump: Any, noise: Any) -> None:
    """The usual stationary - A stationary A' cancels for nearly tied x. These series and recurrences do not."""
    top = 2 * order - 2
    z = t * decay
    if z > _FORGOTTEN:
        t = z = _FORGOTTEN
    shrink = _series(-z, 1, 7) if z < _SHORT else math.exp(-z)
    edge, integrals = registers(t), registers(t)
    edge[0] = shrink * shrink
    for k in range(top + 1):
        edge[k + 1] = edge[k] * t
    if z < 1:
        tail = _series(2 * z, top + 2, 7) if z < _SHORT else _series(2 * z, top + 2, 24)
        integrals[top] = edge[top + 1] * tail * (1 / (top + 1))
        for j in range(top):
            k = top - j
            integrals[k - 1] = (2 * decay * integrals[k] + edge[k]) * (1 / k)
    else:
        integrals[0] = (1 - edge[0]) / 2
        for k in range(top):
            integrals[k + 1] = ((k + 1) * integrals[k] - edge[k + 1]) / 2
    jump[0], jump[1], jump[2] = shrink, shrink * t, shrink * t * t / 2
    for i in range(order):
        for j in range(order):
            halves = (0.5 if order - i == 3 else 1.0) * (0.5 if order - j == 3 else 1.0)
            noise[i * order + j] = integrals[top - i - j] * halves


@inlined
def _advance(matrix: Any, jump: Any, order: int, across: int, along: int) -> None:
    """Multiply by the transition matrix: from the left if `along` is `order`, by its transpose if `along` is 1."""
    for line in range(order):
        for i in range(order):
            total = matrix[line * across + i * along] * jump[0]
            for k in range(order):
                if k > i:
                    total += matrix[line * across + k * along] * jump[k - i]
            matrix[line * across + i * along] = total


@compiled
def run_filter(
    x: Floats, weights: Floats, columns: Floats, intensities: Floats, rate: float, decay: float,
    states: tuple[int, ...], initial: Floats, at: Floats | None,
) -> tuple[Floats, Floats]:  # fmt: skip
    """Return the k * k entries of the Gram matrix followed by the log-determinant, and a record for each of `at`.

    The length of `states` is the order: as a tuple's length it is known when compiling, so the small loops unroll.
    `initial` is each column's state one unit before the first point.

    The state at the latest output point, the anchor, is carried along with its covariance with the current state.
    So the memory depends on the number of output points alone. Record j describes output j and the one after it, given
    the data up to the latter: anchor covariance, cross covariance, current covariance, anchor means, current means.
    """
    order = len(states)
    n, square = len(x), order * order
    count = len(columns) // n
    vector = count * order
    outputs = 0
    if at is not None:
        outputs = len(at)
    records = allocate(outputs * (3 * square + 2 * vector), intensities)
    totals = zeros(count * count + 1, intensities)
    means = zeros(2 * vector + count, intensities)  # the anchor's, the current ones, then the innovations
    for k in range(vector):
        store(means, vector + k, load(initial, k))

    intensity = load(intensities, 0)
    zero = intensity * 0.0
    covariance, anchor, cross = registers(zero), registers(zero), registers(zero)
    jump, noise = registers(rate), registers(rate)
    for k in range(square):
        covariance[k] = anchor[k] = cross[k] = zero
    log_determinant, product = zero, zero + 1.0
    i = j = 0
    previous = 0.0
    for event in range(n + outputs + 1):
        observed, point = i < n, previous
        if observed:
            point = load(x, i)
        if at is not None:  # noqa: SIM102 (Numba removes this branch only while the test stands alone)
            if j < outputs and (not observed or load(at, j) < point):
                observed, point = False, load(at, j)
        # The spline's line has a flat prior, so any proper start will do for it.
        step = (point - previous) * rate if event else 1 + decay * _FORGOTTEN
        previous = point

        _transition(step, decay, order, jump, noise)
        _advance(covariance, jump, order, 1, order)
        _advance(covariance, jump, order, order, 1)
        for r in range(order):
            for c in range(order):
                if c >= r:
                    covariance[c * order + r] = covariance[r * order + c] + intensity * noise[r * order + c]
                    covariance[r * order + c] = covariance[c * order + r]
        for a in range(count):
            for r in range(order):
                total = load(means, vector + a * order + r) * jump[0]
                for k in range(order):
                    if k > r:
                        total += load(means, vector + a * order + k) * jump[k - r]
                store(means, vector + a * order + r, total)
        if at is not None:
            _advance(cross, jump, order, order, 1)

        if observed:
            weight = load(weights, i)
            pivot = 1.0 + weight * covariance[0]
            reciprocal = 1.0 / pivot
            gain = weight * reciprocal
            product *= pivot
            if any_above(product, PRODUCT_LIMIT) or i == n - 1:
                log_determinant += log(product)
                product = zero + 1.0
            for a in range(count):
                innovation = load(columns, a * n + i) - load(means, vector + a * order)
                store(means, 2 * vector + a, innovation)
                pull = innovation * gain
                for b in range(a + 1):
                    store(totals, a * count + b, load(totals, a * count + b) + pull * load(means, 2 * vector + b))
                for r in range(order):
                    store(means, vector + a * order + r, load(means, vector + a * order + r) + pull * covariance[r])
                    if at is not None:
                        store(means, a * order + r, load(means, a * order + r) + pull * cross[r * order])
            if at is not None:
                for r in range(order):
                    for c in range(order):
                        anchor[r * order + c] -= cross[r * order] * gain * cross[c * order]
                for r in range(order):
                    for c in range(1, order):
                        cross[r * order + c] -= cross[r * order] * gain * covariance[c]
                    cross[r * order] = cross[r * order] * reciprocal + TINY
            for r in range(1, order):
                for c in range(1, order):
                    covariance[r * order + c] -= covariance[r] * gain * covariance[c]
            for c in range(order):  # Written as a product, so that it stays positive at low noise.
                covariance[c * order] = covariance[c] * reciprocal
                covariance[c] = covariance[c * order]
            i += 1
        elif at is not None:
            if j:
                start = (j - 1) * (3 * square + 2 * vector)
                for k in range(square):
                    store(records, start + k, anchor[k])
                    store(records, start + square + k, cross[k] if j < outputs else zero)
                    store(records, start + 2 * square + k, covariance[k])
                for k in range(2 * vector):
                    store(records, start + 3 * square + k, load(means, k))
            for k in range(square):
                anchor[k] = cross[k] = covariance[k]
            for k in range(vector):
                store(means, k, load(means, vector + k))
            j += 1

    for a in range(count):
        for b in range(a):
            store(totals, b * count + a, load(totals, a * count + b))
    store(totals, count * count, log_determinant)
    return totals, records
