"""Replace a model's season by a richer one, where that gains enough and would not take too long."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from smoothbands.model.parts import Autocorrelation, ChangingSmoothness, Season
from smoothbands.model.specification import Model
from smoothbands.posterior.choice.baseline import bins_for_season, narrow_enough
from smoothbands.posterior.choice.clues import clues_from, optional_kinds
from smoothbands.posterior.choice.moves import DECISIVE, merit, with_one_of, with_outliers
from smoothbands.posterior.choice.search import pruned, search
from smoothbands.posterior.cubature.modes import Located

_MOST_WORK = (48 * 7) ** 2 * 10_000  # about 20 seconds
_FITS_IN_A_SEARCH = 10

type Richer = Callable[[Located, Season | None], Iterator[Season]]


class Step(NamedTuple):
    located: Located
    gain: float  # in merit


def repeatedly(best: Located, richer: Richer, least_gain: float) -> Step:
    """Take the first season that gains so much, for as long as one does."""
    total = 0.0
    while True:
        old = best.model.part(Season)
        steps = (with_season(best, new, least_gain if old else 0.0) for new in richer(best, old))
        if (step := next(filter(None, steps), None)) is None:
            return Step(best, total)
        best, total = step.located, total + step.gain


def with_season(best: Located, season: Season, least_gain: float) -> Step | None:
    """In place of any that it has. None unless that gains enough."""
    old, pooled = best.model.part(Season), best.composite.pooled
    reshaped = old is None or (old.eclipses, old.tones) != (season.eclipses, season.tones)
    model = _holding(best.model, season, reshaped)
    binning = narrow_enough(model, best.edf)
    finer = pooled.groups.binned and min(binning.count, bins_for_season(season)) > pooled.binning.count
    if _work(model, min(binning.count, model.series.n) if finer else len(pooled.groups.x)) > _MOST_WORK:
        return None
    if (before := best.repooled(binning, afresh=False) if finer else best) is None:
        return None
    # A second eclipse changes the other hyperparameters little.
    afresh = reshaped and not (old and old.eclipses and old.tones == season.tones)
    # Rows that were set aside may be what the season now draws. Closures among counts are found by rule, and stay.
    in_doubt = reshaped and model.outliers is not None and not model.family.linked
    model = model.setting_aside(None).no_finer_than_the_data() if in_doubt and afresh else model
    needed = -math.inf if in_doubt else before.log_evidence + least_gain - DECISIVE
    if (trial := before.moved_to(model, [season] if afresh else [], afresh, needed)) is None:
        return None
    trial = trial.reweighed()
    trial = (in_doubt and with_outliers(trial)) or trial
    return Step(trial, gain) if (gain := merit(trial) - merit(before)) > least_gain else None


def spare_columns(best: Located, season: Season) -> int:
    """How many could be added to this season."""
    model = _holding(best.model, season, True)
    return int(model.columns * (math.sqrt(_MOST_WORK / _work(model, len(best.composite.groups.x))) - 1))


def reconsidered(best: Located) -> Located:
    """Other parts may have stood in for what the season lacked, or have been hidden by it."""
    if _FITS_IN_A_SEARCH * _work(best.model, len(best.composite.groups.x)) < _MOST_WORK:
        return search(best)
    if best.model.stated.automatic and Autocorrelation in optional_kinds(best.model):  # It matters most to the band.
        best = with_one_of(best, list(Autocorrelation.candidates(clues_from(best), False))).reweighed()
    return pruned(best)


def _holding(model: Model, season: Season, reshaped: bool) -> Model:
    """A warp would keep to itself each feature that a `reshaped` season is meant to draw."""
    if reshaped and ChangingSmoothness.name not in model.stated.parts:
        model = model.without(ChangingSmoothness.name)
    return model.with_part(season)


def _work(model: Model, groups: int) -> int:
    """Each curvature takes a pass for every pair of hyperparameters, in which every pair of columns meets."""
    return ((len(model.free) + sum(part.size for part in model.parts)) * model.columns) ** 2 * groups
