"""The result of a fit."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from smoothbands.base import Floats, InputError, Integers
from smoothbands.checks import summary
from smoothbands.checks.diagnostics import Diagnostics, diagnose
from smoothbands.checks.methods import methods
from smoothbands.checks.residuals import downweighted
from smoothbands.data.ordering import median
from smoothbands.model.parts import Season
from smoothbands.plots import scenes
from smoothbands.plots.report import Section
from smoothbands.plots.scene import Scene
from smoothbands.questions import amplitude, local, plausibility, rows
from smoothbands.questions.comparisons import BayesFactor, bayes_factor, evidence_of_a_curve
from smoothbands.questions.distribution import Distribution, LengthDistribution
from smoothbands.results.curve import drawn
from smoothbands.results.smoothed import CurvePosterior

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

_MOST_CYCLES_DRAWN = 100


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

    @property
    def other_periods(self) -> Any:
        """The periods of any further waves in the season, as an array in the order in which they were found."""
        season = self._model.part(Season)
        return self._curves.axis.lengths(np.empty(0) if season is None else season.other_periods)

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

    @cached_property
    def coefficients(self) -> rows.Coefficients:
        """The distribution of each coefficient of the covariates, and of a `mean` that was integrated out, by name.

        A category's are named like ``site[b]``, and compare that level with the first. The mean's are "constant",
        "linear" and "quadratic", in powers of x, or "basis 1" and so on. For counts, all are on the link's scale.
        """
        return rows.coefficients(self._posterior)

    @property
    def residuals(self) -> Floats:
        """y less `predict()`, in the caller's order of rows, with NaN for a row that was dropped.

        A count is first divided by its exposure or its trials.
        """
        return rows.observed_rows(self._model) - self.predict()

    def predict(self, at: Any = None, *, part: str | None = None) -> Floats:
        """The posterior mean of the curve at the points `at`, with any covariates at their means.

        Without `at`, it is at each of the caller's rows, with that row's covariates, also where y is missing.
        """
        if at is None:
            return rows.fitted_rows(self._curves.of(part), self.coefficients)
        return amplitude.mean_curve(self._curves.of(part), self._curves.axis.scaled(at, "at"))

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
        count = self._model.mean.covariates
        slopes = dict(list(self.coefficients.items())[-count:]) if count else {}
        return summary.summarise(
            self._curves, self.evidence, lengths, noise, bands, self._diagnostics, self._downweighted, slopes
        )

    def methods(self) -> str:
        """A paragraph for a paper: the model, its priors, the version and the reference."""
        return methods(self._posterior)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit, with its data, to one file that `smoothbands.load` reads. It cannot hold a function."""
        from smoothbands.storage import posteriors

        posteriors.save(self._posterior, Path(path))

    def plot_diagnostics(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the residuals against x on `ax`, with their normal quantiles beside it, and return `ax`."""
        from smoothbands.plots.panels import draw_side_by_side

        found = ", ".join(check.name.replace("_", " ") for check in self._diagnostics.fired)
        pair = scenes.residuals(self._model.all_rows, self._diagnostics), scenes.against_normal(self._diagnostics)
        return draw_side_by_side(ax, *pair, f"Flagged: {found}" if found else "No check found a problem")

    def plot_length_band(self, ax: "Axes | None" = None, *, level: float = 0.95) -> "Axes":
        """Draw the local length-scale along x, with its band, and return the Axes."""
        return drawn(scenes.local_band(self._curves, self.length_band(level=level)), ax)

    def plot_parts(
        self, figure: "FigureBase | None" = None, *, level: float = 0.95, invert_y: bool = False
    ) -> "FigureBase":
        """Draw the curve over any trend, season, local length-scale, noise and folded cycle. Returns the Figure."""
        from smoothbands.plots.panels import draw_stack

        whole = self._part_scene(None, level, invert_y)
        return draw_stack(figure, {"The curve": whole} | self._part_scenes(level, invert_y))

    def _part_scene(self, part: str | None, level: float, invert_y: bool) -> Scene:
        bands = self.smoothness_bands(level=level, part=part)
        band = self.amplitude_band(level=level, part=part)
        return self._scene(bands, [band], None, part, invert_y)

    def _part_scenes(self, level: float, invert_y: bool) -> dict[str, Scene]:
        found, season = {}, self._model.part(Season)
        if season is not None:
            found["The trend"] = self._part_scene("trend", level, invert_y)
        if season is not None and season.cycles <= _MOST_CYCLES_DRAWN:
            found["The season"] = self._part_scene("season", level, invert_y)
        if self._model.has("changing_smoothness"):
            found["The local length-scale"] = scenes.local_band(self._curves, self.length_band(level=level))
        if self._model.has("changing_spread") or (self._model.has("autocorrelation") and not self._model.family.linked):
            found["The noise"] = scenes.local_band(self._curves, self.noise_band(level=level))
        if season is not None:
            along_x = replace(self._data_scene("season"), inverted=invert_y)
            found["One cycle"] = scenes.one_cycle(self._curves.of("season"), along_x, level)
        return found

    def _section(self, level: float, by: str | None, invert_y: bool, part: str | None, answers: list[Any]) -> Section:
        return super()._section(level, by, invert_y, part, answers)._replace(
            parts=self._part_scenes(level, invert_y), checks=self._diagnostics.checks, methods=self.methods(),
            residuals=scenes.residuals(self._model.all_rows, self._diagnostics),
        )  # fmt: skip

    def _usual_prediction(self, level: float, at: Any, part: str | None) -> amplitude.Band:
        if part is not None:
            raise InputError("A prediction band is for the whole curve. Leave out the part.")
        sizes = self._model.series.extra
        usual = None if sizes is None else median(sizes)
        usual = round(usual) if usual and self.family == "binomial" else usual
        return self.prediction_band(level=level, at=at, **{self._model.family.column: usual})

    @cached_property
    def _part_lengths(self) -> dict[str, Distribution]:
        names = (name for part in self._model.parts for name in part.lengths(self._posterior.peak))
        return {name: LengthDistribution(self._posterior.marginal(name), self._curves.axis) for name in names}

    def _noise(self, name: str) -> Distribution | None:
        if (size := self._model.noise_units.get(name)) is None:
            return None
        return Distribution(
            self._posterior.marginal("noise_sd"), size, self._curves.y_unit if name == "noise_sd" else None
        )

    @cached_property
    def _robust_weights(self) -> Floats | None:
        outliers = self._model.outliers
        return self._posterior.row_weights() if outliers is None else outliers.kept.astype(float)

    @property
    def _downweighted(self) -> Integers:
        outliers = self._model.outliers
        return downweighted(self._robust_weights) if outliers is None else outliers.aside

    def _data_scene(self, part: str | None) -> Scene:
        return scenes.rows(self._curves.of(part), self._downweighted)

    @cached_property
    def _diagnostics(self) -> Diagnostics:
        return diagnose(self._posterior)
