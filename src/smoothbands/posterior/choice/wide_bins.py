"""When a few hundred bins are worth trying, and whether they then suit the model that was found in them."""

import math

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.data.groups import NARROW, NARROW_BINS, UNPOOLED, WIDE_BINS, Binning, Groups
from smoothbands.data.ordering import median
from smoothbands.evidence.pooling import Pooled
from smoothbands.model.parts import Autocorrelation, Season
from smoothbands.model.parts.autocorrelation import may_be_correlated
from smoothbands.model.parts.events import events_in
from smoothbands.model.specification import Model
from smoothbands.posterior.choice.baseline import GROUPS_PER_EDF, GROUPS_PER_WAVE, bins_for_season
from smoothbands.posterior.choice.clues import SIMPLE_EDF, pooled_clues
from smoothbands.posterior.cubature.modes import Located
from smoothbands.posterior.interface import Posterior

LONG = 2 * (NARROW_BINS + UNPOOLED)  # distinct x
LEEWAY = 1.5  # by which bins may be fewer than are wanted
_WIDE_PER_EDF = 14
_MOST_BULGE = 0.3  # of the curve within a bin, in its own sds; the bin's mean is then off by a tenth of one
_MOST_SEASONAL_BULGE = 0.1  # in sds of a row; it then adds at most 2% to the variance within a bin
_MOST_LEVERAGE = 0.25
_LEAST_MEMORIES = 50  # among the unpooled rows, which then tell the noise's memory to about 20%


def first_bins(
    model: Model, plain: Posterior | None, edf: float, may_have_detail: bool
) -> tuple[Binning | None, list[Season]]:
    """None if wide bins would save little, or would surely hide something. Also any seasons that they are made for.

    There is no `plain` fit if the noise is known to be correlated.
    """
    series, stated = model.series, model.stated
    if model.noise == "jitter" or len(series.distinct_x) <= 2 * WIDE_BINS:
        return None, []
    if plain is not None and Autocorrelation.name in stated.parts:
        return None, []
    binning = Binning(max(WIDE_BINS, int(_WIDE_PER_EDF * edf)), correlated=plain is None)
    seasons = list[Season]()
    may_have_detail &= not model.family.linked and GROUPS_PER_EDF * edf < LEEWAY * NARROW_BINS
    if plain is not None and may_have_detail:
        groups = Pooled.of(model, NARROW).groups
        if seasons := _obvious_seasons(model, plain, groups):
            waves = max(season.cycles * season.harmonics for season in seasons)
            binning = Binning(int(max(WIDE_BINS, GROUPS_PER_WAVE * waves, *map(bins_for_season, seasons))))
        elif len(series.distinct_x) < LONG and may_be_correlated(series, 6.0):
            return None, []
        elif len((events := events_in(model, groups)).places):
            # They may account for nearly all of the plain fit's degrees of freedom.
            binning = Binning(WIDE_BINS, events.stretches)
    if Season.name in stated.parts and not seasons:
        return None, []
    return (binning if 2 * binning.count < min(len(series.distinct_x), NARROW_BINS) else None), seasons


def _obvious_seasons(model: Model, plain: Posterior, groups: Groups) -> list[Season]:
    stated = model.stated
    if stated.period is None and not (stated.automatic and plain.typical_edf > SIMPLE_EDF):
        return []
    seasons = list(Season.candidates(pooled_clues(plain, groups), False))
    return seasons if stated.period is not None or any(season.obvious for season in seasons) else []


def memory_in_gaps(located: Located) -> float:
    """That of any correlated noise."""
    if not located.model.has(Autocorrelation.name):
        return 0.0
    memory = located.composite.terms(located.peaks[0], np.zeros(1)).memory
    return float(np.max(memory)) / located.model.series.median_gap


def holds_fine_parts(located: Located) -> bool:
    """Whether the bins show enough of any correlated noise or season."""
    model, composite, binning = located.model, located.composite, located.composite.pooled.binning
    if model.has(Autocorrelation.name) and not (
        binning.correlated and _LEAST_MEMORIES * memory_in_gaps(located) < UNPOOLED
    ):
        return False
    if (season := model.part(Season)) is None:
        return True
    groups = composite.groups
    shape = located.curve(groups.x, Season.name)
    inside = composite.noise(composite.terms(located.peaks[0], groups.x), inside=True).inside[1:-1, 0]
    bulge = math.sqrt(np.mean(_bulges(groups, shape) ** 2 / inside))
    return bins_for_season(season) <= LEEWAY * binning.count and bulge < _MOST_SEASONAL_BULGE


def bulging_bins(located: Located) -> Integers:
    """The wide bins within which the trend is not straight, or is so free that their rows could bend it."""
    composite, groups = located.composite, located.composite.groups
    latent = composite.condition(located.peaks[0], groups.x, "trend")
    variances = latent.variance(0)[1:-1, 0]  # They peak at a step that the bins have blurred.
    bulges = _bulges(groups, latent.mean(0)[:, 0]) / np.minimum(variances, median(variances)) ** 0.5
    noise = composite.noise(composite.terms(located.peaks[0], groups.x))
    leverages = variances / (1 / noise.weights + (0 if noise.loadings is None else noise.loadings**2))[1:-1, 0]
    wide = (groups.distinct > 1) & ~composite.pooled.binning.is_sharp(groups.x)
    return 1 + np.flatnonzero(((bulges > _MOST_BULGE) | (leverages > _MOST_LEVERAGE)) & wide[1:-1])


def _bulges(groups: Groups, curve: Floats) -> Floats:
    """How far the curve departs from its chord across each bin but the first and last."""
    bends = 2 * np.diff(np.diff(curve) / np.diff(groups.x)) / (groups.x[2:] - groups.x[:-2])
    return np.abs(bends) * (groups.gaps * groups.distinct)[1:-1] ** 2 / 8
