"""Models that explain the data as well as the fit does, and predict differently across gaps.

Two have rougher processes, with too few derivatives to be the fit's curve. One has a cycle that wanders.
"""

import math
from dataclasses import replace

from smoothbands.base import InputError
from smoothbands.model.kernels import KERNELS, Kernel
from smoothbands.model.parts import Autocorrelation, ChangingSmoothness, Cycle, Season
from smoothbands.model.parts.season import HARMONICS
from smoothbands.model.parts.wandering_cycle import WanderingCycle
from smoothbands.posterior.choice.baseline import baseline, narrow_enough
from smoothbands.posterior.choice.moves import with_best
from smoothbands.posterior.choice.search import search
from smoothbands.posterior.cubature.posterior import CubaturePosterior
from smoothbands.posterior.interface import Posterior

RANDOM_WALK = KERNELS["matern12"]
_AS_WELL = -1.5  # the least log Bayes factor
_WORTH_A_SEARCH = -60.0
_LEAST_EDF = 15  # with fewer degrees of freedom, the data cannot tell one kind of curve from another
_MOST_EDF = 400  # with more, a cycle repeats too often for a band of waves
_MOST_GROUPS = 5000  # for that band, whose waves make each group up to 30 times as costly
_MOST_CELLS = 100_000  # groups times columns, which bring a rival to a few seconds


def rivals_of(posterior: Posterior) -> list[Posterior]:
    """They all have much detail, so a curve that has little is spared the comparison."""
    model = posterior.model
    if not model.stated.automatic or model.stated.kernel is not None or posterior.floored or model.family.linked:
        return []
    sharp = max(season.columns - 2 * HARMONICS, 0) if (season := model.part(Season)) else 0  # Those add no doubt.
    detailed = posterior.typical_edf - sharp > 0.4 * math.sqrt(len(model.series.distinct_x))
    kernels = [RANDOM_WALK] * (detailed or model.has(Autocorrelation.name))
    kernels += [KERNELS["matern32"]] * (detailed and model.kernel.order is not None)
    rivals = [_with_kernel(posterior, kernel) for kernel in kernels]
    rivals += [_with_wandering_cycle(posterior)] if detailed else []
    return [
        rival for rival in rivals
        if rival is not None and rival.log_evidence > posterior.log_evidence + _AS_WELL
        and rival.typical_edf > _LEAST_EDF
    ]  # fmt: skip


def is_a_walk(rival: Posterior) -> bool:
    """A random walk with detail of its own, beyond that of any season."""
    return rival.model.kernel == RANDOM_WALK and rival.typical_edf - rival.model.columns > _LEAST_EDF


def _with_kernel(posterior: Posterior, kernel: Kernel) -> Posterior | None:
    model = replace(posterior.model, kernel=kernel)
    if not isinstance(posterior, CubaturePosterior):
        try:
            return posterior.refitted(model)
        except InputError:  # It follows the rows so closely that no noise is left.
            return None
    if kernel == RANDOM_WALK:  # It takes the place of the correlated noise, and may need other parts than that did.
        model = replace(model, stated=replace(model.stated, never=(Autocorrelation.name, ChangingSmoothness.name)))
        model = model.without(*model.stated.never)
    if len((composite := posterior.located.composite).groups.x) * composite.columns > _MOST_CELLS:
        return None
    walks, enough = kernel == RANDOM_WALK, posterior.log_evidence + 2 * _AS_WELL
    needed = posterior.log_evidence + _WORTH_A_SEARCH if walks else enough
    if (located := posterior.located.moved_to(model, afresh=True, needed=needed)) is None:
        return None
    located = search(located) if walks and located.log_evidence > needed else located
    return None if located.log_evidence < enough else CubaturePosterior(located)


def _with_wandering_cycle(posterior: Posterior) -> Posterior | None:
    edf = posterior.typical_edf
    if not _LEAST_EDF < edf < _MOST_EDF or any(map(posterior.model.has, (Season.name, Cycle.name))):
        return None
    if isinstance(posterior, CubaturePosterior):
        located = posterior.located
    else:
        located = baseline(posterior.model, posterior, narrow_enough(posterior.model, edf))
    if len(located.composite.groups.x) > _MOST_GROUPS:
        return None
    found = with_best(located, WanderingCycle, demanded=False)
    if found is None or found.log_evidence < posterior.log_evidence + WanderingCycle.threshold:
        return None
    return CubaturePosterior(found)
