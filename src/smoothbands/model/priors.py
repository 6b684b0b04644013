"""Priors as the caller states them, and as tables of log density over the logarithm of each parameter."""

import datetime
import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from smoothbands.base import Floats, InputError

# Tables cover 1e-17 to 1e17 times the data's own scale. Read linearly, a half-Cauchy's is accurate to 3e-6.
_REACH = 40.0
_TABLE_SIZE = 2**15


@dataclass(frozen=True)
class HalfCauchy:
    """A half-Cauchy prior, with density proportional to 1 / (1 + (value / scale)^2).

    Parameters
    ----------
    scale : float or duration, optional
        The prior's median, in the caller's units. By default, the scale that the data suggest for the parameter.
    squared : bool
        Put the prior, with the same scale, on the parameter's square. The result then depends on the data's units.
    """

    scale: Any = None
    squared: bool = False


@dataclass(frozen=True, kw_only=True)
class Priors:
    """Priors for the hyperparameters. Any that is left out keeps its default.

    Each is a `HalfCauchy`, a continuous SciPy distribution, or a number that fixes the parameter, in the caller's
    units. If x holds dates, a length is a duration or a number of days. `noise_factor` multiplies the stated errors
    under ``noise="scaled"``.

    Examples
    --------
    >>> import scipy.stats, smoothbands as sb
    >>> priors = sb.Priors(length_scale=scipy.stats.lognorm(0.5, scale=10), noise_sd=0.3)
    """

    length_scale: Any = None
    signal_sd: Any = None
    noise_sd: Any = None
    noise_factor: Any = None


class LogPrior(NamedTuple):
    """The log density of log(parameter), at even steps from `low` to `high`. Equal ends fix the parameter."""

    low: float
    high: float
    table: Floats

    @classmethod
    def fixed(cls, log_value: float) -> LogPrior:
        return cls(log_value, log_value, np.zeros(2))

    @classmethod
    def absent(cls) -> LogPrior:
        """For a parameter that the others determine."""
        return cls(-5 * _REACH, 5 * _REACH, np.zeros(2))

    @property
    def is_fixed(self) -> bool:
        return self.low == self.high

    @property
    def is_bounded(self) -> bool:
        """Whether the prior rules out values that data could plausibly call for."""
        return self.is_fixed or self.low > -_REACH / 2 or self.high < _REACH / 2

    def at(self, log_value: float) -> float:
        """The log density at a value from `low` to `high`."""
        return float(look_up(self.table, self.low, self.high, log_value))

    @property
    def step(self) -> float:
        return (self.high - self.low) / (len(self.table) - 1)

    def at_each(self, log_values: Floats) -> Floats:
        positions = ((log_values - self.low) / self.step).clip(0, len(self.table) - 1 - 1e-9)
        below = self.table[index := positions.astype(np.int64)]
        return below + (positions - index) * (self.table[index + 1] - below)

    def tapered(self, size: float) -> LogPrior:
        """This prior times exp(-(parameter / size)^2 / 2)."""
        squares = np.exp(2 * np.linspace(self.low, self.high, len(self.table)))
        return _normalised(self.low, self.high, self.table - np.minimum(squares / (2 * size**2), 1e7))

    def above(self, least: float) -> LogPrior:
        """This prior without its mass below `least`, unless that is all of it."""
        if not self.low < (low := math.log(least)) < self.high - 1e-6:
            return self
        first = min(math.ceil((low - self.low) / self.step), len(self.table) - 2)
        return _normalised(self.low + first * self.step, self.high, self.table[first:])

    def scaled_by(self, factor: float) -> LogPrior:
        return LogPrior(self.low + math.log(factor), self.high + math.log(factor), self.table)


def _normalised(low: float, high: float, table: Floats) -> LogPrior:
    mass = np.exp(np.maximum(table - table.max(), -600)).sum() * (high - low) / (len(table) - 1)
    return LogPrior(float(low), high, table - (table.max() + math.log(mass)))


def look_up(table: Floats, low: float, high: float, log_value: float) -> float:
    """Read a `LogPrior`. The quadrature compiles this function too."""
    if low == high:
        return 0.0
    share = (log_value - low) / (high - low)
    position = (0.0 if not share > 0 else share if share < 1 - 1e-12 else 1 - 1e-12) * (len(table) - 1)
    index = int(position)
    return table[index] + (position - index) * (table[index + 1] - table[index])


def tabulate(
    name: str, prior: Any, default_scale: float, unit: float, as_number: Callable[[Any, str], Any] | None = None
) -> LogPrior:
    """The prior of parameter / `unit`. `as_number` converts values that may be durations."""

    def positive(value: Any, what: str) -> float:
        if as_number and (isinstance(value, datetime.timedelta | np.timedelta64) or hasattr(value, "unit")):
            value = as_number(value, name)
        if not isinstance(value, numbers.Real) or isinstance(value, bool) or not 0 < float(value) < math.inf:
            raise InputError(f"{what} is {value!r}. It must be a positive number.")
        return float(value)

    prior = HalfCauchy() if prior is None else prior
    if isinstance(prior, HalfCauchy):
        power = 2 if prior.squared else 1
        scale = default_scale if prior.scale is None else positive(prior.scale, f"The scale of the prior on {name}")
        centre = math.log(scale) / power - math.log(unit)
        # In extreme units a squared prior's median lies far from the data, which the table must still reach.
        reach = _REACH * max(1, math.ceil(abs(centre) / 10))
        return LogPrior(centre - reach, centre + reach, _half_cauchy_table(power, reach))
    if hasattr(prior, "logpdf") and hasattr(prior, "support"):
        return _tabulate_distribution(name, prior, unit)
    if isinstance(prior, numbers.Real | datetime.timedelta) or hasattr(prior, "unit"):
        return LogPrior.fixed(math.log(positive(prior, f"The fixed {name}") / unit))
    raise InputError(f"The prior on {name} is {prior!r}. Use HalfCauchy, a continuous SciPy distribution or a number.")


@cache
def _half_cauchy_table(power: int, reach: float) -> Floats:
    t = power * np.linspace(-reach, reach, _TABLE_SIZE)
    return math.log(2 * power / math.pi) - np.logaddexp(t, -t)


def _tabulate_distribution(name: str, distribution: Any, unit: float) -> LogPrior:
    """Any mass below zero is left out, and the rest rescaled."""
    try:
        lowest, highest = (float(end) / unit for end in distribution.support())
        positive_mass = 1 - float(distribution.cdf(0.0))
    except TypeError:
        raise InputError(f"The prior on {name} needs its parameters, one number each, as in lognorm(0.5).") from None
    if not (highest > math.exp(-_REACH) and lowest < math.exp(_REACH) and positive_mass > 0):
        raise InputError(f"The prior on {name} allows no positive value on the data's scale. Check its parameters.")
    # The small inset keeps the ends off any zero or pole of the density.
    low = math.log(max(lowest, math.exp(-_REACH))) + 1e-9
    high = math.log(min(highest, math.exp(_REACH))) - 1e-9
    for _ in range(2):  # The second pass spends the whole table on the part that the first found possible.
        nodes = np.linspace(low, high, _TABLE_SIZE)
        values = unit * np.exp(nodes)
        with np.errstate(all="ignore"):
            table = distribution.logpdf(values) + np.log(values / positive_mass)
        possible = np.flatnonzero(table > -1e7)
        if len(possible) < 2:
            raise InputError(f"The prior on {name} is too narrow to integrate over. Give a number, to fix it.")
        low, high = float(nodes[possible[0]]), float(nodes[possible[-1]])
    table = np.clip(np.nan_to_num(table[possible[0] : possible[-1] + 1], nan=-1e7), -1e7, 1e7)
    # Chords cut corners, which would lose mass from a narrow peak.
    table[1:-1] -= np.clip(np.diff(table, 2), -1, 1) / 12
    return LogPrior(low, high, table)
