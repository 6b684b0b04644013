"""The likelihood of a model with parts, and its curve, at many values of all the hyperparameters side by side."""

import math
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.lanes import WIDTH, padded
from smoothbands.evidence.group_noise import GroupNoise, Weighed
from smoothbands.evidence.interface import Latent, lanewise_solver
from smoothbands.evidence.pooling import Pooled
from smoothbands.evidence.regression import Basis, WithColumns, WithoutColumns, eliminate
from smoothbands.evidence.warped import Warped
from smoothbands.model.kernels import KERNELS
from smoothbands.model.parts import Autocorrelation, Cycle, Season
from smoothbands.model.parts.base import Nodes, Terms, picked
from smoothbands.model.parts.season import TONES
from smoothbands.model.specification import Model
from smoothbands.solvers.interface import Evidence, Lanewise, LanewiseSolver

WITH_NOISE = "with correlated noise"  # in place of a part of the curve: the curve plus that part of the noise
MAIN_PERIOD = "season less its tones"  # likewise
_ABSENT = 1e-40
_CELLS_AT_ONCE = 32_000  # of rows by lanes, so that the arrays of one pass stay in the processor's cache
_ENTRIES_AT_ONCE, _FEWEST_ROWS = 6000, 256  # likewise, of rows by columns
_KEPT_POINTS = 5000
_BOOST = 0.05


class Composite:
    """`floor` is a noise sd that the data are taken to show whatever their residuals."""

    def __init__(self, model: Model, pooled: Pooled, floor: float) -> None:
        self.model, self.pooled, self.groups, self.floor = model, pooled, pooled.groups, floor
        self._cyclic = model.has(Cycle.name)
        self._designs = self._design(self.groups.x, 0)
        self.columns = model.columns
        self._latest: dict[int, tuple[Floats, list[Any]]] = {}  # Block after block asks for the same points.
        self.noise = GroupNoise(model, pooled, floor)
        self._correlated = model.has(Autocorrelation.name)
        # On a cycle the process is a set of columns, so the solver has only the noise to deal with.
        self._kernel = KERNELS["matern52"] if self._cyclic else model.kernel
        self.width = WIDTH if self._kernel.order else 1  # The lanes that its solver takes at once.

    def log_likelihood(self, nodes: Nodes) -> Floats:
        def of_lanes(nodes: Nodes) -> Floats:
            evidence, noise = self._evidence(nodes)
            least = -math.inf if self.model.mean.covariates else 0.0  # They may explain some scatter within groups.
            log_determinant, residual = eliminate(evidence, least)
            return self.pooled.constant - (log_determinant + residual + noise.deviance) / 2

        return self._in_passes(of_lanes, nodes)

    def edf(self, nodes: Nodes) -> Floats:
        """The flat columns, plus d log(determinant) / d log(the variance of all the rest of the curve)."""

        def log_determinant(nodes: Nodes) -> Floats:
            return eliminate(self._evidence(nodes, nodes["boost"])[0])[0]

        count = len(nodes["noise_sd"])
        pairs = picked(nodes, np.arange(2 * count) // 2) | {"boost": np.tile(np.exp([_BOOST, -_BOOST]), count)}
        with np.errstate(all="ignore"):  # Far-out nodes may overflow.
            values = self._in_passes(log_determinant, pairs)
            edf = self.model.mean.size + np.maximum((values[::2] - values[1::2]) / (2 * _BOOST), 1e-9)
        return np.nan_to_num(edf, nan=1e-9)

    def gram(self, nodes: Nodes) -> Floats:
        """Of y and the columns, with the latter's priors."""
        return self._evidence(nodes)[0].gram

    def terms(self, nodes: Nodes, at: Floats, derivative: int = 0) -> Terms:
        known = self._latest.get(derivative)
        if known is None or not np.array_equal(known[0], at):
            known = at.copy(), self._design(at, derivative)
            if 1 < len(at) <= _KEPT_POINTS:  # A lone point is asked for between blocks, and must not displace theirs.
                self._latest[derivative] = known
        return self._terms(nodes, at, derivative, known[1], None)

    def condition(self, nodes: Nodes, at: Floats, part: str | None) -> Latent:
        terms_at = cache(lambda derivative: self.terms(nodes, at, derivative))
        terms, length = terms_at(0), nodes["length_scale"]
        solver, noise, at_groups = self._solver(nodes)
        conditional = solver.condition(self._stacked(at_groups, slice(None)), at, terms.positions[0])
        process: Any = Warped(conditional, terms_at, length, float(_is_in("process", part)))
        if part == WITH_NOISE and self._correlated:
            loadings = np.sqrt(self.model.noise_variances(terms, None)[1]) * np.ones((len(at), 1))
            process = conditional.with_noise(loadings)
        gram = self._completed(Evidence(length, conditional.gram()), noise.inside).gram
        if len(gram) == 1:
            return WithoutColumns(process)

        def columns(derivative: int) -> Floats:
            blocks = self._columns(terms_at(derivative), self._basis(at, derivative), at)
            return _side_by_side([b if _is_in(name, part) else 0 * b for name, b in blocks.items()], len(length))

        return WithColumns(process, columns, gram, np.zeros((len(gram) - 1, 1)), self._basis.mixing)

    def footprint(self, nodes: Nodes, at: Floats) -> float:
        bumps = 0.0 if self._kernel.order else 400 * min(1 / nodes["length_scale"].min(), 10 * len(self.groups.x))
        return len(at) * (56.0 + 14 * self.columns) + bumps

    @cached_property
    def _basis(self) -> Basis:
        """The same as the plain model's, so that their evidences compare."""
        model, groups = self.model, self.groups
        plain = groups.counts if model.noise == "jitter" or model.weights is None else groups.total(model.weights)
        if not model.mean.covariates:
            return Basis(model.mean, groups.x, plain)
        rows = model.series
        weights = np.ones(rows.n) if model.noise == "jitter" or model.weights is None else model.weights
        basis = Basis(model.mean, rows.x, weights, rows.terms)
        means = model.mean.basis(groups.x)
        means[-model.mean.covariates :] = groups.covariates
        basis.at_data = basis.mixing @ means
        return basis

    def _in_passes(self, function: Callable[[Nodes], Floats], nodes: Nodes) -> Floats:
        """Apply a function of whole blocks of lanes to any number of nodes."""
        count = len(nodes["noise_sd"])
        step = WIDTH * max(_CELLS_AT_ONCE // (WIDTH * len(self.groups.x)), 1)
        if count % self.width:
            nodes = {name: padded(values) for name, values in nodes.items()}
        if count <= step:
            return function(nodes)[:count]
        return np.concatenate([function(picked(nodes, slice(k, k + step))) for k in range(0, count, step)])[:count]

    def _design(self, at: Floats, derivative: int) -> list[Any]:
        return [part.design(at % 1 if self._cyclic else at, derivative) for part in self.model.parts]

    def _terms(self, nodes: Nodes, at: Floats, derivative: int, designs: list[Any], blurs: Floats | None) -> Terms:
        terms = Terms.plain(nodes, self.model.kernel, at, derivative, blurs)
        for part, design in zip(self.model.parts, designs, strict=True):
            part.apply(terms, design, nodes[part.name])
        return terms

    def _columns(self, terms: Terms, basis: Floats, at: Floats) -> dict[str, Floats]:
        # The spline's free line is straight where its process runs.
        if not self._kernel.stationary and self.model.mean.powers > 1:
            unwarped = (at[:, None], 1.0, 0.0)[terms.derivative]
            basis = self._basis.with_line_moved(basis, terms.positions[terms.derivative] - unwarped)
        return {"mean": basis} | {name: make() for name, make in terms.columns.items()}

    def _completed(self, evidence: Evidence, inside: Floats, boost: Any = 1.0) -> Evidence:
        """With the columns' priors, and what the covariates show within groups, whose variance is `inside`."""
        gram, flat = evidence.gram, 1 + self.model.mean.size
        if count := self.model.mean.covariates:
            mixing, gram = self._basis.mixing[:, -count:], gram.copy()
            precisions = 1 / inside
            sums = mixing @ np.tensordot(precisions, self.groups.products, (0, 0))
            gram[1:flat, 0] += sums[..., 0].T
            gram[0, 1:flat] = gram[1:flat, 0]
            gram[1:flat, 1:flat] += (sums[..., 1:] @ mixing.T).transpose(1, 2, 0)
        if len(gram) == flat:
            return Evidence(evidence.log_determinant, gram)
        precisions = np.diag(np.arange(len(gram)) >= flat)[..., None] / boost
        return Evidence(evidence.log_determinant + (len(gram) - flat) * np.log(boost), gram + precisions)

    def _evidence(self, nodes: Nodes, boost: Any = 1.0) -> tuple[Evidence, Weighed]:
        groups, (solver, noise, terms) = self.groups, self._solver(nodes, boost)
        stretches = (
            self._stacked(self._terms(nodes, groups.x[rows], 0, designs, groups.blurs[rows]), rows)
            for rows, designs in self._stretches
        )
        evidence = solver.evidence(stretches if self._stretches else [self._stacked(terms, slice(None))])
        return self._completed(evidence, noise.inside, boost), noise

    @cached_property
    def _stretches(self) -> list[tuple[slice, list[Any]]]:
        """Of the groups, each with its designs, if all their columns would not fit in the processor's cache."""
        x, size = self.groups.x, max(_ENTRIES_AT_ONCE // (1 + self.columns), _FEWEST_ROWS)
        starts = range(0, len(x), size) if len(x) > size else ()
        return [(slice(start, start + size), self._design(x[start : start + size], 0)) for start in starts]

    def _stacked(self, terms: Terms, rows: slice) -> Floats:
        """y and every column, for these groups."""
        blocks = self._columns(terms, self._basis.at_data.T[rows, :, None], self.groups.x[rows])
        return _side_by_side([self.groups.y[rows, None, None], *blocks.values()], len(terms.nodes["noise_sd"]))

    def _solver(self, nodes: Nodes, boost: Any = 1.0) -> tuple[LanewiseSolver, Weighed, Terms]:
        groups, length = self.groups, nodes["length_scale"]
        terms = self._terms(nodes, groups.x, 0, self._designs, groups.blurs)
        noise = self.noise(terms, inside=bool(self.model.mean.covariates))
        ratios = nodes["signal_sd"] ** 2 * (boost if self._kernel.stationary else boost / length)
        problem = Lanewise(
            groups.x, terms.positions[0], length, noise.weights,
            ratios * _ABSENT if self._cyclic else ratios, noise.loadings, np.ones(len(length)) / terms.memory,
        )  # fmt: skip
        return lanewise_solver(self._kernel, problem), noise, terms


def _side_by_side(blocks: list[Floats], lanes: int) -> Floats:
    columns, filled = np.empty((len(blocks[0]), sum(block.shape[1] for block in blocks), lanes)), 0
    for block in blocks:
        columns[:, filled : filled + block.shape[1]] = block
        filled += block.shape[1]
    return columns


def _is_in(term: str, part: str | None) -> bool:
    """The trend is every term but the season."""
    if part == MAIN_PERIOD:
        return term.startswith(Season.name) and term != TONES
    return part in (None, WITH_NOISE) or term.startswith(Season.name) == (part == Season.name)
