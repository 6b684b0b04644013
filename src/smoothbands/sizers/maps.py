"""SiZer: significant rises and falls at every bandwidth."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from smoothbands.base import InputError, check_choice, option
from smoothbands.data.intake import read_series
from smoothbands.data.options import check_level
from smoothbands.data.series import Series
from smoothbands.data.two_values import as_yes_or_no
from smoothbands.data.wording import counted, percent
from smoothbands.densities.sample import Sample, read_sample
from smoothbands.model.families import FAMILIES
from smoothbands.sizers import significance
from smoothbands.sizers.correlation import long_run_variances

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from smoothbands.results.fit import Fit


class SizerMap:
    """A SiZer map. Its arrays have a row for each of the `bandwidths` and a column for each point in `x`.

    Attributes
    ----------
    smooth, slope, standard_error : array
        The local fit, its slope, and the slope's standard error or posterior sd.
    sign : array
        1 where the slope is significantly positive, -1 where negative, else 0.
    sparse : array
        True where there are too few data to say.
    edf : array or None
        The effective degrees of freedom at each bandwidth. None for a density.
    n : int
        The number of rows used.
    """

    def __init__(
        self, cells: significance.Cells, data: Series | Sample, title: str, level: float, fit: "Fit | None" = None
    ) -> None:
        self._cells, self._data, self._title, self._level, self._fit = cells, data, title, level, fit
        self.n = data.n if isinstance(data, Series) else len(data.values)
        self.x = cells.axis.positions(np.linspace(0, 1, cells.sign.shape[1]))
        self.bandwidths = cells.axis.lengths(cells.bandwidths)
        self.smooth, self.slope, self.standard_error = cells.curve, cells.slope, cells.error
        self.sign, self.sparse, self.edf = cells.sign, cells.sparse, cells.edf

    def credible_bandwidths(self, fit: "Fit | None" = None, *, level: float = 0.95) -> tuple[Any, Any]:
        """The range of bandwidths whose degrees of freedom lie in the fit's credible interval, within this map's."""
        low, high = self._cells.axis.lengths(self._credible(fit, level))
        return low, high

    def to_dict(self) -> dict[str, Any]:
        """One row for each cell: `bandwidth`, `x`, `smooth`, `slope`, `standard_error`, `sign` and `sparse`."""
        rows, columns = np.indices(self.sign.shape).reshape(2, -1)
        fields = {name: getattr(self, name).ravel() for name in ("smooth", "slope", "standard_error", "sign", "sparse")}
        return {"bandwidth": self.bandwidths[rows], "x": self.x[columns], **fields}

    def plot(self, ax: "Axes | None" = None, *, fit: "Fit | None" = None, level: float = 0.95) -> "Axes":
        """Draw the map on `ax`, with the family of smooths above it, and return `ax`.

        Given a `fit`, here or when the map was made, also mark the bandwidths that it finds credible at `level`.
        """
        from smoothbands.sizers.picture import draw_map

        return draw_map(ax, self._cells, self._data, self._credible(fit, level) if fit or self._fit else None)

    def __repr__(self) -> str:
        lines = [f"{self._title}, from {counted(self.n, 'row')}.", significance.describe_map(self._cells)]
        if self._fit is not None:
            low, high = map(self._cells.axis.length_text, self._credible(None, self._level))
            aside = "" if self._fit.period is None else " for the trend. The season needs finer ones"
            lines.append(f"The posterior finds bandwidths from {low} to {high} credible{aside}.")
        return "\n".join(lines)

    def _credible(self, fit: "Fit | None", level: float) -> Any:
        if self.edf is None or not hasattr(fit := fit or self._fit, "edf"):
            raise InputError(
                "Credible bandwidths need a map of y against x, and fit=, the result of fit on the same data."
            )
        return self._cells.bandwidths_with_edf(fit.edf.interval(level)[::-1])  # type: ignore[union-attr]


def sizer(
    x: Any,
    y: Any,
    *,
    data: Any = None,
    yerr: Any = None,
    method: str = "classic",
    quantile: str | None = None,
    level: float = 0.95,
    points: int = 401,
    bandwidths: Any = 21,
    independent: bool = False,
    fit: "Fit | None" = None,
    rng: Any = None,
    **options: Any,
) -> SizerMap:
    """Find where y rises or falls significantly with x, at each of many bandwidths.

    Parameters
    ----------
    x, y, data, yerr
        As for `fit`.
    method : {"classic", "bayes"}
        "classic" tests the slope of a local linear fit. "bayes" smooths posterior draws of the curve, and flags cells
        whose signs hold together with posterior probability `level`.
    quantile : {"row", "global", "blocks", "pointwise"}, optional
        Over which cells the `level` holds at once. The default is "row" for "classic" and "global" for "bayes".
    points : int
        The size of the grid over the range of x.
    bandwidths : int or array-like
        How many, from two grid steps to the range, or which. A bandwidth is the sd of the Gaussian weights.
    independent : bool
        For "classic": take the noise to be independent, as the published method does. By default the standard errors
        allow for any correlated noise, or offsets shared by tied rows, that `fit` finds.
    fit : Fit, optional
        A fit to the same data. It marks the credible bandwidths, and saves "bayes" from fitting again.
    **options
        For the fit that "bayes" makes: `kernel`, `family` and so on.

    Returns
    -------
    SizerMap

    References
    ----------
    Chaudhuri and Marron (1999); Hannig and Marron (2006) for "row" and "global"; Erasto and Holmstrom (2005).
    """
    bayes = check_choice("method", method, ("classic", "bayes")) == "bayes"
    rules = [rule for rule in significance.RULES if not (bayes and rule == "blocks")]
    rule = check_choice("quantile", quantile or ("global" if bayes else "row"), rules)
    level = check_level(level)
    if options and (not bayes or fit is not None):
        raise InputError(f'{", ".join(options)} would set up a new fit, which only method="bayes" without fit= makes.')
    cycle = fit._curves.axis.positions(np.arange(2.0)) if fit is not None and fit._curves.axis.cyclic else None
    series = read_series(
        x, as_yes_or_no(y, data) or y, data, None if yerr is None else ("yerr", yerr), options.get("cyclic", cycle)
    )
    series = FAMILIES["gaussian"].checked(series)
    if not bayes and fit is not None and fit._model.series.sides is not None:
        raise InputError(
            f"The classic map would take limits for measurements. Use {option('method', 'bayes')}, or leave them out."
        )
    if fit is not None and not _same_range(fit, series):
        raise InputError("fit was made from other data. Give a fit to the same x and y.")
    space = significance.scale_space(series.axis, points, bandwidths)
    if bayes and fit is None:
        from smoothbands import fitting

        fit = fitting.fit(x, y, data=data, yerr=yerr, **options)
    if bayes and fit is not None:
        model = fit._model
        series = replace(
            model.series, y=model.family.observed(model.series), extra=model.errors, y_label=model.curve_label
        )
        cells = significance.posterior_map(
            fit._curves, significance.regression_map(series, *space, rule, level, None), rule, level, rng
        )
    else:
        series = series.without_exact_repeats() if len(np.unique(series.y[:1000])) > 2 else series
        variances = None if independent else long_run_variances(series, None if fit is None else fit._posterior)
        cells = significance.regression_map(series, *space, rule, level, variances)
    return SizerMap(cells, series, f"{'Bayesian ' * bayes}SiZer at {percent(level)} ({rule})", level, fit)


def density_sizer(
    values: Any,
    *,
    data: Any = None,
    quantile: str = "row",
    level: float = 0.95,
    points: int = 401,
    bandwidths: Any = 21,
) -> SizerMap:
    """Find where a density rises or falls significantly, at each of many bandwidths. The options are those of `sizer`.

    Bandwidths that are fine enough to show the rounding of the values are marked as sparse.
    """
    rule, level = check_choice("quantile", quantile, significance.RULES), check_level(level)
    sample = read_sample(values, data, None)
    cells = significance.density_map(sample, *significance.scale_space(sample.axis, points, bandwidths), rule, level)
    return SizerMap(cells, sample, f"SiZer of a density at {percent(level)} ({rule})", level)


def _same_range(fit: "Fit", series: Series) -> bool:
    own, other = fit._curves.axis, series.axis
    if (own.clock and own.clock.has_dates) != (other.clock and other.clock.has_dates):
        return False
    shift = own.start - other.start - (own.clock.days(other.clock.origin) if own.clock and other.clock else 0.0)
    return bool(np.allclose([float(shift) / own.span, other.span / own.span], [0, 1]))
