"""Whether counts are overdispersed. That changes the family, and so is settled before and after the other parts."""

import math
from dataclasses import replace

import numpy as np

from smoothbands.model.families.binomial import Spells
from smoothbands.model.families.counts import CountFamily
from smoothbands.model.parts import Overdispersion
from smoothbands.posterior.choice.moves import merit
from smoothbands.posterior.cubature.modes import Located

_ROWS_PER_EDF = 12  # with fewer, the curve may have absorbed the extra scatter


def with_dispersion_if_needed(located: Located) -> Located:
    """A rough curve can absorb the extra scatter, so this starts from a flat one, which leaves the most."""
    model, family = located.model, located.model.family
    demanded = Overdispersion.name in model.stated.parts
    if not isinstance(family, CountFamily) or family.dispersion or not (demanded or model.stated.automatic):
        return located
    if not Overdispersion.is_possible(family, model.series):
        return located
    left_out = located.left_out
    by_chance = 1 + math.sqrt(2 / model.series.n)  # One sd; it takes two to repay the part.
    if not demanded and np.mean(left_out.scores**2) < by_chance and located.edf * _ROWS_PER_EDF < model.series.n:
        return located
    flat = left_out.fitted * np.array([[0], [0], [1]])
    flat[0] += family.level(model.series) - model.mean.offset(model.series.x)
    dispersed = replace(model, family=family.with_dispersion(family.best_dispersion(model, *flat[:2])))
    if (trial := located.standing_in(dispersed, flat, afresh=True)) is None:
        return located
    trial = trial.reweighed()
    return trial if demanded or merit(trial) > merit(located) else located


def without_needless_dispersion(best: Located) -> Located:
    """A season or a burst may since have explained it."""
    model, family = best.model, best.model.family
    if (
        not isinstance(family, CountFamily)
        or not family.dispersion
        or not model.parts
        or isinstance(family, Spells)
        or Overdispersion.name in model.stated.parts
    ):
        return best
    trial = best.standing_in(replace(model, family=family.with_dispersion(0.0)), best.left_out.fitted)
    return trial if trial is not None and merit(trial := trial.reweighed()) > merit(best) else best
