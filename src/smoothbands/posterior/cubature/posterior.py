"""The posterior of a model with parts."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from smoothbands.base import Floats, InputError, Integers, option
from smoothbands.compiled.lanes import WIDTH
from smoothbands.compiled.threads import filled
from smoothbands.evidence.interface import Latent
from smoothbands.model.kernels import KERNELS
from smoothbands.model.parts import Autocorrelation
from smoothbands.model.parts.base import Nodes, Terms, picked
from smoothbands.model.parts.trend import ALONE
from smoothbands.model.priors import LogPrior
from smoothbands.model.specification import Model
from smoothbands.posterior.cubature.climbing import Mode, climb
from smoothbands.posterior.cubature.density import JointDensity
from smoothbands.posterior.cubature.leftover_spread import LeftoverSpread
from smoothbands.posterior.cubature.modes import Located
from smoothbands.posterior.cubature.sampling import (
    Ridge,
    Sample,
    even_uniforms,
    herd,
    sample,
    sample_shapes_too,
    with_outposts,
)
from smoothbands.posterior.interface import ROUGH_TAIL, Block, Posterior, Scaled
from smoothbands.posterior.marginals import Marginal, value_at, weighted_marginal
from smoothbands.posterior.mixtures import normal_quantiles

_DRAW_NODES, _BAND_NODES = 128, 48
_TRIALS = 4  # of the shapes, for each core
_LIGHTEST = 1e-6
_MOST_CELLS, _LEAST_WORTH = 20_000, 50  # for a sample of the shapes too: groups times columns, and effective points
_BEYOND_DOUBT = 20.0  # a log Bayes factor, for which Laplace's approximation is close enough
_SLACK = 0.1  # in sds of the smoothness, within which a curve is held at its quantile


class CubaturePosterior(Posterior):
    def __init__(self, located: Located, centres: list[Mode] | None = None, found: Sample | None = None) -> None:
        """The `centres` around which to sample, and the sample, are given only if they were stored."""
        self.located, self.model, self.peak = located, located.model, located.peaks[0]
        self._density, self._composite, self.floor = located.density, located.composite, located.composite.floor
        if centres is None and "length_scale" in self._density.free:
            centres = with_outposts(self._density, located.modes)
        self.centres = centres or located.modes
        self._ridges = [Ridge(mode, self._density.shapes) for mode in self.centres]
        self.sample = found = found or sample(self._density, self._ridges)
        kept = found.weights > _LIGHTEST
        self._points, self._heights = found.points[:, kept], found.heights[kept]
        self._weights, self._owners, self._tickets = found.weights[kept], found.owners[kept], found.tickets[kept]
        self.log_evidence, self.worth = found.log_total, found.worth
        self._logs: dict[tuple[str, bool], Floats] = {}
        self._at_smoothness: dict[tuple[float, str], Nodes] = {}

    def marginal(self, name: str) -> Marginal:
        points, weights = self._sample_for(name)
        return weighted_marginal(self._values(name, points), weights)

    @cached_property
    def blocks(self) -> list[Block]:  # type: ignore[override]
        return self._first_blocks(_DRAW_NODES)

    @cached_property
    def blocks_for_moments(self) -> list[Block]:
        return self.blocks if any(part.erratic for part in self.model.parts) else self._first_blocks(_BAND_NODES)

    @cached_property
    def high_edf(self) -> float:
        return float(np.exp(_logarithms(self._density, self._points[:, self._evenly(2 * WIDTH)], "edf").max()))

    @cached_property
    def short_length(self) -> float:
        """Where a trend stands alone, the length is only its prior's."""
        lengths, signals = (self._values(name, self._points) for name in ("length_scale", "signal_sd"))
        shown = signals > ALONE / 2 if self._density.may_be_alone else 1.0
        return value_at(weighted_marginal(lengths * shown, self._weights), ROUGH_TAIL)

    def at_smoothness(self, level: float, by: str) -> Nodes:
        """Every other hyperparameter takes its most probable value, given that smoothness."""
        if (level, by) not in self._at_smoothness:
            self._at_smoothness[level, by] = self._most_probable_at(by, 1 - level if by == "edf" else level)
        return self._at_smoothness[level, by]

    def random(self, size: int, rng: np.random.Generator) -> Nodes:
        picks = rng.choice(len(self._weights), size, p=self._weights / self._weights.sum())
        shapes = self._density.shapes
        points = self._shaken(picks, rng.standard_normal((shapes.sum(), size)))
        for owner, ridge in enumerate(self._ridges):  # A slight blur keeps the draws from repeating.
            own = np.flatnonzero(self._owners[picks] == owner)
            root = np.linalg.inv(np.linalg.cholesky(ridge.core.precision)).T
            points[np.ix_(~shapes, own)] += 0.1 * root @ rng.standard_normal((len(root), len(own)))
        return self._density.nodes(points)

    def condition(self, nodes: Nodes, at: Floats, part: str | None = None) -> Latent:
        latent = self._composite.condition(nodes, at, part)
        inefficiency = self.model.family.inefficiency
        return latent if inefficiency == 1 else Scaled(latent, np.full(len(nodes["noise_sd"]), math.sqrt(inefficiency)))

    def footprint(self, nodes: Nodes, at: Floats) -> float:
        return self._composite.footprint(nodes, at)

    def terms(self, nodes: Nodes, at: Floats, derivative: int = 0) -> Terms:
        terms = self._composite.terms(nodes, at, derivative)
        if self._leftover is not None:
            terms.log_spread = terms.log_spread + self._leftover(at)[:, None]
        return terms

    def spread_doubt(self, at: Floats) -> Floats:
        return super().spread_doubt(at) if self._leftover is None else self._leftover.doubt(at)

    def precisions(self, curve: Floats) -> Floats:
        precisions = (self.model.unit / self.located.left_out.sds) ** 2
        weights = self.row_weights()
        precisions *= 1.0 if weights is None else weights
        return precisions if self.model.outliers is None else precisions[self.model.outliers.kept]

    def left_out_residuals(self) -> Floats:
        scores = self.located.left_out.scores
        if (leftover := self._leftover) is not None:
            x = self.model.all_rows.x
            scores = filled(lambda part: scores[part] * np.exp(-leftover(x[part])), len(x))
        return self.model.family.normal_scores(scores)

    def row_weights(self) -> Floats | None:
        stand_in = self._composite.pooled.stand_in
        return None if stand_in is None or math.isinf(self.model.family.df) else stand_in.weights

    def smoothness_under(self, name: str, prior: LogPrior) -> Marginal:
        """From the same points with new weights, unless the prior has limits that move."""
        by = self.model.kernel.bands_by
        if prior.high < 20:
            return self.refitted(replace(self.model, **{name: prior})).marginal(by)  # type: ignore[arg-type]
        points, weights = self._sample_for(by)
        logs = self._values({"length_prior": "length_scale", "signal_prior": "signal_sd"}.get(name, "noise_sd"), points)
        ratios = np.exp(prior.at_each(logs) - getattr(self.model, name).at_each(logs))
        return weighted_marginal(self._values(by, points), weights * ratios)

    def refitted(self, model: Model) -> CubaturePosterior:
        return CubaturePosterior(_relocated(self.located, model))

    def log_bayes_factor(self, model: Model, null: Model) -> float:
        if null.kernel.order is None and null.length_prior is not model.length_prior:  # No kernel then differs.
            null = replace(null, kernel=KERNELS["matern52"])
        own = self.located if model is self.model else _relocated(self.located, model)
        other = _relocated(own, null)
        if not other.balanced:  # Its correlated noise is the curve.
            other = _relocated(own, null.without(Autocorrelation.name))
        if abs(gap := own.log_evidence - other.log_evidence) > _BEYOND_DOUBT:
            return gap
        sampled = self if model is self.model else CubaturePosterior(own)
        return sampled.log_evidence - CubaturePosterior(other).log_evidence

    @cached_property
    def _leftover(self) -> LeftoverSpread | None:
        return LeftoverSpread.of(self.located)

    @cached_property
    def _thorough(self) -> tuple[Floats, Floats]:
        """Points and weights for intervals. Under a warp, Laplace's method would cut short the length's tails."""
        cells = len(self._composite.groups.x) * (1 + self._composite.columns)
        if cells < _MOST_CELLS and any(part.erratic for part in self.model.parts):
            picks = self._evenly(_TRIALS * _DRAW_NODES)
            shocks = normal_quantiles(even_uniforms(int(self._density.shapes.sum()), 0, len(picks)))
            found = sample_shapes_too(self._density, self.centres, self._shaken(picks, shocks), self._owners[picks])
            if found.worth > _LEAST_WORTH:
                return found.points[:, (kept := found.weights > _LIGHTEST)], found.weights[kept]
        return self._points, self._weights

    def _first_blocks(self, count: int) -> list[Block]:
        return [Block(WIDTH / count, picked(self._herded, slice(k, k + WIDTH))) for k in range(0, count, WIDTH)]

    @cached_property
    def _herded(self) -> Nodes:
        """In such an order that the first few also stand for the whole posterior."""
        points, weights = self._candidates()
        return self._density.nodes(points[:, herd(points, weights, _DRAW_NODES)])

    def _candidates(self) -> tuple[Floats, Floats]:
        """Weighted points whose shapes vary too. Those are not quite normal, so each core gets a few normal trials."""
        if not (size := int(self._density.shapes.sum())):
            return self._points[:, self._evenly(_DRAW_NODES)], np.full(_DRAW_NODES, 1 / _DRAW_NODES)
        shocks = normal_quantiles(even_uniforms(size, 0, _TRIALS * _DRAW_NODES))
        trials = self._shaken(np.tile(self._evenly(_DRAW_NODES), _TRIALS), shocks)
        logs = (self._density(trials) + np.sum(shocks**2, axis=0) / 2).reshape(_TRIALS, -1)
        return trials, np.exp(logs - np.logaddexp.reduce(logs)).ravel() / _DRAW_NODES

    def _evenly(self, count: int) -> Integers:
        """Points of equal weight. Unlike a choice by cumulative weight, this is not upset by rounding."""
        # None can be picked more often than its weight allows.
        most = min(count, int(self._weights.max() * (count + len(self._weights))) + 2)
        priorities = self._weights[:, None] / (self._tickets[:, None] + np.arange(most))
        return np.sort(np.argpartition(-priorities.ravel(), count)[:count] // most)

    def _sample_for(self, name: str) -> tuple[Floats, Floats]:
        """The edf takes two passes of the filter for each point, and so keeps to the first sample."""
        return (self._points, self._weights) if name == "edf" else self._thorough

    def _values(self, name: str, points: Floats) -> Floats:
        if (key := (name, points is self._points)) not in self._logs:
            self._logs[key] = _logarithms(self._density, points, name)
        return self._logs[key]

    def _shaken(self, picks: Integers, shocks: Floats) -> Floats:
        """These points, with their shapes moved off the regression by standard normal shocks."""
        points = self._points[:, picks]
        points[self._density.shapes] += np.choose(self._owners[picks], [ridge.root @ shocks for ridge in self._ridges])
        return points

    def _most_probable_at(self, name: str, level: float) -> Nodes:
        values, density = self._values(name, self._points), self._density
        target, low, high = self.marginal(name).quantiles(np.array([level, 0.05, 0.95]))
        slack = _SLACK * max((high - low) / 3.3, 1e-3)
        start = int(np.argmax(self._heights - ((values - target) / slack) ** 2 / 2))
        ridge = self._ridges[self._owners[start]]

        def held(cores: Floats) -> Floats:
            points = ridge.lift(cores)
            return density(points) - ((_logarithms(density, points, name) - target) / slack) ** 2 / 2

        mode = climb(held, self._points[~density.shapes, start])
        nodes = density.nodes(self._points[:, [start]] if mode is None else ridge.lift(mode.point[:, None]))
        return nodes | {name: np.exp([target])} if name in nodes else nodes


def required(located: Located | None) -> Located:
    if located is None:
        raise InputError(f"This model cannot be fitted to these data. Use fewer parts, or {option('model', 'auto')}.")
    return located


def _relocated(located: Located, model: Model) -> Located:
    return required(located.moved_to(model, afresh=True)).reweighed()


def _logarithms(density: JointDensity, points: Floats, name: str) -> Floats:
    nodes, composite = density.nodes(points), density.composite
    if name == "edf":
        return np.log(composite.edf(nodes))
    for part in composite.model.parts:
        nodes |= part.lengths(nodes)
    return np.log(nodes[name])
