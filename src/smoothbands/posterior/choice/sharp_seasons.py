"""Eclipses, or more harmonics, for a season with a sharp shape. They are slow, and so are added last."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from smoothbands.data.ordering import MEDIAN_TO_SD, median
from smoothbands.evidence.composite import Composite
from smoothbands.evidence.left_out import leave_out
from smoothbands.model.parts import Autocorrelation, ChangingSmoothness, Season
from smoothbands.model.parts.eclipses import Eclipse
from smoothbands.model.parts.folding import Residuals
from smoothbands.model.parts.periodogram import frequency_odds
from smoothbands.model.parts.season import (
    HARMONICS,
    calendar_cycles,
    most_harmonics,
    only_phases,
)
from smoothbands.posterior.choice.clues import SIMPLE_EDF, may_have_season
from smoothbands.posterior.choice.search import pruned
from smoothbands.posterior.choice.season_steps import reconsidered, repeatedly, with_season
from smoothbands.posterior.cubature.modes import Located

_MOST_HARMONICS, _MOST_ECLIPSES = 48, 3
_BESIDE_ECLIPSES = 2  # harmonics, unless more are needed

_STIFF = {"length_scale": np.array([0.3]), "signal_sd": np.ones(1), "noise_sd": np.ones(1)}


def sharpened(best: Located) -> Located:
    """Other parts may have stood in for the sharp shape, and are weighed again."""
    eclipsed = repeatedly(best, _with_an_eclipse, Season.threshold)
    if eclipsed.gain and (season := eclipsed.located.model.part(Season)):
        if season.harmonics > _BESIDE_ECLIPSES:
            plainer = with_season(eclipsed.located, replace(season, harmonics=_BESIDE_ECLIPSES), -Season.threshold / 2)
            if plainer is None:  # The whole cycle has a shape, as a pulsating star's does.
                finer = repeatedly(best, _with_overtones, 0.0)
                if finer.gain > eclipsed.gain - Season.threshold:
                    return pruned(finer.located)
            eclipsed = plainer or eclipsed
        best = (reconsidered if len(season.eclipses) < _MOST_ECLIPSES else pruned)(eclipsed.located)
    finer = repeatedly(best, _with_overtones, 0.0)
    return pruned(finer.located) if finer.gain else best


def _residuals(located: Located, mirrored: bool, stiff: bool = False) -> Residuals:
    """Without the parts that would have taken up what a season misses. A `stiff` process takes up nothing brief."""
    model, composite = located.model, located.composite
    plainer = model.without(Autocorrelation.name, ChangingSmoothness.name)
    if len(plainer.parts) < len(model.parts):
        nodes = located.peaks[0] | (_STIFF if stiff else {})
        scores = leave_out(Composite(plainer, composite.pooled, composite.floor), nodes).scores
    else:
        scores = located.left_out.scores
    if stiff:
        scores = scores - median(scores)
        scores /= MEDIAN_TO_SD * median(np.abs(scores)) + 1e-100
    return Residuals(model.all_rows.x, model.family.normal_scores(scores), mirrored)


def _cycles(located: Located, season: Season) -> float:
    return 1 / float(season.lengths(located.peaks[0])["period"][0])


def _with_an_eclipse(located: Located, season: Season | None) -> Iterator[Season]:
    """An eclipse has as much power in its first few overtones, so the period so far may be a fraction of its own."""
    if season is None:
        yield from _eclipse_alone(located)
        return
    if (count := len(season.eclipses)) == _MOST_ECLIPSES or only_phases(located.model):
        return
    cycles, residuals = _cycles(located, season), _residuals(located, season.mirrored)

    def refolded(new_cycles: float, eclipses: tuple[Eclipse, ...], log_odds: float) -> Season:
        wanted = min(round(cycles / new_cycles) * season.harmonics, HARMONICS)
        harmonics = most_harmonics(located.model.series, new_cycles, wanted)
        return replace(season, cycles=new_cycles, harmonics=harmonics).with_eclipses(eclipses, log_odds, located.model)

    # A binary's two eclipses may have been taken for one.
    if season.free and count == 1 and residuals.alternate_within(cycles, only := season.eclipses[0]):
        yield refolded(cycles / 2, _opposed(Eclipse(*(value / 2 for value in only))), 0.0)
    for found in residuals.beside(cycles, season.harmonics, loose=season.free and not count):
        yield refolded(found.cycles, (*season.eclipses, found.eclipse), found.eclipse.log_odds)
        if round(cycles / found.cycles) == 2:
            yield refolded(found.cycles, _opposed(found.eclipse), found.eclipse.log_odds)


def _opposed(eclipse: Eclipse) -> tuple[Eclipse, Eclipse]:
    return eclipse, eclipse._replace(phase=(eclipse.phase + 0.5) % 1)


def _eclipse_alone(located: Located) -> Iterator[Season]:
    series, mirrored = located.model.series, located.composite.groups.ruler.mirrored
    if not may_have_season(located.model):
        return
    found = _residuals(located, mirrored).at_any_period()
    drawn = located.model.has(ChangingSmoothness.name) and located.edf > SIMPLE_EDF  # one by one, perhaps
    if found is None and drawn and not located.model.family.linked:
        found = _residuals(located, mirrored, stiff=True).at_any_period()
    if found is None:
        return
    harmonics, eclipse = most_harmonics(series, found.cycles, _BESIDE_ECLIPSES), found.eclipse
    known = (cycles for cycles in calendar_cycles(series) if abs(cycles - found.cycles) < 2 * eclipse.reach)
    seasons = [Season(cycles, harmonics, False, mirrored) for cycles in known]
    seasons.append(Season(found.cycles, harmonics, True, mirrored, frequency_odds(found.cycles, math.log(series.n))))
    yield from (season.with_eclipses((eclipse,), eclipse.log_odds, located.model) for season in seasons)


def _with_overtones(located: Located, season: Season | None) -> Iterator[Season]:
    """Twice as many harmonics, if the residuals show those beyond chance."""
    if season is None:
        return
    count = most_harmonics(located.model.series, season.cycles, min(2 * season.harmonics, _MOST_HARMONICS))
    if len(orders := np.arange(season.harmonics + 1.0, count + 1)):
        excess = _residuals(located, season.mirrored).power_at(_cycles(located, season) * orders) - len(orders)
        if excess > 1.5 * math.sqrt(len(orders)):
            yield replace(season, harmonics=count)
