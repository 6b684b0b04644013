"""The posterior of the curve itself, in y's units, at sorted positions on the unit interval."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError, Integers, check_choice, on_command_line, option
from smoothbands.compiled.lanes import WIDTH
from smoothbands.data.series import Series
from smoothbands.evidence.composite import MAIN_PERIOD, WITH_NOISE
from smoothbands.evidence.interface import Latent
from smoothbands.model.parts import Season
from smoothbands.model.parts.base import Nodes, picked
from smoothbands.model.parts.season import only_phases
from smoothbands.posterior.grids import Grid, sampling_grid
from smoothbands.posterior.interface import Block, Posterior
from smoothbands.posterior.marginals import value_at
from smoothbands.posterior.mixtures import Mixtures
from smoothbands.posterior.random_curve import RandomCurve, Spread
from smoothbands.posterior.rivals import rivals_of
from smoothbands.posterior.tails import TailShifts

CURVE_PARTS = ("trend", Season.name)

_LARGEST_FOOTPRINT = 4e6  # numbers for each of 16 lanes, or about 0.5 GB; larger problems take one lane at a time
_VALUES_AT_ONCE = 2e6
_POINTS_AT_ONCE = 16_384
_MOST_GAPS = 1000
_UNSEEN_PHASES = 0.25  # of a cycle


class Curves(RandomCurve):
    """`part` picks the trend or the season out of the curve."""

    def __init__(self, posterior: Posterior, part: str | None = None) -> None:
        self.posterior, self.model, self.axis = posterior, posterior.model, posterior.model.series.axis
        self.part, self.kernel = part, self.model.kernel
        self.on_phases = part != "trend" and only_phases(self.model) is not None
        self.breaks = self.model.breaks[: 0 if part == Season.name else None]
        outliers, season = self.model.outliers, None if part == "trend" else self.model.part(Season)
        self.set_aside = np.empty(0) if outliers is None else outliers.series.x[outliers.aside]
        self.cycles = 0.0 if season is None else max(season.cycles, season.fastest_tone)
        self._covariates = np.empty(0)
        self.label, self.y_unit = self.model.curve_label, self.model.series.y_unit

    def of(self, part: Any) -> Curves:
        if part is None:
            return self
        if self.model.has(Season.name):
            return Curves(self.posterior, check_choice("part", part, CURVE_PARTS))
        if check_choice("part", part, CURVE_PARTS) == Season.name:
            raise InputError(f"This fit found no season. If there is one, fit again with its {option('period')}.")
        return self

    def comparable_with(self, other: RandomCurve) -> Curves:
        """At the means, over both fits' rows, of the covariates that they share."""
        if self.part == Season.name or not isinstance(other, Curves):
            return self
        own, theirs = self.model.all_rows.covariates, other.model.all_rows
        if own is None or theirs.covariates is None:
            return self
        centres = dict(zip(theirs.covariates.names, theirs.covariates.centres, strict=True))
        shifts = [centres.get(name, centre) - centre for name, centre in zip(own.names, own.centres, strict=True)]
        moved = copy.copy(self)
        moved._covariates = shifts / own.scales * (theirs.n / (theirs.n + self.model.all_rows.n))
        return moved

    def grid(self, window: tuple[float, float] = (0.0, 1.0), least: int = 0) -> Grid:
        return sampling_grid(self.posterior, window, least)

    def gaps(self) -> Floats:
        """Those over twice as long as the distance in which the curve changes there."""
        posterior, x = self.posterior, self.model.series.distinct_x
        x = np.append(x, x[0] + 1) if self.axis.cyclic else x
        widths = np.diff(x)
        widest = np.sort(np.argpartition(-widths, min(_MOST_GAPS, len(widths) - 1))[:_MOST_GAPS])
        terms = posterior.terms(posterior.peak, (x[widest] + widths[widest] / 2) % 1, 1)
        # A Matern curve bends within its length.
        reach = min(value_at(posterior.marginal("length_scale"), 0.5), np.max(terms.extent) / posterior.typical_edf)
        found = widest[(widths[widest] * terms.positions[1][:, 0] > 2 * reach) | self._at_unseen_phases(x, widest)]
        return np.column_stack([x[found], x[found + 1]])

    def _at_unseen_phases(self, x: Floats, gaps: Integers) -> Any:
        """Whether the middle of each gap is at a phase of the season that has no rows in any cycle."""
        if not self.cycles or self.on_phases or (season := self.model.part(Season)) is None:
            return False
        phases = np.sort(x * season.cycles % 1)
        widths = np.diff(phases, prepend=phases[-1] - 1, append=phases[0] + 1)
        unseen = widths[phases.searchsorted((x[gaps] + x[gaps + 1]) / 2 * season.cycles % 1)] > _UNSEEN_PHASES
        return unseen & (x[gaps + 1] - x[gaps] > 2 * self.model.series.median_gap)

    @property
    def typical_change(self) -> float:
        """sd(y), on the scale of the curve."""
        return self.model.unit

    def observations(self, curve: Floats) -> tuple[Floats, Floats]:
        """Each row's value on the scale of the curve, and its relative weight if `curve` is the truth."""
        model, series = self.model, self.model.series
        rest = self.other_part(series)
        return series.y - rest, self.posterior.precisions((curve + rest - model.mean.offset(series.x)) / model.unit)

    def other_part(self, rows: Series) -> Floats | float:
        """What must be taken from these rows to leave this part of the curve, at the covariates' means."""
        effects = self.model.unit * self.posterior.covariate_effects(rows.terms)
        if self.part not in CURVE_PARTS:
            return effects
        other = Curves(self.posterior, CURVE_PARTS[1 - CURVE_PARTS.index(self.part)])
        return effects + rows.repeat_ties(other.at_nodes(self.posterior.peak, rows.distinct_x))

    def at_nodes(self, nodes: Nodes, at: Floats) -> Floats:
        """The conditional mean at one value of the hyperparameters."""
        step = max(_POINTS_AT_ONCE, len(self.model.series.distinct_x) // 4) if self.model.parts else len(at)
        means = [self._conditioned(nodes, at[k : k + step]).mean(0) for k in range(0, len(at), step)]
        return self.respond([self._in_units(np.concatenate(means), at, 0)])[:, 0]

    def orders(self, derivative: int) -> range:
        """The derivatives of the process that `respond` needs, to give this one of the curve."""
        return range(derivative, derivative + 1)

    def respond(self, latent: list[Floats]) -> Floats:
        """The curve, or its derivative, given those of the process."""
        return latent[0]

    def draws(
        self, at: Floats, derivative: int, size: int, rng: np.random.Generator, blocks: list[Block] | None = None
    ) -> Iterator[Floats]:
        """They come in order of length, from the posterior's own `blocks` unless others are given."""
        return (self.respond(latent) for latent in self.latent_draws(at, self.orders(derivative), size, rng, blocks))

    def latent_draws(
        self, at: Floats, orders: range, size: int, rng: np.random.Generator, blocks: list[Block] | None
    ) -> Iterator[list[Floats]]:
        """The same before any link, for several derivatives at once."""
        blocks = blocks or self.posterior.blocks
        ends = np.floor(size * np.cumsum([block.weight for block in blocks]) + rng.random()).astype(int)
        ends[-1] = size
        for block, count in zip(blocks, np.diff(np.minimum(ends, size), prepend=0), strict=True):
            if not count:
                continue
            latent, nodes, footprint = self._latent(block.nodes, at, rng.permutation(len(block.nodes["noise_sd"])))
            lanes = len(nodes["noise_sd"])
            means = {order: self._in_units(np.array(latent.mean(order)), at, order)[:, None] for order in orders}
            batch = lanes * max(1, int(_VALUES_AT_ONCE / (lanes * (len(at) + footprint / 16))))
            for done in range(0, count, batch):
                wanted, state, parts = min(batch, count - done), rng.bit_generator.state, []
                for order, mean in means.items():
                    rng.bit_generator.state = state
                    values = np.ascontiguousarray(latent.deviations(order, -(-wanted // lanes), rng))
                    values *= self._unit(order)
                    values += mean
                    parts.append(np.ascontiguousarray(values.reshape(len(at), -1)[:, :wanted]))
                yield parts

    def prediction(self, at: Floats, levels: tuple[float, ...], amounts: Floats | None) -> Spread:
        """Of a new observation, whose stated errors are `amounts`: one for all positions, or one for each.

        The quantiles are averaged over the fit and its rivals, by their evidence.
        """
        members = [self, *self.rivals]
        logs = np.array([member.posterior.log_evidence for member in members])
        shares = np.exp(logs - np.logaddexp.reduce(logs))
        spreads = [m._own_prediction(at, levels, amounts) for m in members]
        return Spread(*(np.tensordot(shares, field, 1) for field in zip(*spreads, strict=True)))

    @cached_property
    def rivals(self) -> list[Curves]:
        return [Curves(rival) for rival in rivals_of(self.posterior)]

    def _own_prediction(self, at: Floats, levels: tuple[float, ...], amounts: Floats | None) -> Spread:
        model, stated = self.model, self.model.errors
        if stated is None and amounts is not None:
            raise InputError(
                f"This fit has no stated errors, so a new observation has none either. Leave out {new_size('yerr')}."
            )
        if stated is not None and amounts is None:
            raise InputError(
                f"This fit has stated errors. Give {new_size('yerr')}, the stated error of the new observation."
            )
        factors, rule = model.family.variance_factors()
        given = None if amounts is None else np.broadcast_to(amounts / model.unit, len(at))[:, None] ** 2

        def independent(part: slice, nodes: Nodes) -> Floats:
            terms = self.posterior.terms(nodes, at[part])
            return model.noise_variances(terms, None if given is None else given[part])[0]

        def noise(part: slice, nodes: Nodes) -> tuple[Floats, Floats]:
            return np.atleast_2d(independent(part, nodes))[..., None] * factors, rule

        spread = Curves(self.posterior, WITH_NOISE).latent_spread(at, 0, levels, noise)
        if self._tail_shifts is None:
            return spread
        # The shape is the noise's, so it counts for less where the curve itself is in doubt.
        share = np.ravel(np.broadcast_to(independent(slice(None), self.posterior.peak), (len(at), 1))) * model.unit**2
        share = np.minimum(share / spread.sd**2, 1.0)
        return spread._replace(quantiles=spread.quantiles + np.outer(self._tail_shifts(levels), share * spread.sd))

    @cached_property
    def _tail_shifts(self) -> TailShifts | None:
        return TailShifts.of(self.posterior)

    def spread(self, at: Floats, derivative: int, levels: tuple[float, ...]) -> Spread:
        return self.latent_spread(at, derivative, levels, None)

    def latent_spread(self, at: Floats, derivative: int, levels: tuple[float, ...], noise: Any) -> Spread:
        """The same before any link.

        `noise(part, nodes)` may give variances to add, of shape (points, lanes, k), with k weights for them.
        """
        parts = [slice(start, start + _POINTS_AT_ONCE) for start in range(0, len(at), _POINTS_AT_ONCE)]
        rows = np.concatenate([self._spread(at, part, derivative, levels, noise) for part in parts], axis=1)
        sd = rows[1] * self._unit(derivative)
        mean, *quantiles = self._in_units(np.delete(rows, 1, axis=0).T, at, derivative).T
        return Spread(mean, sd, np.array(quantiles))

    def _spread(self, at: Floats, part: slice, derivative: int, levels: tuple[float, ...], noise: Any) -> Floats:
        blocks, weights, used = self.posterior.blocks_for_moments, [], 0
        for count, block in enumerate(blocks):
            latent, nodes, _ = self._latent(block.nodes, at[part], (np.arange(WIDTH) - 7 * count) % WIDTH)
            mean = latent.mean(derivative)
            variance = latent.variance(derivative)
            lanes = len(nodes["noise_sd"])
            shares = np.full(lanes, block.weight / lanes)
            if noise is not None:
                added, rule = noise(part, nodes)
                variance = (variance[..., None] + added).reshape(len(mean), -1)
                mean = np.repeat(mean, len(rule), 1)
                shares = np.outer(shares, rule).ravel()
            if not count:  # Joining the blocks afterwards would double the memory.
                both = np.empty((2, len(mean), len(blocks) * len(shares) * WIDTH // lanes))
            both[0, :, used : used + len(shares)], both[1, :, used : used + len(shares)] = mean, variance
            weights.append(shares)
            used += len(shares)
        weight = np.concatenate(weights)
        centres, widths = np.ascontiguousarray(both[..., :used])
        mean = centres @ weight
        centres -= mean[:, None]
        sd = np.sqrt(widths @ weight + np.einsum("ij,ij,j->i", centres, centres, weight))
        np.sqrt(np.maximum(widths, 1e-200, out=widths), out=widths)
        return np.array([mean, sd, *(mean + Mixtures(weight, centres, widths).quantiles(levels))])

    def _latent(self, nodes: Nodes, at: Floats, lanes: Any) -> tuple[Latent, Nodes, float]:
        footprint = self.posterior.footprint(nodes, at)
        nodes = picked(nodes, lanes[:1] if footprint > _LARGEST_FOOTPRINT else lanes)
        return self._conditioned(nodes, at), nodes, footprint

    def _conditioned(self, nodes: Nodes, at: Floats) -> Latent:
        latent = self.posterior.condition(nodes, at, self.part)
        return latent.at_covariates(self._covariates) if len(self._covariates) else latent

    def _in_units(self, values: Floats, at: Floats, derivative: int) -> Floats:
        """Convert, in place, an array with a row for each position."""
        values *= self._unit(derivative)
        if self.part not in (Season.name, MAIN_PERIOD):
            values += np.reshape(self.model.mean.offset(at, derivative), (-1, 1)) * self.axis.span**-derivative
        if len(self._covariates) and not derivative and (covariates := self.model.series.covariates):
            values += covariates.removed @ self._covariates
        return values

    def _unit(self, derivative: int) -> float:
        return self.model.unit / self.axis.span**derivative


def new_size(name: str) -> str:
    """The option that gives a new observation's yerr, exposure or trials."""
    return option("new_size") if on_command_line.get() else name
