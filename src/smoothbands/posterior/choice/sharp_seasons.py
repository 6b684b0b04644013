"""Eclipses, or more harmonics, for a season with a sharp shape. They are slow, and so are added last."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from smoothbands.evidence.composite import Composite
from smoothbands.evidence.left_out import leave_out
from smoothbands.model.parts import Autocorrelation, ChangingSmoothness, Season
from smoothbands.model.parts.eclipses import Eclipse
from smoothbands.model.parts.folding import Residuals
from smoothbands.model.parts.season import HARMONICS, frequency_odds, most_harmonics, places_of
from smoothbands.posterior.choice.baseline import bins_for_season, narrow_enough
from smoothbands.posterior.choice.clues import may_have_season
from smoothbands.posterior.choice.moves import merit, with_outliers
from smoothbands.posterior.choice.search import pruned, search
from smoothbands.posterior.cubature.modes import Located

_MOST_HARMONICS, _MOST_ECLIPSES = 48, 3
_BESIDE_ECLIPSES = 2  # harmonics, unless more are needed
_MOST_WORK = 48**2 * 10_000  # columns squared times groups, which comes to about 20 seconds

_Sharper = Callable[[Located, Season | None], Iterator[Season]]


def sharpened(best: Located) -> Located:
    """Other parts may have stood in for the sharp shape, and are weighed again."""
    eclipsed, gained = _repeatedly(best, _with_an_eclipse, Season.threshold)
    season = _season_of(eclipsed)
    if gained and season is not None and season.harmonics > _BESIDE_ECLIPSES:
        if plainer := _with_season(eclipsed, replace(season, harmonics=_BESIDE_ECLIPSES), -season.threshold / 2):
            eclipsed = plainer[0]
        elif (finer := _repeatedly(best, _with_overtones, 0.0))[1] > gained - Season.threshold:
            return pruned(finer[0])  # The whole cycle has a shape, as a pulsating star's does.
    finer = _repeatedly(search(eclipsed) if gained else best, _with_overtones, 0.0)
    return pruned(finer[0]) if finer[1] else finer[0]


def _repeatedly(best: Located, sharper: _Sharper, least_gain: float) -> tuple[Located, float]:
    """Take the first season that gains so much, for as long as one does. Also gives the whole gain in merit."""
    total = 0.0
    while True:
        old = _season_of(best)
        trials = (_with_season(best, new, least_gain if old else 0.0) for new in sharper(best, old))
        if (better := next(filter(None, trials), None)) is None:
            return best, total
        best, total = better[0], total + better[1]


def _season_of(located: Located) -> Season | None:
    return next((part for part in located.model.parts if isinstance(part, Season)), None)


def _with_season(best: Located, season: Season, least_gain: float) -> tuple[Located, float] | None:
    """In place of any that it has, with the gain in merit. None unless that is enough."""
    model, old, pooled = best.model, _season_of(best), best.composite.pooled
    eclipsed = old is None or old.eclipses != season.eclipses
    # A warp would keep each eclipse to itself, while correlated noise gives them up.
    gone = {Season.name, *[ChangingSmoothness.name] * (eclipsed and ChangingSmoothness.name not in model.stated.parts)}
    model = model.with_parts([*(part for part in model.parts if part.name not in gone), season])
    binning = narrow_enough(model, best.edf)
    finer = pooled.groups.binned and min(binning.count, bins_for_season(season)) > pooled.binning.count
    if season.columns**2 * (min(binning.count, model.series.n) if finer else len(pooled.groups.x)) > _MOST_WORK:
        return None
    if (before := best.repooled(binning, afresh=False) if finer else best) is None:
        return None
    readmitted = eclipsed and model.outliers is not None
    model = model.setting_aside(None).no_finer_than_the_data() if readmitted else model
    if (trial := before.moved_to(model, [season] * eclipsed, afresh=eclipsed)) is None:
        return None
    trial = trial.reweighed()
    trial = (readmitted and with_outliers(trial)) or trial
    return (trial, gained) if (gained := merit(trial) - merit(before)) > least_gain else None


def _residuals(located: Located, mirrored: bool) -> Residuals:
    """Without the parts that would have taken up what a season misses."""
    model, composite = located.model, located.composite
    plainer = model.with_parts(p for p in model.parts if not isinstance(p, Autocorrelation | ChangingSmoothness))
    if len(plainer.parts) < len(model.parts):
        scores = leave_out(Composite(plainer, composite.pooled, composite.floor), located.peaks[0]).scores
    else:
        scores = located.left_out.scores
    return Residuals(places_of(model.all_rows.x, mirrored), model.family.normal_scores(scores))


def _cycles(located: Located, season: Season) -> float:
    return 1 / float(season.lengths(located.peaks[0])["period"][0])


def _with_an_eclipse(located: Located, season: Season | None) -> Iterator[Season]:
    """An eclipse has as much power in its first few overtones, so the period so far may be a fraction of its own."""
    if season is None:
        yield from _eclipse_alone(located)
        return
    if (count := len(season.eclipses)) == _MOST_ECLIPSES:
        return
    cycles, residuals = _cycles(located, season), _residuals(located, season.mirrored)

    def refolded(new_cycles: float, eclipses: tuple[Eclipse, ...], log_odds: float) -> Season:
        wanted = min(round(cycles / new_cycles) * season.harmonics, HARMONICS)
        harmonics = most_harmonics(located.model.series, new_cycles, wanted)
        log_odds += season.log_odds
        return replace(season, cycles=new_cycles, harmonics=harmonics, eclipses=eclipses, log_odds=log_odds)

    # A binary's two eclipses may have been taken for one.
    if season.free and count == 1 and residuals.alternate_within(cycles, only := season.eclipses[0]):
        yield refolded(cycles / 2, _opposed(Eclipse(only.phase / 2, only.half_width / 2)), 0.0)
    for found in residuals.beside(cycles, season.harmonics, loose=season.free and not count):
        yield refolded(found.cycles, (*season.eclipses, found.eclipse), found.eclipse.log_odds)
        if round(cycles / found.cycles) == 2:
            yield refolded(found.cycles, _opposed(found.eclipse), found.eclipse.log_odds)


def _opposed(eclipse: Eclipse) -> tuple[Eclipse, Eclipse]:
    return eclipse, eclipse._replace(phase=(eclipse.phase + 0.5) % 1)


def _eclipse_alone(located: Located) -> Iterator[Season]:
    series, mirrored = located.model.series, located.composite.groups.ruler.mirrored
    if may_have_season(located.model) and (found := _residuals(located, mirrored).at_any_period()) is not None:
        log_odds = frequency_odds(found.cycles, math.log(series.n)) + found.eclipse.log_odds
        harmonics = most_harmonics(series, found.cycles, _BESIDE_ECLIPSES)
        yield Season(found.cycles, harmonics, True, mirrored, log_odds, (found.eclipse,))


def _with_overtones(located: Located, season: Season | None) -> Iterator[Season]:
    """Twice as many harmonics, if the residuals show those beyond chance."""
    if season is None:
        return
    count = most_harmonics(located.model.series, season.cycles, min(2 * season.harmonics, _MOST_HARMONICS))
    if len(orders := np.arange(season.harmonics + 1.0, count + 1)):
        excess = _residuals(located, season.mirrored).power_at(_cycles(located, season) * orders) - len(orders)
        if excess > 1.5 * math.sqrt(len(orders)):
            yield replace(season, harmonics=count)
