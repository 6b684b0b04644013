"""A model's rows in groups."""

import math
from dataclasses import dataclass, field

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.data.groups import NARROW, Binning, Groups, group_starts, pool
from smoothbands.model.families.base import StandIn
from smoothbands.model.specification import Model, typical_error

_AMONG_EQUALS = 0.15  # of the typical step between rows


@dataclass(frozen=True)
class Pooled:
    """This much of a likelihood does not depend on the parts."""

    groups: Groups
    binning: Binning
    stated: Floats  # for jitter, each group's typical squared error; else 0
    constant: float  # the part of the log-likelihood that depends on no parameter
    least: Floats  # the noise sd that each group is taken to show
    stand_in: StandIn | None  # for a family that is not Gaussian
    _narrow: list[Groups] = field(default_factory=list)

    @classmethod
    def of(cls, model: Model, binning: Binning, stand_in: StandIn | None = None) -> Pooled:
        series, jitter = model.series, model.noise == "jitter"
        # Bins do not move when rows are set aside, or evidences would differ for that reason alone.
        edges, cuts = binning.edges(model.all_rows), model.cuts
        edges = None if edges is None else np.append(edges, cuts)
        starts = group_starts(series, edges, not jitter or model.all_rows.n > 2 * binning.count)
        weights, stated = model.weights, np.zeros(len(starts))
        if jitter and model.errors is not None:
            weights, stated = _with_jitter(model.errors, starts)
        constant = -(series.n - model.mean.size) * math.log(math.sqrt(2 * math.pi) * model.unit)
        constant += 0.0 if weights is None else np.log(weights).sum() / 2
        constant += 0.0 if model.outliers is None else model.outliers.log_density
        response = model.response
        if stand_in is not None:
            constant += stand_in.constant
            response = (stand_in.values - model.mean.offset(series.x)) / model.unit
            weights = stand_in.weights if weights is None else weights * stand_in.weights
        groups = pool(series, starts, response, weights, cuts)

        # A stretch of equal values, such as zeros, would otherwise prove that there is no noise there.
        same = np.abs(np.diff(groups.y, prepend=np.inf, append=np.inf)) < 1e-10
        size = 0.0 if model.family.linked else _AMONG_EQUALS * series.informative.roughness / model.unit
        size = max(size, model.resolution / math.sqrt(12))
        return cls(groups, binning, stated, constant, np.where(same[1:] & same[:-1], size, 0.0), stand_in)

    def narrow_groups(self, model: Model) -> Groups:
        """The same rows, of any model that shares this pooling, in narrow bins."""
        if not self._narrow:
            self._narrow.append(Pooled.of(model, NARROW, self.stand_in).groups)
        return self._narrow[0]


def _with_jitter(errors: Floats, starts: Integers) -> tuple[Floats, Floats]:
    """Within a group, rows are weighed as if the jitter were the typical error. For a lone row that is exact."""
    weights = 1 / (errors**2 + typical_error(errors) ** 2)
    sizes = np.diff(starts, append=len(errors))
    totals = np.add.reduceat(weights, starts)
    return weights * np.repeat(sizes / totals, sizes), np.add.reduceat(weights * errors**2, starts) / totals
