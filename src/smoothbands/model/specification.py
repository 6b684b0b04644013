"""A whole model: the data, the caller's options checked against each other, and the priors in working units."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError, check_choice
from smoothbands.data.ordering import median
from smoothbands.data.series import Series
from smoothbands.model.families.base import ApproximatedFamily, Family, refuse_rows, sizes
from smoothbands.model.families.counts import Counts
from smoothbands.model.kernels import KERNELS, Kernel
from smoothbands.model.means import Mean, read_mean
from smoothbands.model.priors import HalfCauchy, LogPrior, Priors, tabulate

NOISE_MODELS = ("scaled", "known", "jitter")
_NOISE_PARAMETER = {"estimated": "noise_sd", "jitter": "noise_sd", "scaled": "noise_factor"}
_ERROR_RANGE = (1e-5, 1e12)  # times the median error; a smaller one would use up the precision of a double
_PAPER = Priors(signal_sd=HalfCauchy(squared=True), noise_sd=HalfCauchy(squared=True))

# On a log or logit scale, zeros put no upper limit on the signal, so its half-Cauchy prior is tapered at this size.
_LINK_TAPER = 20.0


@dataclass(frozen=True)
class Model:
    """The curve is mean.offset + unit * f, before any link. Lengths are in spans; signal and noise are in `unit`s.

    Counts have no noise parameter. For them the noise prior is fixed at the sd that one average row amounts to.
    """

    series: Series
    kernel: Kernel
    mean: Mean
    family: Family
    noise: str  # one of NOISE_MODELS; "estimated" without stated errors; "none" for counts
    unit: float
    length_prior: LogPrior
    signal_prior: LogPrior
    noise_prior: LogPrior
    log_ratio: float | None = None  # log(signal^2 / noise^2), where the model fixes it

    @cached_property
    def response(self) -> Floats:
        """Each row's y in working units, if there is no link."""
        return (self.series.y - self.mean.offset(self.series.x)) / self.unit

    @cached_property
    def errors(self) -> Floats | None:
        """Each row's stated error in working units."""
        return sizes(self.series) / self.unit if self.noise in NOISE_MODELS else None

    @cached_property
    def weights(self) -> Floats | None:
        return relative_weights(self.errors)

    @property
    def noise_units(self) -> dict[str, float]:
        """The noise parameter's public name, if the model has one, with the size of one working unit of it."""
        if self.errors is not None and self.noise == "scaled":
            return {"noise_factor": 1 / typical_error(self.errors)}
        return {"noise_sd": self.unit} if self.noise in _NOISE_PARAMETER else {}

    @property
    def free(self) -> dict[str, LogPrior]:
        """The priors that are integrated over, by field."""
        names = ("length_prior", "noise_prior", *(["signal_prior"] if self.log_ratio is None else []))
        return {name: getattr(self, name) for name in names if not getattr(self, name).is_fixed}

    @property
    def curve_label(self) -> str:
        binned = self.series.x[0] > 0  # Only a density's bins start inside the axis.
        return self.series.y_label if binned else self.family.curve_label(self.series)

    def with_mean(self, mean: Any) -> "Model":
        return replace(self, mean=_read_mean(mean, self.series, self.kernel, self.family))


def typical_error(errors: Floats) -> float:
    """The error of a row of average weight."""
    return float(np.mean((errors / errors[0]) ** -2.0)) ** -0.5 * errors[0]


def relative_weights(errors: Floats | None) -> Floats | None:
    """In proportion to 1 / error^2, with a mean of 1."""
    return None if errors is None else (typical_error(errors) / errors) ** 2


def read_options(
    family: Family, has_sizes: bool, kernel: str, noise: str | None, priors: Any
) -> tuple[Kernel, str, Priors]:
    """The checks that need no data."""
    chosen = KERNELS[check_choice("kernel", kernel, KERNELS)]
    noise = _noise_model(has_sizes, family, noise)
    return chosen, noise, _read_priors(priors, chosen, noise)


def specify(series: Series, family: Family, *, kernel: str, mean: Any, priors: Any, noise: str | None) -> Model:
    chosen, noise, priors = read_options(family, series.extra is not None, kernel, noise, priors)
    series = family.checked(series)
    if noise in NOISE_MODELS:
        shares = sizes(series) / (middle := median(sizes(series)))
        wrong = (shares < _ERROR_RANGE[0]) | (shares > _ERROR_RANGE[1])
        refuse_rows(
            series, wrong, "yerr", sizes(series), f"That is too far from the typical {middle:g} to compute with"
        )
    if isinstance(family, Counts):
        unit, noise_prior = 1.0, LogPrior.fixed(math.log(family.row_sd(series)))
    else:
        unit, noise_prior = _unit_and_noise_prior(family.for_scales(series), noise, priors)
        if noise != "jitter" and not noise_prior.is_fixed and (kept := series.without_exact_repeats()) is not series:
            series, (unit, noise_prior) = kept, _unit_and_noise_prior(family.for_scales(kept), noise, priors)

    span = series.axis.span
    length_prior = tabulate(
        "length_scale", priors.length_scale, chosen.prior_length * span, span, series.axis.plain_length
    )
    signal_prior = tabulate("signal_sd", priors.signal_sd, unit, unit) if chosen.stationary else LogPrior.absent()
    if isinstance(family, ApproximatedFamily) and chosen.stationary and priors.length_scale is None:
        # At shorter lengths the process is a second noise, with which the model would only reshape the first.
        length_prior = length_prior.above(series.median_gap)
    if isinstance(family, Counts) and not chosen.stationary and priors.length_scale is None:
        length_prior = length_prior.above(_least_bandwidth(series, family, math.exp(-2 * noise_prior.low) * series.n))
    if family.linked and chosen.stationary and priors.signal_sd is None:
        signal_prior = signal_prior.tapered(_LINK_TAPER)
    if noise == "jitter" and signal_prior.is_fixed and not noise_prior.is_fixed:
        raise InputError("A fixed signal_sd does not combine with an estimated jitter. Fix both, or neither.")
    return Model(
        series, chosen, _read_mean(mean, series, chosen, family), family, noise, unit,
        length_prior, signal_prior, noise_prior,
        # The spline's penalty is n * bandwidth^4, of which the solver supplies the bandwidth.
        None if chosen.stationary else -math.log(series.n),
    )  # fmt: skip


def _least_bandwidth(series: Series, family: Counts, information: float) -> float:
    """With counts, the evidence for a spline grows without limit as its bandwidth shrinks, and its curve with it.

    Over a distance d the process has the variance d^3 / (3 information bandwidth^4).
    """
    pinned = family.pinned(series.sum_ties(series.y), series.sum_ties(sizes(series)))
    longest = float(np.diff(series.distinct_x[pinned], prepend=0, append=1).max())
    return max(1 / information, (longest**3 / (3 * information * _LINK_TAPER**2)) ** 0.25)


def _read_mean(given: Any, series: Series, kernel: Kernel, family: Family) -> Mean:
    """Give the spline its free line, and check that the data can determine the coefficients."""
    mean = read_mean(given, series.axis, lambda: family.level(series))
    if not kernel.stationary:
        mean = replace(mean, powers=max(mean.powers, 2))
    if len(series.distinct_x) <= mean.size:
        raise InputError(
            f"A mean with {mean.size} coefficients needs more than {mean.size} distinct values of x. Use a simpler one."
        )
    family.check_polynomial(series, mean.powers)
    return mean


def _noise_model(has_sizes: bool, family: Family, noise: str | None) -> str:
    if noise is not None:
        check_choice("noise", noise, NOISE_MODELS)
    if not has_sizes or family.linked:
        if noise is not None:
            remedy = "Leave it out." if family.linked else "Give yerr too."
            raise InputError(f'noise="{noise}" says how to treat stated errors, but there are none. {remedy}')
        return "none" if family.linked else "estimated"
    if noise == "jitter" and family.name != "gaussian":
        raise InputError(f'noise="jitter" does not combine with family="{family.name}". Use noise="scaled".')
    return noise or "scaled"


def _read_priors(priors: Any, kernel: Kernel, noise: str) -> Priors:
    if not isinstance(priors, Priors):
        named = check_choice("priors", "default" if priors is None else priors, ("default", "paper"))
        if named == "paper" and noise == "none":
            raise InputError('priors="paper" is for Gaussian noise. For counts, use the default or give Priors.')
        return _PAPER if named == "paper" else Priors()
    present = ["length_scale", *["signal_sd"] * kernel.stationary, *filter(None, [_NOISE_PARAMETER.get(noise)])]
    for field in fields(Priors):
        if field.name not in present and getattr(priors, field.name) is not None:
            raise InputError(f"This model has no {field.name}, so leave out that prior. It has: {', '.join(present)}.")
    return priors


def _unit_and_noise_prior(series: Series, noise: str, priors: Priors) -> tuple[float, LogPrior]:
    if series.extra is None or noise == "jitter":
        return series.sd, tabulate("noise_sd", priors.noise_sd, series.roughness, series.sd)
    factor = 1.0 if noise == "known" else priors.noise_factor
    return series.sd, tabulate("noise_factor", factor, 1.0, series.sd / typical_error(series.extra))
