"""How finely a long record must be pooled."""

from dataclasses import replace

import numpy as np

from smoothbands.base import InputError, Integers
from smoothbands.data.groups import NARROW, NARROW_BINS, UNPOOLED, WIDE_BINS, Binning
from smoothbands.data.ordering import median
from smoothbands.evidence.pooling import Pooled
from smoothbands.model.parts import Autocorrelation, ChangingSmoothness, Part, Season, Trend
from smoothbands.model.parts.autocorrelation import correlation_score, may_be_correlated
from smoothbands.model.parts.events import find_events
from smoothbands.model.priors import Priors
from smoothbands.model.specification import Model, specify
from smoothbands.model.stated import Stated
from smoothbands.posterior.choice.baseline import GROUPS_PER_EDF, GROUPS_PER_PERIOD, baseline, narrow_enough
from smoothbands.posterior.choice.clues import clues_from
from smoothbands.posterior.choice.moves import merit, with_best, with_one_of
from smoothbands.posterior.choice.search import search
from smoothbands.posterior.cubature.modes import Located
from smoothbands.posterior.cubature.posterior import required
from smoothbands.posterior.interface import Posterior

_LONG = 2 * (NARROW_BINS + UNPOOLED)  # distinct x
_WINDOW = 2000  # distinct x, on which a long record's finest structure is judged
_WINDOW_EDF = 5.0  # with fewer, the curve is all but a line there
_WIDE_PER_EDF = 14
_LEEWAY = 1.5  # by which bins may be fewer than are wanted
_MOST_BULGE = 0.3  # of the curve within a bin, in its own sds; the bin's mean is then off by a tenth of one
_MOST_LEVERAGE = 0.25
_MOST_BULGING = 0.3  # of the bins
_SHORT_BINS = 16  # rows; in narrower bins the correlation length would be up to 30% off, and in wider ones 15%


def edf_beside_correlated_noise(model: Model) -> float | None:
    """If the middle of a long record shows correlated noise, the degrees of freedom that it implies for the whole."""
    series, stated = model.series, model.stated
    allowed = stated.automatic or Autocorrelation.name in stated.parts
    if not allowed or model.family.linked or len(series.distinct_x) < _LONG:
        return None
    if not may_be_correlated(window := series.middle(_WINDOW), 3.0):
        return None
    free = Stated(None, "median", Priors(), stated.noise, True, (), never=(ChangingSmoothness.name, Trend.name))
    try:
        found = search(baseline(specify(window, model.family, free), None, NARROW))
    except InputError:  # The window alone may be constant.
        return None
    if not found.model.has(Autocorrelation.name):
        return None
    edf = found.edf if found.least_edf > _WINDOW_EDF else 0.25  # This makes the bins half as wide as the window.
    cycles = max((part.cycles for part in found.model.parts if isinstance(part, Season)), default=0.0)
    return max(edf, GROUPS_PER_PERIOD / GROUPS_PER_EDF * cycles) * len(series.distinct_x) / _WINDOW


def searched(model: Model, plain: Posterior | None, edf: float, suggested: list[Part] | None) -> Located:
    """The best model, found in the widest bins that hide nothing.

    `edf` is a guess at the curve's. If the plain fit has `suggested` parts, one of those must gain first.
    """
    suggested = None if any(part.fine for part in suggested or ()) else suggested
    narrow = narrow_enough(model, edf)
    wide = None if plain is None else _wide_bins(model, edf, suggested is None)
    for binning in filter(None, (wide, narrow)):
        start = baseline(model, plain, binning)
        if binning is not narrow and not binning.sharp and start.edf * GROUPS_PER_EDF > binning.count:
            continue
        if suggested is not None and not (start := with_one_of(start, suggested)).model.parts:
            return start
        if plain is None and model.stated.automatic:  # Its window showed correlated noise.
            start = max(filter(None, (start, with_best(start, Autocorrelation, demanded=True))), key=merit)
        best = search(start)
        if binning is not narrow and (kept := _hiding_nothing(best, narrow)) is not None:
            return kept
    return _finely_enough(best)


def _wide_bins(model: Model, edf: float, may_have_detail: bool) -> Binning | None:
    """None if they would save little, or would surely hide something."""
    series, stated = model.series, model.stated
    if model.noise == "jitter" or stated.period is not None or len(series.distinct_x) <= 2 * WIDE_BINS:
        return None
    if Autocorrelation.name in stated.parts or Season.name in stated.parts:
        return None
    binning = Binning(max(WIDE_BINS, int(_WIDE_PER_EDF * edf)))
    if may_have_detail and not model.family.linked and GROUPS_PER_EDF * edf < _LEEWAY * NARROW_BINS:
        if len(series.distinct_x) < _LONG and may_be_correlated(series, 6.0):
            return None
        if len(corners := find_events(*Pooled.of(model, NARROW).groups.evenly_pooled()).corners):
            # They may account for nearly all of the plain fit's degrees of freedom.
            binning = Binning(WIDE_BINS, tuple(map(tuple, corners[:, [0, -1]].tolist())))
    return binning if 2 * binning.count < min(len(series.distinct_x), NARROW_BINS) else None


def _hiding_nothing(located: Located, narrow: Binning) -> Located | None:
    """With narrow bins wherever the curve bulges in wide ones. None if the search must start again."""
    if any(isinstance(part, Autocorrelation | Season) for part in located.model.parts):
        return None
    groups, binning = located.composite.groups, located.composite.pooled.binning
    if len(bulging := _bulging(located)) > _MOST_BULGING * len(groups.x):
        return None
    if len(bulging):
        starts = np.append(located.model.series.x[groups.starts], 1.0)
        stretches = zip(starts[bulging - 1].tolist(), starts[bulging + 2].tolist(), strict=True)
        binning = replace(binning, sharp=(*binning.sharp, *stretches))
        located = required(located.repooled(binning, afresh=False)).reweighed()
    if not located.model.stated.automatic:
        return located
    clues = clues_from(located, narrow=True)
    events = find_events(clues.groups.x, clues.sums / np.sqrt(clues.groups.counts)).corners.mean(axis=1)
    if not binning.is_sharp(events).all():
        return None
    finer = (part for part in Season.candidates(clues, False) if GROUPS_PER_EDF * part.cycles > binning.count)
    if correlation_score(clues) > 2 or any(finer):
        best = search(required(located.repooled(narrow, afresh=False)).reweighed())
        if best.model.part_names != located.model.part_names or best.edf > _LEEWAY * located.edf:
            return _finely_enough(best)
    return located


def _bulging(located: Located) -> Integers:
    """The wide bins within which the curve is not straight, or is so free that their rows could bend it."""
    composite, groups = located.composite, located.composite.groups
    latent, widths = composite.condition(located.peaks[0], groups.x, None), groups.gaps * groups.distinct
    bends = 2 * np.diff(np.diff(latent.mean(0)[:, 0]) / np.diff(groups.x)) / (groups.x[2:] - groups.x[:-2])
    variances = latent.variance(0)[1:-1, 0]  # They peak at a step that the bins have blurred.
    bulges = np.abs(bends) * widths[1:-1] ** 2 / 8 / np.minimum(variances, median(variances)) ** 0.5
    leverages = variances * composite.noise(composite.terms(located.peaks[0], groups.x)).weights[1:-1, 0]
    wide = (groups.distinct > 1) & ~composite.pooled.binning.is_sharp(groups.x)
    return 1 + np.flatnonzero(((bulges > _MOST_BULGE) | (leverages > _MOST_LEVERAGE)) & wide[1:-1])


def _finely_enough(best: Located) -> Located:
    """Pool again, and search again, if the model has more detail than its bins."""
    while best.composite.groups.binned:
        if (count := narrow_enough(best.model, best.edf).count) <= _LEEWAY * best.composite.pooled.binning.count:
            break
        best = search(required(best.repooled(Binning(2 * count), afresh=True)))
    distinct, groups = len(best.model.all_rows.distinct_x), best.composite.groups
    memory = best.composite.terms(best.peaks[0], groups.x[:1]).memory
    persists = best.model.has(Autocorrelation.name) and np.max(memory) > best.model.series.median_gap / 2
    if groups.binned and persists and distinct < _SHORT_BINS * NARROW_BINS:
        return required(best.repooled(Binning(distinct), afresh=False))
    return best
