"""The curve at a run of quantiles of its smoothness, and joint draws of the curve with its hyperparameters."""

from typing import Any, NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.options import check_count, generator
from smoothbands.evidence.interface import Setting
from smoothbands.posterior.curves import Curves, sorted_positions
from smoothbands.posterior.grids import drawing_grid
from smoothbands.posterior.lattice.nodes import Block
from smoothbands.questions.smoothness import DEFAULT_PROMINENCE, Optima, find_optima

_QUANTILES = np.array([0.005, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.995])


class Frame(NamedTuple):
    quantile: float  # from the rough end
    length: float
    points: Floats
    curve: Floats
    optima: Optima


def sweep(curves: Curves, also: tuple[float, ...]) -> list[Frame]:
    posterior, frames = curves.posterior, []
    for quantile in np.union1d(_QUANTILES, np.round(also, 12)):
        setting = posterior.setting_at(quantile, curves.model.kernel.bands_by)
        points = drawing_grid(posterior, setting.length)
        curve = curves.at_setting(setting, points)
        optima = find_optima(curves, points, curve, DEFAULT_PROMINENCE * curves.typical_change)
        frames.append(Frame(float(quantile), setting.length, points, curve, optima))
    return frames


def joint_sample(curves: Curves, size: int, at: Any, rng: Any) -> dict[str, Any]:
    model, posterior, rng = curves.model, curves.posterior, generator(rng)
    lengths, ratios, noises = posterior.random_settings(check_count("size", size, 1, 10_000_000), rng)
    columns = {"length_scale": curves.axis.lengths(lengths)}
    if model.kernel.stationary:
        columns["signal_sd"] = model.unit * np.sqrt(ratios) * posterior.likelihood.shape.scale(noises)
    columns |= {name: unit * noises for name, unit in model.noise_units.items()}
    if at is not None:
        points, order = sorted_positions(curves, at)
        blocks = [Block(1 / size, Setting(lengths[k], ratios[k : k + 1], noises[k : k + 1])) for k in range(size)]
        columns["curve"] = np.hstack(list(curves.draws(points, 0, size, rng, blocks)))[order].T
    return columns
