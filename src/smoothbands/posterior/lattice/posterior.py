"""The posterior of the plain model's three hyperparameters, integrated on a lattice to about 0.1%."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from smoothbands.base import Floats
from smoothbands.evidence.interface import LOG_RESIDUAL, Latent, Likelihood, Setting, covariate_doubt, covariate_effects
from smoothbands.model.families.base import ApproximatedFamily
from smoothbands.model.parts.base import Nodes, Terms
from smoothbands.model.priors import LogPrior
from smoothbands.model.specification import Model
from smoothbands.posterior.interface import Block, Posterior, Scaled
from smoothbands.posterior.lattice import ratio_and_noise
from smoothbands.posterior.lattice.lengths import curve_at_rows, integrate_lengths, noiseless, peak_setting
from smoothbands.posterior.lattice.nodes import NodeTable
from smoothbands.posterior.lattice.slices import Slice, Slicer
from smoothbands.posterior.marginals import Atom, Interpolated, Marginal, value_at

_MASS_AT_CAP = 1e-3
_BEYOND_A_SHIFT = 16.0  # in log density; no shift of a prior revives lengths so far below the best
_NEGLIGIBLE_LEVERAGE = 0.002
_FORCED_SHARE = 0.2  # of the residual sum of squares, that is there only because the ratio can go no higher


class LatticePosterior(Posterior):
    def __init__(
        self, model: Model, likelihood: Likelihood, floor: float = 0.0, slices: list[Slice] | None = None
    ) -> None:
        self.model, self.likelihood, self.floor = model, likelihood, floor
        self._slicer = Slicer(model, self.likelihood)
        if slices is None:
            self.slices = integrate_lengths(model, self.likelihood, self._slicer)
        else:
            self.slices = [self._slicer.reweighted(piece) for piece in slices]
        self._log_lengths, self._log_densities = np.array([(s.log_length, s.log_density) for s in self.slices]).T
        self._length: Interpolated | Atom = Atom(self._log_lengths[0])
        self.log_evidence, self._weights = float(self._log_densities[0]), np.ones(1)
        if len(self.slices) > 1:
            self._length = marginal = Interpolated(self._log_lengths, self._log_densities)
            self.log_evidence, self._weights = marginal.log_total, marginal.weights
        self.log_evidence += 0.0 if model.outliers is None else model.outliers.log_density
        self._marginals: dict[str, Marginal] = {"length_scale": self._length}
        self.best = peak_setting(self.slices[int(np.argmax(self._log_densities))])
        self.peak = self._named(self.best)

    @property
    def capped(self) -> bool:
        pairs = zip(self._weights, self.slices, strict=True)
        at_cap = sum(weight * math.exp(min(piece.at_cap - piece.log_density, 9)) for weight, piece in pairs if weight)
        return bool(at_cap > _MASS_AT_CAP)

    @property
    def unresolved(self) -> bool:
        """Whether the noise is too small to resolve, or the cap distorts the curve and not only its length."""
        best = self.slices[int(np.argmax(self._log_densities))]
        if noiseless(self.model, best):
            return True
        before, last = best.table[best.last - 2 : best.last, LOG_RESIDUAL]
        return self.capped and bool(before - last > _FORCED_SHARE * ratio_and_noise.SPACING)

    def marginal(self, name: str) -> Marginal:
        if name not in self._marginals:
            field, limits = {
                "signal_sd": (ratio_and_noise.LOG_SIGNAL, self.model.signal_prior[:2]),
                "noise_sd": (ratio_and_noise.LOG_NOISE, self.model.noise_prior[:2]),
                "edf": (ratio_and_noise.EDF, (-math.inf, math.log(len(self.model.series.distinct_x)))),
            }[name]
            self._marginals[name] = self._table.marginal(field, limits)
        return self._marginals[name]

    @cached_property
    def typical_edf(self) -> float:
        return self._table.typical_edf()

    @cached_property
    def blocks(self) -> list[Block]:  # type: ignore[override]
        return [Block(weight, self._named(setting)) for weight, setting in self._table.blocks()]

    @cached_property
    def blocks_for_moments(self) -> list[Block]:
        return [Block(weight, self._named(setting)) for weight, setting in self._table.few_blocks()] or self.blocks

    def at_smoothness(self, level: float, by: str) -> Nodes:
        """The length takes the posterior medians of signal and noise, and the edf the most probable hyperparameters."""
        if by == "edf":
            return self._named(self._table.most_probable_at_edf(math.log(value_at(self.marginal("edf"), 1 - level))))
        return self._named(Setting(value_at(self._length, level), *self._median_ratio_and_noise))

    def random(self, size: int, rng: np.random.Generator) -> Nodes:
        return self._named(self._table.random(size, rng))

    def condition(self, nodes: Nodes, at: Floats, part: str | None = None) -> Latent:
        scales = self.likelihood.shape.scale(nodes["noise_sd"])
        setting = Setting(float(nodes["length_scale"][0]), (nodes["signal_sd"] / scales) ** 2, nodes["noise_sd"])
        return Scaled(self.likelihood.condition(setting, at), scales)

    def footprint(self, nodes: Nodes, at: Floats) -> float:
        return self.likelihood.footprint(float(nodes["length_scale"][0]), at)

    def terms(self, nodes: Nodes, at: Floats, derivative: int = 0) -> Terms:
        return Terms.plain(nodes, self.model.kernel, at, derivative)

    def precisions(self, curve: Floats) -> Floats:
        return self.likelihood.precisions(curve, self.best.noises[0])

    def left_out_residuals(self) -> Floats:
        if (outliers := self.model.outliers) is None:
            return self._of_fitted_rows()
        model, residuals = self.model, np.empty(outliers.series.n)
        aside = outliers.series.only(gone := ~outliers.kept)
        latent, stated = self.condition(self.peak, aside.x), aside.extra
        stated = None if stated is None else (stated[:, None] / model.unit) ** 2
        variance = latent.variance(0) + model.noise_variances(self.terms(self.peak, aside.x), stated)[0]
        errors = (aside.y - model.mean.offset(aside.x)) / model.unit - latent.mean(0)[:, 0]
        errors -= covariate_effects(latent, aside.terms)
        residuals[gone] = errors / np.sqrt(variance[:, 0] + covariate_doubt(latent, aside.terms))
        residuals[~gone] = self._of_fitted_rows()
        return residuals

    def _of_fitted_rows(self) -> Floats:
        """A rough fit can swallow a wild point whole. Dividing by sqrt(1 - leverage) brings it back out."""
        model, series, noise = self.model, self.model.series, self.best.noises[0]
        edf = self.typical_edf
        if edf < _NEGLIGIBLE_LEVERAGE * series.n or math.isfinite(model.family.df):  # A wild row has no leverage there.
            residuals = self.likelihood.residuals(curve_at_rows(model, self.likelihood, self.best), noise)
            return residuals / math.sqrt(max(1 - edf / series.n, 0.05))
        latent = self.condition(self.peak, series.distinct_x)
        curve, variance = (series.repeat_ties(values[:, 0]) for values in (latent.mean(0), latent.variance(0)))
        if series.covariates is not None:
            curve = curve + covariate_effects(latent, series.terms)
            variance = variance + covariate_doubt(latent, series.terms, series.distinct_x.searchsorted(series.x))
        leverages = variance * self.precisions(curve)
        return self.likelihood.residuals(curve, noise) / np.sqrt(np.clip(1 - leverages, 1e-12, 1))

    def row_weights(self) -> Floats | None:
        model = self.model
        if math.isinf(model.family.df):
            return None
        squares = (model.response - curve_at_rows(model, self.likelihood, self.best)) ** 2 / self.best.noises[0] ** 2
        return model.family.weights(squares if model.weights is None else squares * model.weights)

    def smoothness_under(self, name: str, prior: LogPrior) -> Marginal:
        """Unless that moves a hard limit, no new likelihood is computed."""
        before, by = getattr(self.model, name), self.model.kernel.bands_by
        if by == "length_scale" and not prior.is_bounded:
            field = {"signal_prior": ratio_and_noise.LOG_SIGNAL, "noise_prior": ratio_and_noise.LOG_NOISE}.get(name)
            if tilted := self._table.tilted_length(field, lambda logs: prior.at_each(logs) - before.at_each(logs)):
                return tilted
        model = replace(self.model, **{name: prior})  # type: ignore[arg-type]
        near = np.flatnonzero(self._log_densities > self._log_densities.max() - _BEYOND_A_SHIFT)
        slices = self.slices[max(near[0] - 1, 0) : near[-1] + 2]
        return LatticePosterior(model, self.likelihood, self.floor, None if prior.is_bounded else slices).marginal(by)

    def refitted(self, model: Model) -> LatticePosterior:
        from smoothbands.posterior.lattice.likelihoods import infer  # That module makes this class.

        return infer(model)

    def log_bayes_factor(self, model: Model, null: Model) -> float:
        from smoothbands.posterior.lattice.likelihoods import integrate

        own = self if model is self.model else self.refitted(model)
        if isinstance(model.family, ApproximatedFamily):  # Sites found near the curve may be far from the null's.
            return own.log_evidence - integrate(null, own.floor).log_evidence
        return own.log_evidence - LatticePosterior(null, own.likelihood, own.floor).log_evidence

    @cached_property
    def _table(self) -> NodeTable:
        return NodeTable(self._slicer, self.slices, self._length)

    @cached_property
    def _median_ratio_and_noise(self) -> tuple[Floats, Floats]:
        half = np.array([0.5])
        noise = np.exp(self.marginal("noise_sd").quantiles(half))
        if self.model.log_ratio is not None:
            return np.exp([self.model.log_ratio]), noise
        return (np.exp(self.marginal("signal_sd").quantiles(half)) / self.likelihood.shape.scale(noise)) ** 2, noise

    def _named(self, setting: tuple[Any, Floats, Floats]) -> Nodes:
        lengths, ratios, noises = setting
        signals = np.sqrt(ratios) * self.likelihood.shape.scale(noises)
        return {"length_scale": np.full(len(noises), lengths), "signal_sd": signals, "noise_sd": noises}
