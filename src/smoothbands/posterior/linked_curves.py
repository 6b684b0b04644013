"""Curves that are a rate or a probability: the inverse link of the process."""

from statistics import NormalDist
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError
from smoothbands.data.options import generator
from smoothbands.data.series import Series
from smoothbands.model.families.base import sizes
from smoothbands.model.families.counts import CountFamily
from smoothbands.model.parts import Autocorrelation
from smoothbands.posterior.curves import Curves, new_size
from smoothbands.posterior.interface import Posterior
from smoothbands.posterior.random_curve import DRAWS, Spread

_POINTS_AT_ONCE = 2000
# Zeros set a wall above a rate, which a normal log rate overshoots. By MCMC, the two agree up to this many sds, and
# from there the rate's quantiles grow in a straight line.
_KNEE = 2.0
_MEANINGLESS = (4.0, 6.0)  # sds of a log rate, between which its mean gives way to its median
_ANCHORS, _SCORES = np.linspace(-_KNEE, _KNEE, 5), np.linspace(-5, 5, 41)
_CELLS = np.clip(_ANCHORS.searchsorted(_SCORES) - 1, 0, 3)
_BETWEEN_ANCHORS = np.eye(5)[_CELLS] + (_SCORES - _ANCHORS[_CELLS])[:, None] * np.diff(np.eye(5), axis=0)[_CELLS]
_RULE = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


class LinkedCurves(Curves):
    def __init__(self, posterior: Posterior, family: CountFamily, part: str | None = None) -> None:
        super().__init__(posterior, part)
        self.family = family

    def of(self, part: Any) -> Curves:
        """The trend is a rate or a probability. The season stays on the link's scale."""
        chosen = super().of(part)
        return LinkedCurves(self.posterior, self.family, chosen.part) if chosen.part == "trend" else chosen

    def other_part(self, rows: Series) -> Floats | float:
        if self.part is None and rows.covariates is None:
            return 0.0
        whole, own = (
            rows.repeat_ties(curves.at_nodes(self.posterior.peak, rows.distinct_x))
            for curves in (LinkedCurves(self.posterior, self.family), self)
        )
        straighten, restore = self.even_scale()
        return restore(straighten(whole) + self.posterior.covariate_effects(rows.terms)) - own

    @property
    def typical_change(self) -> float:
        observed = self.family.observed(self.model.series)
        return float(np.std(observed, ddof=1) or observed[0])

    def observations(self, curve: Floats) -> tuple[Floats, Floats]:
        series, rest = self.model.series, self.other_part(self.model.series)
        variance = self.family.variance(curve + rest) * self.family.inflation(curve + rest, sizes(series))
        return self.family.observed(series) - rest, sizes(series) / np.maximum(variance, 1e-3 * variance.mean())

    def spread(self, at: Floats, derivative: int, levels: tuple[float, ...]) -> Spread:
        if derivative:
            return self.sampled_spread(at, derivative, levels)
        # The link keeps quantiles in order, and moments follow from those at a few normal scores.
        found = self.latent_spread(at, 0, (*levels, *map(NormalDist().cdf, _ANCHORS)), None).quantiles
        quantiles, anchors = np.split(found, [len(levels)])
        median, knee = anchors[len(anchors) // 2], anchors[-1]

        def curve(f: Floats) -> Floats:
            if np.isinf(self.family.ceiling):
                f = np.minimum(f, knee) + np.log1p(np.maximum(f - knee, 0))
            return self.family.inverse(np.minimum(f, 300))[0]

        nodes = curve(_BETWEEN_ANCHORS @ anchors)
        mean, middle = _RULE @ nodes, curve(median)
        if np.isinf(self.family.ceiling):
            meaning = np.interp((knee - median) / _KNEE, _MEANINGLESS, (1, 0))
            mean = middle * (mean / np.maximum(middle, 1e-300)) ** meaning
        return Spread(mean, np.sqrt(_RULE @ (nodes - mean) ** 2), curve(quantiles))

    def sampled_spread(self, at: Floats, derivative: int, levels: tuple[float, ...], observe: Any = None) -> Spread:
        """From draws, which `observe(part, draws)` may first turn into observations."""
        parts = []
        for start in range(0, len(at), _POINTS_AT_ONCE):
            part = slice(start, start + _POINTS_AT_ONCE)
            draws = np.hstack(list(self.draws(at[part], derivative, DRAWS, generator(None))))
            draws = np.clip(draws if observe is None else observe(part, draws), -1e150, 1e150)
            quantiles = np.quantile(draws, levels, axis=1, method="linear" if observe is None else "inverted_cdf")
            parts.append([draws.mean(axis=1), draws.std(axis=1), *quantiles])
        mean, sd, *rows = np.hstack(parts)
        return Spread(mean, sd, np.array(rows))

    def prediction(self, at: Floats, levels: tuple[float, ...], amounts: Floats | None) -> Spread:
        """Of a new count over its exposure, or of new successes over their trials."""
        given = np.broadcast_to(1.0 if amounts is None else amounts, len(at))[:, None]
        rng = generator(None)
        if amounts is None and np.any(sizes(self.model.series) != 1):
            raise InputError(f"Give {new_size(self.family.column)} for the new observation, as the fit had it.")

        def observe(part: slice, draws: Floats) -> Floats:
            if self.model.has(Autocorrelation.name):
                sd = np.sqrt(self.model.noise_variances(self.posterior.terms(self.posterior.peak, at[:1]), None)[1])
                straighten, restore = self.even_scale()
                draws = restore(straighten(draws) + sd * rng.standard_normal(draws.shape))
            return self.family.draw(draws, given[part], rng) / given[part]

        return self.sampled_spread(at, 0, levels, observe)

    def even_scale(self) -> tuple[Any, Any]:
        top = self.family.ceiling * (1 - 1e-16)
        return (lambda curve: self.family.link(np.clip(curve, 1e-300, top), 1.0)), (lambda f: self.family.inverse(f)[0])

    def unlinked(self) -> Curves:
        return Curves(self.posterior, self.part)

    def orders(self, derivative: int) -> range:
        return range(derivative + 1)

    def respond(self, latent: list[Floats]) -> Floats:
        value, slope, bend = self.family.inverse(latent[0])
        if len(latent) == 1:
            return value
        return slope * latent[1] if len(latent) == 2 else bend * latent[1] ** 2 + slope * latent[2]


def curves_of(posterior: Posterior) -> Curves:
    family = posterior.model.family
    return LinkedCurves(posterior, family) if isinstance(family, CountFamily) else Curves(posterior)
