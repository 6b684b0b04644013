"""Estimate a density, with smoothness bands."""

from typing import Any

from smoothbands.base import Floats
from smoothbands.data.options import check_count
from smoothbands.data.wording import counted
from smoothbands.densities.binning import MOST_BINS, infer_density
from smoothbands.densities.curves import DensityCurves, count_modes, mode_count, summarise_density
from smoothbands.densities.picture import sample_scene
from smoothbands.densities.sample import Sample, read_sample
from smoothbands.plots.scene import Scene
from smoothbands.questions.shape import Counts
from smoothbands.questions.smoothness import Optima, SmoothnessBands
from smoothbands.results.smoothed import CurvePosterior


class Density(CurvePosterior):
    """The posterior of a density, as returned by `smoothbands.density`. Print it for a summary.

    Curves, bands and prominences are in units of probability per unit of x, or per day if x holds times.
    The default prominence of the bands' optima is 1% of the highest peak. `signal_sd` is that of the log density.
    """

    _curves: DensityCurves

    def __init__(self, curves: DensityCurves, sample: Sample) -> None:
        super().__init__(curves)
        self._sample = sample

    @property
    def n(self) -> int:
        """The number of values used."""
        return len(self._sample.values)

    @property
    def bins(self) -> int:
        """The number of bins in which they were counted."""
        return self._model.series.n

    @property
    def bounds(self) -> tuple[Any, Any]:
        """The range outside which the density is zero."""
        return self._curves.axis.positions(0.0), self._curves.axis.positions(1.0)

    def mode_count(self, *, prominence: float | None = None, level: float = 0.95, rng: Any = None) -> Counts:
        """The posterior of the number of modes with this `prominence`, by default 5% of the highest peak."""
        return mode_count(self._curves, prominence, level, rng)

    def summary(self, *, level: float = 0.95, by: str | None = None) -> str:
        """A few lines in plain words. `print(density)` shows them."""
        bands = self.smoothness_bands(level=level, by=by)
        return summarise_density(self._curves, self._sample, self.length_scale, bands)

    def _describe_curve(self, bands: SmoothnessBands, curve: Floats, optima: Optima) -> str:
        return counted(count_modes(curve[:, None], bands.prominence)[0], "mode")

    def _data_scene(self, part: str | None) -> Scene:
        return sample_scene(self._sample)


def density(
    values: Any,
    *,
    data: Any = None,
    bounds: Any = None,
    kernel: str | None = None,
    priors: Any = "default",
    bins: int | None = None,
) -> Density:
    """Estimate the density of some values, integrating over how smooth it is.

    The density is exp(f) / integral of exp(f), where f is a Gaussian process. Rounding is allowed for. With long
    tails, and no `kernel` or `priors`, the smoothness changes along x.

    Parameters
    ----------
    values : array-like, or the name of a column in `data`
        Numbers, dates or durations. Missing values are dropped.
    bounds : (low, high), optional
        Hard limits, such as ``(0, None)`` for a positive quantity. An open end is put beyond the data, by more
        if they thin out slowly.
    kernel, priors
        As for `fit`. `signal_sd` is on the scale of the log density.
    bins : int, optional
        The values are counted in bins. By default there are enough that their number does not matter.

    Returns
    -------
    Density

    Examples
    --------
    >>> import numpy as np, smoothbands as sb
    >>> rng = np.random.default_rng(0)
    >>> sb.density(np.append(rng.normal(0, 1, 300), rng.normal(5, 1, 200))).mode_count().median
    2
    """
    bins = None if bins is None else check_count("bins", bins, 8, MOST_BINS)
    sample = read_sample(values, data, bounds)
    return Density(DensityCurves(infer_density(sample, kernel, priors, bins)), sample)
