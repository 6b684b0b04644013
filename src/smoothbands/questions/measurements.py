"""Numbers that are read off the curve, with the smoothness integrated out."""

import datetime
import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.data.axis import in_unit, number_text
from smoothbands.data.options import check_level
from smoothbands.data.wording import Answer, probability_text
from smoothbands.posterior.grids import Grid
from smoothbands.posterior.random_curve import RandomCurve
from smoothbands.questions.distribution import (
    Distribution,
    DurationDistribution,
    PlainDistribution,
    PositionDistribution,
    sampled,
)
from smoothbands.questions.shape import standard_error
from smoothbands.questions.turning import crossings, summits
from smoothbands.questions.window import Window

_DRAWS = 2048  # the ends of a 95% interval are then known to 0.06 sd
_CALLS, _FINE = 1024, 301  # of the caller's function, and the least points in each
_WORTH_SAYING = 0.05
_RUN = 16  # steps, over which a grid's spacing is averaged so that two points close by chance do not count
_MOST_EVEN = 500_000  # points; the calls then take a few seconds
_COARSE, _TOO_COARSE = 4, 10  # times the steps that the curve needs


@dataclass(frozen=True, eq=False, repr=False)
class Extreme(Answer):
    """The distributions of the `location` and the `height` of the curve's highest or lowest point.

    `at_an_end` is the probability that it lies at an end of the window, beyond which the curve may go further.
    """

    location: Distribution
    height: Distribution
    at_an_end: float
    level: float

    def to_dict(self) -> dict[str, Any]:
        """The median of each distribution and its interval at the `level`, and `at_an_end`."""
        return super().to_dict() | {name: getattr(self, name).to_dict(self.level) for name in ("location", "height")}


@dataclass(frozen=True, eq=False, repr=False)
class Crossing(Answer):
    """The `probability` that the curve crosses a value, with its `monte_carlo_error`.

    `location` is the distribution of the first crossing, given that there is one. It is None if no draw crosses.
    """

    probability: float
    monte_carlo_error: float
    location: Distribution | None
    level: float

    def to_dict(self) -> dict[str, Any]:
        """The probability and its error, with the location's median and its interval at the `level`."""
        return super().to_dict() | {"location": self.location and self.location.to_dict(self.level)}


def extreme(curves: RandomCurve, kind: str, between: Any, level: float, rng: Any) -> Extreme:
    """`kind` is "highest" or "lowest"."""
    window = Window(curves, between, rng)

    def furthest(draws: Floats) -> tuple[Floats, Floats]:
        indices = window.own.start + (np.argmax if kind == "highest" else np.argmin)(draws[window.own], axis=0)
        return summits(window.points, draws, indices, curves.smooth)

    places, heights = window.each(furthest, _DRAWS)
    location, height = window.located(places), sampled(heights, curves.y_unit)
    at_ends = {"start": np.mean(places == window.points[0]), "end": np.mean(places == window.points[-1])}
    sentence = f"The curve's {kind} point{window.words} is {height.describe(level)}, at {location.describe(level)}."
    for end, share in at_ends.items():
        if share >= _WORTH_SAYING:
            stretch = "record" if window.points[0 if end == "start" else -1] in (0, 1) else "window"
            sentence += (
                f" With probability {probability_text(share)} it lies at the {end} of the {stretch}, "
                "and the curve may go further beyond that end."
            )
    sentence += window.caveat(places)
    return Extreme(location, height, float(sum(at_ends.values())), level, **window.saying(sentence))


def crossing(curves: RandomCurve, value: Any, between: Any, level: float, rng: Any) -> Crossing:
    if not isinstance(given := in_unit(value, curves.y_unit, "value"), numbers.Real) or not math.isfinite(given):
        raise InputError(f"The value to cross is {value!r}. Give a finite number, in y's units.")
    value, window = float(given), Window(curves, between, rng, wraps=False)

    def first(draws: Floats) -> Floats:
        crossed = (draws[1:] > value) != (draws[0] > value)
        return np.where(crossed.any(axis=0), crossings(window.points, draws, crossed.argmax(axis=0), value), np.nan)

    places = window.each(first, _DRAWS)
    places = places[~np.isnan(places)]
    probability = len(places) / _DRAWS
    location = window.located(places) if len(places) else None
    sentence = f"The probability that the curve crosses {number_text(value, 8)}{window.words or ' in the record'} is "
    sentence += probability_text(probability)
    if location is not None and probability >= _WORTH_SAYING:
        sentence += f"; if it does, it first does so at {location.describe(level)}.{window.caveat(places)}"
        if probability < 1 - _WORTH_SAYING and np.quantile(np.abs(places - 0.5), 0.9) > 0.48 and not curves.axis.cyclic:
            sentence += " That is at the end of the record, so the crossing may lie beyond it."
    else:
        sentence += f".{window.caveat()}"
    return Crossing(
        probability, standard_error(probability, _DRAWS), location, check_level(level), **window.saying(sentence)
    )


def measure(curves: RandomCurve, function: Callable[[Any, Floats], Any], between: Any, rng: Any) -> Distribution:
    if not callable(function):
        raise InputError("measure takes a function of x and the curve, such as lambda x, curve: curve.mean().")
    window = Window(curves, between, rng, least=_FINE, wraps=False)
    even, drawn_at = _even_grid(window.grid, window.low, window.high)
    x = curves.axis.positions(even.points)
    draws = (curve for batch in curves.draws(drawn_at, 0, _CALLS, window.rng) for curve in batch.T)
    results = [function(x.copy(), np.interp(even.points, drawn_at, curve)) for curve in draws]
    known = [result for result in results if result is not None and not (np.ndim(result) == 0 and result != result)]
    if not known or np.ndim(known[0]):
        cause = f"an array of shape {np.shape(known[0])}" if known else "NaN or None for every draw"
        raise InputError(f"The function gave {cause}. It must give one number, date or duration for each curve.")
    distribution = _of_results(known, curves)
    if len(known) < len(results):
        distribution.remark += f" It is undefined in {1 - len(known) / len(results):.1%} of draws, which are left out."
    if not even.resolved:
        distribution.remark += " The even grid misses this curve's finest detail: for that, give a narrower window."
    distribution.remark += window.caveat(share=0.1)
    return distribution


def _even_grid(own: Grid, low: float, high: float) -> tuple[Grid, Floats]:
    """Even points, so that the mean of a draw's values is that of its curve, and the points at which to draw it.

    Where the detail is crowded, as with log-spaced x, too many are needed to draw at each, so they are interpolated.
    """
    points, run = own.points, min(_RUN, len(own.points) - 1)
    usual, finest = np.quantile(np.diff(points), 0.25), np.min(points[run:] - points[:-run]) / run
    step = max(usual, (high - low) / (8 * len(points)))
    if crowded := step > _COARSE * finest:
        step = max(finest, (high - low) / _MOST_EVEN)
    even = np.linspace(low, high, round((high - low) / step) + 1)
    return Grid(even, bool(own.resolved and step < _TOO_COARSE * usual)), points if crowded else even


def _of_results(results: list[Any], curves: RandomCurve) -> PlainDistribution:
    axis = curves.axis
    if isinstance(results[0], np.datetime64 | datetime.date):
        return PositionDistribution(axis.scaled(results, "The function's result"), axis)
    if isinstance(results[0], np.timedelta64 | datetime.timedelta):
        return DurationDistribution(axis.plain_length(results, "The function's result") / axis.span, axis)
    try:
        values = np.array(results, float)
    except TypeError, ValueError:
        raise InputError(f"The function gave {results[0]!r}. It must give a number, a date or a duration.") from None
    if not np.isfinite(values).all():
        raise InputError("The function gave an infinite value. Return NaN for a curve that has no such measure.")
    return sampled(values)
