"""How finely a long record must be pooled."""

from dataclasses import replace

import numpy as np

from smoothbands.base import InputError
from smoothbands.data.groups import NARROW, NARROW_BINS, UNPOOLED, Binning
from smoothbands.model.parts import Autocorrelation, ChangingSmoothness, Part, Season, Trend
from smoothbands.model.parts.autocorrelation import correlation_score, may_be_correlated
from smoothbands.model.parts.events import find_events
from smoothbands.model.priors import Priors
from smoothbands.model.specification import Model, specify
from smoothbands.model.stated import Stated
from smoothbands.posterior.choice.baseline import GROUPS_PER_EDF, GROUPS_PER_PERIOD, baseline, narrow_enough
from smoothbands.posterior.choice.clues import clues_from, optional_kinds
from smoothbands.posterior.choice.moves import merit, with_best, with_one_of
from smoothbands.posterior.choice.search import search
from smoothbands.posterior.choice.wide_bins import (
    LEEWAY,
    LONG,
    bulging_bins,
    first_bins,
    holds_fine_parts,
    memory_in_gaps,
)
from smoothbands.posterior.cubature.modes import Located
from smoothbands.posterior.cubature.posterior import required
from smoothbands.posterior.interface import Posterior

_WINDOW_EDF = 5.0  # with fewer, the curve is all but a line over the middle rows
_MOST_BULGING = 0.3  # of the bins
_COLUMNS_PER_PROCESS = 3  # in the time that they take
_SHORT_BINS = 16  # rows; in narrower bins the correlation length would be up to 30% off, and in wider ones 15%


def edf_beside_correlated_noise(model: Model) -> float | None:
    """If the middle of a long record shows correlated noise, the degrees of freedom that it implies for the whole."""
    series, stated = model.series, model.stated
    allowed = stated.automatic or Autocorrelation.name in stated.parts
    if not allowed or model.family.linked or len(series.distinct_x) < LONG:
        return None
    if not may_be_correlated(window := series.middle(UNPOOLED), 3.0):
        return None
    free = Stated(None, "median", Priors(), stated.noise, True, (), never=(ChangingSmoothness.name, Trend.name))
    try:
        found = search(baseline(specify(window, model.family, free), None, NARROW))
    except InputError:  # The window alone may be constant.
        return None
    if not found.model.has(Autocorrelation.name):
        return None
    edf = found.edf if found.least_edf > _WINDOW_EDF else 0.25  # This makes the bins half as wide as the window.
    cycles = season.cycles if (season := found.model.part(Season)) else 0.0
    return max(edf, GROUPS_PER_PERIOD / GROUPS_PER_EDF * cycles) * len(series.distinct_x) / UNPOOLED


def searched(model: Model, plain: Posterior | None, edf: float, suggested: list[Part] | None) -> Located:
    """The best model, found in the widest bins that hide nothing.

    `edf` is a guess at the curve's. If the plain fit has `suggested` parts, one of those must gain first.
    """
    suggested = None if any(part.fine for part in suggested or ()) else suggested
    narrow = narrow_enough(model, edf)
    wide, seasons = first_bins(model, plain, edf, suggested is None)
    for binning in filter(None, (wide, narrow)):
        start = baseline(model, plain, binning)
        if plain is None and model.stated.automatic and Autocorrelation in optional_kinds(model):
            # Its window showed correlated noise.
            start = max(filter(None, (start, with_best(start, Autocorrelation, demanded=True))), key=merit)
        if binning is wide:
            start = with_one_of(start, seasons).reweighed() if seasons else start
            if not binning.sharp and start.edf * GROUPS_PER_EDF > binning.count:
                continue
        if suggested is not None and not (start := with_one_of(start, suggested)).model.parts:
            return start
        best = search(start)
        if binning is wide and (kept := _hiding_nothing(best, narrow)) is not None:
            return kept
    return _finely_enough(best)


def _hiding_nothing(located: Located, narrow: Binning) -> Located | None:
    """With narrow bins wherever the curve bulges in wide ones. None if the search must start again."""
    groups, binning = located.composite.groups, located.composite.pooled.binning
    if not holds_fine_parts(located) or len(bulging := bulging_bins(located)) > _MOST_BULGING * len(groups.x):
        return None
    if len(bulging):
        starts = np.append(located.model.series.x[groups.starts], 1.0)
        stretches = zip(starts[bulging - 1].tolist(), starts[bulging + 2].tolist(), strict=True)
        binning = replace(binning, sharp=(*binning.sharp, *stretches))
        located = required(located.repooled(binning, afresh=False)).reweighed()
    if not (model := located.model).stated.automatic:
        return located
    clues = clues_from(located, narrow=True)
    alike = clues.groups.distinct > binning.correlated  # The scores of unpooled rows lack the correlated noise.
    events = find_events(clues.groups.x[alike], (clues.sums / np.sqrt(clues.groups.counts))[alike]).places
    if not binning.is_sharp(events).all():
        return None
    finer = (part for part in Season.candidates(clues, False) if GROUPS_PER_EDF * part.cycles > binning.count)
    if (not model.has(Autocorrelation.name) and correlation_score(clues) > 2) or (
        not model.has(Season.name) and any(finer)
    ):
        best = search(required(located.repooled(narrow, afresh=False)).reweighed())
        if best.model.part_names != model.part_names or best.edf > LEEWAY * located.edf:
            return _finely_enough(best)
    return located


def _finely_enough(best: Located) -> Located:
    """Pool again, and search again, if the model has more detail than its bins."""
    while best.composite.groups.binned:
        if (count := narrow_enough(best.model, best.edf).count) <= LEEWAY * best.composite.pooled.binning.count:
            break
        best = search(required(best.repooled(Binning(2 * count), afresh=True)))
    return best


def unpooled_if_short(best: Located) -> Located:
    """Correlated noise is best measured on every row, where that is cheap."""
    distinct = len(best.model.all_rows.distinct_x)
    cheap = distinct * (1 + best.composite.columns / _COLUMNS_PER_PROCESS) < _SHORT_BINS * NARROW_BINS
    if best.composite.groups.binned and memory_in_gaps(best) > 0.5 and cheap:
        return required(best.repooled(Binning(distinct), afresh=False))
    return best
