"""The posterior of one quantity, in the caller's units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.data.axis import Axis, in_unit, number_text
from smoothbands.data.options import check_quantile_levels, tails
from smoothbands.data.wording import listed, percent
from smoothbands.posterior.interface import Posterior
from smoothbands.posterior.marginals import Marginal
from smoothbands.questions.turning import turning_points, vertices

# A mode's density must stand this far, in logarithms, above the saddle beside it, and it must hold this much mass.
_MODE_PROMINENCE = 0.02
_MODE_MASS = 0.01


class Distribution:
    """The posterior of one quantity.

    The marginal is that of the quantity's logarithm, in multiples of `scale`. `unit` is any astropy unit that it has.
    """

    def __init__(self, marginal: Marginal, scale: float = 1.0, unit: Any = None) -> None:
        self._marginal, self._scale, self._unit = marginal, scale, unit

    @property
    def median(self) -> Any:
        """The value with half the probability on each side."""
        return self.quantile(0.5)

    def quantile(self, q: Any) -> Any:
        """The value with probability `q` below it. `q` is a number or an array."""
        levels = check_quantile_levels(q)
        return self._shown(self._marginal.quantiles(levels.ravel().astype(float)).reshape(levels.shape)[()])

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """The equal-tailed credible interval, as (low, high)."""
        low, high = self.quantile(tails(level))
        return low, high

    def pdf(self, v: Any) -> Any:
        """The density at `v`, per unit of the quantity, or per day if it is a time."""
        values = np.asarray(self._number(v), dtype=float)
        return self._density(values.ravel()).reshape(values.shape)[()]

    @property
    def modes(self) -> Any:
        """The peaks of the density, in increasing order. For a hyperparameter, the density is of its logarithm."""
        return self._shown(self._modes)

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        """The ends of the interval and the median, as `lower`, `median` and `upper`."""
        low, high = tails(level)
        return dict(zip(("lower", "median", "upper"), self.quantile([low, 0.5, high]), strict=True))

    def describe(self, level: float = 0.95) -> str:
        """The median and the interval, in words."""
        low, high = tails(level)
        values = self._marginal.quantiles(np.array([low, 0.5, high]))
        lower, median, upper = (self._text(value, values[2] - values[0]) for value in values)
        return median if lower == upper else f"{median} ({percent(level)} interval {lower} to {upper})"

    def describe_modes(self) -> str:
        """The modes, in words."""
        return listed([self._text(mode) for mode in self._modes])

    def __repr__(self) -> str:
        return self.describe()

    @cached_property
    def _modes(self) -> Floats:
        low, high = self._marginal.quantiles(np.array([1e-3, 1 - 1e-3]))
        if not high - low > 1e-12:
            return np.array([low])
        # Even steps find broad modes, and steps in probability find narrow ones.
        points = np.union1d(np.linspace(low, high, 160), self._marginal.quantiles(np.linspace(0.01, 0.99, 50)))
        densities = np.maximum(self._marginal.density(points), 1e-300)
        logs = np.concatenate([[-1e3], np.log(densities), [-1e3]])
        marks = turning_points(logs[:, None], _MODE_PROMINENCE)[1:-1, 0]
        masses = np.add.reduceat(densities * np.gradient(points), np.append(0, np.flatnonzero(marks < 0)))
        peaks = np.flatnonzero(marks > 0)[masses >= min(_MODE_MASS * masses.sum(), masses.max())]
        inner = np.clip(peaks, 1, len(points) - 2)
        return np.where(peaks == inner, vertices(points, logs[1:-1], inner)[0], points[peaks])

    def _shown(self, values: Any) -> Any:
        return self._scale * np.exp(values)

    def _number(self, value: Any) -> Any:
        return in_unit(value, self._unit, "v")

    def _density(self, values: Floats) -> Floats:
        safe = np.where(values > 0, values, 1.0)
        return np.where(values > 0, self._marginal.density(np.log(safe / self._scale)) / safe, 0.0)

    def _text(self, value: float, width: float = 1.0) -> str:
        """`width` is that of an interval whose ends must differ in the text."""
        return number_text(self._shown(value))


class LengthDistribution(Distribution):
    def __init__(self, marginal: Marginal, axis: Axis) -> None:
        super().__init__(marginal, axis.span)
        self._axis = axis

    def _shown(self, values: Any) -> Any:
        return self._axis.lengths(np.exp(values))

    def _number(self, value: Any) -> Any:
        return self._axis.plain_length(value, "v")

    def _text(self, value: float, width: float = 1.0) -> str:
        digits = 3 if width > 0.02 else int(min(2.7 - np.log10(width), 10)) if width else 4
        return self._axis.length_text(np.exp(value), digits)


@dataclass(frozen=True)
class _Draws:
    values: Floats

    def quantiles(self, levels: Floats) -> Floats:
        return np.quantile(self.values, levels)

    def density(self, values: Floats) -> Floats:
        """A kernel estimate, with the normal-reference bandwidth."""
        width = max(1.06 * float(self.values.std()) * len(self.values) ** -0.2, 1e-100)
        heights = [np.exp(-0.5 * np.minimum(np.abs(value - self.values) / width, 38) ** 2).mean() for value in values]
        return np.array(heights) / (width * np.sqrt(2 * np.pi))


class PlainDistribution(Distribution):
    """The marginal is that of the quantity itself, in multiples of `scale`. Its repr ends with any `remark`."""

    remark = ""

    def __repr__(self) -> str:
        return f"{self.describe()}.{self.remark}" if self.remark else self.describe()

    def _shown(self, values: Any) -> Any:
        return self._scale * values

    def _density(self, values: Floats) -> Floats:
        return self._marginal.density(values / self._scale) / self._scale

    def _text(self, value: float, width: float = 1.0) -> str:
        digits = np.clip(2.5 + np.log10(max(abs(value), 1e-300) / (width or abs(value) or 1)), 2, 12)
        return number_text(self._scale * value, int(digits) if width else 6)


def sampled(draws: Floats, unit: Any = None) -> PlainDistribution:
    scale = float(np.abs(draws).max()) or 1.0
    return PlainDistribution(_Draws(draws / scale), scale, unit)


class DurationDistribution(PlainDistribution):
    """The posterior of a time between two events, from draws in spans."""

    def __init__(self, draws: Floats, axis: Axis) -> None:
        super().__init__(_Draws(draws), axis.span)
        self._axis = axis

    def _shown(self, values: Any) -> Any:
        return self._axis.lengths(values)

    def _number(self, value: Any) -> Any:
        return self._axis.plain_length(value, "v")

    def _text(self, value: float, width: float = 1.0) -> str:
        return "-" * int(value < 0) + self._axis.length_text(abs(value))


class PositionDistribution(PlainDistribution):
    """The posterior of a position, from draws on the unit interval."""

    def __init__(self, draws: Floats, axis: Axis) -> None:
        super().__init__(_Draws(draws), axis.span)
        self._axis = axis
        self._resolution = float(draws.std()) / 2 if draws.std() > 1e-14 else 1e-3

    def _shown(self, values: Any) -> Any:
        return self._axis.positions(values)

    def _number(self, value: Any) -> Any:
        return self._axis.scaled(value, "v").reshape(np.shape(value))

    def _density(self, values: Floats) -> Floats:
        return self._marginal.density(values) / self._scale

    def _text(self, value: float, width: float = 1.0) -> str:
        return self._axis.position_text(value, self._resolution)


class LengthProfile(NamedTuple):
    """The posterior and prior densities of log(length), at `lengths` in the unit that `label` names."""

    label: str
    lengths: Floats
    posterior: Floats
    prior: Floats
    interval: Floats
    level: float
    per_span: float


def length_profile(posterior: Posterior, level: float) -> LengthProfile:
    axis = posterior.model.series.axis
    prior = posterior.model.length_prior
    marginal = posterior.marginal("length_scale")
    if prior.is_fixed:
        raise InputError("The length-scale is fixed, so it has no posterior to draw. Leave it free.")
    ends = marginal.quantiles(np.array(tails(level)))
    detail = marginal.quantiles(np.linspace(5e-4, 1 - 5e-4, 200))
    logs = np.unique(np.concatenate([np.linspace(detail[0] - 1, detail[-1] + 1, 400), detail, ends]))
    priors = np.exp([prior.at(log) if prior.low <= log <= prior.high else -np.inf for log in logs])
    unit, per_span = axis.length_unit(np.exp(detail[100]))
    label = f"length-scale ({unit or f'units of {axis.label}'})"
    return LengthProfile(
        label, np.exp(logs) * per_span, marginal.density(logs), priors, np.exp(ends) * per_span, level, per_span
    )
