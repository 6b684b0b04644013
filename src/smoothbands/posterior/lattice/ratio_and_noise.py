"""At one length, integrate over u = log(signal^2 / scale^2) and v = log(noise).

Both integrals use the midpoint rule, on a window and a step that adapt to the integrand. For a smooth peak the rule's
error falls like exp(-2 pi^2 (sd / step)^2), so a step of one sd is already accurate to 1e-8.
"""

import math
from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.jit import compiled, inlined, internal
from smoothbands.compiled.lanes import clip, larger, smaller, whole
from smoothbands.compiled.memory import allocate
from smoothbands.evidence.interface import FIXED_EDF, LOG_DETERMINANT, LOG_RESIDUAL, OFFSET
from smoothbands.model.priors import look_up

# The likelihood's terms are known at this spacing in u. They are analytic within pi of the real axis, so
# interpolation through 10 nodes is accurate to about 2e-5 for each degree of freedom.
SPACING = 0.75
STENCIL = 10

# The nodes run from ratio * n = 1e-4, where the signal is invisible, to 1e14, where doubles can no longer hold it.
LOWEST = -9.0
NODES = 56

DEPTH = 12.5  # a log density this far below its peak is negligible
MOST_CELLS = 400
_MOST_PASSES = 40
_FAR_BELOW = 200.0  # how far u may go below the first node, where the signal no longer shows in the likelihood

# What `integrate` records for each value of u, and for each node in such a row.
LOG_RATIO, LOG_DENSITY, SIZE = range(3)
SHARE, LOG_NOISE, LOG_SIGNAL, EDF = range(4)


class Problem(NamedTuple):
    """Passed as a plain tuple of floats, which Numba recognises several times faster."""

    observations: float  # the likelihood's `count`
    signal_low: float
    signal_high: float
    noise_low: float
    noise_high: float
    ratio_low: float
    ratio_high: float
    origin: float  # u at the first node


_look_up = inlined(look_up)


@internal
def _interpolate(table: Floats, first: int, last: int, position: float, weights: Floats, terms: Floats) -> None:
    """Fill `terms` from the rows of `table` around `position`, with the edf in place of its fixed part."""
    fade = math.exp(smaller(position, 0.0) * SPACING)  # Below the first node, the edf is proportional to the ratio.
    position = larger(position, 0.0)
    start = clip(whole(position) - STENCIL // 2 + 1, first, last - STENCIL)
    # Lagrange weights and their derivatives, as running products from each side.
    value, slope = 1.0, 0.0
    for k in range(STENCIL):
        weights[k], weights[STENCIL + k] = value, slope
        value, slope = value * (position - start - k) / (k + 1), (slope * (position - start - k) + value) / (k + 1)
    value, slope = 1.0, 0.0
    for j in range(STENCIL):
        k = STENCIL - 1 - j
        weights[STENCIL + k] = weights[STENCIL + k] * value + weights[k] * slope
        weights[k] *= value
        value, slope = value * (start + k - position) / (j + 1), (slope * (start + k - position) - value) / (j + 1)
    for column in range(len(terms)):
        total = 0.0
        for k in range(STENCIL):
            total += weights[k] * table[start + k, column]
        if column % 4 == FIXED_EDF:
            for k in range(STENCIL):
                total += (
                    weights[STENCIL + k] * table[start + k, column - FIXED_EDF + LOG_DETERMINANT] * (fade / SPACING)
                )
        terms[column] = total


@inlined
def _stop_ringing(table: Floats, first: int, last: int, position: float, count: float, terms: Floats) -> None:
    """Approximate terms can jump between nodes. No true peak stands above both by more than its curvature allows."""
    ceiling = -np.inf
    left = clip(whole(position), first, last - 2)
    for node in range(left, left + 2):
        height = table[node, OFFSET] - count / 2 * table[node, LOG_RESIDUAL]
        ceiling = larger(ceiling, height + 0.5 + SPACING**2 / 8 * smaller(table[node, FIXED_EDF], count))
    terms[OFFSET] = smaller(terms[OFFSET], ceiling + count / 2 * terms[LOG_RESIDUAL])


@inlined
def _at_jitter(terms: Floats, variance: float, least: float, most: float) -> tuple[float, float, float]:
    """Sum the Chebyshev series of a `NoiseShape`, for the offset, the residual and the edf."""
    t = 1 - 2 * math.log((variance + least) / (variance + most)) / math.log(least / most) if len(terms) > 4 else 0.0
    offset = log_residual = edf = 0.0
    current, previous = 1.0, t
    for k in range(0, len(terms), 4):
        offset += current * (terms[k + OFFSET] - terms[k + LOG_DETERMINANT] / 2)
        log_residual += current * terms[k + LOG_RESIDUAL]
        edf += current * terms[k + FIXED_EDF]
        current, previous = 2 * t * current - previous, current
    return offset, math.exp(log_residual), edf


@internal
def _adapt(
    values: Floats, cells: int, low: float, high: float, floor: float, ceiling: float, bend_limit: float
) -> tuple[float, float, int, bool, int]:
    """Judge log densities at the midpoints of equal cells.

    Returns a better window and number of cells, whether these values will do, and the index of the largest.
    """
    top = 0
    for i in range(cells):
        if values[i] > values[top]:
            top = i
    peak, step = values[top], (high - low) / cells
    if step == 0 or peak == -np.inf:
        return low, high, cells, True, top
    first, last = 0, cells - 1
    while values[first] < peak - DEPTH:
        first += 1
    while values[last] < peak - DEPTH:
        last -= 1
    new_low = low + larger(first - 1, 0) * step
    new_high = high - larger(cells - 2 - last, 0) * step
    open_low = low > floor and values[0] > peak - DEPTH + 2
    open_high = high < ceiling and values[cells - 1] > peak - DEPTH + 2
    if open_low or open_high:
        # A peak at the edge may be far away, so that window grows much faster.
        if open_low:
            new_low = larger(floor, low - (high - low) * (4.0 if top == 0 else 0.5))
        if open_high:
            new_high = smaller(ceiling, high + (high - low) * (4.0 if top == cells - 1 else 0.5))
        return new_low, new_high, clip(whole((new_high - new_low) / step), 8, larger(cells, 48)), False, top

    bend = 1e-9
    for i in range(larger(first, 1), smaller(last, cells - 2) + 1):
        change = abs(values[i - 1] - 2 * values[i] + values[i + 1])
        if change > bend:
            bend = larger(bend, change * math.exp((values[i] - peak) / 4))
    for side in range(2):  # At a hard edge the error is only of second order.
        edge, inner = side * (cells - 1), 1 + side * (cells - 3)
        bend = larger(
            bend, 100 * smaller(abs(values[edge] - values[inner]), 100.0) ** 2 * math.exp(values[edge] - peak)
        )
    new_step = smaller(step * clip(0.9 * math.sqrt(bend_limit / bend), 0.125, 2.0), math.sqrt(bend_limit))
    new_cells = clip(whole((new_high - new_low) / new_step) + 1, 8, MOST_CELLS)
    fine = bend <= bend_limit and step * step <= 1.01 * bend_limit
    return new_low, new_high, new_cells, fine or (cells == MOST_CELLS and 2 * (last - first) > cells), top


@compiled
def integrate(
    table: Floats, first: int, last: int, problem: tuple[float, ...], signal_table: Floats, noise_table: Floats,
    shape: tuple[float, ...] | None, approximate: bool | None,
    low: float, high: float, rows: int, bend_limit: float, row_record: Floats, node_record: Floats,
) -> tuple[float, float, float, float, float, float, float, int, int, int]:  # fmt: skip
    """Integrate the likelihood times the priors on signal and noise, given the terms in table[first:last].

    The search for u starts with `rows` cells from `low` to `high`. Steps are at most sqrt(bend_limit) sds.
    Returns the log integral; u and v at the peak; the log density of u at the lowest and highest u that the table
    covers (-inf if the window stops short); a window and a number of rows for any later call; and the numbers of
    rows and of nodes in this one. Nodes are recorded as far as they fit.

    `shape` is the variances of any `NoiseShape`. It and `approximate` are None unless needed, so that Numba leaves
    their branches out, and the first fit compiles sooner.
    """
    count, signal_low, signal_high, noise_low, noise_high, ratio_low, ratio_high, origin = problem
    floor = larger(ratio_low, origin + first * SPACING if first else origin - _FAR_BELOW)
    ceiling = smaller(ratio_high, origin + (last - 1) * SPACING)
    low, high = clip(low, floor, ceiling), larger(smaller(high, ceiling), floor)
    typical = 0.0
    if shape is not None:
        typical = shape[1]
    terms, weights = allocate(table.shape[1]), allocate(2 * STENCIL)
    profile, room = row_record[LOG_DENSITY], node_record.shape[1]
    modes, values = allocate(MOST_CELLS), allocate(MOST_CELLS)

    # The window for v is kept relative to a guess at its mode, and carried from one row to the next.
    sd = 1 / math.sqrt(2 * count)
    below, above = -5.3 * sd, 5.3 * sd + 12 * sd * sd
    # A narrow peak needs fewer digits.
    noise_bend = smaller(bend_limit * larger(count / 5, 1.0) ** 0.25, larger(bend_limit, 1.0))
    cells = smaller(whole((above - below) / (0.9 * sd * math.sqrt(noise_bend))) + 1, MOST_CELLS)
    used = top = 0
    step = 0.0
    new_low, new_high, new_rows = low, high, rows
    for _ in range(_MOST_PASSES):
        low, high, rows = new_low, new_high, (new_rows if new_high > new_low else 1)
        step, used = (high - low) / rows, 0
        for row in range(rows):
            u = low + (row + 0.5) * step
            _interpolate(table, first, last, (u - origin) / SPACING, weights, terms)
            if approximate is not None:
                _stop_ringing(table, first, last, (u - origin) / SPACING, count, terms)
            v_floor, v_ceiling = noise_low, noise_high
            if noise_low < noise_high:
                v_floor = larger(v_floor, signal_low - u / 2)
                v_ceiling = smaller(v_ceiling, signal_high - u / 2)
                if shape is not None:
                    v_floor = larger(noise_low, math.log(larger(math.exp(2 * signal_low - u) - typical, 1e-300)) / 2)
                    v_ceiling = smaller(
                        noise_high, math.log(larger(math.exp(2 * signal_high - u) - typical, 1e-300)) / 2
                    )
            profile[row], modes[row] = -np.inf, v_floor
            row_record[LOG_RATIO, row], row_record[SIZE, row] = u, 0
            if v_floor > v_ceiling:
                continue
            guess = math.log(larger(math.exp(terms[LOG_RESIDUAL]) / count - typical, typical * sd)) / 2
            v_low = larger(smaller(guess + below, v_ceiling - (above - below)), v_floor)
            v_high = smaller(v_low + (above - below), v_ceiling)
            size, v_step, best = 1, 0.0, 0
            for _ in range(_MOST_PASSES):
                size = cells if v_high > v_low else 1
                v_step = (v_high - v_low) / size
                inverse, shrink = math.exp(-2 * v_low - v_step), math.exp(-2 * v_step)
                offset = terms[OFFSET] - terms[LOG_DETERMINANT] / 2
                residual = math.exp(terms[LOG_RESIDUAL])
                edf = terms[FIXED_EDF]
                for cell in range(size):
                    v = log_scale = v_low + (cell + 0.5) * v_step
                    precision = inverse
                    if shape is not None:
                        variance = math.exp(2 * v)
                        precision = 1 / (variance + typical)
                        log_scale = math.log(variance + typical) / 2
                        offset, residual, edf = _at_jitter(terms, variance, shape[0], shape[2])
                    values[cell] = (
                        offset - count * log_scale - residual * precision / 2
                        + _look_up(signal_table, signal_low, signal_high, u / 2 + log_scale)
                        + _look_up(noise_table, noise_low, noise_high, v)
                    )  # fmt: skip
                    inverse *= shrink
                    if used + cell < room:
                        node_record[LOG_NOISE, used + cell], node_record[EDF, used + cell] = v, edf
                        node_record[LOG_SIGNAL, used + cell] = u / 2 + log_scale
                v_low, v_high, wanted, done, best = _adapt(values, size, v_low, v_high, v_floor, v_ceiling, noise_bend)
                if size > 1:
                    cells = wanted
                if done:
                    break
            if size > 1:
                below, above = v_low - guess, v_high - guess
            total, peak = 0.0, values[best]
            for cell in range(size):
                values[cell] = math.exp(values[cell] - peak)
                total += values[cell]
            for cell in range(smaller(size, room - used)):
                node_record[SHARE, used + cell] = values[cell] / total
            profile[row] = peak + math.log(total * (v_step if size > 1 else 1.0))
            row_record[SIZE, row] = size
            modes[row] = v - (size - 1 - best) * v_step
            used += size
        new_low, new_high, new_rows, done, top = _adapt(profile, rows, low, high, floor, ceiling, bend_limit)
        if done:
            break

    total = 0.0
    for row in range(rows):
        total += math.exp(profile[row] - profile[top]) if profile[row] > -np.inf else 0.0
    # The priors are densities of log(signal), which is u / 2 plus a function of v.
    log_integral = profile[top] + math.log(larger(total, 1.0) * (step / 2 if rows > 1 else 1.0))
    at_floor = profile[0] if low == floor else -np.inf
    at_ceiling = profile[rows - 1] if high == ceiling else -np.inf
    for row in range(rows):
        profile[row] -= log_integral
    peak_ratio = low + (top + 0.5) * step
    return log_integral, peak_ratio, modes[top], at_floor, at_ceiling, new_low, new_high, new_rows, rows, used
