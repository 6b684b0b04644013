"""What a fit leaves unexplained, from which each part says cheaply whether it is worth fitting."""

import math

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.groups import NARROW, Groups
from smoothbands.evidence.pooling import Pooled
from smoothbands.model.parts import PARTS, ChangingSmoothness, Part, Season
from smoothbands.model.parts.base import Clues
from smoothbands.model.parts.changing_smoothness import evenness
from smoothbands.model.parts.folding import Residuals
from smoothbands.model.parts.outliers import find_outliers
from smoothbands.model.specification import Model
from smoothbands.posterior.cubature.modes import Located
from smoothbands.posterior.interface import Posterior

SIMPLE_EDF = 20  # with more, the data may be able to ask for another kernel
_SAMPLE = 200_000
_UNBROKEN = 0.97  # an evenness; a wave has 1, and a smoothed corner 0.95
_ROWS_PER_EDF = 2000  # with so many, even a curve that is not simple has absorbed no noise


def optional_kinds(model: Model) -> list[type[Part]]:
    return [kind for name, kind in PARTS.items() if not model.has(name) and name not in model.stated.never]


def may_have_season(model: Model) -> bool:
    """One that it lacks."""
    return model.stated.automatic and Season in optional_kinds(model) and not model.series.axis.cyclic


def suggested_parts(plain: Posterior) -> list[Part] | None:
    """All that a simple plain fit of Gaussian rows gives a reason to try. None if its clues cannot be trusted."""
    model = plain.model
    if model.family.linked or math.isfinite(model.family.df) or model.stated.parts:
        return None
    if plain.typical_edf > max(SIMPLE_EDF, model.series.n / _ROWS_PER_EDF):
        return None
    scores = plain.left_out_residuals()
    if find_outliers(model.series, scores, np.broadcast_to(model.unit * plain.peak["noise_sd"], len(scores)), None):
        return None
    groups = Pooled.of(model, NARROW).groups
    if may_have_season(model) and Residuals(model.series.x, scores, groups.ruler.mirrored).at_any_period():
        return None
    clues = _gathered(model, groups, plain.condition(plain.peak, groups.x).mean(0)[:, 0], scores, plain.typical_edf)
    if evenness(clues) < _UNBROKEN and ChangingSmoothness.with_faint_breaks(clues):
        return None
    return [part for kind in optional_kinds(model) for part in kind.candidates(clues, False)]


def pooled_clues(plain: Posterior, groups: Groups) -> Clues:
    """Without a pass over the rows, and so with nothing on their scatter."""
    curve = plain.condition(plain.peak, groups.x).mean(0)[:, 0]
    sums = (groups.y - curve) * np.sqrt(groups.weights * groups.counts) / plain.peak["noise_sd"][0]
    return Clues(plain.model, groups, curve, sums, groups.counts, 0.0, plain.typical_edf)


def clues_from(located: Located, narrow: bool = False) -> Clues:
    """In the model's own bins, unless `narrow` ones are asked for or those are of two widths."""
    model, pooled = located.model, located.composite.pooled
    narrow = pooled.groups.binned and (narrow or bool(pooled.binning.sharp))
    if narrow not in located.clues:
        groups = pooled.narrow_groups(model) if narrow else pooled.groups
        scores = model.family.normal_scores(located.left_out.scores)
        scores = scores if model.outliers is None else scores[model.outliers.kept]
        clues = _gathered(model, groups, located.curve(groups.x, "trend"), scores, located.edf)
        season = located.curve(groups.x, Season.name) if model.has(Season.name) else None
        located.clues[narrow] = clues._replace(season=season)
    return located.clues[narrow]


def _gathered(model: Model, groups: Groups, curve: Floats, scores: Floats, edf: float) -> Clues:
    return Clues(model, groups, curve, groups.total(scores), groups.total(scores**2), _skew(groups, scores), edf)


def _skew(groups: Groups, scores: Floats) -> float:
    sizes, counts = (np.append(0, np.cumsum(values)) for values in (groups.total(np.abs(scores)), groups.counts))
    reach, index = max(len(groups.x) // 10, 2), np.arange(len(groups.x))
    first, last = np.maximum(index - reach, 0), np.minimum(index + reach + 1, len(index))
    local = (sizes[last] - sizes[first]) / (counts[last] - counts[first]) + 1e-100
    step = 1 + int(groups.distinct.sum() // _SAMPLE) * (groups.distinct.sum() == len(scores))  # Ties are in order of y.
    even = np.clip(scores[::step] / groups.to_rows(local)[::step], -6, 6)
    even -= even.mean()
    return float(np.mean(even * even * even) / (np.mean(even * even) + 1e-100) ** 1.5)
