"""The result of a fit. Its methods only pass things on to `questions`, `checks` and `plots`."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from smoothbands.base import Floats, Integers
from smoothbands.checks import summary
from smoothbands.checks.diagnostics import Diagnostics, diagnose
from smoothbands.checks.residuals import downweighted
from smoothbands.data.options import tails
from smoothbands.data.wording import counted
from smoothbands.posterior.curves import Curves
from smoothbands.questions import amplitude, local, plausibility, shape, smoothness, sweep
from smoothbands.questions.comparisons import BayesFactor, bayes_factor, evidence_of_a_curve
from smoothbands.questions.distribution import Distribution, LengthDistribution, length_profile
from smoothbands.tables.writing import check_outputs, replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class CurvePosterior(ABC):
    """What can be asked of any fitted curve.

    Answers that rest on posterior draws take `rng`, a seed or a NumPy Generator. Its default is a fixed seed, so the
    same question always gets the same answer. Derivatives are per unit of x, or per day if x holds times.
    With a season, `part="trend"` asks about the curve without it, and `part="season"` about the season alone.
    """

    def __init__(self, curves: Curves) -> None:
        self._curves, self._posterior, self._model = curves, curves.posterior, curves.model

    @cached_property
    def length_scale(self) -> Distribution:
        """The posterior of the distance over which the curve changes. For the spline, of its equivalent bandwidth."""
        return LengthDistribution(self._posterior.marginal("length_scale"), self._curves.axis)

    @cached_property
    def signal_sd(self) -> Distribution | None:
        """The posterior of the curve's typical distance from its mean. None for the spline."""
        return (
            Distribution(self._posterior.marginal("signal_sd"), self._model.unit)
            if self._model.kernel.stationary
            else None
        )

    @cached_property
    def edf(self) -> Distribution:
        """The posterior of the effective degrees of freedom: the trace of the smoother matrix."""
        return Distribution(self._posterior.marginal("edf"))

    def smoothness_bands(
        self,
        *,
        level: float = 0.95,
        at: Any = None,
        by: str | None = None,
        prominence: float | None = None,
        part: str | None = None,
    ) -> smoothness.SmoothnessBands:
        """The roughest and the smoothest curve that are credible at `level`.

        Parameters
        ----------
        at : array-like, optional
            Where to evaluate them. By default, on a grid that is fine enough to draw the rough one.
            The optima do not depend on it.
        by : {"length_scale", "edf"}, optional
            "length_scale" takes the ends of that interval; it is the default for the squared exponential, and in
            the plain model it uses the median signal and noise.
            "edf" takes the ends of that interval, with the most probable hyperparameters.
        prominence : float, optional
            The least rise or fall on both sides of an optimum. By default, 0.01 sd(y), and under
            ``model="auto"`` the smooth curve's optima must also stand clear of its uncertainty.
        """
        return smoothness.smoothness_bands(self._curves.of(part), level, at, by, prominence)

    def amplitude_band(
        self,
        *,
        level: float = 0.95,
        at: Any = None,
        simultaneous: bool = False,
        derivative: int = 0,
        part: str | None = None,
        rng: Any = None,
    ) -> amplitude.Band:
        """A credible band for the curve, its slope or its second derivative, allowing for uncertain smoothness.

        A `simultaneous` band holds the curve at all the points `at` together with probability `level`.
        """
        return amplitude.amplitude_band(self._curves.of(part), level, at, simultaneous, derivative, rng)

    def sample(
        self, size: int, *, at: Any = None, derivative: int = 0, part: str | None = None, rng: Any = None
    ) -> Floats:
        """Joint posterior draws of the curve or a derivative, with shape (size, len(at)).

        With the same `size`, `at` and seed, row i is the same function for every `derivative`.
        The default points are those of `amplitude_band`.
        """
        return amplitude.sample(self._curves.of(part), size, at, derivative, rng)

    def joint_sample(self, size: int, *, at: Any = None, part: str | None = None, rng: Any = None) -> dict[str, Any]:
        """Independent draws of the hyperparameters, by name, and given `at`, of the `curve` that goes with each."""
        return sweep.joint_sample(self._curves.of(part), size, at, rng)

    def dip(self, *, prominence: float, between: Any = None, part: str | None = None, rng: Any = None) -> shape.Feature:
        """Whether the curve falls by `prominence` or more and rises as far again, within the window `between`.

        `prominence` is the size of change that matters, in y's units. No default is safe: any flat stretch has
        small dips.
        """
        return shape.feature(self._curves.of(part), "dip", between, prominence, rng)

    def peak(
        self, *, prominence: float, between: Any = None, part: str | None = None, rng: Any = None
    ) -> shape.Feature:
        """The mirror image of `dip`."""
        return shape.feature(self._curves.of(part), "peak", between, prominence, rng)

    def monotone(
        self, *, prominence: float, between: Any = None, part: str | None = None, rng: Any = None
    ) -> shape.Monotone:
        """Whether the curve only rises, only falls, does neither or does both, counting changes of `prominence`."""
        return shape.monotone(self._curves.of(part), prominence, between, rng)

    def optima_count(
        self, *, prominence: float, between: Any = None, part: str | None = None, rng: Any = None
    ) -> shape.Counts:
        """The posterior of the number of interior maxima and minima that have at least this `prominence`."""
        return shape.optima_count(self._curves.of(part), prominence, between, rng)

    def slope_intervals(self, *, level: float = 0.95, part: str | None = None, rng: Any = None) -> shape.SlopeIntervals:
        """The stretches where the simultaneous band for the slope excludes zero."""
        return shape.slope_intervals(self._curves.of(part), level, rng)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        level: float = 0.95,
        by: str | None = None,
        amplitude: bool = False,
        invert_y: bool = False,
        at: Any = None,
        part: str | None = None,
    ) -> "Axes":
        """Draw the data, the rough curve (solid) and the smooth curve (dashed), and return the Axes.

        With `amplitude`, also shade the pointwise band and mark the stretches of credible rise and fall.
        `invert_y` draws larger y lower, as for magnitudes. `at` may reach beyond the data.
        """
        from smoothbands.plots.canvas import axes_or_new
        from smoothbands.plots.curves import draw_bands

        bands = self.smoothness_bands(level=level, by=by, at=at, part=part)
        band = self.amplitude_band(level=level, at=at, part=part) if amplitude else None
        slopes = self.slope_intervals(level=level, part=part) if amplitude and self._model.kernel.derivatives else None
        if invert_y:  # This comes first, since arrows are drawn to suit it.
            (ax := axes_or_new(ax)).yaxis.set_inverted(True)
        ax = draw_bands(
            ax, self._curves.axis, partial(self._draw_data, part=part), partial(self._describe_curve, bands),
            bands, band, slopes,
        )  # fmt: skip
        if invert_y:  # An image of many points turns the axis back.
            ax.yaxis.set_inverted(True)
        return ax

    def plot_length_scale(self, ax: "Axes | None" = None, *, level: float = 0.95) -> "Axes":
        """Draw the length-scale's posterior over its prior, and return the Axes."""
        from smoothbands.plots.posterior import draw_length

        return draw_length(ax, length_profile(self._posterior, level))

    def plot_slope(self, ax: "Axes | None" = None, *, level: float = 0.95, part: str | None = None) -> "Axes":
        """Draw the slope with its simultaneous band, and return the Axes."""
        from smoothbands.plots.curves import draw_slope

        band = self.amplitude_band(level=level, simultaneous=True, derivative=1, part=part)
        return draw_slope(ax, self._curves, band, self.slope_intervals(level=level, part=part))

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.n:,} rows; length-scale {self.length_scale!r}>"

    def _repr_html_(self) -> str:
        from smoothbands.plots.notebook import summary_with_picture

        return summary_with_picture(self.summary(), self.plot)

    def _describe_curve(self, bands: smoothness.SmoothnessBands, curve: Floats, optima: smoothness.Optima) -> str:
        return counted(len(optima), "optimum", "optima")

    @property
    @abstractmethod
    def n(self) -> int: ...

    @abstractmethod
    def summary(self, *, level: float = 0.95, by: str | None = None) -> str: ...

    @abstractmethod
    def _draw_data(self, ax: "Axes", part: str | None) -> None: ...


class Fit(CurvePosterior):
    """The posterior of a curve through data, as returned by `smoothbands.fit`. Print it for a summary."""

    @property
    def n(self) -> int:
        """The number of rows used, with any that were set aside as outliers."""
        return self._model.all_rows.n

    @property
    def model(self) -> tuple[str, ...]:
        """The names of the parts in use. Empty for the plain model."""
        return self._model.part_names

    @property
    def kernel(self) -> str:
        """The name of the kernel, as stated or as chosen."""
        return self._model.kernel.name

    @property
    def family(self) -> str:
        """The name of the family."""
        return self._model.family.name

    @property
    def correlation_length(self) -> Distribution | None:
        """The posterior of the distance over which the noise's correlation falls by e. None if it has none."""
        return self._part_lengths.get("correlation_length")

    @property
    def period(self) -> Distribution | None:
        """The posterior of the season's period. None if there is no season."""
        return self._part_lengths.get("period")

    @cached_property
    def noise_sd(self) -> Distribution | None:
        """The posterior of the noise sd, or of the jitter. None if the stated errors are known or scaled."""
        return self._noise("noise_sd")

    @cached_property
    def noise_factor(self) -> Distribution | None:
        """The posterior of the factor that multiplies the stated errors. None unless they are scaled."""
        return self._noise("noise_factor")

    @property
    def log_evidence(self) -> float:
        """The log marginal likelihood. With a mean that is integrated out, compare only fits with the same mean."""
        return self._posterior.log_evidence

    @cached_property
    def evidence(self) -> BayesFactor:
        """The Bayes factor for any curve at all, against this fit's mean shifted by an unknown constant."""
        return evidence_of_a_curve(self._posterior)

    @property
    def weights(self) -> Floats | None:
        """Under Student-t noise, the weight that each of the caller's rows kept: about 1, or near 0 for a wild point.

        With the part "outliers", 0 for a row that was set aside and 1 for the rest. Otherwise None.
        NaN for a row that was dropped.
        """
        return None if self._robust_weights is None else self._model.all_rows.in_callers_order(self._robust_weights)

    @property
    def downweighted(self) -> Integers:
        """The indices of the rows set aside, or left with under a quarter of the usual weight, worst first."""
        return self._model.all_rows.rows[self._downweighted]

    def prediction_band(
        self, *, level: float = 0.95, at: Any = None, yerr: Any = None, exposure: Any = None, trials: Any = None
    ) -> amplitude.Band:
        """A pointwise band for a new observation, on the scale of the curve.

        If the fit had `yerr`, `exposure` or `trials`, give that of the new observation: one number, or one per point.
        """
        return amplitude.prediction_band(
            self._curves, level, at, {"yerr": yerr, "exposure": exposure, "trials": trials}
        )

    def noise_band(self, *, level: float = 0.95, at: Any = None) -> amplitude.Band:
        """The noise's sd along x, any correlated part included. With `yerr`, for a row of typical stated error."""
        return local.noise_band(self._curves, level, at)

    def length_band(self, *, level: float = 0.95, at: Any = None) -> amplitude.Band:
        """The local length-scale along x. `length_scale` is its geometric mean over the rows."""
        return local.length_band(self._curves, level, at)

    def bayes_factor(self, against: Any = "constant", *, part: str | None = None) -> BayesFactor:
        """Compare a shape plus a curve with the shape alone, whatever this fit's mean.

        `against` is "constant", "linear", "quadratic" or a list of basis functions of x. Both models put the same
        flat prior on its coefficients. Support for a shape that is true stays weak, with `.log` near -1.
        """
        return bayes_factor(self._curves.of(part), against)

    def check_curve(
        self, g: Callable[[Any], Any], *, level: float = 0.95, part: str | None = None, rng: Any = None
    ) -> plausibility.CurveCheck:
        """Whether the function `g` could be the true curve, by its place in the band, its fit and its roughness."""
        return plausibility.check_curve(self._curves.of(part), g, level, rng)

    def diagnostics(self) -> Diagnostics:
        """Checks on the residuals, on the length and spacing of the record, and on the pull of the priors."""
        return self._diagnostics

    def summary(self, *, level: float = 0.95, by: str | None = None) -> str:
        """A few lines in plain words. `print(fit)` shows them."""
        lengths, noise = {"length_scale": self.length_scale} | self._part_lengths, self.noise_factor or self.noise_sd
        bands = self.smoothness_bands(level=level, by=by, part="trend")
        return summary.summarise(
            self._curves, self.evidence, lengths, noise, bands, self._diagnostics, self._downweighted
        )

    def report(self, path: str | os.PathLike[str], *, level: float = 0.95, invert_y: bool = False) -> None:
        """Write one HTML page that works offline, with a slider that moves the curve from rough to smooth."""
        from smoothbands.plots.report import report_page

        profile = None if self._model.length_prior.is_fixed else length_profile(self._posterior, level)
        frames = sweep.sweep(self._curves, tails(level))
        check_outputs([], {"report": (Path(path), (".html", ".htm"))})
        page = report_page(self._curves, self.summary(level=level), frames, profile, self._diagnostics, level, invert_y)
        with replacing(Path(path)) as temporary:
            temporary.write_text(page, encoding="utf-8")

    def plot_diagnostics(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the residuals against x on `ax`, with their normal quantiles beside it, and return `ax`."""
        from smoothbands.plots.posterior import draw_diagnostics

        return draw_diagnostics(ax, self._model.all_rows, self._diagnostics)

    def plot_length_band(self, ax: "Axes | None" = None, *, level: float = 0.95) -> "Axes":
        """Draw the local length-scale along x, with its band, and return the Axes."""
        from smoothbands.plots.curves import draw_local_length

        return draw_local_length(ax, self._curves.axis, self.length_band(level=level))

    @cached_property
    def _part_lengths(self) -> dict[str, Distribution]:
        names = (name for part in self._model.parts for name in part.lengths(self._posterior.peak))
        return {name: LengthDistribution(self._posterior.marginal(name), self._curves.axis) for name in names}

    def _noise(self, name: str) -> Distribution | None:
        unit = self._model.noise_units.get(name)
        return None if unit is None else Distribution(self._posterior.marginal("noise_sd"), unit)

    @cached_property
    def _robust_weights(self) -> Floats | None:
        outliers = self._model.outliers
        return self._posterior.row_weights() if outliers is None else outliers.kept.astype(float)

    @property
    def _downweighted(self) -> Integers:
        outliers = self._model.outliers
        return downweighted(self._robust_weights) if outliers is None else outliers.aside

    def _draw_data(self, ax: "Axes", part: str | None) -> None:
        from smoothbands.plots.curves import draw_rows

        draw_rows(ax, self._curves.of(part), self._downweighted)

    @cached_property
    def _diagnostics(self) -> Diagnostics:
        return diagnose(self._posterior)
