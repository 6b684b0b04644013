"""The noise as the mean of each group of rows sees it, and the deviance of the rows about those means."""

from typing import Any, NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.elementary import exp, exp_plus, quick_log, sqrt
from smoothbands.compiled.jit import compiled, inlined
from smoothbands.compiled.lanes import WIDTH, clip, in_blocks, larger
from smoothbands.compiled.memory import allocate, load, store, zeros
from smoothbands.evidence.pooling import Pooled
from smoothbands.model.parts import Autocorrelation
from smoothbands.model.parts.base import Terms
from smoothbands.model.specification import Model

_WIDEST_SPREAD = 100.0  # in its logarithm; a wider one could overflow
_EVEN = np.empty((0, WIDTH))


class Weighed(NamedTuple):
    """All but the `deviance` have a row for each group."""

    weights: Floats
    loadings: Floats | None  # of any correlated noise
    inside: Floats  # the variance of a row of weight 1 about its group's mean
    deviance: Floats


class GroupNoise:
    """`floor` is a noise sd that the data are taken to show whatever their residuals."""

    def __init__(self, model: Model, pooled: Pooled, floor: float) -> None:
        self._model = model
        self._correlated = model.has(Autocorrelation.name)
        groups = pooled.groups
        counts = None if pooled.stand_in is None else pooled.stand_in.counts
        self._table = np.column_stack([
            groups.weights, pooled.stated, groups.counts, groups.counts if counts is None else groups.total(counts),
            groups.squares + groups.counts * np.maximum(floor, pooled.least) ** 2, groups.distinct, groups.gaps,
        ])  # fmt: skip
        self._gaps = model.all_rows.relative_gaps if self._correlated and groups.binned else np.empty(0)

    def __call__(self, terms: Terms, inside: bool = False) -> Weighed:
        """The variances `inside` the groups are left empty unless they are wanted."""
        lanes = len(terms.nodes["noise_sd"])
        levels = np.empty((3, lanes))
        levels[:2], levels[2] = self._model.noise_levels(terms), terms.memory
        spread = _EVEN if isinstance(terms.log_spread, float) else in_blocks(terms.log_spread)
        flags = self._correlated, self._model.noise == "jitter", inside
        *fields, deviance = _weigh(self._table, in_blocks(levels), spread, self._gaps, *flags)
        weights, loadings, insides = (field.reshape(-1, deviance.size)[:, :lanes] for field in fields)
        return Weighed(weights, loadings if self._correlated else None, insides, deviance.ravel()[:lanes])


@compiled
def _weigh(
    table: Floats, levels: Floats, log_spread: Floats, gaps: Floats, correlated: bool, jitter: bool, keep: bool
) -> tuple[Floats, Floats, Floats, Floats]:
    """There are relative `gaps` only if bins average over correlated noise."""
    n, blocks = len(table), len(levels) // 3
    weights, deviance = allocate(n * blocks, levels), zeros(blocks, levels)
    loadings = allocate(n * blocks * correlated, levels)
    insides = allocate(n * blocks * keep, levels)
    for block in range(blocks):
        level, rate = load(levels, block), -1.0 / load(levels, 2 * blocks + block)
        log_level, size = quick_log(larger(level, 1e-300)), sqrt(load(levels, blocks + block))
        total, even_precision = level * 0.0, 1.0 / level
        for i in range(n):
            weight, stated, rows, counted, squares = table[i, 0], table[i, 1], table[i, 2], table[i, 3], table[i, 4]
            here, loading = i * blocks + block, size
            variance, log_variance, precision = level, log_level, even_precision
            if len(log_spread):
                log_factor = clip(load(log_spread, here), -_WIDEST_SPREAD, _WIDEST_SPREAD)
                factor = exp(log_factor)
                variance, log_variance, loading = level * factor * factor, log_level + 2 * log_factor, size * factor
            if jitter:
                variance += stated
                log_variance = quick_log(variance)
            if jitter or len(log_spread):
                precision = 1.0 / variance
            store(weights, here, weight * precision)
            total += counted * log_variance
            if len(gaps) and table[i, 5] > 1:
                # A bin's mean keeps part of the correlated noise, and the rest adds to the scatter within the bin.
                correlation = rate * 0.0 + 1e-13
                for gap in gaps:
                    correlation += exp(rate * (gap * table[i, 6]))
                within, between = _shares(table[i, 5], quick_log(correlation * (1 / len(gaps))))
                variance += loading * loading * within * (weight / (rows - 1))
                total += (rows - 1) * (quick_log(variance) - log_variance)
                precision, loading = 1.0 / variance, loading * sqrt(between)
            total += squares * precision
            if correlated:
                store(loadings, here, loading)
            if keep:
                store(insides, here, variance)
        store(deviance, block, total)
    return weights, loadings, insides, deviance


@inlined
def _shares(distinct: float, log_correlation: Any) -> tuple[Any, Any]:
    """Of the correlated noise's variance: the share that is scatter about a bin's mean, and that to give the mean.

    The latter leaves the variance of long sums of rows unchanged. `log_correlation` is that of neighbouring x.
    """
    step = clip(log_correlation, -30.0, -1e-7)
    over_step, over_bin = exp_plus(step, -1.0), exp_plus(distinct * step, -1.0)
    scale = 1.0 / (distinct * over_step)
    long_sum = (2 + over_step) * scale
    within = 1 + long_sum - 2 * (1 + over_step) * over_bin * scale * scale
    return larger(within, 0.0), long_sum * over_bin / (2 + over_bin)
