"""Normal noise, where some rows say only that the value is above or below a limit."""

import math
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.data.series import Series
from smoothbands.model.families.base import ApproximatedFamily, StandIn, refuse_rows

_FARTHEST = 6.0  # in sds on its own side, beyond which a limit says nothing more


class Censored(ApproximatedFamily):
    name, leaves_row_out = "gaussian", True

    def checked(self, series: Series) -> Series:
        sides = limit_sides(series)
        rule = "It must be 0 if measured, -1 if the value is below y, or 1 if above"
        refuse_rows(series, ~np.isin(sides, (-1, 0, 1)), "limit", sides, rule)
        if len(np.unique(series.x[sides == 0])) < 3:
            raise InputError("Fewer than 3 distinct x have a measurement that is not a limit. A curve needs more.")
        return super().checked(series)

    def first_stand_in(self, model: Any) -> StandIn:
        """Each limit is taken for a measurement."""
        return StandIn(model.series.y, np.ones(model.series.n), 0.0, model.series.y)

    def stand_in(self, model: Any, f: Floats, doubt: Floats, noise: Floats) -> StandIn:
        """A step of expectation propagation, where f and its `doubt` are those without the row itself.

        A limit's likelihood is then Phi(a), where a is how many sds its prediction lies on the limit's side. The
        Gaussian row moves f as that does. It counts for as much of a row as gives the same slope in log(noise).
        """
        from scipy.special import log_ndtr

        series = model.series
        rows = np.flatnonzero(sides := limit_sides(series))
        sides, noise, doubt, gaps = sides[rows], noise[rows], doubt[rows], f[rows] - model.response[rows]
        total = noise + doubt
        a = np.clip(sides * gaps / np.sqrt(total), -(_FARTHEST**2), _FARTHEST)
        logs = log_ndtr(a)
        hazard = np.exp(-a * a / 2 - logs) / math.sqrt(2 * math.pi)
        bend = np.minimum(hazard * (a + hazard), 1)
        variance = total / bend - doubt

        values, weights, counts = series.y.copy(), np.ones(series.n), np.ones(series.n)
        values[rows] += model.unit * (gaps + sides * np.sqrt(total) * hazard / bend)
        weights[rows] = noise / variance
        counts[rows] = np.clip((variance * hazard**2 + doubt * bend + noise * hazard * a) / total, 0, 2)
        relative = model.weights[rows] if model.noise in ("scaled", "known") else 1.0
        deviance = counts[rows] * np.log(noise * relative) + hazard**2 / bend + np.log(total / (bend * variance))
        deviance += np.log(2 * math.pi * model.unit**2 / relative)
        return StandIn(values, weights, float(np.sum(logs + deviance / 2)), series.y, counts)


def limit_sides(series: Series) -> Floats:
    return np.zeros(series.n) if series.sides is None else series.sides
