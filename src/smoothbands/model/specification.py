"""A whole model: the data, the caller's options checked against each other, and the priors in working units."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError, check_choice
from smoothbands.model.kernels import KERNELS, Kernel
from smoothbands.model.means import Mean, read_mean
from smoothbands.model.priors import HalfCauchy, LogPrior, Priors, tabulate
from smoothbands.model.series import Series, check_varies

FAMILIES = ("gaussian",)
NOISE_MODELS = ("scaled", "known", "jitter")
_ERROR_RANGE = (1e-5, 1e12)  # times the median error; a smaller one would use up the precision of a double
_PAPER = Priors(signal_sd=HalfCauchy(squared=True), noise_sd=HalfCauchy(squared=True))


@dataclass(frozen=True)
class Model:
    """The curve is mean.offset + unit * f. Lengths are in spans; signal and noise are in `unit`s."""

    series: Series
    kernel: Kernel
    mean: Mean
    family: str
    noise: str  # "estimated" without stated errors, else one of NOISE_MODELS
    unit: float
    length_prior: LogPrior
    signal_prior: LogPrior
    noise_prior: LogPrior
    log_ratio: float | None = None  # log(signal^2 / noise^2), where the model fixes it

    @cached_property
    def response(self) -> Floats:
        """Each row's y in working units."""
        return (self.series.y - self.mean.offset(self.series.x)) / self.unit

    @property
    def level(self) -> float:
        """The constant that mean="median" stands for."""
        return _median(self.series.y)

    @cached_property
    def errors(self) -> Floats | None:
        """Each row's stated error in working units."""
        return None if self.series.extra is None else self.series.extra / self.unit

    @property
    def free(self) -> dict[str, LogPrior]:
        """The priors that are integrated over, by field."""
        names = ("length_prior", "signal_prior", "noise_prior") if self.log_ratio is None else ("length_prior", "noise_prior")
        return {name: getattr(self, name) for name in names if not getattr(self, name).is_fixed}


def typical_error(errors: Floats) -> float:
    """The error of a row of average weight."""
    return float(np.mean(errors**-2.0)) ** -0.5


def specify(series: Series, *, kernel: str, mean: Any, priors: Any, noise: str | None, family: str) -> Model:
    chosen = KERNELS[check_choice("kernel", kernel, KERNELS)]
    check_choice("family", family, FAMILIES)
    noise = _noise_model(series, noise)
    priors = _read_priors(priors, chosen, noise)
    check_varies(series)
    noise_prior = _noise_prior(series, noise, priors)
    if noise != "jitter" and not noise_prior.is_fixed and (distinct := series.without_exact_repeats()) is not series:
        series, noise_prior = distinct, _noise_prior(distinct, noise, priors)

    axis, unit = series.axis, series.sd
    length_prior = tabulate("length_scale", priors.length_scale, chosen.prior_length * axis.span, axis.span, axis.plain_length)
    signal_prior = tabulate("signal_sd", priors.signal_sd, unit, unit) if chosen.stationary else LogPrior.absent()
    if noise == "jitter" and signal_prior.is_fixed and not noise_prior.is_fixed:
        raise InputError("A fixed signal_sd does not combine with an estimated jitter. Fix both, or neither.")
    return Model(
        series, chosen, with_basis_for(chosen, read_mean(mean, axis, lambda: _median(series.y)), series), family, noise,
        unit, length_prior, signal_prior, noise_prior,
        # The spline's penalty is n * bandwidth^4, of which the solver supplies the bandwidth.
        None if chosen.stationary else -math.log(series.n),
    )  # fmt: skip


def with_basis_for(kernel: Kernel, mean: Mean, series: Series) -> Mean:
    """Give the spline its free line, and check that the data can determine the coefficients."""
    if not kernel.stationary:
        mean = Mean(mean.name, mean.given, max(mean.powers, 2), mean.functions)
    if len(series.distinct_x) <= mean.size:
        raise InputError(
            f"A mean with {mean.size} coefficients needs more than {mean.size} distinct values of x. Use a simpler one."
        )
    return mean


def _median(values: Floats) -> float:
    middle = len(values) // 2
    parted = np.partition(values, middle)  # With one index NumPy vectorises this; np.median asks for three.
    return float(parted[middle] if len(values) % 2 else (parted[middle] + parted[:middle].max()) / 2)


def _noise_model(series: Series, noise: str | None) -> str:
    if noise is not None:
        check_choice("noise", noise, NOISE_MODELS)
    if series.extra is None:
        if noise is not None:
            raise InputError(f"noise={noise!r} says how to treat stated errors, but there are none. Give yerr too.")
        return "estimated"
    if len(bad := np.flatnonzero(series.extra <= 0)):
        first = bad[np.argmin(series.rows[bad])]
        raise InputError(
            f"yerr is {series.extra[first]:g} in row {series.rows[first] + 1}. Errors must be positive: "
            "correct that row, or mark it as missing with NaN."
        )
    middle = _median(series.extra)
    for row in (np.argmin(series.extra), np.argmax(series.extra)):
        if not _ERROR_RANGE[0] < series.extra[row] / middle < _ERROR_RANGE[1]:
            raise InputError(
                f"yerr is {series.extra[row]:g} in row {series.rows[row] + 1}, but typically {middle:g}. "
                "Correct that row, or mark it as missing with NaN."
            )
    return noise or "scaled"


def _read_priors(priors: Any, kernel: Kernel, noise: str) -> Priors:
    absent = {"noise_sd"} if noise == "scaled" else {"noise_sd", "noise_factor"} if noise == "known" else {"noise_factor"}
    if not kernel.stationary:
        absent.add("signal_sd")
    if not isinstance(priors, Priors):
        named = check_choice("priors", "default" if priors is None else priors, ("default", "paper"))
        return _PAPER if named == "paper" else Priors()
    present = [field.name for field in fields(Priors) if field.name not in absent]
    for name in sorted(absent):
        if getattr(priors, name) is not None:
            raise InputError(f"This model has no {name}, so leave out that prior. It has: {', '.join(present)}.")
    return priors


def _noise_prior(series: Series, noise: str, priors: Priors) -> LogPrior:
    if series.extra is None or noise == "jitter":
        return tabulate("noise_sd", priors.noise_sd, series.roughness, series.sd)
    factor = 1.0 if noise == "known" else priors.noise_factor
    return tabulate("noise_factor", factor, 1.0, series.sd / typical_error(series.extra))
