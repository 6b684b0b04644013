"""Bands for the curve's height, slope and curvature, and for a new observation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from smoothbands.answers.checks import check_count, generator
from smoothbands.answers.curves import DRAWS, Curves, Spread, sorted_positions
from smoothbands.answers.distribution import counted, percent, tails
from smoothbands.answers.grids import sampling_grid
from smoothbands.base import Floats, InputError
from smoothbands.model.specification import typical_error
from smoothbands.tables.columns import numeric_column

_DRAWING_POINTS = 401
_MOST_VALUES = 500_000_000  # 4 GB
_INTERPOLATE_FROM = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class Band:
    """The posterior `mean` and `sd` at the points `x`, with the band's `lower` and `upper` edges."""

    x: Any
    mean: Floats
    lower: Floats
    upper: Floats
    sd: Floats
    level: float
    kind: str  # "pointwise", "simultaneous" or "prediction"
    derivative: int = 0

    def to_dict(self) -> dict[str, Any]:
        """The columns `x`, `mean`, `lower` and `upper`."""
        return {"x": self.x, "mean": self.mean, "lower": self.lower, "upper": self.upper}

    def __repr__(self) -> str:
        subject = ("", " for the slope", " for the second derivative")[self.derivative]
        return f"A {percent(self.level)} {self.kind} band{subject}, at {counted(len(self.mean), 'point')}."


def sample(curves: Curves, size: int, at: Any, derivative: int, rng: Any) -> Floats:
    derivative, rng = curves.check_derivative(derivative), generator(rng)
    points, order = _points(curves, at)
    size = check_count("size", size, 0, _MOST_VALUES // len(points[order]))
    result = np.empty((size, len(points[order])))
    rows, done = rng.permutation(size), 0
    for draws in curves.draws(points, derivative, size, rng):
        result[rows[done : done + draws.shape[1]]] = draws[order].T
        done += draws.shape[1]
    return result


def amplitude_band(curves: Curves, level: float, at: Any, simultaneous: bool, derivative: int, rng: Any) -> Band:
    derivative, rng = curves.check_derivative(derivative), generator(rng)
    points, order = _points(curves, at)

    def compute(where: Floats) -> Spread:
        if simultaneous:
            return simultaneous_spread(curves, where, derivative, level, rng, 4 * DRAWS)
        return curves.spread(where, derivative, tails(level))

    kind = "simultaneous" if simultaneous else "pointwise"
    return _band(curves, points, order, _at_many_points(curves, points, compute), level, kind, derivative)


def simultaneous_spread(
    curves: Curves, at: Floats, derivative: int, level: float, rng: np.random.Generator, size: int
) -> Spread:
    spread = curves.spread(at, derivative, tails(level))
    return widened(spread, np.concatenate([reach(part, spread) for part in curves.draws(at, derivative, size, rng)]), level)


def reach(draws: Floats, spread: Spread) -> Floats:
    """For each draw, the factor by which the pointwise band must stretch about its middle to hold it."""
    middle, half = _middle_and_half_width(spread)
    distances = draws - middle[:, None]
    distances *= 1 / half[:, None]
    return np.abs(distances, out=distances).max(axis=0)


def widened(spread: Spread, reaches: Floats, level: float) -> Spread:
    """The pointwise band, stretched until it holds `level` of the draws whole."""
    middle, half = _middle_and_half_width(spread)
    half *= max(1.0, float(np.quantile(reaches, level)))
    return spread._replace(quantiles=np.array([middle - half, middle + half]))


def _middle_and_half_width(spread: Spread) -> tuple[Floats, Floats]:
    lower, upper = spread.quantiles
    return (lower + upper) / 2, np.maximum((upper - lower) / 2, 1e-300)


def prediction_band(curves: Curves, level: float, at: Any, yerr: Any) -> Band:
    model, levels = curves.model, tails(level)
    points, order = _points(curves, at)
    if model.errors is None and yerr is not None:
        raise InputError("This fit has no stated errors, so a new observation has none either. Leave out yerr.")
    if model.errors is not None and yerr is None:
        raise InputError("This fit has stated errors. Give yerr, the stated error of the new observation.")
    errors = None
    if yerr is not None:
        errors = numeric_column(np.atleast_1d(yerr), "yerr").values / model.unit
        if len(errors) not in (1, len(points[order])) or not np.all(np.isfinite(errors) & (errors > 0)):
            raise InputError("yerr must be one positive number, or one for each point in at.")
        if len(errors) > 1:  # Equal positions may have different errors, so none is merged.
            rank = np.argsort(points[order], kind="stable")
            points, errors, order = points[order][rank], errors[rank], np.argsort(rank)

    def noise(part: slice, noises: Floats) -> tuple[Floats, Floats]:
        variances = noises[None] ** 2
        if errors is not None and model.errors is not None:
            stated = errors[part if len(errors) > 1 else slice(None), None] ** 2
            variances = stated + variances if model.noise == "jitter" else stated * variances / typical_error(model.errors) ** 2
        return variances[..., None], np.ones(1)

    def compute(where: Floats) -> Spread:
        return curves.spread(where, 0, levels, noise)

    spread = compute(points) if errors is not None and len(errors) > 1 else _at_many_points(curves, points, compute)
    return _band(curves, points, order, spread, level, "prediction", 0)


def _points(curves: Curves, at: Any) -> tuple[Floats, Any]:
    if at is None:
        return sampling_grid(curves.posterior, least=_DRAWING_POINTS).points, slice(None)
    return sorted_positions(curves, at)


def _at_many_points(curves: Curves, points: Floats, compute: Any) -> Spread:
    """Where far more points are asked for than the curve has detail, interpolate from a grid that holds it all."""
    if len(points) >= _INTERPOLATE_FROM and curves.model.kernel.derivatives:
        grid = sampling_grid(curves.posterior, (points[0], points[-1]), least=4001)
        if grid.resolved and 4 * len(grid.points) < len(points):
            from scipy.interpolate import CubicSpline

            return Spread(*(CubicSpline(grid.points, values, axis=-1)(points) for values in compute(grid.points)))
    return compute(points)


def _band(curves: Curves, points: Floats, order: Any, spread: Spread, level: float, kind: str, derivative: int) -> Band:
    lower, upper = spread.quantiles[:, order]
    x = curves.axis.positions(points[order])
    return Band(x, spread.mean[order], lower, upper, spread.sd[order], float(level), kind, derivative)
