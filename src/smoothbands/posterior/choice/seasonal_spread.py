"""Scatter that changes with the season. It can stand in for the season, so it comes last, and is refused if it does."""

import numpy as np

from smoothbands.model.parts import ChangingSpread, Season
from smoothbands.posterior.choice.clues import clues_from, optional_kinds
from smoothbands.posterior.choice.moves import with_one_of, without_needless_outliers
from smoothbands.posterior.choice.search import pruned
from smoothbands.posterior.cubature.modes import Located

_BY_CHANCE = 3.0  # in sds


def with_seasonal_spread(best: Located) -> Located:
    model, season = best.model, best.model.part(Season)
    allowed = model.has(ChangingSpread.name) or (model.stated.automatic and ChangingSpread in optional_kinds(model))
    if season is None or not allowed or (part := ChangingSpread.seasonal(clues_from(best), season.cycles)) is None:
        return best
    if (better := with_one_of(best, [part])) is best:
        return best
    better = pruned(without_needless_outliers(better.reweighed()))
    groups = better.composite.groups
    left = groups.counts * (groups.y - better.curve(groups.x, None))
    unbiased = abs(left.sum()) < _BY_CHANCE * np.linalg.norm(left)  # Or else the loud phases are drawn low.
    return better if unbiased and better.model.has(Season.name) else best
