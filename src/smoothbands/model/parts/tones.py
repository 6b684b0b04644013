"""Pure waves beside a season: a star's second mode, further tides, or the week that modulates a day."""

import math
from typing import Any, NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.model.parts.periodogram import Periodogram

TONE_COLUMNS = 4
RESOLVED = 1.5  # in cycles over the record; two waves that are closer are one that changes
_NEWTON_STEPS, _LONGEST_STEP = 3, 0.25  # the latter in cycles over the record
_MOST_GROWTH = 0.25  # over the record, as a share of the size; the pieces of a wandering cycle have about 1
_RIDGE = 1e-5  # keeps two tones that draw together from cancelling


class Tone(NamedTuple):
    """Its cosine and sine have coefficients that change linearly, which allows for an error in its frequency too."""

    cycles: float  # over the range of x
    size: float  # the prior sd of those coefficients, and of their change over the record
    log_odds: float  # what the search for its frequency costs


def tone_columns(cycles: Floats, x: Floats, derivative: int) -> Floats:
    """Shape (points, TONE_COLUMNS, tones). As a season's drift does, the change stops half a record beyond the data."""
    places, rates = x[:, None] - 0.5, 2j * np.pi * cycles
    held, waves = places.clip(-1, 1), rates**derivative * np.exp(rates * places)
    changing = waves * (held + derivative * (held == places) / rates)
    return np.stack([waves.real, waves.imag, changing.real, changing.imag], axis=1)


def blurred_columns(tones: tuple[Tone, ...], unit_columns: Floats, blurs: Floats) -> Floats:
    """At their sizes, and averaged over the rows that each point stands for. Shape (points, columns, 1)."""
    cycles, sizes, _ = np.transpose(tones)
    sizes = sizes * np.exp(-2 * np.pi**2 * np.outer(blurs, cycles**2))
    return (unit_columns * sizes[:, None]).reshape(len(blurs), -1, 1)


class Tones(NamedTuple):
    found: tuple[Tone, ...]  # the tallest first
    complete: bool  # whether they leave no towering peak
    steady: bool  # whether they keep their sizes, as the pieces of one wandering cycle would not


def find_tones(periodogram: Periodogram, most: int) -> Tones | None:
    """Take out the tallest peak, for as long as one towers over what is left."""
    cycles, tallest = np.empty(0), periodogram.tallest()
    while tallest is not None and len(cycles) < most:
        cycles = np.append(cycles, tallest)
        for _ in range(_NEWTON_STEPS):  # Each frequency was pulled aside by the tones that were still in.
            levels, changes, left = _least_squares(periodogram, cycles)
            rates = changes / levels
            cycles -= (rates.imag / (2 * np.pi)).clip(-_LONGEST_STEP, _LONGEST_STEP)
        tallest = periodogram.of(left).tallest()
    if not len(cycles):
        return None
    sizes = np.hypot(abs(levels), abs(changes)) / math.sqrt(2)
    growth = np.average(rates.real**2, weights=abs(levels) ** 2) ** 0.5
    return Tones(
        tuple(map(Tone, cycles.tolist(), sizes.tolist(), map(periodogram.log_odds, cycles), strict=True)),
        complete=tallest is None,
        steady=bool(growth < _MOST_GROWTH and np.all(np.diff(np.sort(cycles)) > RESOLVED)),
    )


def _least_squares(periodogram: Periodogram, cycles: Floats) -> tuple[Any, Any, Floats]:
    """The complex amplitude of each tone and its change over the record, and the residuals."""
    x, y, weights = periodogram.x, periodogram.left, periodogram.weights
    columns = periodogram.less_slow(tone_columns(cycles, x, 0).reshape(len(x), -1))
    weighted = columns.T * (weights / weights.sum())
    coefficients = np.linalg.solve(weighted @ columns + _RIDGE * np.eye(len(weighted)), weighted @ y)
    cosines, sines = coefficients.reshape(2, 2, -1).swapaxes(0, 1)
    levels, changes = cosines + 1j * sines
    return levels, changes, y - columns @ coefficients
