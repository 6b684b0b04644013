"""What every family supplies. The defaults suit noise that adds to the curve, with sizes that `yerr` may state."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from smoothbands.base import Floats, InputError, option
from smoothbands.data.intake import check_varies
from smoothbands.data.series import Series

# By these codes, compiled loops choose a family's `tilted_moments`.
STUDENT_T, POISSON, BINOMIAL = range(3)

# Gauss-Hermite nodes and weights, for averages over the posterior of f.
SCORES, RULE = np.polynomial.hermite_e.hermegauss(5)
RULE /= RULE.sum()


@dataclass(frozen=True)
class WorkingRows:
    """The rows as a family's likelihood sees them, in working units."""

    y: Floats
    sizes: Floats  # relative variances, exposures or trials
    knees: Floats  # the log of the relative sd, or for a count the f at which its likelihood turns
    offset: Floats | float  # added to f before the likelihood sees it
    count: float  # half the information about log(noise)
    constant: float  # the part of the log-likelihood that depends on no parameter


class StandIn(NamedTuple):
    """Gaussian rows that stand in for the family's, near one curve."""

    values: Floats  # on the link's scale, in y's units
    weights: Floats  # multiply the precisions that the rows would otherwise have
    constant: float  # makes their log-likelihood the family's
    centre: Floats  # that curve, on the same scale as the values
    counts: Floats | None = None  # how much of a row each is, as far as the size of the noise goes

    def of_rows(self, outliers: Any, wanted: Any = None) -> StandIn:
        """From the rows that `outliers` keeps to those that `wanted` does, or to all. Only limits need standing in."""
        arrays = [
            self.values,
            self.weights,
            self.centre,
            np.ones(len(self.values)) if self.counts is None else self.counts,
        ]
        if outliers is not None:
            whole = np.array([outliers.series.y, np.ones(outliers.series.n)] * 2)
            whole[:, outliers.kept] = arrays
            arrays = list(whole)
        values, weights, centre, counts = (array if wanted is None else array[wanted.kept] for array in arrays)
        return StandIn(values, weights, self.constant, centre, counts)


class Family:
    name: ClassVar[str]
    column: ClassVar[str] = "yerr"  # the option that gives each row's size
    linked: ClassVar[bool] = False  # whether the curve is a function of the process, and there is no noise parameter
    leaves_row_out: ClassVar[bool] = False  # whether a row's stand-in is made from f as the other rows predict it
    df = math.inf
    dispersion = 0.0  # for counts: see `CountFamily.inflation`

    def with_df(self, df: Any) -> Family:
        raise InputError(f"df sets the weight of the tails, so it needs {option('family', 'student_t')}.")

    def checked(self, series: Series) -> Series:
        check_varies(series)
        if series.extra is not None:
            refuse_rows(
                series, series.extra <= 0, "yerr", series.extra, "Errors must be positive", f"{series.extra_name}>0"
            )
        return series

    def check_polynomial(self, series: Series, powers: int) -> None:
        """Refuse a polynomial mean that the data cannot hold in place."""

    def observed(self, series: Series) -> Floats:
        """Each row on the scale of the curve."""
        return series.y

    def curve_label(self, series: Series) -> str:
        return series.y_label

    def level(self, series: Series) -> float:
        """The default mean of the process."""
        return series.informative.median

    def for_scales(self, series: Series) -> Series:
        """The data that set the default priors' scales."""
        return series.informative

    def variance_factors(self) -> tuple[Floats, Floats]:
        """The noise as a mixture of normals: their variances over noise^2, and their weights."""
        return np.ones(1), np.ones(1)

    def weights(self, squares: Floats) -> Floats | None:
        """Each row's weight, relative to what Gaussian noise would give it, from its (residual / scale)^2."""
        return None

    def normal_scores(self, scaled: Floats) -> Floats:
        """The normal values that are about as rare as these residuals over their scale."""
        return scaled

    @property
    def inefficiency(self) -> float:
        """The true variance of a curve over that which those weights imply."""
        return 1 + 2 / (self.df + 1)


class ApproximatedFamily(Family):
    """One whose rows are stood in for by Gaussian ones. `f` is always the process at each row."""

    code: ClassVar[int]
    log_concave: ClassVar[bool]
    largest_step: ClassVar[float] = math.inf  # in f, that Newton's method can safely take

    def working_rows(self, model: Any) -> WorkingRows:
        raise NotImplementedError

    def stand_in(self, model: Any, f: Floats, doubt: Floats, noise: Floats) -> StandIn:
        """Given the mean and the variance of f, and the variance that a row of weight 1 has."""
        raise NotImplementedError

    def first_stand_in(self, model: Any) -> StandIn:
        rows = self.working_rows(model)
        f, noise = self.start(rows, model.series)
        return self.stand_in(model, f, np.zeros(1), noise**2 * rows.sizes)

    def start(self, rows: WorkingRows, series: Series) -> tuple[Floats, float]:
        """A rough f and noise that follow the data closely."""
        raise NotImplementedError

    def expand(self, rows: WorkingRows, f: Floats, noise: float) -> tuple[Floats, Floats]:
        """Each row's score and information about f."""
        raise NotImplementedError

    def residuals(self, rows: WorkingRows, f: Floats, noise: float) -> Floats:
        """With a mean of 0 and a variance of about 1."""
        raise NotImplementedError

    def log_likelihood(self, rows: WorkingRows, f: Floats, noise: float) -> float:
        """Less the rows' `constant`."""
        raise NotImplementedError

    def better_noise(self, rows: WorkingRows, f: Floats, noise: float, edf: float) -> float:
        return noise

    def curve_variance(self, information: Floats, edf: float, noise: float) -> float:
        """The posterior variance of f, on the scale over which a row's log-likelihood stops being quadratic."""
        return edf / float(information.sum()) / noise**2


def sizes(series: Series) -> Floats:
    """Each row's error, exposure or trials, which is 1 if none was given."""
    return np.ones(series.n) if series.extra is None else series.extra


def refuse_rows(series: Series, wrong: Any, name: str, values: Floats, rule: str, keep: str | None = None) -> None:
    if len(bad := np.flatnonzero(wrong)):
        first = bad[np.argmin(series.rows[bad])]
        remedy = "mark it as missing" if keep is None else f"keep only those with {option('where', keep)}"
        raise InputError(
            f"{name} is {values[first]:g} in row {series.rows[first] + 1}. {rule}. Correct that row, or {remedy}."
        )
