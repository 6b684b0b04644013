"""The curve at a run of quantiles of its smoothness, and joint draws of the curve with its hyperparameters."""

from typing import Any, NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.options import check_count, generator
from smoothbands.posterior.curves import Curves, sorted_positions
from smoothbands.posterior.grids import drawing_grid
from smoothbands.posterior.interface import Block, picked
from smoothbands.questions.amplitude import MOST_VALUES
from smoothbands.questions.smoothness import DEFAULT_PROMINENCE, Optima, find_optima

_QUANTILES = np.array([0.005, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.995])
_MOST_DRAWS, _MOST_CURVES = 10_000_000, 100_000  # Each curve takes a solve of its own.


class Frame(NamedTuple):
    quantile: float  # from the rough end
    length: float
    points: Floats
    curve: Floats
    optima: Optima


def sweep(curves: Curves, also: tuple[float, ...]) -> list[Frame]:
    posterior, frames = curves.posterior, []
    for quantile in np.union1d(_QUANTILES, np.round(also, 12)):
        nodes = posterior.at_smoothness(quantile, curves.model.kernel.bands_by)
        points = drawing_grid(posterior, nodes)
        curve = curves.at_nodes(nodes, points)
        optima = find_optima(curves, points, curve, DEFAULT_PROMINENCE * curves.typical_change)
        frames.append(Frame(float(quantile), float(nodes["length_scale"][0]), points, curve, optima))
    return frames


def joint_sample(curves: Curves, size: int, at: Any, rng: Any) -> dict[str, Any]:
    model, posterior, rng = curves.model, curves.posterior, generator(rng)
    most = _MOST_DRAWS if at is None else min(_MOST_CURVES, MOST_VALUES // len(sorted_positions(curves, at)[1]))
    nodes = posterior.random(check_count("size", size, 1, most), rng)
    columns = {"length_scale": curves.axis.lengths(nodes["length_scale"])}
    if model.kernel.stationary:
        columns["signal_sd"] = model.unit * nodes["signal_sd"]
    columns |= {name: unit * nodes["noise_sd"] for name, unit in model.noise_units.items()}
    columns |= {
        name: curves.axis.lengths(values) for part in model.parts for name, values in part.lengths(nodes).items()
    }
    if at is not None:
        points, order = sorted_positions(curves, at)
        blocks = [Block(1 / size, picked(nodes, slice(k, k + 1))) for k in range(size)]
        columns["curve"] = np.hstack(list(curves.draws(points, 0, size, rng, blocks)))[order].T
    return columns
