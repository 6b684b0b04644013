"""A method for `geom_smooth`, and a stat for the two curves, for plotnine."""

from typing import Any, ClassVar

import numpy as np

from smoothbands.base import optional_import
from smoothbands.data.intake import too_few
from smoothbands.fitting import fit

plotnine = optional_import("plotnine", "plotnine")
pandas = optional_import("pandas", "plotnine")
stat: Any = optional_import("plotnine.stats.stat", "plotnine").stat
_CURVES = pandas.CategoricalDtype(["rough", "smooth"])


def amplitude_band(data: Any, xseq: Any, params: dict[str, Any] | None = None, **keywords: Any) -> Any:
    """Pass as ``geom_smooth(method=amplitude_band)``. Its `method_args` go to `smoothbands.fit`.

    The band is drawn at as many points as the curve needs, not at plotnine's 80.
    """
    params = params or keywords
    if too_few(data["x"].to_numpy()):
        return pandas.DataFrame({name: [] for name in ("x", "y", *["se", "ymin", "ymax"] * params["se"])})
    fitted = fit(data["x"].to_numpy(), data["y"].to_numpy(), **params["method_args"])
    band = fitted.amplitude_band(level=params["level"])
    if params["fullrange"]:
        band = fitted.amplitude_band(level=params["level"], at=np.union1d(band.x, xseq))
    spread = {"se": band.sd, "ymin": band.lower, "ymax": band.upper} if params["se"] else {}
    return pandas.DataFrame({"x": band.x, "y": band.mean, **spread})


class stat_smoothness(stat):
    """The rough and the smooth curve, told apart by line type. `method_args` go to `smoothbands.fit`.

    The computed variable `curve` is "rough" or "smooth".
    """

    REQUIRED_AES: ClassVar = {"x", "y"}
    DEFAULT_PARAMS: ClassVar = {
        "geom": "line",
        "position": "identity",
        "na_rm": False,
        "level": 0.95,
        "method_args": {},
    }
    DEFAULT_AES: ClassVar = {"linetype": plotnine.after_stat("curve")}
    CREATES: ClassVar = {"curve"}

    def compute_group(self, data: Any, scales: Any) -> Any:
        if too_few(data["x"].to_numpy()):
            return pandas.DataFrame()
        fitted = fit(data["x"].to_numpy(), data["y"].to_numpy(), **self.params["method_args"])
        columns = fitted.smoothness_bands(level=self.params["level"]).to_dict(stacked=True)
        which = 1 * (columns.pop("curve") == "smooth")
        names = pandas.Categorical.from_codes(which, dtype=_CURVES)
        return pandas.DataFrame({**columns, "curve": names, "group": 2 * abs(data["group"].iat[0]) + which}, copy=False)
