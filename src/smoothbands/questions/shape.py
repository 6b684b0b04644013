"""Questions about the curve's shape, answered by counting posterior draws."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.data.axis import number_text
from smoothbands.data.options import check_prominence, check_window, generator, tails
from smoothbands.data.wording import Answer, listed, percent, probability_text
from smoothbands.posterior.curves import DRAWS, Curves
from smoothbands.posterior.grids import Grid, sampling_grid
from smoothbands.posterior.marginals import value_at
from smoothbands.questions.amplitude import simultaneous_spread
from smoothbands.questions.distribution import Distribution, PositionDistribution, SampledDistribution
from smoothbands.questions.turning import deepest_dips, largest_moves, turning_points, vertices

_MOST_LISTED = 6
_SLIGHT = 0.02  # of a window, by which it may overhang the data without remark


@dataclass(frozen=True, eq=False, repr=False)
class Feature(Answer):
    """A dip or a peak.

    `probability` is that of a depth of at least the prominence, and `monte_carlo_error` is its standard error.
    `depth` is the distribution of the depth, or of a peak's height. `location` is that of the position, given that
    the depth is reached; it is None if no draw reaches it.
    """

    probability: float
    monte_carlo_error: float
    depth: Distribution
    location: Distribution | None

    def to_dict(self) -> dict[str, Any]:
        """The probability and its error, with the median and 95% interval of each distribution."""
        return {
            "probability": self.probability, "monte_carlo_error": self.monte_carlo_error,
            "depth": self.depth.to_dict(), "location": self.location and self.location.to_dict(),
        }  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class Monotone(Answer):
    """The probabilities that the curve is `increasing`, `decreasing`, `flat` or `mixed`, which sum to 1.

    `monte_carlo_error` is the largest of their standard errors.
    """

    increasing: float
    decreasing: float
    flat: float
    mixed: float
    monte_carlo_error: float


@dataclass(frozen=True, eq=False, repr=False)
class Counts(Answer):
    """A distribution over counts: the possible `counts`, from 0, and their `probabilities`.

    `monte_carlo_error` is the largest standard error among the probabilities.
    """

    counts: Integers
    probabilities: Floats
    monte_carlo_error: float

    @property
    def median(self) -> int:
        """The median count."""
        return int(self.quantile(0.5))

    @property
    def modes(self) -> Integers:
        """The most probable count, or counts if they tie."""
        return self.counts[self.probabilities == self.probabilities.max()]

    def quantile(self, q: Any) -> Any:
        """The least count with at least probability `q` at or below it."""
        return _count_quantile(self.probabilities, q)

    def interval(self, level: float = 0.95) -> tuple[int, int]:
        """The equal-tailed credible interval, with both ends included."""
        low, high = self.quantile(tails(level))
        return int(low), int(high)

    def pmf(self, count: Any) -> Any:
        """The probability of exactly `count`."""
        return (np.equal.outer(count, self.counts) @ self.probabilities)[()]

    pdf = pmf

    def to_dict(self) -> dict[str, Any]:
        """The columns `count` and `probability`."""
        return {"count": self.counts, "probability": self.probabilities}


@dataclass(frozen=True, eq=False, repr=False)
class SlopeIntervals(Answer):
    """Stretches from `start` to `end` over which the curve is credibly "increasing" or "decreasing" (`direction`).

    `len()` counts them, and iteration gives (start, end, direction).
    """

    start: Any
    end: Any
    direction: Any
    level: float

    def __len__(self) -> int:
        return len(self.direction)

    def __iter__(self) -> Iterator[tuple[Any, Any, str]]:
        return zip(self.start, self.end, self.direction.tolist(), strict=True)

    def to_dict(self) -> dict[str, Any]:
        """The columns `start`, `end` and `direction`."""
        return {"start": self.start, "end": self.end, "direction": self.direction}


def feature(curves: Curves, kind: str, between: Any, prominence: float, rng: Any) -> Feature:
    """`kind` is "dip" or "peak"."""
    prominence = check_prominence(prominence, curves.model.series.y_unit)
    grid, draws, where, caveat = _window_draws(curves, between, rng)
    results = []
    for part in draws:
        depths, lowest = deepest_dips(part if kind == "dip" else np.negative(part, out=part))
        inner = np.clip(lowest, 1, len(part) - 2)
        refined = vertices(grid.points, part, inner)[0] if curves.model.kernel.derivatives else grid.points[inner]
        results.append((depths, refined))
    depths, places = (np.concatenate(column) for column in zip(*results, strict=True))
    found = (depths >= prominence) & (depths > 0)
    probability = float(found.mean())
    location = PositionDistribution(places[found], curves.axis) if found.any() else None
    sentence = (
        f"The probability of a {kind} of at least {number_text(prominence)}{where} is {probability_text(probability)}."
    )
    if location is not None and probability >= 0.05:
        sentence = f"{sentence[:-1]}; if there is one, it is near {location.describe()}."
        caveat = caveat or _gap_caveat(curves, float(np.median(places[found])))
    sentence += caveat
    return Feature(probability, standard_error(probability), SampledDistribution(depths), location, sentence=sentence)


def monotone(curves: Curves, prominence: float, between: Any, rng: Any) -> Monotone:
    prominence = check_prominence(prominence, curves.model.series.y_unit)
    _, draws, where, caveat = _window_draws(curves, between, rng)
    moves = np.concatenate([largest_moves(part) for part in draws], axis=1)
    rises, falls = (moves >= prominence) & (moves > 0)
    flat, increasing, decreasing, mixed = shares = (np.bincount(rises + 2 * falls, minlength=4) / DRAWS).tolist()
    sentence = (
        f"Counting changes of at least {number_text(prominence)}{where}, the curve only rises with probability "
        f"{probability_text(increasing)}, only falls with {probability_text(decreasing)}, does neither with "
        f"{probability_text(flat)} and does both with {probability_text(mixed)}.{caveat}"
    )
    return Monotone(increasing, decreasing, flat, mixed, max(map(standard_error, shares)), sentence=sentence)


def optima_count(curves: Curves, prominence: float, between: Any, rng: Any) -> Counts:
    prominence = check_prominence(prominence, curves.model.series.y_unit)
    curves.check_derivative(1, "Counting optima")
    grid, draws, where, caveat = _window_draws(curves, between, rng)
    counts = np.concatenate([np.count_nonzero(turning_points(part, prominence), axis=0) for part in draws])
    return tally(counts, f"optima with a prominence of at least {number_text(prominence)}{where}", grid, caveat)


def tally(counts: Integers, subject: str, grid: Grid, caveat: str = "") -> Counts:
    probabilities = np.bincount(counts) / len(counts)
    low, high = _count_quantile(probabilities, tails(0.95))
    sentence = (
        f"The number of {subject} is most probably {np.argmax(probabilities):,} "
        f"(probability {probability_text(probabilities.max())}; 95% interval {low:,} to {high:,}).{caveat}"
    )
    if not grid.resolved:
        sentence += " The curve can turn faster than the points that were checked, so the true number may be higher."
    return Counts(
        np.arange(len(probabilities)), probabilities, max(map(standard_error, probabilities)), sentence=sentence
    )


def slope_intervals(curves: Curves, level: float, rng: Any) -> SlopeIntervals:
    curves.check_derivative(1, "Finding stretches of rise and fall")
    axis, points = curves.axis, sampling_grid(curves.posterior).points
    lower, upper = simultaneous_spread(curves, points, 1, level, generator(rng), DRAWS).quantiles
    stretches = sorted(
        (start, end, direction)
        for margin, direction in ((lower, "increasing"), (-upper, "decreasing"))
        for start, end in _positive_stretches(points, margin)
    )
    starts, ends = np.reshape([stretch[:2] for stretch in stretches], (-1, 2)).T
    directions = np.array([stretch[2] for stretch in stretches], dtype="U10")

    clauses = []
    for direction, verb in (("increasing", "rises"), ("decreasing", "falls")):
        chosen = directions == direction
        if chosen.sum() > _MOST_LISTED:
            clauses.append(f"{verb} over {chosen.sum():,} stretches")
        elif chosen.any():
            resolution = min(1e-2, max(float(np.min(ends - starts)) / 3, 1e-9))
            spans = [
                f"from {axis.position_text(start, resolution)} to {axis.position_text(end, resolution)}"
                for start, end in zip(starts[chosen], ends[chosen], strict=True)
            ]
            clauses.append(f"{verb} {listed(spans)}")
    sentence = f"With {percent(level)} credibility overall, the curve {', and '.join(clauses)}."
    if not clauses:
        sentence = (
            f"With {percent(level)} credibility overall, there is no stretch where the curve surely rises or falls."
        )
    return SlopeIntervals(axis.positions(starts), axis.positions(ends), directions, float(level), sentence=sentence)


def _positive_stretches(points: Floats, margin: Floats) -> Floats:
    """Rows of (start, end), with each crossing of zero placed by linear interpolation."""
    positive = margin > 0
    before = np.flatnonzero(positive[1:] != positive[:-1])
    crossings = points[before] + np.diff(points)[before] * margin[before] / (margin[before] - margin[before + 1])
    return np.concatenate([points[:1][positive[:1]], crossings, points[-1:][positive[-1:]]]).reshape(-1, 2)


def _window_draws(curves: Curves, between: Any, rng: Any) -> tuple[Grid, Iterator[Floats], str, str]:
    """The draws with their grid, and for the sentence, the window in words and any caveat."""
    low, high = window = check_window(between, curves.axis)
    grid = sampling_grid(curves.posterior, window)
    ends = (curves.axis.position_text(end, (high - low) / 50) for end in window)
    where = "" if between is None else f" between {' and '.join(ends)}"
    x = curves.model.series.distinct_x
    empty = x.searchsorted(low) == x.searchsorted(high, side="right")
    caveat = _gap_caveat(curves, (low + high) / 2) if empty else ""
    if not empty and (low < -_SLIGHT * (high - low) or high > 1 + _SLIGHT * (high - low)):
        first, last = map(curves.axis.position_text, (0, 1))
        caveat = f" The data run only from {first} to {last}, so part of this window has none."
    return grid, curves.draws(grid.points, 0, DRAWS, generator(rng)), where, caveat


def _gap_caveat(curves: Curves, position: float) -> str:
    """More than a length from any row, draws rise and fall freely, and both a dip and a peak can be near certain."""
    x = curves.model.series.distinct_x
    after = int(x.searchsorted(position))
    around = x[max(after - 1, 0) : after + 1]
    if np.abs(around - position).min() < value_at(curves.posterior.marginal("length_scale"), 0.5):
        return ""
    ends = [
        curves.axis.position_text(end, max(float(np.ptp(around)) / 50, 1e-9) if len(around) > 1 else 1e-3)
        for end in around
    ]
    stretch = f"from {ends[0]} to {ends[1]}" if len(ends) > 1 else f"{'after' if after else 'before'} {ends[0]}"
    return f" There are no data {stretch}, so this reflects only how much the curve varies elsewhere."


def _count_quantile(probabilities: Floats, q: Any) -> Any:
    return np.minimum(np.searchsorted(np.cumsum(probabilities), np.asarray(q) - 1e-12), len(probabilities) - 1)


def standard_error(probability: float) -> float:
    """Of a share of the draws. Half a draw either way keeps it from claiming certainty."""
    share = (probability * DRAWS + 0.5) / (DRAWS + 1)
    return math.sqrt(share * (1 - share) / DRAWS)
