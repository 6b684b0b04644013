"""Yes/no rows that come in spells, as wet days do. No one row says enough for correlated noise to be followed."""

import math
from dataclasses import replace

import numpy as np

from smoothbands.model.families.binomial import Binomial, Spells
from smoothbands.model.parts import Autocorrelation, Overdispersion
from smoothbands.model.parts.autocorrelation import likeness, may_be_correlated
from smoothbands.model.specification import Model
from smoothbands.posterior.choice.long_records import searched
from smoothbands.posterior.cubature.modes import Located

_BEYOND_CHANCE = 3.0  # in sds
_SETTLED, _MOST_ROUNDS, _STRETCHES = 0.8, 4, 7


def in_spells(model: Model) -> Located | None:
    """From a flat curve, alternate between how alike the residuals are and a fit that allows for that.

    None if a curve or a season explains the likeness.
    """
    family, series = model.family, model.series
    single = isinstance(family, Binomial) and not Overdispersion.is_possible(family, series) and series.starts is None
    if not (single and model.stated.automatic and may_be_correlated(series, _BEYOND_CHANCE)):
        return None
    usual = np.median([likeness(stretch - stretch.mean()) for stretch in np.array_split(series.y, _STRETCHES)])
    if usual * math.sqrt(series.n) < _BEYOND_CHANCE / 2:  # A step or two would make only a few stretches alike.
        return None
    stated = replace(model.stated, never=(*model.stated.never, Autocorrelation.name))
    best, chances = None, np.full(series.n, series.y.mean())
    for _ in range(_MOST_ROUNDS):
        if (alike := likeness(series.y - chances)) * math.sqrt(series.n) < _BEYOND_CHANCE:
            return None
        spells = Spells().with_dispersion(2 * alike / (1 - alike))  # as in a Markov chain
        if best is not None and 1 + spells.dispersion > _SETTLED * (1 + best.model.family.dispersion):
            break
        best = searched(replace(model, family=spells, stated=stated), None, 0.0, None)
        chances = spells.inverse(best.left_out.fitted[0] + model.mean.offset(series.x))[0]
    return best
