"""How finely a long record must be pooled."""

from collections.abc import Callable

import numpy as np

from smoothbands.base import InputError
from smoothbands.data.groups import NARROW_BINS, UNPOOLED, WIDE_BINS
from smoothbands.data.ordering import median
from smoothbands.evidence.pooling import Pooled
from smoothbands.model.parts import Autocorrelation, ChangingSmoothness, Season
from smoothbands.model.parts.autocorrelation import correlation_score, may_be_correlated
from smoothbands.model.parts.events import find_events
from smoothbands.model.priors import Priors
from smoothbands.model.specification import Model, specify
from smoothbands.model.stated import Stated
from smoothbands.posterior.choice.baseline import GROUPS_PER_EDF, GROUPS_PER_PERIOD, baseline, groups_for
from smoothbands.posterior.choice.clues import clues_from
from smoothbands.posterior.choice.search import search
from smoothbands.posterior.cubature.modes import Located
from smoothbands.posterior.cubature.posterior import required
from smoothbands.posterior.interface import Posterior
from smoothbands.posterior.marginals import value_at

_WINDOW = 2000  # distinct x, on which a long record's finest structure is judged
_WINDOW_EDF = 5.0  # with fewer, the curve is all but a line there
_NEED_DETAIL = {Autocorrelation.name, Season.name}
_WIDE_PER_EDF = 14
_MOST_BULGE = 0.3  # of the curve within a bin, in its own sds; the bin's mean is then off by a tenth of one
_SHORT_BINS = 16  # rows; in narrower bins the correlation length would be up to 30% off, and in wider ones 15%


def edf_beside_correlated_noise(model: Model, fit: Callable[[Model], Posterior]) -> float | None:
    """If the middle of a long record shows correlated noise, the degrees of freedom that it implies for the whole."""
    series, stated = model.series, model.stated
    allowed = stated.automatic or Autocorrelation.name in stated.parts
    if not allowed or model.family.linked or len(series.distinct_x) < 2 * (NARROW_BINS + UNPOOLED):
        return None
    if not may_be_correlated(window := series.middle(_WINDOW), 3.0):
        return None
    free = Stated(None, "median", Priors(), stated.noise, True, (), never=(ChangingSmoothness.name,))
    try:
        found = fit(specify(window, model.family, free))
    except InputError:  # The window alone may be constant.
        return None
    if not found.model.has(Autocorrelation.name):
        return None
    least, edf = (value_at(found.marginal("edf"), level) for level in (0.025, 0.5))
    edf = edf if least > _WINDOW_EDF else 0.25  # This makes the bins half as wide as the window.
    if found.model.has(Season.name):
        edf = max(edf, GROUPS_PER_PERIOD / GROUPS_PER_EDF / value_at(found.marginal("period"), 0.5))
    return edf * len(series.distinct_x) / _WINDOW


def searched(model: Model, plain: Posterior | None, edf: float) -> Located:
    """The best model, found in the widest bins that hide nothing. `edf` is a guess at the curve's."""
    allowed = plain is not None and model.noise != "jitter" and model.stated.period is None
    allowed &= not _NEED_DETAIL.intersection(model.stated.parts)
    bins = max(WIDE_BINS, int(_WIDE_PER_EDF * edf))
    if allowed and 2 * bins < min(len(model.series.distinct_x), NARROW_BINS):
        start = baseline(model, plain, bins)
        if start.edf * GROUPS_PER_EDF < bins and _hides_nothing(best := search(start)):
            return best
    return _finely_enough(search(baseline(model, plain, groups_for(model, edf))))


def _hides_nothing(located: Located) -> bool:
    """Whether the curve is straight within each bin, and narrow bins show no correlation, season or event."""
    model, composite, peak = located.model, located.composite, located.peaks[0]
    if _NEED_DETAIL.intersection(model.part_names):
        return False
    groups = composite.groups
    latent, widths = composite.condition(peak, groups.x, None), groups.gaps * groups.distinct
    bends = 2 * np.diff(np.diff(latent.mean(0)[:, 0]) / np.diff(groups.x)) / (groups.x[2:] - groups.x[:-2])
    variances = latent.variance(0)[1:-1, 0]  # They peak at a step that the bins have blurred.
    if np.any(np.abs(bends) * widths[1:-1] ** 2 / 8 > _MOST_BULGE * np.minimum(variances, median(variances)) ** 0.5):
        return False
    if not model.stated.automatic:
        return True
    clues = clues_from(located, Pooled.of(model, NARROW_BINS, composite.pooled.stand_in).groups)
    events = find_events(clues.sums / np.sqrt(clues.groups.counts))
    return not (correlation_score(clues) > 2 or len(events) or any(Season.candidates(clues, False)))


def _finely_enough(best: Located) -> Located:
    """Pool again, and search again, if the model has more detail than its bins."""
    while best.composite.groups.binned:
        if (most := groups_for(best.model, best.edf)) <= 1.5 * best.composite.pooled.most:
            break
        best = search(required(best.repooled(2 * most, afresh=True)))
    distinct = len(best.model.all_rows.distinct_x)
    if best.composite.groups.binned and best.model.has(Autocorrelation.name) and distinct < _SHORT_BINS * NARROW_BINS:
        return required(best.repooled(distinct, afresh=False))
    return best
