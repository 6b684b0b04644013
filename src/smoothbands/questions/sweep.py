"""The curve at a run of quantiles of its smoothness, and joint draws of the curve with its hyperparameters."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.options import check_count, generator, tails
from smoothbands.model.parts.base import picked
from smoothbands.posterior.curves import Curves
from smoothbands.posterior.grids import drawing_grid
from smoothbands.posterior.interface import Block
from smoothbands.questions.amplitude import MOST_VALUES
from smoothbands.questions.smoothness import Optima, SmoothnessBands, find_optima

_STOPS = 13
_MOST_DRAWS, _MOST_CURVES = 10_000_000, 100_000  # Each curve takes a solve of its own.


class Frame(NamedTuple):
    quantile: float  # from the rough end
    length: float
    points: Floats
    curve: Floats
    optima: Optima


def sweep(curves: Curves, bands: SmoothnessBands) -> list[Frame]:
    """From the rough curve of these `bands` to the smooth one, in even steps of the normal score."""
    posterior, normal, (low, high) = curves.posterior, NormalDist(), tails(bands.level)
    inner = [round(normal.cdf(score), 3) for score in np.linspace(-1, 1, _STOPS)[1:-1] * normal.inv_cdf(high)]
    frames = []
    for quantile in (low, *sorted({q for q in inner if low < q < high}), high):
        nodes = posterior.at_smoothness(quantile, bands.by)
        if quantile in (low, high):
            points = curves.axis.scaled(bands.x, "x")
            curve, optima = (
                (bands.rough, bands.rough_optima) if quantile == low else (bands.smooth, bands.smooth_optima)
            )
        else:
            curve = curves.at_nodes(nodes, points := drawing_grid(posterior, nodes))
            optima = find_optima(curves, points, curve, bands.prominence)
        frames.append(Frame(quantile, float(nodes["length_scale"][0]), points, curve, optima))
    return frames


def joint_sample(curves: Curves, size: int, at: Any, rng: Any) -> dict[str, Any]:
    model, posterior, rng = curves.model, curves.posterior, generator(rng)
    most = _MOST_DRAWS if at is None else min(_MOST_CURVES, MOST_VALUES // len(curves.sorted_positions(at)[1]))
    nodes = posterior.random(check_count("size", size, 1, most), rng)
    columns = {"length_scale": curves.axis.lengths(nodes["length_scale"])}
    if model.kernel.stationary:
        columns["signal_sd"] = model.unit * nodes["signal_sd"]
    columns |= {name: unit * nodes["noise_sd"] for name, unit in model.noise_units.items()}
    columns |= {
        name: curves.axis.lengths(values) for part in model.parts for name, values in part.lengths(nodes).items()
    }
    if at is not None:
        points, order = curves.sorted_positions(at)
        blocks = [Block(1 / size, picked(nodes, slice(k, k + 1))) for k in range(size)]
        columns["curve"] = np.hstack(list(curves.draws(points, 0, size, rng, blocks)))[order].T
    return columns
