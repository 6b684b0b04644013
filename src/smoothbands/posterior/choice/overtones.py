"""More harmonics for a season with a sharp shape, such as an eclipse. They are slow, and so are added last."""

import math
from dataclasses import replace

import numpy as np

from smoothbands.model.parts import Season
from smoothbands.model.parts.season import most_harmonics
from smoothbands.posterior.choice.baseline import bins_for_season, narrow_enough
from smoothbands.posterior.choice.clues import clues_from
from smoothbands.posterior.choice.moves import merit
from smoothbands.posterior.choice.search import pruned
from smoothbands.posterior.cubature.modes import Located

_MOST_HARMONICS = 48
_MOST_WORK = 24**2 * 10_000  # harmonics squared times groups, which comes to about 20 seconds


def with_overtones(best: Located) -> Located:
    """Double their number for as long as that gains. Other parts may have stood in for them."""
    start = best
    while (season := _sharper(best)) is not None:
        model = best.model.with_parts(season if part.name == season.name else part for part in best.model.parts)
        binning, pooled = narrow_enough(model, best.edf), best.composite.pooled
        finer = pooled.groups.binned and min(binning.count, bins_for_season(season)) > pooled.binning.count
        groups = min(binning.count, model.series.n) if finer else len(pooled.groups.x)
        if season.harmonics**2 * groups > _MOST_WORK:
            break
        before = best.repooled(binning, afresh=False) if finer else best
        if before is None or (trial := before.moved_to(model)) is None:
            break
        if merit(trial := trial.reweighed()) < merit(before) + season.threshold:
            break
        best = trial
    return best if best is start else pruned(best)


def _sharper(located: Located) -> Season | None:
    """The season with twice its harmonics, if the residuals show those beyond chance."""
    season = next((part for part in located.model.parts if isinstance(part, Season)), None)
    if season is None:
        return None
    count = most_harmonics(located.model.series, season.cycles, min(2 * season.harmonics, _MOST_HARMONICS))
    if count <= season.harmonics:
        return None
    clues, orders = clues_from(located), np.arange(season.harmonics + 1, count + 1)
    turns = clues.groups.x / season.lengths(located.peaks[0])["period"]
    powers = [abs(clues.sums @ np.exp(2j * math.pi * order * turns)) ** 2 for order in orders]
    excess = sum(powers) / (clues.sums @ clues.sums + 1e-100) - len(orders)
    return replace(season, harmonics=count) if excess > 2 * math.sqrt(len(orders)) else None
