"""How y is distributed about the curve, and what each distribution asks of the data."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError, check_choice
from smoothbands.model.series import Series, check_varies

DEFAULT_DF = 4.0
_DF_RANGE = (1.0, 100.0)
_LARGEST_COUNT = 1e9  # beyond it, the log-likelihood's terms cancel to less than a double's precision
_LARGEST_LOG = 600.0


@dataclass(frozen=True)
class Family:
    """Noise that adds to the curve, with sizes that `yerr` may state."""

    name: str
    df: float = math.inf
    column = "yerr"  # the option that gives each row's size
    linked = False

    def checked(self, series: Series) -> Series:
        check_varies(series)
        if series.extra is not None:
            refuse_rows(series, series.extra <= 0, "yerr", series.extra, "Errors must be positive")
        return series

    def observed(self, series: Series) -> Floats:
        """Each row on the scale of the curve."""
        return series.y

    def for_scales(self, series: Series) -> Series:
        """The data that set the default priors' scales. Under heavy tails, a wild point must not."""
        if math.isinf(self.df):
            return series
        low, high = np.quantile(series.y[:: 1 + series.n // 100_000], (0.1, 0.9))
        return replace(series, y=np.clip(series.y, 4 * low - 3 * high, 4 * high - 3 * low)) if high > low else series


@dataclass(frozen=True)
class Poisson(Family):
    """Counts, whose rate per unit of exposure is exp(f)."""

    column = "exposure"
    linked = True

    def checked(self, series: Series) -> Series:
        series = self._with_counts(series)
        refuse_rows(series, sizes(series) <= 0, "exposure", sizes(series), "It must be positive")
        return series

    def observed(self, series: Series) -> Floats:
        return series.y / sizes(series)

    def link(self, counts: Any, totals: Any) -> Any:
        return np.log(counts / totals)

    def inverse(self, f: Floats) -> tuple[Floats, Floats, Floats]:
        """The curve's value, and its first two derivatives with respect to f."""
        rate = np.exp(np.minimum(f, _LARGEST_LOG))
        return rate, rate, rate

    def pinned(self, counts: Floats, totals: Floats) -> Any:
        """Which pooled rows keep f from running off to infinity."""
        return counts > 0

    def is_unbounded(self, counts: Floats, totals: Floats, powers: int) -> bool:
        """Whether a polynomial with a flat prior could run off to infinity and fit these pooled rows ever better."""
        inside = np.count_nonzero(counts[1:-1])
        return bool(2 * inside + np.count_nonzero(counts[[0, -1]]) < powers)

    def _with_counts(self, series: Series) -> Series:
        y = series.y
        rule = f'Under family="{self.name}" it must be a whole number from 0 to a billion'
        refuse_rows(series, (y < 0) | (y != np.round(y)) | (y > _LARGEST_COUNT), "y", y, rule)
        if not y.any():
            raise InputError("y is 0 in every row, so there is nothing to smooth. Check the choice of column.")
        return series if series.extra is not None else replace(series, extra=np.ones(series.n))


@dataclass(frozen=True)
class Binomial(Poisson):
    """Successes in some trials, each with probability 1 / (1 + exp(-f))."""

    column = "trials"

    def checked(self, series: Series) -> Series:
        remedy = "" if series.extra is not None else ", which is 1 unless you say otherwise with trials"
        series = self._with_counts(series)
        trials = sizes(series)
        wrong = (trials < 1) | (trials != np.round(trials)) | (trials > _LARGEST_COUNT)
        refuse_rows(series, wrong, "trials", trials, "It must be a whole number from 1 to a billion")
        refuse_rows(series, series.y > trials, "y", series.y, f"It cannot exceed the number of trials{remedy}")
        if np.all(series.y == trials):
            raise InputError("Every trial is a success, so there is nothing to smooth. Check the choice of columns.")
        return series

    def link(self, counts: Any, totals: Any) -> Any:
        return np.log(counts / (totals - counts))

    def inverse(self, f: Floats) -> tuple[Floats, Floats, Floats]:
        odds = np.exp(-np.minimum(np.abs(f), _LARGEST_LOG))
        probability, slope = np.where(f > 0, 1.0, odds) / (1 + odds), odds / (1 + odds) ** 2
        return probability, slope, slope * (1 - 2 * probability)

    def pinned(self, counts: Floats, totals: Floats) -> Any:
        return ((counts > 0) & (counts < totals)) | np.diff(counts > 0, prepend=counts[0] > 0)

    def is_unbounded(self, counts: Floats, totals: Floats, powers: int) -> bool:
        # A polynomial needs a root at each mixed row, and another wherever the pure rows' signs still disagree.
        mixed = (counts > 0) & (counts < totals)
        signs = ((counts > 0) ^ (np.cumsum(mixed) % 2 == 1))[~mixed]
        return bool(mixed.sum() + np.count_nonzero(signs[1:] != signs[:-1]) < powers)


FAMILIES = {
    family.name: family
    for family in (Family("gaussian"), Family("student_t", DEFAULT_DF), Poisson("poisson"), Binomial("binomial"))
}
COLUMN_OPTIONS = tuple(dict.fromkeys(family.column for family in FAMILIES.values()))


def read_family(name: str, df: Any, columns: dict[str, Any]) -> tuple[Family, tuple[str, Any] | None]:
    """The family, and the one of `columns` that goes with it, if that was given."""
    family = FAMILIES[check_choice("family", name, FAMILIES)]
    for option, value in columns.items():
        if value is not None and option != family.column:
            suited = next(other for other in FAMILIES.values() if other.column == option)
            raise InputError(f'{option} does not go with family="{name}". Leave it out, or use family="{suited.name}".')
    if df is not None:
        if math.isinf(family.df):
            raise InputError('df sets the weight of the tails, so it needs family="student_t".')
        if not isinstance(df, numbers.Real) or not _DF_RANGE[0] <= float(df) <= _DF_RANGE[1]:
            raise InputError(f"df is {df!r}. It must be a number from {_DF_RANGE[0]:g} to {_DF_RANGE[1]:g}.")
        family = replace(family, df=float(df))
    given = columns.get(family.column)
    return family, None if given is None else (family.column, given)


def sizes(series: Series) -> Floats:
    """Each row's error, exposure or trials, which is 1 if none was given."""
    return np.ones(series.n) if series.extra is None else series.extra


def refuse_rows(series: Series, wrong: Any, name: str, values: Floats, rule: str) -> None:
    if len(bad := np.flatnonzero(wrong)):
        first = bad[np.argmin(series.rows[bad])]
        raise InputError(
            f"{name} is {values[first]:g} in row {series.rows[first] + 1}. {rule}. "
            "Correct that row, or mark it as missing."
        )
