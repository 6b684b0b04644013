"""A posterior, as everything above the integration sees it: weighted nodes of named hyperparameters."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from smoothbands.base import Floats
from smoothbands.evidence.interface import Latent, covariate_effects
from smoothbands.model.parts.base import Nodes, Terms
from smoothbands.model.priors import LogPrior
from smoothbands.model.specification import Model
from smoothbands.posterior.marginals import Marginal, value_at

ROUGH_TAIL = 0.02


class Block(NamedTuple):
    """A share of the posterior, split equally among 1 or 16 nodes."""

    weight: float
    nodes: Nodes


class Posterior(ABC):
    """Lengths are in spans, and the curve, the signal and the noise in the model's `unit`."""

    model: Model
    log_evidence: float
    floor: float  # a noise sd that the data were taken to show
    peak: Nodes  # near the most probable
    blocks: list[Block]  # a few that stand for the whole posterior

    @property
    def blocks_for_moments(self) -> list[Block]:
        """Fewer may do for a mean or a band, which change more smoothly than the shape of a draw."""
        return self.blocks

    @property
    def floored(self) -> bool:
        """Whether the floor matters: with it, the data may prefer a mode that has real noise."""
        low = self.peak["noise_sd"][0] < 5 * self.floor  # At more, it is under 4% of the variance.
        return bool(low and not self.model.noise_prior.is_fixed)

    @cached_property
    def typical_edf(self) -> float:
        return value_at(self.marginal("edf"), 0.5)

    @property
    def high_edf(self) -> float:
        """About that of the roughest curves that a grid must show."""
        return value_at(self.marginal("edf"), 1 - ROUGH_TAIL)

    @property
    def short_length(self) -> float:
        """Likewise."""
        return value_at(self.marginal("length_scale"), ROUGH_TAIL)

    @property
    def interpolates(self) -> bool:
        """Whether the curve passes through the rows, so that their residuals are only the smoother's own error."""
        return self.typical_edf > 0.95 * self.model.series.n

    def covariate_effects(self, terms: Floats) -> Floats | float:
        """What the first guess missed, in the model's unit, on rows with these values of the covariates."""
        return covariate_effects(self.condition(self.peak, np.zeros(1)), terms) if len(terms) else 0.0

    def spread_doubt(self, at: Floats) -> Floats:
        """The sd of log(spread) that the nodes leave out."""
        return np.zeros(len(at))

    @property
    def capped(self) -> bool:
        """Whether the largest signal-to-noise ratio that doubles can hold limits the length."""
        return False

    @abstractmethod
    def marginal(self, name: str) -> Marginal:
        """Of the logarithm of length_scale, signal_sd, noise_sd, edf, or one of the parts' lengths."""

    @abstractmethod
    def at_smoothness(self, level: float, by: str) -> Nodes:
        """One node at this quantile of "length_scale" or "edf", counted from the rough end."""

    @abstractmethod
    def random(self, size: int, rng: np.random.Generator) -> Nodes:
        """Independent draws."""

    @abstractmethod
    def condition(self, nodes: Nodes, at: Floats, part: str | None = None) -> Latent:
        """The curve, or a part of it, less the mean's offset."""

    @abstractmethod
    def footprint(self, nodes: Nodes, at: Floats) -> float:
        """Roughly how many numbers `condition` holds for each node."""

    @abstractmethod
    def terms(self, nodes: Nodes, at: Floats, derivative: int = 0) -> Terms:
        """What the parts do at these points."""

    @abstractmethod
    def precisions(self, curve: Floats) -> Floats:
        """The information that each row carries about the curve, given that it is `curve` there."""

    @abstractmethod
    def left_out_residuals(self) -> Floats:
        """For each of the model's `all_rows`, its error when predicted from the others, as a normal score."""

    @abstractmethod
    def row_weights(self) -> Floats | None:
        """Those that a heavy-tailed family gives."""

    @abstractmethod
    def smoothness_under(self, name: str, prior: LogPrior) -> Marginal:
        """The marginal of what sets the smoothness bands, had one prior been shifted to this."""

    @abstractmethod
    def refitted(self, model: Model) -> Posterior:
        """A similar model of the same rows."""

    @abstractmethod
    def log_bayes_factor(self, model: Model, null: Model) -> float:
        """Of this model or a similar one, over the same without its season, or without its process's variation."""


@dataclass(frozen=True)
class Scaled:
    """A `Latent` whose departures from its mean are multiplied by one number in each lane."""

    latent: Latent
    scales: Floats

    def mean(self, derivative: int) -> Floats:
        return self.latent.mean(derivative)

    def variance(self, derivative: int) -> Floats:
        return self.latent.variance(derivative) * self.scales**2

    def coefficients(self) -> tuple[Floats, Floats]:
        means, root = self.latent.coefficients()
        return means, root * self.scales[:, None, None]

    def at_covariates(self, terms: Floats) -> Scaled:
        return Scaled(self.latent.at_covariates(terms), self.scales)

    def with_coefficients(self) -> Floats:
        return self.latent.with_coefficients() * self.scales[:, None, None] ** 2

    def deviations(self, derivative: int, repeats: int, rng: np.random.Generator) -> Floats:
        values = np.ascontiguousarray(self.latent.deviations(derivative, repeats, rng))
        rows = values.reshape(len(values), -1)  # NumPy is slow to broadcast along a short last axis.
        rows *= np.tile(self.scales, repeats)
        return values
