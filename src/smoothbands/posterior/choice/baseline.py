"""Where the search for parts begins: the model without them, under the kernel and the pooling that they will have."""

import math
from dataclasses import replace

import numpy as np

from smoothbands.data.groups import NARROW_BINS, Binning
from smoothbands.evidence.composite import Composite
from smoothbands.evidence.interface import covariate_effects
from smoothbands.evidence.pooling import Pooled
from smoothbands.model.families.base import ApproximatedFamily, StandIn
from smoothbands.model.kernels import KERNELS
from smoothbands.model.parts import Season
from smoothbands.model.parts.season import HARMONICS
from smoothbands.model.specification import Model
from smoothbands.posterior.cubature.modes import Located, locate
from smoothbands.posterior.cubature.posterior import required
from smoothbands.posterior.interface import Posterior

FOR_PARTS = KERNELS["matern52"]  # Its filter takes every part at once, and it has two derivatives.
GROUPS_PER_EDF, GROUPS_PER_PERIOD = 8, 32
GROUPS_PER_WAVE = 11  # They then keep 97% of its information.
_GROUPS_PER_HALF_WIDTH = 4
_MOST_GROUPS = 100_000
_LEAST_NOISE = 1e-5


def bins_for_season(season: Season) -> float:
    for_eclipses = (_GROUPS_PER_HALF_WIDTH / eclipse.half_width for eclipse in season.eclipses)
    per_cycle = max([GROUPS_PER_PERIOD * max(season.harmonics / HARMONICS, 1), *for_eclipses])
    return max(per_cycle * season.cycles, GROUPS_PER_WAVE * season.fastest_tone)


def narrow_enough(model: Model, edf: float) -> Binning:
    stated = GROUPS_PER_PERIOD / (model.stated.period or math.inf)
    wanted = max(GROUPS_PER_EDF * edf, stated, bins_for_season(season) if (season := model.part(Season)) else 0.0)
    return Binning(int(np.clip(wanted, NARROW_BINS, max(_MOST_GROUPS, model.series.n / 50))))


def baseline(model: Model, plain: Posterior | None, binning: Binning) -> Located:
    model = replace(model, kernel=FOR_PARTS if model.kernel.order is None else model.kernel).no_finer_than_the_data()
    stand_in = None
    if isinstance(model.family, ApproximatedFamily):
        stand_in = stand_in_near(plain) if plain and model.family.linked else model.family.first_stand_in(model)
    pooled = Pooled.of(model, binning, stand_in)
    guess = {"length_scale": np.array([0.02]), "signal_sd": np.ones(1), "noise_sd": np.array([0.5])}
    start = guess if plain is None else plain.peak
    # The same curve has a longer length and a larger signal under a Matern kernel.
    start = {
        name: start[name] * np.array(scales)
        for name, scales in zip(guess, ([1, 1.5, 2.5, 4], [1, 1, 1.5, 2], [1] * 4), strict=True)
    }
    floor = 0.0 if model.family.linked else max(plain.floor if plain else 0.0, _LEAST_NOISE)
    composite = Composite(model, pooled, floor)
    return required(locate(composite, [start], afresh=stand_in is not None or plain is None)).reweighed()


def stand_in_near(plain: Posterior) -> StandIn:
    """The Gaussian rows that suit the plain model's own curve."""
    model, series = plain.model, plain.model.series
    count = len(series.distinct_x)
    at = series.distinct_x[np.rint(np.linspace(0, count - 1, min(count, _MOST_GROUPS))).astype(np.int64)]
    latent = plain.condition(plain.peak, at)
    stated = None if model.errors is None else model.errors[:, None] ** 2
    f, doubt = (np.interp(series.x, at, values[:, 0]) for values in (latent.mean(0), latent.variance(0)))
    f += covariate_effects(latent, series.terms)
    noise = np.ravel(model.noise_variances(plain.terms(plain.peak, at[:1]), stated)[0]) * np.ones(series.n)
    assert isinstance(model.family, ApproximatedFamily)
    return model.family.stand_in(model, f, doubt, noise)
