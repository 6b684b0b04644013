"""What a fit and a density share: one posterior of the smoothness, with its two curves and their pictures."""

import os
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from smoothbands.base import Floats, InputError
from smoothbands.data.options import check_window
from smoothbands.data.wording import counted
from smoothbands.plots import scenes
from smoothbands.plots.report import Section, slider, write_report
from smoothbands.plots.scene import Scene
from smoothbands.posterior.curves import Curves
from smoothbands.questions import amplitude, shape, smoothness, sweep
from smoothbands.questions.amplitude import DRAWING_POINTS
from smoothbands.questions.distribution import Distribution, LengthDistribution, length_profile
from smoothbands.results.curve import CurveAnswers, drawn
from smoothbands.results.once import once_in_a_command

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class CurvePosterior(CurveAnswers):
    _curves: Curves

    def __init__(self, curves: Curves) -> None:
        self._curves, self._posterior, self._model = curves, curves.posterior, curves.model

    @cached_property
    def length_scale(self) -> Distribution:
        """The posterior of the distance over which the curve changes. For the spline, of its equivalent bandwidth."""
        return LengthDistribution(self._posterior.marginal("length_scale"), self._curves.axis)

    @cached_property
    def signal_sd(self) -> Distribution | None:
        """The posterior of the curve's typical distance from its mean. None for the spline."""
        if not self._model.kernel.stationary:
            return None
        y_unit = None if self._model.family.linked else self._curves.y_unit
        return Distribution(self._posterior.marginal("signal_sd"), self._model.unit, y_unit)

    @cached_property
    def edf(self) -> Distribution:
        """The posterior of the effective degrees of freedom: the trace of the smoother matrix."""
        return Distribution(self._posterior.marginal("edf"))

    @once_in_a_command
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

    def joint_sample(self, size: int, *, at: Any = None, part: str | None = None, rng: Any = None) -> dict[str, Any]:
        """Independent draws of the hyperparameters, by name, and given `at`, of the `curve` that goes with each."""
        return sweep.joint_sample(self._curves.of(part), size, at, rng)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        level: float = 0.95,
        by: str | None = None,
        amplitude: bool | None = None,
        prediction: bool = False,
        invert_y: bool = False,
        between: Any = None,
        at: Any = None,
        part: str | None = None,
        color: Any = None,
        label: str | None = None,
    ) -> "Axes":
        """Draw the data, the rough curve (solid) and the smooth curve (dashed) over the pointwise band.

        Parameters
        ----------
        amplitude : bool, optional
            False leaves out the band, as the paper does. True also marks the stretches of credible rise and fall.
        prediction : bool
            Also shade the band for a new observation, of typical error or size.
        invert_y : bool
            Draw larger y lower, as for magnitudes.
        between, at : optional
            The range to draw, or the very points. Either may reach beyond the data.
        color, label : optional
            One colour for everything, and a name in the legend, to tell two fits on one Axes apart.

        Returns
        -------
        Axes
        """
        if between is not None:
            window = check_window(between, self._curves.axis, True)
            at = self._curves.axis.positions(self._curves.grid(window, DRAWING_POINTS).points)
        elif at is not None:
            at = self._curves.axis.positions(self._curves.sorted_positions(at)[0])
        bands = self.smoothness_bands(level=level, by=by, at=at, part=part)
        ribbons = [self._usual_prediction(level, at, part)] if prediction else []
        ribbons += [self.amplitude_band(level=level, at=at, part=part)] if amplitude is not False else []
        slopes = self.slope_intervals(level=level, part=part) if amplitude and self._model.kernel.derivatives else None
        scene = self._scene(bands, ribbons, slopes, part, invert_y or (ax is not None and ax.yaxis_inverted()))
        view = scene.view if between is None else tuple(self._curves.axis.scaled(between, "between"))
        return drawn(replace(scene, view=view, colour=color, name=label), ax)

    def plot_length_scale(self, ax: "Axes | None" = None, *, level: float = 0.95) -> "Axes":
        """Draw the length-scale's posterior over its prior, and return the Axes."""
        return drawn(scenes.length_posterior(length_profile(self._posterior, level)), ax)

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        level: float = 0.95,
        by: str | None = None,
        invert_y: bool = False,
        part: str | None = None,
        answers: Iterable[Any] = (),
    ) -> None:
        """Write one HTML page that works offline, with a slider that moves the curve from rough to smooth.

        `answers` are results, such as that of `dip`, or text. They are printed on the page, and any windows marked.
        """
        write_report(Path(path), [self._section(level, by, invert_y, part, list(answers))])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.n:,} rows; length-scale {self.length_scale!r}>"

    @property
    @abstractmethod
    def n(self) -> int: ...

    @abstractmethod
    def summary(self, *, level: float = 0.95, by: str | None = None) -> str: ...

    @abstractmethod
    def _data_scene(self, part: str | None) -> Scene: ...

    def _usual_prediction(self, level: float, at: Any, part: str | None) -> amplitude.Band:
        raise InputError("A density has no prediction band. Leave it out.")

    def _describe_curve(self, bands: smoothness.SmoothnessBands, curve: Floats, optima: smoothness.Optima) -> str:
        return counted(len(optima), "optimum", "optima")

    def _scene(
        self, bands: smoothness.SmoothnessBands, ribbons: list[amplitude.Band], slopes: shape.SlopeIntervals | None,
        part: str | None, inverted: bool,
    ) -> Scene:  # fmt: skip
        rough = self._describe_curve(bands, bands.rough, bands.rough_optima)
        smooth = self._describe_curve(bands, bands.smooth, bands.smooth_optima)
        return scenes.with_curves(
            replace(self._data_scene(part), inverted=inverted), bands, (rough, smooth), ribbons, slopes
        )

    def _section(self, level: float, by: str | None, invert_y: bool, part: str | None, answers: list[Any]) -> Section:
        bands = self.smoothness_bands(level=level, by=by, part=part)
        fixed = self._model.length_prior.is_fixed
        ribbons = [answer for answer in answers if isinstance(answer, amplitude.Band) and not answer.derivative]
        ribbons = [band for band in ribbons if band.kind in ("simultaneous", "prediction")]
        slopes = next((answer for answer in answers if isinstance(answer, shape.SlopeIntervals)), None)
        scene = self._scene(bands, [*ribbons, self.amplitude_band(level=level, part=part)], slopes, part, invert_y)
        profile = None if fixed else length_profile(self._posterior, level)
        frames = [] if fixed else sweep.sweep(self._curves.of(part), bands)
        counts = [self._describe_curve(bands, frame.curve, frame.optima) for frame in frames]
        return Section(
            f"{self._curves.label} against {self._curves.axis.label}", self.summary(level=level, by=by).splitlines(),
            [str(answer) for answer in answers if not isinstance(answer, amplitude.Band)],
            scenes.with_windows(scene, answers), slider(frames, counts, bands.by, self._curves.axis, profile),
            profile and scenes.length_posterior(profile),
        )  # fmt: skip
