"""The Kalman filter for a process with (D + decay)^order f = white noise, in units of 1 / rate.

The state is z_k = (D + decay)^k f for k < order. Over a step t it is multiplied by the upper-triangular matrix with
exp(-decay t) t^k / k! on its k-th diagonal, and gains noise with covariance I_(a + b) / (a! b!), where
a = order - 1 - i, b = order - 1 - j and I_k is the integral of s^k exp(-2 decay s) from 0 to t.
Matern kernels have decay 1. The cubic spline has order 2 and decay 0.

Correlated noise is one more state: an Ornstein-Uhlenbeck process of unit variance, which each row sees with a loading.

Small matrices are flat, with entry (i, j) at i * size + j.
"""

from typing import Any

from smoothbands.base import Floats
from smoothbands.compiled.elementary import exp, log
from smoothbands.compiled.jit import compiled, inlined
from smoothbands.compiled.lanes import PRODUCT_LIMIT, any_above, clip, larger, smaller
from smoothbands.compiled.memory import allocate, load, registers, store, zeros

_FORGOTTEN = 60.0  # after so long a step, exp(-t) t^2 is below 1e-22 and the state is a fresh stationary draw
_SHORT, _MIDDLING = 0.01, 0.15  # below these steps, 7 and 12 terms of a series reach double precision; below 1, 24
_MOST_CANCELLATION = 1e7  # the signal's variance times all the weight; rounding then moves a likelihood by under 1e-8
_BATCH = 3  # rows, whose lanes then just fit in the processor's registers
TINY = 1e-140  # keeps a decaying covariance out of the subnormal numbers, which some processors handle very slowly


@inlined
def _series(z: Any, start: int, terms: int) -> Any:
    """1 + z / start + z^2 / (start (start + 1)) + ..."""
    total = z * 0.0 + 1.0
    for j in range(terms - 1):
        total = 1 + total * (z * (1 / (start + terms - 2 - j)))
    return total


@inlined
def _transition(t: Any, decay: float, order: int, careful: bool, jump: Any, noise: Any) -> None:
    """The upward recurrence is quick, but cancels for nearly tied x. The `careful` series does not."""
    top = 2 * order - 2
    t = clip(t, 0.0, _FORGOTTEN / decay)
    z = t * decay
    shrink = exp(z * -1.0)
    edge, integrals = registers(t), registers(t)
    edge[0] = shrink * shrink
    integrals[0] = 0.5 - 0.5 * edge[0]
    for k in range(top + 1):
        edge[k + 1] = edge[k] * t
        integrals[k + 1] = (k + 1) / 2 * integrals[k] - 0.5 * edge[k + 1]
    if careful and any_above(2.0 - z, 0.99):
        terms = 24 if any_above(z, _MIDDLING) else 12 if any_above(z, _SHORT) else 7
        downward = edge[top + 1] * _series(2 * smaller(z, 1.01), top + 2, terms) * (1 / (top + 1))
        long = clip((z - 1.0) * 1e300, 0.0, 1.0)  # Lanes may fall on both sides.
        for j in range(top + 1):
            k = top - j
            integrals[k] = long * integrals[k] + (1 - long) * downward
            downward = (2 * decay * downward + edge[k]) * (1 / larger(k, 1))
    jump[0], jump[1], jump[2] = shrink, shrink * t, shrink * t * t / 2
    for i in range(order):
        for j in range(order):
            halves = (0.5 if order - i == 3 else 1.0) * (0.5 if order - j == 3 else 1.0)
            noise[i * order + j] = integrals[top - i - j] * halves


@inlined
def _advance(matrix: Any, jump: Any, order: int, size: int, lines: int, across: int, along: int) -> None:
    """Multiply so many `lines` by the transition matrix: columns if `along` is `size`, and rows if it is 1."""
    for line in range(lines):
        for i in range(size):
            total = matrix[line * across + i * along] * jump[0 if i < order else 3]
            for k in range(order):
                if k > i:
                    total += matrix[line * across + k * along] * jump[k - i]
            matrix[line * across + i * along] = total


@inlined
def _add_products(gram: Floats, innovations: Floats, gains: Floats) -> None:
    """Of a batch of rows, whose `gains` are then cleared. Row by row, a large Gram matrix would wait on memory."""
    count, pulls = len(innovations) // _BATCH, registers(load(gains, 0))
    for a in range(count):
        for k in range(_BATCH):
            pulls[k] = load(gains, k) * load(innovations, a * _BATCH + k)
        for b in range(a + 1):
            total = load(gram, a * count + b)
            for k in range(_BATCH):
                total += pulls[k] * load(innovations, b * _BATCH + k)
            store(gram, a * count + b, total)
    for k in range(_BATCH):
        store(gains, k, 0.0)


@compiled
def run_filter(
    x: Floats, positions: Floats, weights: Floats, columns: Floats, intensities: Floats, rates: Floats, decay: float,
    states: tuple[int, ...], initial: Floats, at: Floats, at_positions: Floats,
    loadings: Floats | None, forgetting: Floats | None, block: int, blocks: int,
    first: int, stop: int, carried: Floats,
) -> tuple[Floats, Floats]:  # fmt: skip
    """Return the k * k entries of the Gram matrix followed by the log-determinant, and a record for each of `at`.

    The process runs over the `positions`, and the correlated noise over x, at the rate `forgetting`.
    The length of `states` is the order: as a tuple's length it is known when compiling, so the small loops unroll.
    `initial` is each column's state one unit before the first point.
    Each row of the arrays holds `blocks` of lanes, of which one `block` is filtered. All may share the positions.
    `columns` has the rows from `first` to `stop`, one after another. Unless it is empty, `carried` takes the state from
    one such stretch to the next.

    The state at the latest output point, the anchor, is carried along with its covariance with the current state.
    So the memory depends on the number of output points alone. Record j describes output j and the one after it, given
    the data up to the latter: anchor covariance, cross covariance, current covariance, anchor means, current means.
    """
    order = size = len(states)
    if loadings is not None:
        size += 1
    rows, square, last = stop - first, size * size, size - 1
    count = len(columns) // (rows * blocks)
    vector = count * size
    outputs = len(at)
    records = allocate(outputs * (3 * square + 2 * vector), intensities)
    totals = zeros(count * count + 1, intensities)
    means = zeros(2 * vector, intensities)  # the anchor's, and then the current ones
    innovations, gains = zeros(count * _BATCH, intensities), zeros(_BATCH, intensities)
    for k in range(len(initial)):
        store(means, vector + k, load(initial, k))

    intensity, rate = load(intensities, block), load(rates, block)
    own_blocks = len(positions) // len(x)
    own_block = block % own_blocks
    loading = information = zero = intensity * 0.0
    for i in range(first, stop):
        information += load(weights, i * blocks + block)
    careful = outputs > 0 or decay == 0 or any_above(intensity * information, _MOST_CANCELLATION * rows / len(x))
    covariance = registers(zero)
    anchor = registers(zero)
    cross = registers(zero)
    state = registers(zero)
    seen, anchor_seen = registers(zero), registers(zero)  # each state's covariance with what a row observes
    previous, previous_position = -1e9, load(positions, own_block)
    jump, noise = registers(previous_position), registers(previous_position)
    for k in range(square):
        covariance[k] = anchor[k] = cross[k] = zero
    if first:
        previous = load(x, first - 1)
        previous_position = load(positions, (first - 1) * own_blocks + own_block)
        for k in range(square):
            covariance[k] = load(carried, vector + k)
        for k in range(vector):
            store(means, vector + k, load(carried, k))
    log_determinant, product = zero, zero + 1.0
    i, j = first, 0
    for event in range(first, stop + outputs + 1):
        observed, point, position = i < stop, previous, previous_position
        if observed:
            point, position = load(x, i), load(positions, i * own_blocks + own_block)
        if j < outputs and (not observed or load(at, j) < point):
            observed, point, position = False, load(at, j), load(at_positions, j)
        # The spline's line has a flat prior, so any proper start will do for it.
        step = (position - previous_position) * rate if event else position * 0.0 + (1 + decay * _FORGOTTEN)
        _transition(step, decay, order, careful, jump, noise)
        if loadings is not None:
            jump[3] = exp(larger(load(forgetting, block) * (previous - point), -_FORGOTTEN))
        previous, previous_position = point, position

        _advance(covariance, jump, order, size, size, 1, size)
        _advance(covariance, jump, order, size, size, size, 1)
        for r in range(size):
            for c in range(size):
                if r <= c < order:
                    covariance[r * size + c] += intensity * noise[r * order + c]
                if r < c:
                    covariance[c * size + r] = covariance[r * size + c]
        if loadings is not None:
            covariance[square - 1] += 1 - jump[3] * jump[3]
        if outputs:
            _advance(cross, jump, order, size, size, size, 1)

        gain = reciprocal = zero
        for r in range(size):
            seen[r] = covariance[r]
        if observed:
            variance = seen[0]
            if loadings is not None:
                loading = load(loadings, i * blocks + block)
                for r in range(size):
                    seen[r] += loading * covariance[last * size + r]
                variance = seen[0] + loading * seen[last]
            weight = load(weights, i * blocks + block)
            pivot = 1.0 + weight * variance
            reciprocal = 1.0 / pivot
            gain = weight * reciprocal
            product *= pivot
            if any_above(product, PRODUCT_LIMIT) or i == stop - 1:
                log_determinant += log(product)
                product = zero + 1.0

        # Between rows the gain is 0, and the means only advance.
        slot = (i - first) % _BATCH
        for a in range(count):
            for r in range(size):
                state[r] = load(means, vector + a * size + r)
            _advance(state, jump, order, size, 1, 0, 1)
            innovation = load(columns, ((smaller(i, stop - 1) - first) * count + a) * blocks + block) - state[0]
            if loadings is not None:
                innovation -= loading * state[last]
            store(innovations, a * _BATCH + slot, innovation)
            pull = innovation * gain
            for r in range(size):
                store(means, vector + a * size + r, state[r] + pull * seen[r])
        store(gains, slot, gain)
        if observed and (slot == _BATCH - 1 or i == stop - 1):
            _add_products(totals, innovations, gains)

        if observed and outputs:
            for r in range(size):
                anchor_seen[r] = cross[r * size]
                if loadings is not None:
                    anchor_seen[r] += loading * cross[r * size + last]
            for r in range(size):
                pull = anchor_seen[r] * gain
                for a in range(count):
                    innovation = load(innovations, a * _BATCH + slot)
                    store(means, a * size + r, load(means, a * size + r) + pull * innovation)
                for c in range(size):
                    anchor[r * size + c] -= pull * anchor_seen[c]
                    cross[r * size + c] += TINY - pull * seen[c]
                cross[r * size] = anchor_seen[r] * reciprocal + TINY
                if loadings is not None:
                    cross[r * size] -= loading * cross[r * size + last]
        if observed:
            for r in range(1, size):
                for c in range(1, size):
                    covariance[r * size + c] -= seen[r] * gain * seen[c]
            # f is what was observed less the correlated noise. Written so, its variance stays positive at low noise.
            for r in range(last, -1, -1):
                covariance[r] = seen[r] * reciprocal
                if loadings is not None:
                    covariance[r] -= loading * covariance[r * size + last]
                covariance[r * size] = covariance[r]
            i += 1
        elif outputs:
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

    if len(carried):
        for k in range(square):
            store(carried, vector + k, covariance[k])
        for k in range(vector):
            store(carried, k, load(means, vector + k))
    for a in range(count):
        for b in range(a):
            store(totals, b * count + a, load(totals, a * count + b))
    store(totals, count * count, log_determinant)
    return totals, records
