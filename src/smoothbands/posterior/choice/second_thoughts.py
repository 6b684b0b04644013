"""A warp, a break and the noise can stand in for each other, and the search may stop at the wrong one."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from smoothbands.data.ordering import MEDIAN_TO_SD, median
from smoothbands.model.parts import Autocorrelation, ChangingSmoothness, ChangingSpread, Trend
from smoothbands.model.parts.base import Clues
from smoothbands.posterior.choice.clues import clues_from, optional_kinds
from smoothbands.posterior.choice.moves import DECISIVE, OVERWHELMING, gain, merit, with_best
from smoothbands.posterior.choice.search import search
from smoothbands.posterior.cubature.modes import Located

_RUN, _FEWEST_RUNS = 5, 8  # in groups of rows
_MOST_EDF = 12  # that one feature adds
_FEWEST_TRACED, _STEPS_PER_LENGTH = 10, 3.0
_PER_EDF = 0.2  # the doubt of a curve that traces rows, in log odds


def on_second_thoughts(best: Located) -> Located:
    return _with_loud_stretch(_with_lone_feature(_with_faint_breaks(best)))


def _with_faint_breaks(best: Located) -> Located:
    """In place of any other warp or trend, and beside any correlated noise or in place of that too."""
    model, stated = best.model, best.model.stated
    allowed = stated.automatic or ChangingSmoothness.name in stated.parts
    if not allowed or (part := ChangingSmoothness.with_faint_breaks(_weighed_clues(best))) is None:
        return best
    models = [(model if Trend.name in stated.parts else model.without(Trend.name)).with_part(part)]
    if stated.automatic and model.has(Autocorrelation.name):
        models.append(models[0].without(Autocorrelation.name))
    trials = (best.moved_to(each, [part], False, best.log_evidence - DECISIVE / 2) for each in models)
    better = max(filter(None, (best, *trials)), key=partial(gain, best))
    if better is best:
        return best
    better = better.reweighed()
    return search(better) if gain(best, better) > 0 else best


def _weighed_clues(located: Located) -> Clues:
    """With less weight where the noise is louder."""
    clues = clues_from(located)
    if not located.model.has(ChangingSpread.name):
        return clues
    log_spread = np.ravel(located.composite.terms(located.peaks[0], clues.groups.x).log_spread)
    return clues._replace(groups=replace(clues.groups, weights=clues.groups.weights * np.exp(-2 * log_spread)))


def _with_lone_feature(best: Located) -> Located:
    """Correlated noise has the benefit of the doubt over a curve that is rough everywhere, but not over one dip."""
    model = best.model
    chosen = model.stated.automatic and model.has(Autocorrelation.name)
    if not chosen or ChangingSmoothness not in optional_kinds(model) or not _strays_in_one_place(best):
        return best
    rough = best.moved_to(model.without(Autocorrelation.name), afresh=True, needed=best.log_evidence - DECISIVE)
    if rough is None or rough.edf > best.edf + 4 * _MOST_EDF:
        return best
    warped = with_best(rough, ChangingSmoothness, demanded=True)
    if warped is None or warped.edf > best.edf + _MOST_EDF or warped.log_evidence < best.log_evidence:
        return best
    return warped.reweighed()


def _with_loud_stretch(best: Located) -> Located:
    """A curve that runs through every row of a stretch claims far more than that the noise is louder there."""
    model = best.model
    chosen = model.stated.automatic and model.has(ChangingSmoothness.name) and model.noise != "known"
    if not chosen or ChangingSpread not in optional_kinds(model) or _rows_traced(best) < _FEWEST_TRACED:
        return best
    spread = next(ChangingSpread.candidates(clues_from(best), True))
    calmer = model.without(ChangingSmoothness.name).with_part(spread)
    if (trial := best.moved_to(calmer, [spread], True, best.log_evidence - OVERWHELMING)) is None:
        return best
    trial = search(trial.reweighed())
    return trial if merit(trial) + _PER_EDF * (best.edf - trial.edf) > merit(best) else best


def _rows_traced(located: Located) -> int:
    """How many are so far apart in the warp that the curve is free to pass through each."""
    nodes = located.peaks[0]
    steps = np.diff(located.composite.terms(nodes, located.composite.groups.x).positions[0][:, 0])
    return int(np.count_nonzero(steps * _STEPS_PER_LENGTH > nodes["length_scale"][0]))


def _strays_in_one_place(located: Located) -> bool:
    """Whether some run of rows lies further from the curve than normal noise would take any."""
    groups = located.composite.groups
    if groups.binned or len(groups.x) < _FEWEST_RUNS * _RUN:
        return False
    sums = np.convolve((groups.y - located.curve(groups.x, None)) * np.sqrt(groups.weights), np.ones(_RUN), "valid")
    sizes = np.abs(sums - median(sums))
    return bool(sizes.max() > math.sqrt(2 * math.log(len(sums))) * MEDIAN_TO_SD * median(sizes))
