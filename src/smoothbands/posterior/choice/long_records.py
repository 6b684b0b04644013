"""How finely a long record must be pooled."""

from collections.abc import Callable

from smoothbands.base import InputError
from smoothbands.data.groups import UNPOOLED
from smoothbands.model.parts import Autocorrelation, ChangingSmoothness, Season
from smoothbands.model.parts.autocorrelation import may_be_correlated
from smoothbands.model.priors import Priors
from smoothbands.model.specification import Model, specify
from smoothbands.model.stated import Stated
from smoothbands.posterior.choice.baseline import (
    FEWEST_GROUPS,
    GROUPS_PER_EDF,
    GROUPS_PER_PERIOD,
    groups_for,
)
from smoothbands.posterior.choice.search import search
from smoothbands.posterior.cubature.modes import Located
from smoothbands.posterior.cubature.posterior import required
from smoothbands.posterior.interface import Posterior
from smoothbands.posterior.marginals import value_at

_WINDOW = 2000  # distinct x, on which a long record's finest structure is judged
_WINDOW_EDF = 5.0  # with fewer, the curve is all but a line there
_NARROW_BINS = 16  # rows; in narrower bins the correlation length would be up to 30% off, and in wider ones 15%


def edf_beside_correlated_noise(model: Model, fit: Callable[[Model], Posterior]) -> float | None:
    """If the middle of a long record shows correlated noise, the degrees of freedom that it implies for the whole."""
    series, stated = model.series, model.stated
    allowed = stated.automatic or Autocorrelation.name in stated.parts
    if not allowed or model.family.linked or len(series.distinct_x) < 2 * (FEWEST_GROUPS + UNPOOLED):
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


def finely_enough(best: Located) -> Located:
    """Pool again, and search again, if the model has more detail than its bins."""
    while best.composite.groups.binned:
        if (most := groups_for(best.model, best.edf)) <= 1.5 * best.composite.pooled.most:
            break
        best = search(required(best.repooled(2 * most, afresh=True)))
    distinct = len(best.model.all_rows.distinct_x)
    if (
        best.composite.groups.binned
        and best.model.has(Autocorrelation.name)
        and distinct < _NARROW_BINS * FEWEST_GROUPS
    ):
        return required(best.repooled(distinct, afresh=False))
    return best
