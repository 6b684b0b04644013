"""Whether rows that lie far out belong together, as a real event, or are the same error made again."""

import math

import numpy as np
from numpy.typing import NDArray

from smoothbands.base import Floats, Integers
from smoothbands.data.ordering import MEDIAN_TO_SD, median, row_medians
from smoothbands.data.series import Series
from smoothbands.model.families.base import sizes
from smoothbands.model.parts.breaks import noise_in

_AROUND, _STRIDES = np.arange(-10, 11), (1, 3)  # An event may fill the nearer of these stretches.
_SHORTEST, _LONGEST, _BY_CHANCE = 3, 7, 0.03
_SAMPLE = 200_000
_FEWEST_DROPOUTS, _LONGEST_DROPOUT = 3, 10
_FAR_APART = 8.0  # in sds of the noise
_FEWEST_COUNTS, _IN_PHASE = 30, 0.6
_NEVER_SMALL = 15  # counts that can be 0 by chance are far more often below this


def in_runs(series: Series, rows: Integers, signs: Floats, errors: Floats) -> NDArray[np.bool_]:
    """Whether neighbours go a good part of the way with each row. That is an eclipse, a flare or a step.

    It takes three rows, or more where lone errors are so common that they would meet by chance.
    """
    levels = series.middle_of_ties(series.y)
    noise = _noise(series, levels)
    found = ~_stand_alone(series, rows, signs, errors)
    found[found] = _in_runs_of(_SHORTEST, series, levels, noise, rows[found], signs[found], errors[found])
    for side in (signs > 0, signs < 0):
        share = (np.count_nonzero(side & ~found) + 1e-9) / (series.n + 1)
        if (length := min(math.ceil(math.log(_BY_CHANCE / len(levels)) / math.log(share)), _LONGEST)) > _SHORTEST:
            again = side & found
            found[again] = _in_runs_of(length, series, levels, noise, rows[again], signs[again], errors[again])
    return found


def _stand_alone(series: Series, rows: Integers, signs: Floats, errors: Floats) -> NDArray[np.bool_]:
    """A quick test that most errors pass: the six rows around are all about as far from it as the fit is."""
    if series.starts is not None:
        return np.zeros(len(rows), bool)
    beside = series.y.take(np.array([[-3], [-2], [-1], [1], [2], [3]]) + rows, mode="clip")
    return (np.ptp(beside, axis=0) < errors / 2) & (((series.y[rows] - beside) * signs).min(axis=0) > 0.75 * errors)


def _in_runs_of(
    length: int, series: Series, levels: Floats, noise: float, rows: Integers, signs: Floats, errors: Floats
) -> NDArray[np.bool_]:
    home = rows if series.starts is None else series.starts.searchsorted(rows, side="right") - 1
    y = series.y[rows]
    last, steps = len(levels) - 1, np.arange(1 - length, length)

    def around(offsets: Integers) -> Floats:
        return levels[last - np.abs(last - np.abs(home[:, None] + offsets) % (2 * last))]

    near = around(steps)
    inside = (home[:, None] + steps >= 0) & (home[:, None] + steps <= last)
    found = np.zeros(len(rows), bool)
    for side, room in ((-1, inside[:, 0]), (1, inside[:, -1])):
        found |= room & _continues(y, around(side * np.arange(1, length + 1)), errors)
    first, after = series.ends_of_ties(rows)
    for stride in _STRIDES:
        # The background is a robust line, since on a slope half the neighbours go the same way.
        wide = around(stride * _AROUND)
        slopes = row_medians(wide[:, 11:] - wide[:, :10]) / 11
        wide -= slopes * _AROUND
        background = row_medians(wide)
        noises = np.maximum(noise, MEDIAN_TO_SD * row_medians(np.abs(wide - background))[:, 0])  # It may be correlated.
        ways = np.where(inside, (near - background - slopes * steps / stride) * signs[:, None], -np.inf)
        support = np.max([ways[:, k : k + length].min(axis=1) for k in range(length)], axis=0, initial=-np.inf)
        support = np.where(after - first >= _SHORTEST, np.maximum(support, ways[:, length - 1]), support)
        own = (y - background[:, 0]) * signs
        found |= (support > 2.5 * noises) & (support > own / 5) & (own > 0)
    return found


def _continues(y: Floats, onward: Floats, errors: Floats) -> NDArray[np.bool_]:
    """Whether the rows on one side stay level with each y, as after a step, or run straight from it, as from a peak."""
    level = np.abs(onward[:, :-1] - y[:, None]) < errors[:, None] / 3
    straight = np.abs(np.diff(np.column_stack([y, onward]), 2)) < errors[:, None] / 5  # no mere pair is
    return level.all(axis=1) | straight.all(axis=1)


def dropouts(series: Series) -> Integers:
    """The rows at which y is, briefly and again and again, exactly one value that lies far beyond all the others.

    Some must be too few to be an event. A long stretch at that value is real, as a shutdown is.
    """
    for extreme in (series.y.min(), series.y.max()):
        rows, lengths = _runs_at(series, extreme)
        brief = lengths <= _LONGEST_DROPOUT
        if brief.sum() >= _FEWEST_DROPOUTS and lengths.min() < _SHORTEST and 2 * len(rows) < series.n:
            rest = series.only(series.y != extreme)
            noise = max(_noise(rest, rest.middle_of_ties(rest.y)), rest.resolution)
            if np.abs(rest.y - extreme).min() > _FAR_APART * noise > 0:
                return rows[brief.repeat(lengths)]
    return rows[:0]


def closures(series: Series) -> Integers:
    """Brief runs of 0 among counts that are otherwise never small.

    Those that keep to a timetable are a season, and one at either end may be where the curve starts.
    """
    rows, lengths = _runs_at(series, 0)
    if not len(rows) or series.n < _FEWEST_COUNTS or np.any((series.y > 0) & (series.y < _NEVER_SMALL)):
        return rows[:0]
    firsts, lasts = series.x[rows[lengths.cumsum() - lengths]], series.x[rows[lengths.cumsum() - 1]]
    if _keep_to_a_timetable((firsts + lasts) / 2):
        return rows[:0]
    rows = rows[((lengths <= _LONGEST_DROPOUT) & (firsts > series.x[0]) & (lasts < series.x[-1])).repeat(lengths)]
    exposures = sizes(series)
    return rows[2 * exposures[rows] > exposures[series.y > 0].min()]


def _keep_to_a_timetable(x: Floats) -> bool:
    """Whether most fall at one phase of their usual wait, though some be missed and others added."""
    if len(x) <= _FEWEST_DROPOUTS or not (wait := median(np.diff(x))):
        return False
    return bool(abs(np.exp(2j * np.pi * x / wait).mean()) > _IN_PHASE)


def _runs_at(series: Series, value: float) -> tuple[Integers, Integers]:
    """The rows at which y has this value, and the length of each run of them."""
    rows = np.flatnonzero(series.y == value)
    return rows, np.diff(np.flatnonzero(np.diff(rows, prepend=-2) > 1), append=len(rows))


def _noise(series: Series, levels: Floats) -> float:
    """Its sd, from the `levels` at each distinct x and the rows about them."""
    within = np.zeros(1) if series.starts is None else np.abs(series.y - series.repeat_ties(levels))
    return max(noise_in(levels, 1 + len(levels) // _SAMPLE), MEDIAN_TO_SD * median(within))
