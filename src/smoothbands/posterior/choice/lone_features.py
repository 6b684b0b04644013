"""A lone dip or peak, which correlated noise can hold about as well as a warped curve does."""

import math

import numpy as np

from smoothbands.data.ordering import MEDIAN_TO_SD, median
from smoothbands.model.parts import Autocorrelation, ChangingSmoothness
from smoothbands.posterior.choice.clues import optional_kinds
from smoothbands.posterior.choice.moves import DECISIVE, with_best
from smoothbands.posterior.cubature.modes import Located

_RUN, _FEWEST_RUNS = 5, 8  # in groups of rows
_MOST_EDF = 12  # that one feature adds


def with_lone_feature(best: Located) -> Located:
    """Such noise has the benefit of the doubt over a curve that is rough everywhere, but not over this one."""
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


def _strays_in_one_place(located: Located) -> bool:
    """Whether some run of rows lies further from the curve than normal noise would take any."""
    groups = located.composite.groups
    if groups.binned or len(groups.x) < _FEWEST_RUNS * _RUN:
        return False
    sums = np.convolve((groups.y - located.curve(groups.x, None)) * np.sqrt(groups.weights), np.ones(_RUN), "valid")
    sizes = np.abs(sums - median(sums))
    return bool(sizes.max() > math.sqrt(2 * math.log(len(sums))) * MEDIAN_TO_SD * median(sizes))
