"""Tones beside a season, or in place of a process that draws several periods. They are slow, and so come last."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from smoothbands.evidence.regression import eliminate
from smoothbands.model.parts import Season
from smoothbands.model.parts.base import Clues
from smoothbands.model.parts.periodogram import Periodogram, periodograms
from smoothbands.model.parts.season import calendar_cycles
from smoothbands.model.parts.tone_search import FreeTones, free_tones, locked_tones
from smoothbands.model.parts.tones import RESOLVED
from smoothbands.posterior.choice.clues import SIMPLE_EDF, clues_from, may_have_season
from smoothbands.posterior.choice.moves import merit
from smoothbands.posterior.choice.season_steps import Richer, reconsidered, repeatedly, spare_columns
from smoothbands.posterior.choice.sharp_seasons import sharpened
from smoothbands.posterior.cubature.modes import Located
from smoothbands.solvers.interface import Evidence

_MOST_COLUMNS = 120
_MOST_FREE, _MOST_ALONE, _FEW_FREE = 24, 12, 6


def with_richer_season(best: Located) -> Located:
    """A sharp shape comes before any tones that could take its overtones. But it can also mimic a few of them."""
    best = _toned(best, _with_calendar_tones)
    sharp = sharpened(best)
    richest = _toned(sharp, _with_any_tones)
    comparable = richest.composite.pooled.binning == best.composite.pooled.binning
    if sharp is not best and comparable and merit(rival := _toned(best, _with_a_few_tones)) > merit(richest):
        return sharpened(rival)
    return richest


def _toned(best: Located, richer: Richer) -> Located:
    if best.model.series.axis.cyclic:  # Tones would not join up.
        return best
    toned = repeatedly(best, richer, Season.threshold)
    return reconsidered(_without_needless_tones(toned.located)) if toned.gain else best


def _with_calendar_tones(located: Located, season: Season | None) -> Iterator[Season]:
    for cycles in calendar_cycles(located.model.series):
        if season is not None and abs(cycles - season.cycles) > RESOLVED:
            yield from _with_harmonics_of(cycles, located, season)


def _with_any_tones(located: Located, season: Season | None) -> Iterator[Season]:
    if season is None:
        yield from _tones_alone(located)
        return
    # Where the process draws all the waves, some of them would leave the others to pass for noise.
    drawn = located.edf - season.columns > season.cycles
    for tones in _free_tones(located, season, _MOST_FREE):
        if (fundamental := tones.fundamental(season.cycles)) is not None:
            yield from _with_harmonics_of(fundamental, located, season)
        elif tones.complete or not drawn:
            yield replace(season, tones=season.tones + tones.found)


def _with_a_few_tones(located: Located, season: Season | None) -> Iterator[Season]:
    if season is not None and not season.tones:
        for tones in _free_tones(located, season, _FEW_FREE):
            if tones.complete:
                yield replace(season, tones=tones.found)


def _tones_alone(located: Located) -> Iterator[Season]:
    """A process that must draw one period draws its neighbours too, and yields only to all of them at once."""
    if may_have_season(located.model) and located.edf > SIMPLE_EDF:
        clues = clues_from(located, narrow=True)
        tones = free_tones(next(periodograms(clues)), _MOST_ALONE)
        if tones and len(tones.found) > 1 and tones.complete and tones.steady:
            first, *others = tones.found
            yield Season(first.cycles, 1, True, clues.groups.ruler.mirrored, first.log_odds, tones=tuple(others))


def _with_harmonics_of(fundamental: float, located: Located, season: Season) -> Iterator[Season]:
    clues, taken = _less_season(located), np.append(season.harmonic_cycles, [tone.cycles for tone in season.tones])
    if tones := locked_tones(Periodogram(clues, clues.groups.y), fundamental, taken, _room(located, season) // 2):
        yield replace(season, tones=season.tones + tones)


def _free_tones(located: Located, season: Season, most: int) -> Iterator[FreeTones]:
    most = min(most, _room(located, season) // 4)
    return filter(None, (free_tones(periodogram, most) for periodogram in periodograms(_less_season(located))))


def _less_season(located: Located) -> Clues:
    clues = clues_from(located, narrow=True)
    assert clues.season is not None
    return clues._replace(groups=replace(clues.groups, y=clues.groups.y - clues.season))


def _room(located: Located, season: Season) -> int:
    """In columns."""
    return min(_MOST_COLUMNS - sum(tone.columns for tone in season.tones), spare_columns(located, season))


def _without_needless_tones(best: Located) -> Located:
    """They were found in batches, and against a continuum that is only a guess at the process and the noise.

    Their columns are the model's last, so one Gram matrix gives the evidence for any set of them at this peak.
    """
    if (season := best.model.part(Season)) is None:
        return best
    gram = best.composite.gram(best.peaks[0])[..., 0]
    owners = np.repeat(np.arange(len(season.tones)), [tone.columns for tone in season.tones])

    @cache
    def height(kept: tuple[int, ...]) -> float:
        used = np.append(np.ones(len(gram) - len(owners), bool), np.isin(owners, kept))
        log_determinant, residual = eliminate(Evidence(np.zeros(1), gram[np.ix_(used, used)][..., None]))
        odds = sum(season.tones[k].log_odds - Season.threshold * (not season.tones[k].order) for k in kept)
        return odds - float(log_determinant[0] + residual[0]) / 2

    kept = tuple(range(len(season.tones)))
    for k in reversed(range(len(season.tones))):
        kept = max(kept, tuple(other for other in kept if other != k), key=height)
    if len(kept) == len(season.tones):
        return best
    fewer = replace(season, tones=tuple(season.tones[k] for k in kept))
    return (best.moved_to(best.model.with_part(fewer)) or best).reweighed()
