"""The posterior of a model's hyperparameters."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from smoothbands.base import Floats
from smoothbands.evidence.interface import LOG_RESIDUAL, Likelihood, Setting
from smoothbands.model.priors import LogPrior
from smoothbands.model.specification import Model
from smoothbands.posterior.lattice import ratio_and_noise
from smoothbands.posterior.lattice.lengths import integrate_lengths, noiseless, peak_setting
from smoothbands.posterior.lattice.nodes import Block, NodeTable
from smoothbands.posterior.lattice.slices import Slice, Slicer
from smoothbands.posterior.marginals import Atom, Interpolated, Marginal, value_at

_MASS_AT_CAP = 1e-3
_NEAR_FLOOR = 5.0  # at more, the floor is under 4% of the variance
_FORCED_SHARE = 0.2  # of the residual sum of squares, that is there only because the ratio can go no higher


class Posterior:
    """Lengths are in spans, and signal and noise in the model's `unit`."""

    def __init__(
        self, model: Model, likelihood: Likelihood, floor: float = 0.0, slices: list[Slice] | None = None
    ) -> None:
        self.model, self.likelihood, self.floor = model, likelihood, floor
        self._slicer = Slicer(model, self.likelihood)
        if slices is None:
            self._slices = integrate_lengths(model, self.likelihood, self._slicer)
        else:
            self._slices = [self._slicer.reweighted(piece) for piece in slices]
        self._log_lengths, self._log_densities = np.array([(s.log_length, s.log_density) for s in self._slices]).T
        self.length: Interpolated | Atom = Atom(self._log_lengths[0])
        self.log_evidence, self._weights = float(self._log_densities[0]), np.ones(1)
        if len(self._slices) > 1:
            self.length = marginal = Interpolated(self._log_lengths, self._log_densities)
            self.log_evidence, self._weights = marginal.log_total, marginal.weights

    @cached_property
    def peak(self) -> Setting:
        """Near the most probable hyperparameters."""
        return peak_setting(self._slices[int(np.argmax(self._log_densities))])

    @property
    def floored(self) -> bool:
        """Whether the floor under the noise matters: with it, the data may prefer a mode that has real noise."""
        return bool(self.peak.noises[0] < _NEAR_FLOOR * self.floor)

    @property
    def capped(self) -> bool:
        """Whether the posterior presses against the largest ratio that doubles can hold, which limits the length."""
        pairs = zip(self._weights, self._slices, strict=True)
        at_cap = sum(weight * math.exp(min(piece.at_cap - piece.log_density, 9)) for weight, piece in pairs if weight)
        return bool(at_cap > _MASS_AT_CAP)

    @property
    def unresolved(self) -> bool:
        """Whether the noise is too small to resolve, or the cap distorts the curve and not only its length."""
        best = self._slices[int(np.argmax(self._log_densities))]
        if noiseless(self.model, best):
            return True
        before, last = best.table[best.last - 2 : best.last, LOG_RESIDUAL]
        return self.capped and bool(before - last > _FORCED_SHARE * ratio_and_noise.SPACING)

    @cached_property
    def _nodes(self) -> NodeTable:
        return NodeTable(self._slicer, self._slices, self.length)

    @cached_property
    def signal(self) -> Marginal:
        return self._nodes.marginal(ratio_and_noise.LOG_SIGNAL, self.model.signal_prior[:2])

    @cached_property
    def noise(self) -> Marginal:
        return self._nodes.marginal(ratio_and_noise.LOG_NOISE, self.model.noise_prior[:2])

    @cached_property
    def edf(self) -> Marginal:
        return self._nodes.marginal(ratio_and_noise.EDF, (-math.inf, math.log(len(self.model.series.distinct_x))))

    @cached_property
    def blocks(self) -> list[Block]:
        return list(self._nodes.blocks())

    def setting_at(self, level: float, by: str) -> Setting:
        """At a quantile of smoothness, counted from the rough end.

        The length takes the posterior medians of signal and noise, and the edf the most probable hyperparameters.
        """
        if by == "edf":
            return self._nodes.most_probable_at_edf(math.log(value_at(self.edf, 1 - level)))
        return Setting(value_at(self.length, level), *self._median_ratio_and_noise)

    def random_settings(self, size: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """Independent draws of the length, the ratio and the noise."""
        return self._nodes.random(size, rng)

    @cached_property
    def _median_ratio_and_noise(self) -> tuple[Floats, Floats]:
        half = np.array([0.5])
        noise = np.exp(self.noise.quantiles(half))
        if self.model.log_ratio is not None:
            return np.exp([self.model.log_ratio]), noise
        return (np.exp(self.signal.quantiles(half)) / self.likelihood.shape.scale(noise)) ** 2, noise

    def with_prior(self, name: str, prior: LogPrior) -> "Posterior":
        """The same model with one prior shifted. Unless that moves a hard limit, no new likelihood is computed."""
        model = replace(self.model, **{name: prior})  # type: ignore[arg-type]
        return Posterior(model, self.likelihood, self.floor, None if prior.is_bounded else self._slices)
