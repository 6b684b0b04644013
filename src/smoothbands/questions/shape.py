"""Questions about the curve's shape, answered by counting posterior draws."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.data.axis import Axis, number_text
from smoothbands.data.options import check_level, check_prominence, check_quantile_levels, generator, tails
from smoothbands.data.wording import Answer, listed, percent, probability_text
from smoothbands.model.parts.break_terms import about_breaks
from smoothbands.posterior.grids import Grid
from smoothbands.posterior.random_curve import DRAWS, RandomCurve
from smoothbands.questions.amplitude import simultaneous_spread, simultaneous_steps
from smoothbands.questions.distribution import Distribution, sampled
from smoothbands.questions.turning import deepest_dips, largest_moves, summits, turning_points
from smoothbands.questions.window import Window

_MOST_LISTED = 6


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
    level: float

    def to_dict(self) -> dict[str, Any]:
        """The probability and its error, with the median of each distribution and its interval at the `level`."""
        return {
            "probability": self.probability, "monte_carlo_error": self.monte_carlo_error, "level": self.level,
            "depth": self.depth.to_dict(self.level), "location": self.location and self.location.to_dict(self.level),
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
        return _count_quantile(self.probabilities, check_quantile_levels(q))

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
class Stretches(Answer):
    """Stretches from `start` to `end`, each with the `direction` that is credible over all of it.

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


class SlopeIntervals(Stretches):
    """`Stretches` over which the curve is credibly "increasing" or "decreasing"."""


def feature(curves: RandomCurve, kind: str, between: Any, prominence: float, level: float, rng: Any) -> Feature:
    """`kind` is "dip" or "peak"."""
    prominence, level = check_prominence(prominence, curves.y_unit), check_level(level)
    window = Window(curves, between, rng)

    def deepest(draws: Floats) -> tuple[Floats, Floats]:
        depths, lowest = deepest_dips(draws if kind == "dip" else np.negative(draws, out=draws))
        return depths, summits(window.points, draws, lowest, curves.smooth)[0]

    depths, places = window.each(deepest)
    found = (depths >= prominence) & (depths > 0)
    probability = float(found.mean())
    location = window.located(places[found]) if found.any() else None
    sentence = (
        f"The probability of a {kind} of at least {number_text(prominence)}{window.words} is "
        f"{probability_text(probability)}"
    )
    if location is not None and probability >= 0.05:
        sentence += f"; if there is one, it is near {location.describe(level)}.{window.caveat(places[found])}"
    else:
        sentence += f".{window.caveat(share=0.5)}"
    depth, sentence = sampled(depths, curves.y_unit), sentence + window.set_aside * (probability < 0.5)
    return Feature(probability, standard_error(probability), depth, location, level, **window.saying(sentence))


def monotone(curves: RandomCurve, prominence: float, between: Any, rng: Any) -> Monotone:
    prominence = check_prominence(prominence, curves.y_unit)
    window = Window(curves, between, rng)
    moves = window.each(largest_moves)
    rises, falls = (moves >= prominence) & (moves > 0)
    flat, increasing, decreasing, mixed = shares = (np.bincount(rises + 2 * falls, minlength=4) / DRAWS).tolist()
    sentence = (
        f"Counting changes of at least {number_text(prominence)}{window.words}, the curve only rises with probability "
        f"{probability_text(increasing)}, only falls with {probability_text(decreasing)}, does neither with "
        f"{probability_text(flat)} and does both with {probability_text(mixed)}.{window.caveat(share=0.5)}"
    )
    return Monotone(increasing, decreasing, flat, mixed, max(map(standard_error, shares)), **window.saying(sentence))


def optima_count(curves: RandomCurve, prominence: float, between: Any, level: float, rng: Any) -> Counts:
    prominence = check_prominence(prominence, curves.y_unit)
    curves.check_derivative(1, "Counting optima")
    window = Window(curves, between, rng)
    counts = window.each(lambda draws: np.count_nonzero(turning_points(draws, prominence)[window.own], axis=0))
    subject = f"optima with a prominence of at least {number_text(prominence)}{window.words}"
    return tally(counts, subject, window.grid, level, window.caveat(share=0.5))


def tally(counts: Integers, subject: str, grid: Grid, level: float, caveat: str = "") -> Counts:
    probabilities = np.bincount(counts) / len(counts)
    low, high = _count_quantile(probabilities, tails(level))
    sentence = (
        f"The number of {subject} is most probably {np.argmax(probabilities):,} "
        f"(probability {probability_text(probabilities.max())}; {percent(level)} interval {low:,} to {high:,}).{caveat}"
    )
    if not grid.resolved:
        sentence += " The curve can turn faster than the points that were checked, so the true number may be higher."
    return Counts(
        np.arange(len(probabilities)), probabilities, max(map(standard_error, probabilities)), sentence=sentence
    )


def slope_intervals(curves: RandomCurve, level: float, rng: Any) -> SlopeIntervals:
    curves.check_derivative(1, "Finding stretches of rise and fall")
    points, verbs = curves.grid_for_questions().points, {"increasing": "rises", "decreasing": "falls"}
    if curves.on_phases:
        lower, upper = simultaneous_steps(curves.unlinked(), points, level, generator(rng)).quantiles
        points = (points[1:] + points[:-1]) / 2
    else:
        lower, upper = simultaneous_spread(curves.unlinked(), points, 1, level, generator(rng)).quantiles
    starts, ends, directions, clauses = signed_stretches(curves.axis, points, lower, upper, verbs)
    verdict = f"the curve {clauses}" if clauses else "there is no stretch where the curve surely rises or falls"
    sentence = f"With {percent(level)} credibility overall, {verdict}."
    sentence += f" {about_breaks(curves.breaks, curves.axis)}" if len(curves.breaks) else ""
    return SlopeIntervals(starts, ends, directions, float(level), sentence=sentence)


def signed_stretches(
    axis: Axis, points: Floats, lower: Floats, upper: Floats, verbs: dict[str, str]
) -> tuple[Any, Any, Any, str]:
    """Where a band excludes zero: the starts, the ends, the directions, and all those in words.

    `verbs` has the name and the verb of the positive direction, and then of the negative.
    """
    stretches = sorted(
        (start, end, direction)
        for margin, direction in zip((lower, -upper), verbs, strict=True)
        for start, end in _positive_stretches(points, margin)
    )
    starts, ends = np.reshape([stretch[:2] for stretch in stretches], (-1, 2)).T
    directions, clauses = np.array([stretch[2] for stretch in stretches], dtype="U10"), []
    for direction, verb in verbs.items():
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
    return axis.positions(starts), axis.positions(ends), directions, ", and ".join(clauses)


def _positive_stretches(points: Floats, margin: Floats) -> Floats:
    """Rows of (start, end), with each crossing of zero placed by linear interpolation."""
    positive = margin > 0
    before = np.flatnonzero(positive[1:] != positive[:-1])
    crossings = points[before] + np.diff(points)[before] * margin[before] / (margin[before] - margin[before + 1])
    return np.concatenate([points[:1][positive[:1]], crossings, points[-1:][positive[-1:]]]).reshape(-1, 2)


def _count_quantile(probabilities: Floats, q: Any) -> Any:
    return np.minimum(np.searchsorted(np.cumsum(probabilities), np.asarray(q) - 1e-12), len(probabilities) - 1)


def standard_error(probability: float, draws: int = DRAWS) -> float:
    """Of a share of the draws. Half a draw either way keeps it from claiming certainty."""
    share = (probability * draws + 0.5) / (draws + 1)
    return math.sqrt(share * (1 - share) / draws)
