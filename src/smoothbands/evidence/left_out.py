"""Each row's error when a model with parts predicts it from the other rows."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.threads import in_parts
from smoothbands.data.groups import NARROW_BINS
from smoothbands.evidence.composite import WITH_NOISE, Composite
from smoothbands.evidence.interface import covariate_doubt, covariate_effects
from smoothbands.model.parts import Season
from smoothbands.model.parts.base import Nodes

_PARTS_OF_A_BIN = 4  # over each of which a season is taken to be straight
_LONGEST_STEP = 1.5  # on a link's scale; further than this from their centre, stand-in rows mislead


class LeftOut(NamedTuple):
    scores: Floats  # in sds, for every row, including any that were set aside
    sds: Floats  # in y's units
    fitted: Floats  # what a family makes its next stand-in from: f, the variance of f, and that of a row of weight 1


def leave_out(composite: Composite, nodes: Nodes) -> LeftOut:
    model = composite.model
    rows = composite.model.all_rows
    family = composite.model.family
    stand_in = composite.pooled.stand_in
    kept = None if model.outliers is None else model.outliers.kept
    if stand_in is not None and kept is not None:
        stand_in = stand_in.of_rows(model.outliers)
    predict = _predictor(composite, nodes)
    values = rows.y if stand_in is None else stand_in.values
    result = np.empty((2 if stand_in is None else 5, rows.n))

    def fill(part: slice) -> None:
        (f, doubt, noise), offset = predict(part), model.mean.offset(rows.x[part])
        errors, variance = (values[part] - offset) / model.unit - f, noise
        if stand_in is not None and math.isinf(family.df):
            variance = noise / stand_in.weights[part]
        # Under heavy tails a wild row has no leverage. One that was set aside has the curve's doubt added instead.
        leverage = doubt / variance if math.isinf(family.df) else np.zeros(len(f))
        if kept is not None:
            np.negative(leverage, out=leverage, where=~kept[part])
        free = np.maximum(1 - leverage, 1e-9)
        sds = np.sqrt(variance * free)
        result[0, part], result[1, part] = errors / sds, sds * model.unit / np.minimum(free, 1)
        if stand_in is None:
            return
        if family.leaves_row_out:
            f, doubt = f - errors * leverage / free, doubt / free
        if family.linked:
            centre = stand_in.centre[part] - offset
            f = np.clip(f, centre - _LONGEST_STEP, centre + _LONGEST_STEP)
        result[2:, part] = f, doubt, noise

    in_parts(fill, rows.n)
    return LeftOut(result[0], result[1], result[2:] if kept is None else result[2:, kept])


def _predictor(composite: Composite, nodes: Nodes) -> Callable[[slice], tuple[Floats, Floats, Floats]]:
    """For a stretch of rows: the mean and variance of the curve plus any correlated noise, and the rest's variance."""
    model, groups, rows = composite.model, composite.groups, composite.model.all_rows
    at = firsts = groups.x if groups.binned else rows.distinct_x
    latent, terms = composite.condition(nodes, at, WITH_NOISE), composite.terms(nodes, at)
    knots, level = np.concatenate([[0], at, [1]]), latent.mean(0)
    curve = np.zeros(len(knots))
    fixed = model.noise_variances(terms, np.zeros(1))[0]
    per_error = model.noise_variances(terms, np.ones(1))[0] - fixed
    if groups.binned:  # The curve changes within a bin, and so does some of the correlated noise.
        parts = _PARTS_OF_A_BIN if model.has(Season.name) and len(at) < NARROW_BINS else 1
        knots = np.interp(np.arange(parts * (len(knots) - 1) + 1) / parts, np.arange(len(knots)), knots)
        knots = np.union1d(knots, model.breaks)
        curve = composite.condition(nodes, knots, None).mean(0)[:, 0]
        firsts = model.series.x[groups.starts]
        level = level - np.interp(at, knots, curve)[:, None]
        noise, masses = composite.noise(terms, inside=True), groups.weights[:, None]
        fixed = fixed + (noise.inside - masses / noise.weights) * (groups.counts[:, None] - 1) / masses
    fields = level, latent.variance(0), fixed, per_error
    table = np.array([np.broadcast_to(field, (len(at), 1))[:, 0] for field in fields])
    bounds = np.concatenate([[0], rows.x.searchsorted(firsts[1:]), [rows.n]])

    def predict(part: slice) -> tuple[Floats, Floats, Floats]:
        own = slice(bounds.searchsorted(part.start, side="right") - 1, bounds.searchsorted(part.stop))
        counts = np.diff(bounds[own.start : own.stop + 1].clip(part.start, part.stop))
        level, doubt, noise, slope = table[:, own].repeat(counts, axis=1)
        if model.errors is not None and rows.extra is not None:
            noise = noise + slope * (rows.extra[part] / model.unit) ** 2
        if len(covariates := rows.terms[:, part]):
            level = level + covariate_effects(latent, covariates)
            doubt = doubt + covariate_doubt(latent, covariates, np.arange(len(at))[own].repeat(counts))
        return level + np.interp(rows.x[part], knots, curve), doubt, noise

    return predict
