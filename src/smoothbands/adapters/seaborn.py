"""Stats for `seaborn.objects`."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from smoothbands.base import check_choice, optional_import
from smoothbands.data.intake import too_few
from smoothbands.fitting import fit
from smoothbands.results.fit import Fit

Stat: Any = optional_import("seaborn.objects", "seaborn").Stat
pandas = optional_import("pandas", "seaborn")


@dataclass
class _FittedStat(Stat):
    level: float = 0.95
    options: dict[str, Any] = field(default_factory=dict)
    group_by_orient: ClassVar[bool] = False

    def __call__(self, data: Any, groupby: Any, orient: str, scales: Any) -> Any:
        value = "y" if orient == "x" else "x"
        marker = "curve" if "group" in data else "group"

        def fit_group(group: Any) -> Any:
            x, y = group[orient].to_numpy(), group[value].to_numpy()
            if too_few(x):  # Like seaborn's own stats, leave out a group too small to fit.
                return pandas.DataFrame({orient: [], value: []})
            return pandas.DataFrame(self._columns(fit(x, y, **self.options), orient, value, marker))

        return groupby.apply(data, fit_group)

    def _columns(self, fitted: Fit, orient: str, value: str, marker: str) -> Any:
        raise NotImplementedError


@dataclass
class SmoothnessBands(_FittedStat):
    """The rough curve, the smooth curve or both, for `so.Line`. `options` go to `smoothbands.fit`.

    seaborn lets no stat choose a line style, so for a solid and a dashed line add one layer for each curve.
    """

    curve: str = "both"

    def __call__(self, data: Any, groupby: Any, orient: str, scales: Any) -> Any:
        result = super().__call__(data, groupby, orient, scales)
        if "curve" in result:  # The caller has mapped groups, so each of those is split in two.
            result["group"] = 2 * result["group"].factorize()[0] + result.pop("curve")
        return result

    def _columns(self, fitted: Fit, orient: str, value: str, marker: str) -> Any:
        bands = fitted.smoothness_bands(level=self.level)
        if check_choice("curve", self.curve, ("both", "rough", "smooth")) != "both":
            return {orient: bands.x, value: getattr(bands, self.curve)}
        columns = bands.to_dict(stacked=True)
        return {orient: columns["x"], value: columns["y"], marker: 1 * (columns["curve"] == "smooth")}


@dataclass
class AmplitudeBand(_FittedStat):
    """The posterior mean and its band, for `so.Band` and `so.Line`. `options` go to `smoothbands.fit`."""

    simultaneous: bool = False

    def _columns(self, fitted: Fit, orient: str, value: str, marker: str) -> Any:
        band = fitted.amplitude_band(level=self.level, simultaneous=self.simultaneous)
        return {orient: band.x, value: band.mean, f"{value}min": band.lower, f"{value}max": band.upper}
