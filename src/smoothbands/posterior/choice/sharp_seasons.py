"""Eclipses, or more harmonics, for a season with a sharp shape. They are slow, and so are added last."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from smoothbands.evidence.composite import Composite
from smoothbands.evidence.left_out import leave_out
from smoothbands.model.parts import Autocorrelation, ChangingSmoothness, Part, Season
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
_MOST_MULTIPLE = 8


def sharpened(best: Located) -> Located:
    """Other parts may have stood in for the sharp shape, and are weighed again."""
    if (eclipsed := _repeatedly(best, _with_an_eclipse)) is not best:
        season = _season_of(eclipsed)
        if season is not None and season.harmonics > _BESIDE_ECLIPSES:
            plainer = replace(season, harmonics=_BESIDE_ECLIPSES)
            eclipsed = _with_season(eclipsed, plainer, -season.threshold / 2) or eclipsed
        best = search(eclipsed)
    return best if (finer := _repeatedly(best, _with_overtones)) is best else pruned(finer)


def _repeatedly(best: Located, sharper: Callable[[Located, Season | None], Season | None]) -> Located:
    while (new := sharper(best, old := _season_of(best))) is not None:
        if (better := _with_season(best, new, 0.0 if old is None else old.threshold)) is None:
            break
        best = better
    return best


def _season_of(located: Located) -> Season | None:
    return next((part for part in located.model.parts if isinstance(part, Season)), None)


def _mimics_eclipses(part: Part) -> bool:
    return isinstance(part, Autocorrelation) or (isinstance(part, ChangingSmoothness) and part.fine)


def _with_season(best: Located, season: Season, least_gain: float) -> Located | None:
    """In place of any that it has. None unless that gains so much in merit."""
    model, old, pooled = best.model, _season_of(best), best.composite.pooled
    eclipsed = old is None or old.eclipses != season.eclipses
    # A warp would keep each eclipse to itself, while correlated noise gives them up.
    warp = [p for p in model.parts if eclipsed and p.erratic and p.fine and p.name not in model.stated.parts]
    model = model.with_parts([*(part for part in model.parts if part is not old and part not in warp), season])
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
    return trial if merit(trial) > merit(before) + least_gain else None


def _residuals(located: Located, mirrored: bool) -> Residuals:
    """Without the parts that would have taken up what a season misses."""
    model, composite = located.model, located.composite
    if any(map(_mimics_eclipses, model.parts)):
        plainer = model.with_parts(part for part in model.parts if not _mimics_eclipses(part))
        scores = leave_out(Composite(plainer, composite.pooled, composite.floor), located.peaks[0]).scores
    else:
        scores = located.left_out.scores
    return Residuals(places_of(model.all_rows.x, mirrored), model.family.normal_scores(scores))


def _cycles(located: Located, season: Season) -> float:
    return 1 / float(season.lengths(located.peaks[0])["period"][0])


def _with_an_eclipse(located: Located, season: Season | None) -> Season | None:
    """An eclipse has as much power in its first few overtones, so the period so far may be a fraction of its own."""
    if season is None:
        return _eclipse_alone(located)
    if (count := len(season.eclipses)) == _MOST_ECLIPSES:
        return None
    cycles, multiples = _cycles(located, season), (_MOST_MULTIPLE, 2, 1)[count] if season.free else 1
    found = _residuals(located, season.mirrored).beside(cycles, season.harmonics, multiples, season.free and not count)
    if found is None:
        return None
    multiple, eclipses = round(cycles / found.cycles), (*season.eclipses, found.eclipse)
    if count and multiple > 1:  # A binary's two eclipses were taken for one.
        eclipses = tuple(Eclipse((phase + k) / 2, half / 2) for phase, half in season.eclipses for k in (0, 1))
    harmonics = most_harmonics(located.model.series, found.cycles, min(multiple * season.harmonics, HARMONICS))
    log_odds = season.log_odds + (0.0 if count and multiple > 1 else found.eclipse.log_odds)
    return replace(season, cycles=found.cycles, harmonics=harmonics, eclipses=eclipses, log_odds=log_odds)


def _eclipse_alone(located: Located) -> Season | None:
    series, mirrored = located.model.series, located.composite.groups.ruler.mirrored
    if not may_have_season(located.model) or (found := _residuals(located, mirrored).at_any_period()) is None:
        return None
    log_odds = frequency_odds(found.cycles, math.log(series.n)) + found.eclipse.log_odds
    harmonics = most_harmonics(series, found.cycles, _BESIDE_ECLIPSES)
    return Season(found.cycles, harmonics, True, mirrored, log_odds, (found.eclipse,))


def _with_overtones(located: Located, season: Season | None) -> Season | None:
    """Twice as many harmonics, if the residuals show those beyond chance."""
    if season is None:
        return None
    count = most_harmonics(located.model.series, season.cycles, min(2 * season.harmonics, _MOST_HARMONICS))
    if not len(orders := np.arange(season.harmonics + 1.0, count + 1)):
        return None
    excess = _residuals(located, season.mirrored).power_at(_cycles(located, season) * orders) - len(orders)
    return replace(season, harmonics=count) if excess > 2 * math.sqrt(len(orders)) else None
