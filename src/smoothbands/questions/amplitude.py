"""Bands for the curve's height, slope and curvature, and for a new observation."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.data.axis import Axis, number_text
from smoothbands.data.intake import extra_column
from smoothbands.data.options import check_count, generator, tails
from smoothbands.data.wording import counted, percent, table_text
from smoothbands.model.families import read_family
from smoothbands.posterior.curves import Curves
from smoothbands.posterior.random_curve import DRAWS, RandomCurve, Spread

_SUBJECTS = {1: "the slope", 2: "the second derivative"}
DRAWING_POINTS = 401
MOST_VALUES = 500_000_000  # 4 GB
_INTERPOLATE_FROM = 5000


@dataclass(frozen=True, eq=False, repr=False)
class Band:
    """The posterior `mean` and `sd` at the points `x`, with the band's `lower` and `upper` edges.

    Where a Poisson rate is uncertain by a factor of hundreds, a mean says nothing, and `mean` tends to the median.
    For the noise and the local length, `mean` is the posterior median.
    """

    x: Any
    mean: Floats
    lower: Floats
    upper: Floats
    sd: Floats
    level: float
    kind: str  # "pointwise", "simultaneous", "prediction", "noise" or "length"
    derivative: int = 0

    def to_dict(self) -> dict[str, Any]:
        """The columns `x`, `mean`, `lower` and `upper`."""
        return {"x": self.x, "mean": self.mean, "lower": self.lower, "upper": self.upper}

    def describe(self, row: int, axis: Axis) -> str:
        """One point's place, and the band there."""
        values = [axis.plain_length(column[row], "band") for column in (self.mean, self.lower, self.upper)]
        digits = 2 + int(np.clip(np.log10(np.abs(values).max() / max(values[2] - values[1], 1e-300) + 1e-300), 1, 8))
        middle, lower, upper = (
            axis.length_text(value / axis.span) if self.kind == "length" else number_text(value, digits)
            for value in values
        )
        place = axis.position_text(axis.scaled(self.x[row], "x")[0], 1e-4)
        subject = f" {_SUBJECTS[self.derivative]} is" if self.derivative else ""
        return f"{place}:{subject} {middle} ({percent(self.level)} {self.kind} band {lower} to {upper})."

    def __repr__(self) -> str:
        subject = f" for {_SUBJECTS[self.derivative]}" if self.derivative else ""
        title = f"A {percent(self.level)} {self.kind} band{subject}, at {counted(len(self.mean), 'point')}."
        return f"{title}\n{table_text(self.to_dict())}"


def sample(curves: RandomCurve, size: int, at: Any, derivative: int, rng: Any) -> Floats:
    derivative, rng = curves.check_derivative(derivative), generator(rng)
    points, order = points_for(curves, at)
    size = check_count("size", size, 0, MOST_VALUES // len(points[order]))
    result = np.empty((size, len(points[order])))
    rows, done = rng.permutation(size), 0
    for draws in curves.draws(points, derivative, size, rng):
        result[rows[done : done + draws.shape[1]]] = draws[order].T
        done += draws.shape[1]
    return result


def amplitude_band(curves: RandomCurve, level: float, at: Any, simultaneous: bool, derivative: int, rng: Any) -> Band:
    derivative, rng = curves.check_derivative(derivative), generator(rng)
    points, order = points_for(curves, at)

    def compute(where: Floats) -> Spread:
        if simultaneous:
            return simultaneous_spread(curves, where, derivative, level, rng)
        return curves.spread(where, derivative, tails(level))

    kind = "simultaneous" if simultaneous else "pointwise"
    return band_from(curves, points, order, _at_many_points(curves, points, compute), level, kind, derivative)


def mean_curve(curves: RandomCurve, at: Floats) -> Floats:
    """At positions on the unit interval, in any order."""
    points, order = np.unique(at, return_inverse=True)
    return _at_many_points(curves, points, lambda where: curves.spread(where, 0, (0.5,))).mean[order]


def simultaneous_spread(
    curves: RandomCurve, at: Floats, derivative: int, level: float, rng: np.random.Generator
) -> Spread:
    envelope = Envelope(curves.spread(at, derivative, tails(level)), level, None if derivative else curves.even_scale())
    return envelope.around(curves.draws(at, derivative, DRAWS, rng))


def simultaneous_steps(curves: RandomCurve, at: Floats, level: float, rng: np.random.Generator) -> Spread:
    """For the change from each point to the next, whose pointwise band is taken from a few draws."""
    pilot = np.diff(np.hstack(list(curves.draws(at, 0, DRAWS // 8, rng))), axis=0)
    mean, sd = pilot.mean(axis=1), pilot.std(axis=1)
    ends = mean + np.outer([NormalDist().inv_cdf(tail) for tail in tails(level)], sd)
    steps = (np.diff(batch, axis=0) for batch in curves.draws(at, 0, DRAWS, rng))
    return Envelope(Spread(mean, sd, ends), level).around(steps)


class Envelope:
    """The pointwise band, stretched about its middle until it holds `level` of the draws whole.

    A rate, a probability or a density is stretched on the scale of its link, and so stays within its limits.
    """

    def __init__(self, pointwise: Spread, level: float, even_scale: tuple[Any, Any] | None = None) -> None:
        self._spread, self._level = pointwise, level
        maps: tuple[Any, Any] = even_scale or (np.positive, np.positive)
        self._straighten, self._restore = maps
        lower, upper = self._straighten(self._spread.quantiles)
        self._middle, self._half = (lower + upper) / 2, np.maximum((upper - lower) / 2, 1e-300)

    def reach(self, draws: Floats) -> Floats:
        """For each draw, the stretch that would hold it."""
        distances = self._straighten(draws)
        distances -= self._middle[:, None]
        distances *= 1 / self._half[:, None]
        return np.abs(distances, out=distances).max(axis=0)

    def widened(self, reaches: Floats) -> Spread:
        half = self._half * max(1.0, float(np.quantile(reaches, self._level)))
        return self._spread._replace(quantiles=self._restore(np.array([self._middle - half, self._middle + half])))

    def around(self, batches: Iterable[Floats]) -> Spread:
        return self.widened(np.concatenate([self.reach(draws) for draws in batches]))


def prediction_band(curves: Curves, level: float, at: Any, sizes: dict[str, Any]) -> Band:
    """`sizes` has the new observation's yerr, exposure and trials, of which one at most suits the family."""
    levels, (points, order) = tails(level), points_for(curves, at)
    _, given = read_family(curves.model.family.name, None, sizes)
    unit = curves.model.series.extra_unit if curves.model.family.linked else curves.y_unit
    amounts = None if given is None else extra_column(*given, None, unit, 1).values
    if amounts is not None and (
        len(amounts) not in (1, len(points[order])) or not np.all((amounts > 0) & (amounts < np.inf))
    ):
        raise InputError(f"{curves.model.family.column} must be one positive number, or one for each point in at.")
    if amounts is not None and len(amounts) > 1:  # Equal positions may have different sizes, so none is merged.
        rank = np.argsort(points[order], kind="stable")
        points, order = points[order][rank], np.argsort(rank)
        spread = curves.prediction(points, levels, amounts[rank])
    elif curves.model.family.linked:  # These bands move in steps, which cannot be interpolated.
        spread = curves.prediction(points, levels, amounts)
    else:
        spread = _at_many_points(curves, points, lambda where: curves.prediction(where, levels, amounts))
    return band_from(curves, points, order, spread, level, "prediction", 0)


def points_for(curves: RandomCurve, at: Any) -> tuple[Floats, Any]:
    if at is None:
        return curves.grid(least=DRAWING_POINTS).points, slice(None)
    return curves.sorted_positions(at)


def _at_many_points(curves: RandomCurve, points: Floats, compute: Any) -> Spread:
    """Where far more points are asked for than the curve has detail, interpolate from a grid that holds it all."""
    if len(points) >= _INTERPOLATE_FROM and curves.smooth:
        grid = curves.grid((points[0], points[-1]), least=1201)
        if grid.resolved and 2 * len(grid.points) < len(points):
            from scipy.interpolate import CubicSpline

            return Spread(*(CubicSpline(grid.points, values, axis=-1)(points) for values in compute(grid.points)))
    return compute(points)


def band_from(
    curves: RandomCurve, points: Floats, order: Any, spread: Spread, level: float, kind: str, derivative: int
) -> Band:
    lower, upper = spread.quantiles[:, order]
    x = curves.axis.positions(points[order])
    return Band(x, spread.mean[order], lower, upper, spread.sd[order], float(level), kind, derivative)
