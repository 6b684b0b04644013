"""Tones beside a season, or in place of a process that draws several periods. They are slow, and so come last."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from smoothbands.model.parts import Season
from smoothbands.model.parts.periodogram import periodograms
from smoothbands.model.parts.tones import TONE_COLUMNS, Tone, find_tones
from smoothbands.model.specification import Model
from smoothbands.posterior.choice.clues import SIMPLE_EDF, clues_from, may_have_season
from smoothbands.posterior.choice.moves import merit
from smoothbands.posterior.choice.season_steps import reconsidered, repeatedly, spare_columns
from smoothbands.posterior.choice.sharp_seasons import sharpened
from smoothbands.posterior.cubature.modes import Located

_MOST_TONES, _MOST_ALONE, _FEW_TONES = 24, 12, 6


def with_richer_season(best: Located) -> Located:
    """A sharp shape comes first, since tones would take its overtones. But it can also mimic a few tones."""
    sharp = sharpened(best)
    richest = _toned(sharp, _MOST_TONES)
    comparable = richest.composite.pooled.binning == best.composite.pooled.binning
    if sharp is not best and comparable and merit(rival := _toned(best, _FEW_TONES)) > merit(richest):
        return sharpened(rival)
    return richest


def _toned(best: Located, most: int) -> Located:
    toned = repeatedly(best, partial(_with_tones, most), Season.threshold)
    return _without_needless_tones(reconsidered(toned.located)) if toned.gain else best


def _without_needless_tones(best: Located) -> Located:
    """They were found in batches, and against a continuum that is only a guess at the process and the noise."""
    if (season := best.model.part(Season)) is None:
        return best

    def holding(tones: list[Tone]) -> Model:
        return best.model.with_part(replace(season, tones=tuple(tones)))

    def height(tones: list[Tone]) -> float:
        return best.height_under(holding(tones)) + sum(tone.log_odds - Season.threshold for tone in tones)

    kept = list(season.tones)
    for tone in reversed(season.tones):
        kept = max(kept, [other for other in kept if other is not tone], key=height)
    return best if len(kept) == len(season.tones) else (best.moved_to(holding(kept)) or best).reweighed()


def _with_tones(most: int, located: Located, season: Season | None) -> Iterator[Season]:
    if season is None:
        yield from _tones_alone(located)
    elif located.model.stated.automatic:
        most = min(most - len(season.tones), spare_columns(located, season) // TONE_COLUMNS)
        clues = clues_from(located, narrow=True)
        assert clues.season is not None
        less_season = clues._replace(groups=replace(clues.groups, y=clues.groups.y - clues.season))
        # Where the process draws all the waves, some of them would leave the others to pass for noise.
        drawn = located.edf - season.columns > season.cycles
        for periodogram in periodograms(less_season):
            if (tones := find_tones(periodogram, most)) and (tones.complete or (most > _FEW_TONES and not drawn)):
                yield replace(season, tones=season.tones + tones.found)


def _tones_alone(located: Located) -> Iterator[Season]:
    """A process that must draw one period draws its neighbours too, and yields only to all of them at once."""
    if not may_have_season(located.model) or located.edf < SIMPLE_EDF:
        return
    clues = clues_from(located, narrow=True)
    tones = find_tones(next(periodograms(clues)), _MOST_ALONE)
    if tones and len(tones.found) > 1 and tones.complete and tones.steady:
        first, *others = tones.found
        yield Season(first.cycles, 1, True, clues.groups.ruler.mirrored, first.log_odds, tones=tuple(others))
