"""The search for tones in a periodogram."""

import math
from typing import Any, NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.model.parts.periodogram import Periodogram
from smoothbands.model.parts.tones import OFF_THE_COMB, RESOLVED, Tone, unit_columns

_NEWTON_STEPS, _LONGEST_STEP = 3, 0.25  # the latter in cycles over the record
_MOST_GROWTH = 0.25  # over the record, as a share of the size; the pieces of a wandering cycle have about 1
_RIDGE = 1e-5  # keeps two tones that draw together from cancelling
_MOST_ORDERS, _ROUNDS = 200, 3
_FEWEST_IN_A_COMB = 4


class FreeTones(NamedTuple):
    found: tuple[Tone, ...]  # the tallest first
    complete: bool  # whether they leave no towering peak
    steady: bool  # whether they keep their sizes, as the pieces of one wandering cycle would not

    def fundamental(self, own: float) -> float | None:
        """The cycles of any period of which most are harmonics: the season's `own`, or the slowest tone's."""
        cycles, sizes = np.array([tone[:2] for tone in self.found]).T
        for slowest in (own, cycles.min()):
            orders = np.maximum(np.rint(cycles / slowest), 1)
            on = np.abs(cycles - orders * np.median(cycles / orders)) < OFF_THE_COMB
            if on.sum() >= max(_FEWEST_IN_A_COMB, 0.6 * len(cycles)):
                return float(np.average(cycles / orders, weights=on * (orders * sizes) ** 2))
        return None


def free_tones(periodogram: Periodogram, most: int) -> FreeTones | None:
    """Take out the tallest peak, for as long as one towers over what is left."""
    cycles, tallest = np.empty(0), periodogram.tallest()
    while tallest is not None and len(cycles) < most:
        cycles = np.append(cycles, tallest)
        for _ in range(_NEWTON_STEPS):  # Each frequency was pulled aside by the tones that were still in.
            (levels, changes), left = _least_squares(periodogram, unit_columns(cycles, periodogram.x, 0))
            rates = changes / levels
            cycles -= (rates.imag / (2 * np.pi)).clip(-_LONGEST_STEP, _LONGEST_STEP)
        tallest = periodogram.of(left).tallest()
    if not len(cycles):
        return None
    sizes = np.hypot(abs(levels), abs(changes)) / math.sqrt(2)
    growth = np.average(rates.real**2, weights=abs(levels) ** 2) ** 0.5
    return FreeTones(
        tuple(map(Tone, cycles.tolist(), sizes.tolist(), map(periodogram.log_odds, cycles), strict=True)),
        complete=tallest is None,
        steady=bool(growth < _MOST_GROWTH and np.all(np.diff(np.sort(cycles)) > RESOLVED)),
    )


def locked_tones(periodogram: Periodogram, fundamental: float, taken: Floats, most: int) -> tuple[Tone, ...]:
    """The strongest of its harmonics that promise to repay their odds, which are better the more of them there are."""
    orders = np.arange(1.0, _MOST_ORDERS + 1)
    orders = orders[np.abs(fundamental * orders[:, None] - taken).min(axis=1) > OFF_THE_COMB]
    heights = np.maximum(periodogram.heights_at_known(fundamental * orders), 1)
    count = 0
    for _ in range(_ROUNDS):
        log_odds = np.log(max(count, 1) / (max(count, 1) + orders))
        promises = heights - 1 - np.log(heights) + log_odds
        count = int(np.count_nonzero(promises > 0))
    if promises.clip(0).sum() < 1 or most < 1:
        return ()
    chosen = np.argsort(-promises, kind="stable")[: min(count, most)]
    cycles = fundamental * orders[chosen]
    (levels,), _ = _least_squares(periodogram, unit_columns(cycles, periodogram.x, 0)[..., :2])
    fields = cycles, abs(levels) / math.sqrt(2), log_odds[chosen], orders[chosen].astype(int)
    return tuple(map(Tone, *(field.tolist() for field in fields), strict=True))


def _least_squares(periodogram: Periodogram, columns: Floats) -> tuple[Any, Floats]:
    """Each tone's complex amplitude, with its change over the record if that has columns, and the residuals."""
    y, weights, flat = periodogram.left, periodogram.weights, periodogram.less_slow(columns.reshape(len(columns), -1))
    weighted = flat.T * (weights / weights.sum())
    coefficients = np.linalg.solve(weighted @ flat + _RIDGE * np.eye(len(weighted)), weighted @ y)
    return coefficients.view(complex).reshape(columns.shape[1], -1).T, y - flat @ coefficients
