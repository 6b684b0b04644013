"""Where the search for parts begins: the model without them, under the kernel and the pooling that they will have."""

import math
from dataclasses import replace

import numpy as np

from smoothbands.evidence.composite import Composite, Pooled
from smoothbands.model.families.base import ApproximatedFamily
from smoothbands.model.kernels import KERNELS
from smoothbands.model.parts import Season
from smoothbands.model.specification import Model
from smoothbands.posterior.cubature.modes import Located, locate
from smoothbands.posterior.cubature.posterior import required
from smoothbands.posterior.interface import Posterior

FOR_PARTS = KERNELS["matern52"]  # Its filter takes every part at once, and it has two derivatives.
FEWEST_GROUPS, GROUPS_PER_EDF, GROUPS_PER_PERIOD = 2048, 8, 32
_MOST_GROUPS = 100_000
_LEAST_NOISE = 1e-6


def groups_for(model: Model, edf: float) -> int:
    cycles = [part.cycles for part in model.parts if isinstance(part, Season)] or [
        1 / (model.stated.period or math.inf)
    ]
    wanted = max(GROUPS_PER_EDF * edf, GROUPS_PER_PERIOD * cycles[0])
    return int(np.clip(wanted, FEWEST_GROUPS, max(_MOST_GROUPS, model.series.n / 50)))


def baseline(model: Model, plain: Posterior | None, edf: float) -> Located:
    """`edf` is a guess at the curve's degrees of freedom."""
    model = replace(model, kernel=FOR_PARTS if model.kernel.order is None else model.kernel).no_finer_than_the_data()
    factors = None
    if isinstance(family := model.family, ApproximatedFamily):
        rows = family.working_rows(model)
        curve, noise = family.start(rows, model.series)
        factors = family.weights((rows.y - curve) ** 2 / (rows.sizes * noise**2))
    pooled = Pooled.of(model, groups_for(model, edf), factors)
    guess = {"length_scale": np.array([0.02]), "signal_sd": np.ones(1), "noise_sd": np.array([0.5])}
    start = guess if plain is None else plain.peak
    # The same curve has a longer length and a larger signal under a Matern kernel.
    start = {
        name: start[name] * np.array(scales)
        for name, scales in zip(guess, ([1, 1.5, 2.5, 4], [1, 1, 1.5, 2], [1] * 4), strict=True)
    }
    composite = Composite(model, pooled, max(plain.floor if plain else 0.0, _LEAST_NOISE))
    return required(locate(composite, [start], afresh=factors is not None or plain is None)).reweighed()
