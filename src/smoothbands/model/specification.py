"""A whole model: the data, the kernel, the mean, the family, any parts, and the priors in working units."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.data.ordering import median
from smoothbands.data.series import Series
from smoothbands.model.families.base import ApproximatedFamily, Family, refuse_rows, sizes
from smoothbands.model.families.counts import CountFamily
from smoothbands.model.kernels import KERNELS, Kernel
from smoothbands.model.means import Mean, read_mean
from smoothbands.model.parts import NAMES, PARTS, Outliers, Overdispersion, Part
from smoothbands.model.parts.base import Terms
from smoothbands.model.priors import HalfCauchy, LogPrior, Priors, tabulate
from smoothbands.model.stated import NOISE_MODELS, NOISE_PARAMETER, Stated

_ERROR_RANGE = (1e-5, 1e12)  # times the median error; a smaller one would use up the precision of a double
_NOISE_FROM_ROWS = ("scaled", "known", "none")
_INFINITE_LENGTH = 45.0  # a log length at which every kernel is a constant
_NO_SIGNAL = -80.0  # a log ratio at which the process has no effect on any likelihood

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
    stated: Stated
    unit: float
    length_prior: LogPrior
    signal_prior: LogPrior
    noise_prior: LogPrior
    log_ratio: float | None = None  # log(signal^2 / noise^2), where the model fixes it
    parts: tuple[Part, ...] = ()
    outliers: Outliers | None = None  # `series` has only the other rows

    @property
    def noise(self) -> str:
        return self.stated.noise

    @property
    def all_rows(self) -> Series:
        return self.series if self.outliers is None else self.outliers.series

    @property
    def part_names(self) -> tuple[str, ...]:
        demanded = [name for name in self.stated.parts if name == Outliers.name]
        demanded += [Overdispersion.name] * bool(self.family.dispersion)
        present = {*demanded, *(part.name for part in (*self.parts, self.outliers) if part is not None)}
        return tuple(name for name in NAMES if name in present)

    @property
    def columns(self) -> int:
        """How many the filter carries beside y."""
        return self.mean.size + sum(part.columns for part in self.parts)

    @property
    def breaks(self) -> Floats:
        """A row of two x for each, between which the curve jumps."""
        return np.reshape([(each.low, each.high) for part in self.parts for each in part.breaks], (-1, 2))

    @property
    def cuts(self) -> Floats:
        """Every x at which it may."""
        return np.sort([place for part in self.parts for each in part.breaks for place in each.places])

    @property
    def resolution(self) -> float:
        """In working units, the step to which y was coarsely rounded, or 0."""
        return 0.0 if self.family.linked else self.series.resolution / self.unit

    @cached_property
    def typical_variance(self) -> float:
        """The squared stated error of a row of average weight."""
        return 0.0 if self.errors is None else typical_error(self.errors) ** 2

    def noise_levels(self, terms: Terms) -> tuple[Floats, Floats]:
        """The variances of the independent and the correlated noise, before any spread or stated error.

        Scaled or known errors, or counts, give the independent noise. Any other is shared between the two.
        """
        variance = terms.nodes["noise_sd"] ** 2
        independent = variance if self.noise in _NOISE_FROM_ROWS else variance / (1 + terms.correlated)
        return independent, independent * terms.correlated

    def noise_variances(self, terms: Terms, stated: Floats | None) -> tuple[Floats, Floats]:
        """The same two in a row with this squared stated error, or a typical one."""
        factors = np.exp(2 * terms.log_spread)
        independent, correlated = self.noise_levels(terms)
        independent, correlated = independent * factors, correlated * factors
        if self.noise == "jitter":
            return independent + (self.typical_variance if stated is None else stated), correlated
        if stated is not None and self.errors is not None:
            independent = independent * (stated / self.typical_variance)
        return independent, correlated

    def part[Kind: Part](self, kind: type[Kind]) -> Kind | None:
        return next((part for part in self.parts if isinstance(part, kind)), None)

    def without_curve(self, *, signal: bool, keep: str | None = None) -> Model:
        """With the process a constant or, without a `signal`, absent; and of the curve's parts, only `keep`."""
        parts = tuple(part for part in self.parts if not part.of_curve or part.name == keep)
        flat = replace(self, parts=parts, length_prior=LogPrior.fixed(_INFINITE_LENGTH))
        return flat if signal else replace(flat, signal_prior=LogPrior.absent(), log_ratio=_NO_SIGNAL)

    def has(self, name: str) -> bool:
        return any(part.name == name for part in self.parts)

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
        return {"noise_sd": self.unit} if self.noise in NOISE_PARAMETER else {}

    @property
    def free(self) -> dict[str, LogPrior]:
        """The priors that are integrated over, by field."""
        names = ("length_prior", "noise_prior", *(["signal_prior"] if self.log_ratio is None else []))
        return {name: getattr(self, name) for name in names if not getattr(self, name).is_fixed}

    @property
    def curve_label(self) -> str:
        binned = self.series.x[0] > 0  # Among counts, only a density's bins start inside the axis.
        return self.series.y_label if binned else self.family.curve_label(self.series)

    def with_mean(self, mean: Any) -> Model:
        return replace(self, mean=_read_mean(mean, self.series, self.kernel, self.family))

    def with_parts(self, parts: Iterable[Part]) -> Model:
        return replace(self, parts=tuple(sorted(parts, key=lambda part: [*PARTS, part.name].index(part.name))))

    def with_part(self, part: Part) -> Model:
        """In place of any of its kind."""
        return self.with_parts([*self.without(part.name).parts, part])

    def without(self, *names: str) -> Model:
        return replace(self, parts=tuple(part for part in self.parts if part.name not in names))

    def setting_aside(self, outliers: Outliers | None) -> Model:
        """The priors take their scales from the rows that are left. All of those stay, even if their ties now agree."""
        rest = self.all_rows if outliers is None else outliers.rest
        plain = specify(rest, self.family, self.stated, drop_repeats=False)
        return replace(plain, kernel=self.kernel, parts=self.parts, outliers=outliers)

    def scaled_prior(self, name: str, factor: float) -> LogPrior:
        """A default length prior keeps its floor, which the data set and not its scale."""
        prior = getattr(self, name)
        span = self.series.axis.span
        scale = self.kernel.prior_length
        if name != "length_prior" or not _is_usual(self.stated.priors.length_scale, scale * span, self.series):
            return prior.scaled_by(factor)
        shifted = tabulate("length_scale", None, scale * factor, 1.0)
        return shifted.above(math.exp(prior.low)) if prior.is_bounded else shifted

    def no_finer_than_the_data(self) -> Model:
        """At lengths below the spacing of x the process would be a second noise, and would spike at each x."""
        usual_scale = self.kernel.prior_length * self.series.axis.span
        if not _is_usual(self.stated.priors.length_scale, usual_scale, self.series):
            return self
        least = self.series.median_gap * (1.0 if self.kernel.stationary else 0.1)
        return replace(self, length_prior=self.length_prior.above(least))


def typical_error(errors: Floats) -> float:
    """The error of a row of average weight."""
    return float(np.mean((errors / errors[0]) ** -2.0)) ** -0.5 * errors[0]


def relative_weights(errors: Floats | None) -> Floats | None:
    """In proportion to 1 / error^2, with a mean of 1."""
    return None if errors is None else (typical_error(errors) / errors) ** 2


def specify(series: Series, family: Family, stated: Stated, drop_repeats: bool = True) -> Model:
    """The plain model."""
    chosen, noise, priors = stated.kernel or KERNELS["squared_exponential"], stated.noise, stated.priors
    series = family.checked(series)
    if noise in NOISE_MODELS:
        shares = sizes(series) / (middle := median(sizes(series)))
        wrong = (shares < _ERROR_RANGE[0]) | (shares > _ERROR_RANGE[1])
        refuse_rows(
            series, wrong, "yerr", sizes(series), f"That is too far from the typical {middle:g} to compute with"
        )
    if isinstance(family, CountFamily):
        unit, noise_prior = 1.0, LogPrior.fixed(math.log(family.row_sd(series)))
    else:
        unit, noise_prior = _unit_and_noise_prior(family.for_scales(series), noise, priors)
        scaled_to_fit = noise != "jitter" and not noise_prior.is_fixed
        if drop_repeats and scaled_to_fit and (kept := series.without_exact_repeats()) is not series:
            series = kept
            unit, noise_prior = _unit_and_noise_prior(family.for_scales(kept), noise, priors)

    span = series.axis.span
    length_prior = tabulate(
        "length_scale", priors.length_scale, chosen.prior_length * span, span, series.axis.plain_length
    )
    signal_prior = tabulate("signal_sd", priors.signal_sd, unit, unit) if chosen.stationary else LogPrior.absent()
    usual_length = _is_usual(priors.length_scale, chosen.prior_length * span, series)
    if isinstance(family, ApproximatedFamily) and chosen.stationary and usual_length:
        # At shorter lengths the process is a second noise, with which the model would only reshape the first.
        length_prior = length_prior.above(series.median_gap)
    if isinstance(family, CountFamily) and not chosen.stationary and usual_length:
        length_prior = length_prior.above(_least_bandwidth(series, family, math.exp(-2 * noise_prior.low) * series.n))
    if family.linked and chosen.stationary and _is_usual(priors.signal_sd, unit, series):
        signal_prior = signal_prior.tapered(_LINK_TAPER)
    if noise == "jitter" and signal_prior.is_fixed and not noise_prior.is_fixed:
        raise InputError("A fixed signal_sd does not combine with an estimated jitter. Fix both, or neither.")
    return Model(
        series, chosen, _read_mean(stated.mean, series, chosen, family), family, stated, unit,
        length_prior, signal_prior, noise_prior,
        # The spline's penalty is n * bandwidth^4, of which the solver supplies the bandwidth.
        None if chosen.stationary else -math.log(series.n),
    )  # fmt: skip


def _is_usual(prior: Any, scale: float, series: Series) -> bool:
    """Whether a prior is the default one, left out or spelt out."""
    if not isinstance(prior, HalfCauchy) or prior.squared:
        return prior is None
    return prior.scale is None or math.isclose(series.axis.plain_length(prior.scale, "scale"), scale, rel_tol=1e-6)


def _least_bandwidth(series: Series, family: CountFamily, information: float) -> float:
    """With counts, the evidence for a spline grows without limit as its bandwidth shrinks, and its curve with it.

    Over a distance d the process has the variance d^3 / (3 information bandwidth^4).
    """
    pinned = family.pinned(series.sum_ties(series.y), series.sum_ties(sizes(series)))
    longest = float(np.diff(series.distinct_x[pinned], prepend=0, append=1).max())
    return max(1 / information, (longest**3 / (3 * information * _LINK_TAPER**2)) ** 0.25)


def _read_mean(given: Any, series: Series, kernel: Kernel, family: Family) -> Mean:
    """Give the spline its free line, and check that the data can determine the coefficients."""
    mean = read_mean(given, series.axis, lambda: family.level(series), series.y_unit)
    if not kernel.stationary:
        mean = replace(mean, powers=max(mean.powers, 1 if series.axis.cyclic else 2))
    if len(series.distinct_x) <= mean.size:
        raise InputError(
            f"A mean with {mean.size} coefficients needs more than {mean.size} distinct values of x. Use a simpler one."
        )
    family.check_polynomial(series, mean.powers)
    return replace(mean, covariates=len(series.terms))


def _unit_and_noise_prior(series: Series, noise: str, priors: Priors) -> tuple[float, LogPrior]:
    if series.extra is None or noise == "jitter":
        return series.sd, tabulate("noise_sd", priors.noise_sd, series.roughness, series.sd)
    factor = 1.0 if noise == "known" else priors.noise_factor
    return series.sd, tabulate("noise_factor", factor, 1.0, series.sd / typical_error(series.extra))
