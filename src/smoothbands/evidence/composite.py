"""The likelihood of a model with parts, and its curve, at 1 or 16 values of all the hyperparameters."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.threads import in_parts
from smoothbands.data.groups import Groups, bin_edges, group_starts, pool
from smoothbands.evidence.interface import Latent, lanewise_solver
from smoothbands.evidence.regression import Basis, WithColumns, WithoutColumns, eliminate
from smoothbands.model.families.base import StandIn
from smoothbands.model.kernels import KERNELS
from smoothbands.model.parts import Autocorrelation, Cycle, Season
from smoothbands.model.parts.base import Nodes, Terms
from smoothbands.model.specification import Model, typical_error
from smoothbands.solvers.interface import Evidence, Lanewise, LanewiseSolver

WITH_NOISE = "with correlated noise"  # in place of a part of the curve: the curve plus that part of the noise
_LONGEST_STEP = 1.5
_ABSENT = 1e-40
_AMONG_EQUALS = 0.15  # of the typical step between rows


@dataclass(frozen=True)
class Pooled:
    """A model's rows in groups. This much does not depend on its parts."""

    groups: Groups
    most: int
    stated: Floats  # for jitter, each group's typical squared error; else unused
    constant: float  # the part of the log-likelihood that depends on no parameter
    least: Floats  # the noise sd that each group is taken to show
    stand_in: StandIn | None  # for a family that is not Gaussian

    @classmethod
    def of(cls, model: Model, most: int, stand_in: StandIn | None = None) -> "Pooled":
        series, weights, jitter = model.series, model.weights, model.noise == "jitter"
        # Bins do not move when rows are set aside, or evidences would differ for that reason alone.
        starts = group_starts(series, bin_edges(model.all_rows, most), not jitter or model.all_rows.n > 2 * most)
        stated = np.zeros(1)
        if jitter and model.errors is not None:
            # Within a group, rows are weighed as if the jitter were the typical error. For a lone row that is exact.
            guess, sizes = typical_error(model.errors) ** 2, np.diff(starts, append=series.n)
            weights = 1 / (model.errors**2 + guess)
            usual = np.add.reduceat(weights, starts) / sizes
            stated = np.add.reduceat(weights * model.errors**2, starts) / (usual * sizes)
            weights /= np.repeat(usual, sizes)
        constant = -(series.n - model.mean.size) * math.log(math.sqrt(2 * math.pi) * model.unit)
        constant += 0.0 if weights is None else np.log(weights).sum() / 2
        constant += 0.0 if model.outliers is None else model.outliers.log_density
        response = model.response
        if stand_in is not None:
            constant, response = (
                constant + stand_in.constant,
                (stand_in.values - model.mean.offset(series.x)) / model.unit,
            )
            weights = stand_in.weights if weights is None else weights * stand_in.weights
        groups = pool(series, starts, response, weights)
        # A stretch of equal values, such as zeros, would otherwise prove that there is no noise there.
        same = np.abs(np.diff(groups.y, prepend=np.inf, append=np.inf)) < 1e-10
        least = np.where(
            same[1:] & same[:-1] & (not model.family.linked),
            _AMONG_EQUALS * series.informative.roughness / model.unit,
            0.0,
        )
        return cls(groups, most, stated[:, None], constant, least, stand_in)


class LeftOut(NamedTuple):
    """Each row's error when it is predicted from the others."""

    scores: Floats  # in sds
    sds: Floats  # in y's units
    fitted: Floats  # with a stand-in: rows of the mean and the variance of f, and the variance of a row of weight 1


class Composite:
    """`floor` is a noise sd that the data are taken to show whatever their residuals."""

    def __init__(self, model: Model, pooled: Pooled, floor: float) -> None:
        self.model, self.pooled, self.groups, self.floor = model, pooled, pooled.groups, floor
        self._cyclic = model.has(Cycle.name)
        self._designs = self._design(self.groups.x, 0)
        self._squares = self.groups.squares + self.groups.counts * np.maximum(floor, pooled.least) ** 2
        self._binned = self.groups.binned
        counts = None if pooled.stand_in is None else pooled.stand_in.counts
        self._uncounted = None if counts is None else self.groups.total(1 - counts)
        # On a cycle the process is a set of columns, so the solver has only the noise to deal with.
        self._kernel = KERNELS["matern52"] if self._cyclic else model.kernel

    def log_likelihood(self, nodes: Nodes) -> Floats:
        solver, within = self._solver(nodes)
        log_determinant, residual = eliminate(self._with_priors(solver.evidence()))
        return self.pooled.constant - (log_determinant + residual + within) / 2

    def edf(self, nodes: Nodes) -> Floats:
        """The flat columns, plus d log(determinant) / d log(the variance of all the rest of the curve)."""
        step = 0.05
        more, less = (
            eliminate(self._with_priors(self._solver(nodes, boost)[0].evidence(), boost))[0]
            for boost in (math.exp(step), math.exp(-step))
        )
        return self.model.mean.size + np.maximum((more - less) / (2 * step), 1e-9)

    def terms(self, nodes: Nodes, at: Floats, derivative: int = 0) -> Terms:
        return self._terms(nodes, at, derivative, self._design(at, derivative))

    def condition(self, nodes: Nodes, at: Floats, part: str | None) -> Latent:
        terms_at = cache(lambda derivative: self.terms(nodes, at, derivative))
        terms, length = terms_at(0), nodes["length_scale"]
        conditional = self._solver(nodes)[0].condition(at, terms.positions[0] / length)
        process: Any = _Warped(conditional, terms_at, length, float(part != Season.name))
        if part == WITH_NOISE:
            process = conditional.with_noise(
                np.sqrt(self.model.noise_variances(terms, None)[1]) * np.ones((len(at), 1))
            )
        gram = self._with_priors(Evidence(length, conditional.gram())).gram
        if len(gram) == 1:
            return WithoutColumns(process)

        def columns(derivative: int) -> Floats:
            blocks = self._columns(terms_at(derivative), self._basis(at, derivative), at)
            shown = {None: blocks, WITH_NOISE: blocks, Season.name: [Season.name]}.get(
                part, blocks.keys() - {Season.name}
            )
            shape = (len(at), len(length))
            return np.concatenate(
                [np.broadcast_to(block * (name in shown), (len(block), *shape)) for name, block in blocks.items()]
            )

        return WithColumns(process, columns, gram, np.zeros((len(gram) - 1, 1)))

    def left_out(self, nodes: Nodes) -> LeftOut:
        """For every row, including any that were set aside."""
        model, rows, stand_in = self.model, self.model.all_rows, self.pooled.stand_in
        if stand_in is not None and model.outliers is not None:
            stand_in = stand_in.of_rows(model.outliers)
        at = self.groups.x if self._binned else rows.distinct_x
        latent, terms = self.condition(nodes, at, WITH_NOISE), self.terms(nodes, at)
        fixed, correlated = model.noise_variances(terms, np.zeros(1))
        per_error = model.noise_variances(terms, np.ones(1))[0] - fixed
        curve, firsts = np.zeros(len(at)), at
        if self._binned:  # The curve changes within a bin, and so does some of the correlated noise.
            curve, firsts = self.condition(nodes, at, None).mean(0)[:, 0], model.series.x[self.groups.starts]
            fixed = fixed + correlated * (1 - self._variance_of_mean(terms.memory))
        fields = latent.mean(0) - curve[:, None], latent.variance(0), fixed, per_error
        table = np.hstack([np.broadcast_to(field, (len(at), 1)) for field in fields])
        result = np.empty((2 if stand_in is None else 5, rows.n))
        kept = None if model.outliers is None else model.outliers.kept

        def fill(part: slice) -> None:
            x = rows.x[part]
            level, doubt, noise, slope = table[np.maximum(firsts.searchsorted(x, side="right") - 1, 0)].T
            if model.errors is not None and rows.extra is not None:
                noise = noise + slope * (rows.extra[part] / model.unit) ** 2
            level, values = level + np.interp(x, at, curve), rows.y if stand_in is None else stand_in.values
            errors = (values[part] - model.mean.offset(x)) / model.unit - level
            if stand_in is not None:
                result[2:, part] = level, doubt, noise
                if model.family.linked:  # Further than this from their centre, the stand-in rows mislead.
                    centre = stand_in.centre[part] - model.mean.offset(x)
                    result[2, part] = centre + np.clip(level - centre, -_LONGEST_STEP, _LONGEST_STEP)
                # Under heavy tails the error is judged by the family's own scale, and a wild row has no leverage.
                noise, doubt = (
                    (noise / stand_in.weights[part], doubt) if math.isinf(model.family.df) else (noise, 0 * doubt)
                )
            leverage = doubt / noise if kept is None else np.where(kept[part], doubt, -doubt) / noise
            free = np.maximum(1 - leverage, 1e-9)
            if model.family.leaves_row_out:
                result[2:4, part] = level - errors * leverage / free, doubt / free
            result[:2, part] = errors / np.sqrt(noise * free), model.unit * np.sqrt(noise * np.maximum(free, 1 / free))

        in_parts(fill, rows.n)
        return LeftOut(result[0], result[1], result[2:] if kept is None else result[2:, kept])

    def footprint(self, nodes: Nodes, at: Floats) -> float:
        columns = sum(len(make()) for make in self.terms(nodes, at[:1]).columns.values()) + self.model.mean.size
        bumps = 0.0 if self._kernel.order else 400 * min(1 / nodes["length_scale"].min(), 10 * len(self.groups.x))
        return len(at) * (56.0 + 14 * columns) + bumps

    @cached_property
    def _basis(self) -> Basis:
        """The same as the plain model's, so that their evidences compare."""
        model, groups = self.model, self.groups
        plain = groups.counts if model.noise == "jitter" or model.weights is None else groups.total(model.weights)
        return Basis(model.mean, groups.x, plain)

    def _design(self, at: Floats, derivative: int) -> list[Any]:
        return [part.design(at % 1 if self._cyclic else at, derivative) for part in self.model.parts]

    def _terms(self, nodes: Nodes, at: Floats, derivative: int, designs: list[Any]) -> Terms:
        terms = Terms.plain(nodes, self.model.kernel, at, derivative)
        for part, design in zip(self.model.parts, designs, strict=True):
            part.apply(terms, design, nodes[part.name])
        return terms

    def _columns(self, terms: Terms, basis: Floats, at: Floats) -> dict[str, Floats]:
        if (
            not self._kernel.stationary and self.model.mean.powers > 1
        ):  # The spline's free line is straight where its process runs.
            unwarped = (at[:, None], 1.0, 0.0)[terms.derivative]
            basis = self._basis.with_line_moved(basis, terms.positions[terms.derivative] - unwarped)
        return {"mean": basis} | {name: make() for name, make in terms.columns.items()}

    def _with_priors(self, evidence: Evidence, boost: float = 1.0) -> Evidence:
        gram, flat = evidence.gram, 1 + self.model.mean.size
        if len(gram) == flat:
            return evidence
        precisions = np.diag((np.arange(len(gram)) >= flat) / boost)[..., None]
        return Evidence(evidence.log_determinant + (len(gram) - flat) * math.log(boost), gram + precisions)

    def _solver(self, nodes: Nodes, boost: float = 1.0) -> tuple[LanewiseSolver, Floats]:
        """Also returns the deviance within the groups."""
        groups, length = self.groups, nodes["length_scale"]
        terms, shape = self._terms(nodes, groups.x, 0, self._designs), (len(groups.x), len(length))
        independent, correlated = self.model.noise_variances(
            terms, self.pooled.stated if self.model.noise == "jitter" else None
        )
        independent = np.atleast_2d(independent)
        if self._binned and self.model.has(Autocorrelation.name):
            correlated, within = self._averaged(independent, correlated, terms.memory)
        else:
            within = _column_sums(groups.counts, np.log(independent)) + _column_sums(self._squares, 1 / independent)
        if self._uncounted is not None:
            within = within - _column_sums(self._uncounted, np.log(independent))

        blocks = self._columns(terms, self._basis.at_data[..., None], groups.x).values()
        columns, filled = np.empty((1 + sum(map(len, blocks)), *shape)), 1
        columns[0] = groups.y[:, None]
        for block in blocks:
            columns[filled : filled + len(block)], filled = block, filled + len(block)
        ratios = nodes["signal_sd"] ** 2 * (boost if self._kernel.stationary else boost / length)
        loadings = np.empty(shape)
        loadings[:] = np.sqrt(correlated)
        problem = Lanewise(
            groups.x, terms.positions[0] / length, groups.weights[:, None] / independent, columns,
            ratios * (_ABSENT if self._cyclic else 1.0), loadings, np.ones(len(length)) / terms.memory,
        )  # fmt: skip
        return lanewise_solver(self._kernel, problem), within

    def _averaged(self, independent: Floats, correlated: Floats, memory: Any) -> tuple[Floats, Floats]:
        """A bin's mean keeps part of the correlated noise, and the rest is scatter within the bin.

        The bins' means are given the share of it that leaves the variance of long sums of rows unchanged.
        """
        groups = self.groups
        per_row = (groups.weights / np.maximum(groups.counts - 1, 1))[:, None]
        inside = independent + correlated * (1 - self._variance_of_mean(memory)) * per_row
        within = (groups.counts - 1) @ np.log(inside) + self._squares @ (1 / inside)
        distinct, step = groups.distinct[:, None], self._steps(memory)
        share = np.tanh(distinct * step / 2) / (distinct * np.tanh(step / 2))
        return correlated * share, within + _column_sums(np.ones(len(groups.x)), np.log(independent))

    def _variance_of_mean(self, memory: Any) -> Floats:
        """Of the correlated noise over each bin, as a share of its variance in one row."""
        distinct, step = self.groups.distinct[:, None], self._steps(memory)
        share = (distinct * np.sinh(step) + np.expm1(-distinct * step)) / (2 * (distinct * np.sinh(step / 2)) ** 2)
        return np.where(distinct > 1, np.minimum(share, 1), 1.0)

    def _steps(self, memory: Any) -> Floats:
        return np.clip(self.groups.gaps[:, None] / memory, 1e-7, 30)


def _column_sums(weights: Floats, values: Floats) -> Any:
    """Of values that have one row for each weight, or one for all."""
    return (weights if len(values) > 1 else weights.sum(keepdims=True)) @ values


@dataclass(frozen=True)
class _Warped:
    """The process as a function of x, times a `share` of 1 or 0."""

    conditional: Any
    terms_at: Callable[[int], Terms]
    length: Floats
    share: float

    def mean(self, derivative: int) -> Floats:
        return self._chained(derivative, self.conditional.mean)

    def variance(self, derivative: int) -> Floats:
        """A stationary process's slope and bend are uncorrelated, and stay nearly so given the data."""
        factors = self._factors(derivative)
        return self.share * np.sum([factor**2 * self.conditional.variance(k) for k, factor in factors.items()], axis=0)

    def deviations(self, derivative: int, repeats: int, rng: np.random.Generator) -> Floats:
        state = rng.bit_generator.state

        def of_order(order: int) -> Floats:
            rng.bit_generator.state = state
            return self.conditional.deviations(order, repeats, rng)

        return self._chained(derivative, of_order)

    def _chained(self, derivative: int, of_order: Callable[[int], Floats]) -> Any:
        if not derivative and self.share:
            return of_order(0)
        return sum(
            (self.share * factor)[:, None] * of_order(order) for order, factor in self._factors(derivative).items()
        )

    def _factors(self, derivative: int) -> dict[int, Floats]:
        slopes = [position / self.length for position in self.terms_at(derivative).positions]
        if derivative == 2:
            return {1: slopes[2], 2: slopes[1] ** 2}
        return {derivative: slopes[1] if derivative else np.ones((1, 1))}
