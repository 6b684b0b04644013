"""Stats for `seaborn.objects`."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from smoothbands.base import check_choice, optional_import
from smoothbands.fitting import fit
from smoothbands.results import Fit

Stat: Any = optional_import("seaborn.objects", "seaborn").Stat
pandas = optional_import("pandas", "seaborn")


@dataclass
class _FittedStat(Stat):
    level: float = 0.95
    options: dict[str, Any] = field(default_factory=dict)
    group_by_orient: ClassVar[bool] = False

    def __call__(self, data: Any, groupby: Any, orient: str, scales: Any) -> Any:
        value = "y" if orient == "x" else "x"

        def fit_group(group: Any) -> Any:
            x, y = group[orient].to_numpy(), group[value].to_numpy()
            if group[orient].nunique() < 3:  # Like seaborn's own stats, leave out a group too small to fit.
                return pandas.DataFrame({orient: [], value: []})
            return pandas.DataFrame(self._columns(fit(x, y, **self.options), orient, value))

        return groupby.apply(data, fit_group)

    def _columns(self, fitted: Fit, orient: str, value: str) -> Any:
        raise NotImplementedError


@dataclass
class SmoothnessBands(_FittedStat):
    """The rough curve, the smooth curve or both, for `so.Line`. `options` go to `smoothbands.fit`.

    seaborn lets no stat choose a line style, so for a solid and a dashed line add one layer for each curve.
    """

    curve: str = "both"

    def __call__(self, data: Any, groupby: Any, orient: str, scales: Any) -> Any:
        result = super().__call__(data, groupby, orient, scales)
        if "curve" in result:  # Each curve is its own line, within any group that the caller has mapped.
            result["group"] = result.pop("curve") + (result["group"].astype(str) if "group" in result else "")
        return result

    def _columns(self, fitted: Fit, orient: str, value: str) -> Any:
        bands = fitted.smoothness_bands(level=self.level)
        if check_choice("curve", self.curve, ("both", "rough", "smooth")) != "both":
            return {orient: bands.x, value: getattr(bands, self.curve)}
        columns = bands.to_dict(stacked=True)
        return {orient: columns["x"], value: columns["y"], "curve": columns["curve"]}


@dataclass
class AmplitudeBand(_FittedStat):
    """The posterior mean and its band, for `so.Band` and `so.Line`. `options` go to `smoothbands.fit`."""

    simultaneous: bool = False

    def _columns(self, fitted: Fit, orient: str, value: str) -> Any:
        band = fitted.amplitude_band(level=self.level, simultaneous=self.simultaneous)
        return {orient: band.x, value: band.mean, f"{value}min": band.lower, f"{value}max": band.upper}
