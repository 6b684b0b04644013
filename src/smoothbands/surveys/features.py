"""What is recorded about each curve."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from smoothbands.base import Floats, InputError
from smoothbands.checks.summary import checks_that_matter
from smoothbands.compiled.threads import one_thread
from smoothbands.data.options import check_level
from smoothbands.fitting import check_options, fit
from smoothbands.model.families import COLUMN_OPTIONS
from smoothbands.results.fit import Fit
from smoothbands.tables.columns import read_column
from smoothbands.tables.groups import PROBLEM
from smoothbands.tables.hidden_dates import compact_dates

NOTES = "notes"  # the key, in a group and then in its row, of any remarks from reading its file
_CLOSE = 12  # median gaps; among a thousand random x, the widest gap is about 11
_ENDS = ("lower", "median", "upper")

Group = dict[str, Any]  # the arguments of `fit` that are one group's columns
Row = dict[str, Any]


@dataclass(frozen=True)
class Recipe:
    """`options` are those of `fit` that all groups share. `columns` are those that each group supplies."""

    options: dict[str, Any]
    columns: tuple[str, ...]
    level: float
    dated: bool = False  # whether x holds dates
    brief: bool = False  # whether to give only the columns that a progress file of format 1 has

    def __post_init__(self) -> None:
        """A mistake in the options is the caller's, and must not turn into an error in every row."""
        check_level(self.level)
        check_options(self.options | dict.fromkeys(set(self.columns) & set(COLUMN_OPTIONS), 1.0))

    @property
    def parameters(self) -> tuple[str, ...]:
        stated = "yerr" in self.columns or self.options.get("yerr") is not None
        scaled = stated and self.options.get("noise") in (None, "scaled")
        return ("length_scale", "signal_sd", "noise_sd", *["noise_factor"] * scaled, "edf")

    @property
    def schema(self) -> dict[str, type]:
        """The columns of a row, in order. Lengths are in days, if x holds times."""
        schema: dict[str, type] = {"n": int}
        schema |= {f"{name}_{end}": float for name in self.parameters for end in _ENDS}
        schema |= dict.fromkeys(("length_scale_modes", "rough_optima", "smooth_optima"), int)
        sizes = ("amplitude", "steepest_rise", "steepest_fall")
        schema |= {f"{band}_{size}": float for band in ("rough", "smooth") for size in sizes}
        schema["variation_log_bayes_factor"] = float
        if not self.brief:
            schema |= {"parts": str} | dict.fromkeys(("period", "second_period", "correlation_length"), float)
            schema |= {"set_aside": int, "checks": str}
            for end in ("highest", "lowest"):
                schema |= {f"{end}_location": datetime if self.dated else float, f"{end}_height": float}
        return schema | {"error": str}

    def arguments(self, group: Group) -> dict[str, Any]:
        return self.options | {role: group[role] for role in (*self.columns, "limit", "covariates") if role in group}

    def fit(self, group: Group, names: dict[str, str] | None = None) -> Fit:
        """The `names` of x and y label its pictures."""
        if PROBLEM in group:
            raise InputError(group[PROBLEM])
        group = group | {"x": self._like_the_others(group["x"])}
        named = {role: replace(read_column(group[role], role), name=names[role]) for role in "xy"} if names else {}
        arguments: dict[str, Any] = self.arguments(group) | named
        return fit(**arguments)

    def rows(self, groups: list[Any]) -> list[Row]:
        """Each group may also be a function that loads it."""
        # The workers already fill the cores, and one thread keeps sums in the same order however many there are.
        with _thread_pools().limit(limits=1), one_thread():
            return [self._row(group) for group in groups]

    def _row(self, group: Any) -> Row:
        row: Row = dict.fromkeys(self.schema)
        try:
            group = group() if callable(group) else group
            row["n"] = len(group["x"])
            if group.get(NOTES):
                row[NOTES] = group[NOTES]
            return row | self._features(self.fit(group))
        except InputError as error:
            return row | {"error": str(error)}
        except (ArithmeticError, LookupError, MemoryError, ValueError) as error:  # One curve must not stop a survey.
            return row | {"error": f"The fit failed with {type(error).__name__}: {error}"}

    def _like_the_others(self, x: Any) -> Any:
        """A few months, such as 202403, are not enough to be recognised on their own."""
        x = compact_dates(x, 1) if self.dated and x.dtype.kind == "f" else x
        if self.dated != (x.dtype.kind == "M"):
            raise InputError(f"x holds {'no dates' if self.dated else 'dates'} here, unlike in the first curve.")
        return x

    def _features(self, result: Fit) -> Row:
        axis, bands = result._curves.axis, result.smoothness_bands(level=self.level)
        row: Row = {"n": result.n, "length_scale_modes": len(result.length_scale.modes)}
        for name in self.parameters:
            if (posterior := getattr(result, name)) is not None:
                row |= {
                    f"{name}_{end}": float(axis.plain_length(value, name))
                    for end, value in posterior.to_dict(self.level).items()
                }
        points = axis.scaled(bands.x, "x")
        # In a gap the curve is a guess, and may overshoot. The plain model's amplitudes are of the whole curve.
        seen = _near_rows(result, points) if result._model.stated.automatic or result.model else slice(None)
        steps = np.diff(axis.numbers(bands.x, "x"))
        for band, curve, optima in (
            ("rough", bands.rough, bands.rough_optima),
            ("smooth", bands.smooth, bands.smooth_optima),
        ):
            slopes = np.diff(curve)[steps > 0] / steps[steps > 0]
            row[f"{band}_optima"] = len(optima)
            row[f"{band}_amplitude"] = float(np.ptp(curve[seen]))
            row[f"{band}_steepest_rise"] = float(slopes.max(initial=0))
            row[f"{band}_steepest_fall"] = float((-slopes).max(initial=0))
        row["variation_log_bayes_factor"] = result.evidence.log
        return row if self.brief else row | _findings(result) | self._extremes(result, points)

    def _extremes(self, result: Fit, points: Floats) -> Row:
        """Of the curve at the most probable smoothness, where there are data."""
        axis, points = result._curves.axis, points[_near_rows(result, points)]
        curve, row = result._curves.at_nodes(result._posterior.peak, points), dict[str, Any]()
        for end, index in (("highest", curve.argmax()), ("lowest", curve.argmin())):
            days = float(axis.coordinates(points[index]))
            place = str(axis.clock.instants(days).astype("M8[us]")) if axis.clock and self.dated else days
            row |= {f"{end}_location": place, f"{end}_height": float(curve[index])}
        return row


def _findings(result: Fit) -> Row:
    medians = {name: (found := getattr(result, name)) and found.median for name in ("period", "correlation_length")}
    lengths = medians | {"second_period": next(iter(result.other_periods), None)}
    plain = result._curves.axis.plain_length
    lengths = {name: None if length is None else float(plain(length, name)) for name, length in lengths.items()}
    checks = checks_that_matter(result.diagnostics(), result.evidence)
    return lengths | {
        "parts": " ".join(result.model) or "none",
        "set_aside": len(result.downweighted),
        "checks": " ".join(c.name for c in checks) or "none",
    }


def _near_rows(result: Fit, points: Floats) -> Any:
    """Those of the points that are the nearest to some row, or lie between rows that are close together."""
    x = result._model.series.distinct_x
    after = np.clip(x.searchsorted(points), 1, len(x) - 1)
    near = x[after] - x[after - 1] <= _CLOSE * result._model.series.median_gap
    near[np.rint(np.interp(x, points, np.arange(len(points)))).astype(np.int64)] = True
    return near


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
