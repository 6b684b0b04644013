"""Bands for what may change along x: the size of the noise, and the length-scale."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.data.options import generator, tails
from smoothbands.model.parts import ChangingSmoothness, ChangingSpread
from smoothbands.model.parts.base import Nodes, picked
from smoothbands.posterior.curves import Curves
from smoothbands.posterior.random_curve import Spread
from smoothbands.questions.amplitude import Band, band_from, points_for

_DRAWS = 1024
_POINTS_AT_ONCE = 1000


def noise_band(curves: Curves, level: float, at: Any) -> Band:
    posterior, model = curves.posterior, curves.model
    if model.family.linked:
        raise InputError(
            "Counts have no noise of their own: their scatter follows the curve. Ask for a prediction band."
        )

    def sds(nodes: Nodes, x: Floats) -> Floats:
        shocks = np.outer(posterior.spread_doubt(x), np.random.default_rng(1).standard_normal(len(nodes["noise_sd"])))
        return model.unit * np.sqrt(np.add(*model.noise_variances(posterior.terms(nodes, x), None))) * np.exp(shocks)

    return _local_band(curves, level, at, "noise", "noise_sd", ChangingSpread.name, sds)


def length_band(curves: Curves, level: float, at: Any) -> Band:
    def lengths(nodes: Nodes, x: Floats) -> Floats:
        return nodes["length_scale"] / curves.posterior.terms(nodes, x, 1).positions[1]

    band = _local_band(curves, level, at, "length", "length_scale", ChangingSmoothness.name, lengths)
    return replace(
        band, **{name: curves.axis.lengths(getattr(band, name)) for name in ("mean", "lower", "upper", "sd")}
    )


def _local_band(
    curves: Curves, level: float, at: Any, kind: str, name: str, part: str, values: Callable[[Nodes, Floats], Floats]
) -> Band:
    """`values` rises with the hyperparameter `name`, and is the same all along x unless the model has the `part`."""
    posterior = curves.posterior
    levels = np.array([0.5, *tails(level)])
    points, order = points_for(curves, at)
    nodes, varies = posterior.random(_DRAWS, generator(None)), curves.model.has(part)
    rows = []
    for start in range(0, len(points) if varies else 1, _POINTS_AT_ONCE):
        draws = np.atleast_2d(values(nodes, points[start : start + (_POINTS_AT_ONCE if varies else 1)]))
        rows.append([draws.std(axis=1), *np.quantile(draws, levels, axis=1)])
    table = np.hstack(rows)
    if not varies and (kind == "length" or not curves.model.parts):  # The quantiles need no draws.
        exact = picked(posterior.peak, np.zeros(3, int)) | {name: np.exp(posterior.marginal(name).quantiles(levels))}
        table[1:, 0] = np.ravel(values(exact, points[:1]))
    sd, median, *ends = np.broadcast_to(table, (4, len(points))).copy()
    return band_from(curves, points, order, Spread(median, sd, np.array(ends)), level, kind, 0)
