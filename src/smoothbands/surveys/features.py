"""What is recorded about each curve."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from smoothbands.base import InputError
from smoothbands.compiled.threads import one_thread
from smoothbands.data.options import check_level
from smoothbands.fitting import check_options, fit
from smoothbands.model.families import COLUMN_OPTIONS
from smoothbands.results import Fit
from smoothbands.tables.table import PROBLEM

NOTES = "notes"  # the key, in a group and then in its row, of any remarks from reading its file
_ENDS = ("lower", "median", "upper")

Group = dict[str, Any]  # the arguments of `fit` that are one group's columns
Row = dict[str, Any]


@dataclass(frozen=True)
class Recipe:
    """`options` are those of `fit` that all groups share. `columns` are those that each group supplies."""

    options: dict[str, Any]
    columns: tuple[str, ...]
    level: float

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
        return schema | {"variation_log_bayes_factor": float, "error": str}

    def fit(self, group: Group) -> Fit:
        if PROBLEM in group:
            raise InputError(group[PROBLEM])
        return fit(**self.options | {role: group[role] for role in (*self.columns, "limit") if role in group})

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

    def _features(self, result: Fit) -> Row:
        axis, bands = result._curves.axis, result.smoothness_bands(level=self.level)
        row: Row = {"n": result.n, "length_scale_modes": len(result.length_scale.modes)}
        for name in self.parameters:
            if (posterior := getattr(result, name)) is not None:
                row |= {
                    f"{name}_{end}": float(axis.plain_length(value, name))
                    for end, value in posterior.to_dict(self.level).items()
                }
        steps = np.diff(axis.numbers(bands.x, "x"))
        for band, curve, optima in (
            ("rough", bands.rough, bands.rough_optima),
            ("smooth", bands.smooth, bands.smooth_optima),
        ):
            slopes = np.diff(curve)[steps > 0] / steps[steps > 0]
            row[f"{band}_optima"], row[f"{band}_amplitude"] = len(optima), float(np.ptp(curve))
            row[f"{band}_steepest_rise"], row[f"{band}_steepest_fall"] = (
                float(slopes.max(initial=0)),
                float((-slopes).max(initial=0)),
            )
        return row | {"variation_log_bayes_factor": result.evidence.log}


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
