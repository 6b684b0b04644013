"""The coefficients of the mean and the covariates, and the fit at the caller's own rows."""

import math
from typing import Any

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.wording import table_text
from smoothbands.model.means import POLYNOMIALS
from smoothbands.model.specification import Model
from smoothbands.posterior.curves import Curves
from smoothbands.posterior.interface import Posterior
from smoothbands.posterior.marginals import normal_mixture
from smoothbands.questions.amplitude import mean_curve
from smoothbands.questions.distribution import Distribution, PlainDistribution


class Coefficients(dict[str, Distribution]):
    """Each term's name, and the distribution of its coefficient."""

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        """The columns `term`, `lower`, `median` and `upper`."""
        rows = [distribution.to_dict(level) for distribution in self.values()]
        ends = {end: np.array([row[end] for row in rows]) for end in ("lower", "median", "upper")}
        return {"term": np.array(list(self), str), **ends}

    def __repr__(self) -> str:
        return table_text(self.to_dict(), whole=True) if self else "No coefficients."


def coefficients(posterior: Posterior) -> Coefficients:
    if not posterior.model.mean.size:
        return Coefficients()
    names, conversion, shifts = _in_callers_units(posterior.model)
    weights, means, sds = [], [], []
    for block in posterior.blocks_for_moments:
        mean, root = posterior.condition(block.nodes, np.zeros(1)).coefficients()
        weights.append(np.full(mean.shape[1], block.weight / mean.shape[1]))
        means.append(conversion @ mean + shifts[:, None])
        sds.append(np.linalg.norm(conversion @ root, axis=2).T)
    found = Coefficients()
    for name, centres, widths in zip(names, np.hstack(means), np.hstack(sds), strict=True):
        scale = float(np.median(widths))
        marginal = normal_mixture(np.concatenate(weights), centres / scale, widths / scale)
        found[name] = PlainDistribution(marginal, scale)
    return found


def _in_callers_units(model: Model) -> tuple[list[str], Floats, Floats]:
    """The terms' names, and the matrix and the shifts that convert their coefficients."""
    mean, axis, covariates = model.mean, model.series.axis, model.series.covariates
    names = [*POLYNOMIALS[: mean.powers], *(f"basis {k}" for k in range(1, len(mean.functions) + 1))]
    conversion, shifts = np.eye(mean.size) * model.unit, np.zeros(mean.size)
    for power in range(mean.powers):  # The basis has powers of (x - middle) / span.
        for lower in range(power + 1):
            share = math.comb(power, lower) * (-axis.coordinates(0.5)) ** (power - lower) / axis.span**power
            conversion[lower, power] = model.unit * share
    if mean.powers and isinstance(mean.given, float):
        shifts[0] = mean.given
    if covariates is not None:
        conversion[len(names) :] /= covariates.scales[:, None]
        shifts[len(names) :] = covariates.removed / covariates.scales
        names += [name + " (covariate)" * (name in names) for name in covariates.names]
    return names, conversion, shifts


def fitted_rows(curves: Curves, found: Coefficients) -> Floats:
    """The curve's mean, with the covariates' effects, at each of the caller's rows whose x is known."""
    series = curves.model.all_rows
    rows = series.placed
    fitted = mean_curve(curves, rows.x)
    result = np.full(series.n + series.missing + series.repeats, np.nan)
    if series.covariates is not None and curves.part != "season":
        slopes = np.array([slope.median for slope in list(found.values())[-len(rows.covariates) :]])
        straighten, restore = curves.even_scale()
        fitted = restore(straighten(fitted) + (slopes * series.covariates.scales) @ rows.covariates)
    result[rows.rows] = fitted
    return result


def observed_rows(model: Model) -> Floats:
    """Each of the caller's rows on the scale of the curve, or NaN if it was dropped."""
    series = model.all_rows
    removed = 0.0 if series.covariates is None else series.covariates.removed @ series.terms
    return series.in_callers_order(model.family.observed(series) + removed)
