"""The likelihood of any non-Gaussian family, by expectation propagation around the Gaussian solvers.

This is a Laplace step that matches each row's mean and variance, in place of its mode and curvature. The plain step
is biased wherever rows have high leverage or carry little information, as yes/no responses and empty bins do.
"""

import math
from dataclasses import replace

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.lanes import WIDTH
from smoothbands.evidence.approximate.site_update import propagate
from smoothbands.evidence.approximate.sites import FAILED, Search, Sites, Step, continued, run_around
from smoothbands.evidence.interface import FIXED_EDF, LOG_RESIDUAL, OFFSET, Latent, NoiseShape, Setting, solver_for
from smoothbands.evidence.regression import Basis, Regression
from smoothbands.model.families.base import ApproximatedFamily, WorkingRows
from smoothbands.model.specification import Model
from smoothbands.solvers.interface import Points

# The log evidence is stationary in the sites, so its error is of the order of their mismatch, and is smooth.
_SETTLED = 0.01
_KEPT_VALUES = 4e6  # of earlier sites, from which to start at nearby lengths
_USEFUL = 40.0  # sites from further below the best than this make a poor start
_SETTLED_CURVE = 0.03  # the largest change in any mean, in posterior sds
# A step that moves the whole curve by so little leaves a tenth of that move to make, except across runs of zeros.
_LAST_MISMATCH = 0.02
_MOST_STEPS = 20
# The lanes this near the best one must settle, and so must any other that could come within _NEGLIGIBLE of it.
_NEAR_LANES = 3
_NEGLIGIBLE = 15.0
_LEAST_NOISE = 1e-7


class PropagatedLikelihood:
    """The dependence on the noise is taken to have the Gaussian form, with the right peak and information."""

    shape = NoiseShape()
    exact = False

    def __init__(
        self,
        model: Model,
        family: ApproximatedFamily,
        rows: WorkingRows,
        floor: float = 0.0,
        start: tuple[Floats, float] | None = None,
        bins: int | None = None,
    ) -> None:
        """Counts are added up in so many `bins`, if that is given."""
        self._all_rows, self.start, self.bins = rows, start, bins
        if bins is not None:
            model = replace(model, series=model.series.totalled(bins))
            rows, start = replace(family.working_rows(model), constant=rows.constant), None
        self._model = model
        self._rows = rows
        self._floor = max(floor, _LEAST_NOISE)
        self.count = rows.count
        series, self._family = model.series.for_solver, family
        self._basis = Basis(model.mean, series.distinct_x, series.sum_ties(np.ones(series.n)), series.terms)
        f, noise = start or family.start(rows, model.series)
        noise = math.exp(model.noise_prior.low) if model.noise_prior.is_fixed else max(noise, self._floor)
        score, information = family.expand(rows, f, noise)
        self._start = Sites(information[:, None], (score + information * f)[:, None], np.array([noise]), np.ones(1))
        self.likely_ratio = min(max(float(np.var(f)), 0.1), 4.0) / noise**2
        self._most_noise = max(3 * float(np.sqrt(np.mean(f**2))), 10 * noise)
        self._constants: dict[int, list[Floats]] = {}
        self._best = -math.inf
        self.earlier: list[tuple[float, float, Sites]] = []
        self._learning, self.size = True, series.n

    def stop_learning(self) -> None:
        """Until now, each call has left its sites as a start for later ones. From now, no call affects another."""
        self._learning = False
        self._best = max([self._best, *(entry[0] for entry in self.earlier)])

    def terms(self, length: float, ratios: Floats) -> Floats:
        search, lanes = Search(self._nearest(length, ratios)), np.arange(len(ratios))
        for _ in range(_MOST_STEPS):
            step = self._step(length, search)
            value, noises, mismatch = step.log_evidence, search.sites.noises, step.mismatch
            if not self._model.noise_prior.is_fixed:
                information = self.count + step.edf * (1 - self.count / self._model.series.n)
                factors = np.sqrt(np.minimum(np.maximum(1 + step.noise_slope / information, 0.1), 10))
                noises = np.minimum(np.maximum(noises * factors, self._floor), self._most_noise)
                moves = np.log(noises / search.sites.noises)
                gain = step.noise_slope * moves / 2
                value = value + gain
                mismatch = mismatch + gain * np.minimum(0.1 + 2 * np.abs(moves), 2)
            stalled = search.advance(step, noises)
            # Far below the best, a length needs only to be shown to stay there.
            top = int(value.argmax())
            allowed = _SETTLED * (1 + value[top] - value) + 0.2 * max(self._best - value[top] - 6, 0)
            settled = np.minimum(mismatch, 4 * stalled) < allowed
            if np.all(settled | ((np.abs(lanes - top) > _NEAR_LANES) & (value + mismatch < value[top] - _NEGLIGIBLE))):
                break
        trusted = run_around(settled, top)
        if self._learning:
            self._remember(length, float(value[top]), search.sites.select(trusted))
        terms, nearest = np.zeros((len(ratios), 1, 4)), np.clip(lanes, trusted[0], trusted[-1])
        noises = noises[nearest]
        terms[:, 0, OFFSET] = continued(value, trusted) + self.count * (np.log(noises) + 0.5) + self._rows.constant
        terms[:, 0, LOG_RESIDUAL] = np.log(self.count * noises**2)
        terms[:, 0, FIXED_EDF] = step.edf[nearest]
        return terms

    def _settle(self, setting: Setting) -> Step:
        start = self._nearest(setting.length, setting.ratios).with_noises(setting.noises)
        search, previous = Search(start), np.full(1, np.inf)
        for _ in range(_MOST_STEPS):
            step = self._step(setting.length, search)
            nearly = self._family.log_concave and step.mismatch.max() < _LAST_MISMATCH and step.variances.max() < 1
            if nearly or np.all((step.means - previous) ** 2 <= _SETTLED_CURVE**2 * step.variances):
                break
            search.advance(step, setting.noises)
            previous = step.means
        return step

    def condition(self, setting: Setting, at: Floats) -> Latent:
        return self._regression(self._settle(setting).sites)[0].condition(setting.length, setting.ratios, at)

    def footprint(self, length: float, at: Floats) -> float:
        x = self._model.series.distinct_x
        solver = solver_for(self._model.kernel, Points(x, np.ones(len(x)), x[None]))
        return solver.footprint(length, at) + 20 * self._model.series.n

    def precisions(self, curve: Floats, noise: float) -> Floats:
        return self._family.expand(self._all_rows, curve, noise)[1]

    def residuals(self, curve: Floats, noise: float) -> Floats:
        return self._family.residuals(self._all_rows, curve, noise)

    def _nearest(self, length: float, ratios: Floats) -> Sites:
        def distance(entry: tuple[float, float, Sites]) -> float:
            return abs(math.log(entry[1] / length)) + 0.05 * abs(math.log(entry[2].ratios[0] / ratios[0]))

        # A stiffer curve may have written off a real feature as outliers, and the iteration would not win it back.
        usable = [entry for entry in self.earlier if self._family.log_concave or entry[1] < 1.5 * length]
        return (min(usable, key=distance)[2] if usable else self._start).near(ratios)

    def _remember(self, length: float, value: float, sites: Sites) -> None:
        self._best = max(self._best, value)
        ranked = sorted([*self.earlier, (value, length, sites)], key=lambda entry: -entry[0])
        kept = ranked[: max(1, int(_KEPT_VALUES / sites.shifts.size))]
        self.earlier = [entry for entry in kept if entry[0] >= self._best - _USEFUL]

    def _regression(self, sites: Sites) -> tuple[Regression, Floats]:
        """The Gaussian problem that the sites define, and the sum of squares within its ties."""
        series = self._model.series.for_solver
        precisions, shifts = series.sum_ties(sites.precisions), series.sum_ties(sites.shifts)
        response, within = shifts / precisions, np.zeros(1)
        if series.starts is not None:
            within = np.sum(
                (sites.shifts - sites.precisions * series.repeat_ties(response)) ** 2 / sites.precisions, axis=0
            )
        weights = precisions * sites.noises**2
        if len(sites.ratios) == 1:
            weights, response = weights[:, 0], response[:, 0]
        return Regression(self._model.kernel, series.distinct_x, weights, response, self._basis), within

    @np.errstate(all="ignore")
    def _step(self, length: float, search: Search) -> Step:
        rows, series, size = self._rows, self._model.series.for_solver, self._basis.size
        precisions, shifts, noises, ratios = sites = search.sites
        regression, within = self._regression(sites)
        log_determinant, residual, latent = regression.smooth(length, ratios)
        means = series.repeat_ties(latent.mean(0))
        variances = series.repeat_ties(latent.variance(0)) * noises**2
        residual = residual / noises**2 + within

        def spread(values: Floats) -> Floats:
            """With one lane, sixteen rows fill the vector instead."""
            if len(ratios) == WIDTH:
                return values if values.shape[1] == WIDTH else np.repeat(values, WIDTH, axis=1)
            return np.resize(values, (-(-len(values) // WIDTH), WIDTH))

        if len(ratios) not in self._constants:
            self._constants[len(ratios)] = [
                spread(values[:, None]) for values in (rows.y, rows.sizes, rows.knees, rows.offset + 0 * rows.y)
            ]
        y, sizes, knees, offsets = self._constants[len(ratios)]
        lane_noises, shares = np.repeat([[noises], [search.shares]], WIDTH // len(ratios), axis=2)
        marginals = spread(np.ascontiguousarray(means)), spread(np.ascontiguousarray(variances))
        present = spread(precisions), spread(shifts)
        result = propagate(
            self._family.code, self._family.df, y, sizes, knees, offsets, lane_noises, shares, *marginals, *present
        )
        result = result.reshape(7, -1, len(ratios))[:, : series.n]
        new_precisions, new_shifts = result[0], result[1]

        correction, slope, mismatch, edf, misfit = np.ones(series.n) @ result[2:]
        penalty = residual - misfit
        log_evidence = correction - (log_determinant + residual) / 2 + size * np.log(math.sqrt(2 * math.pi) * noises)
        improved = Sites(new_precisions, new_shifts, noises, ratios)
        step = Step(improved, log_evidence, slope + penalty - edf + size, edf, mismatch, means, variances)
        if (failed := ~(np.abs(log_evidence + mismatch + step.noise_slope) < -FAILED)).any():
            # A ratio far beyond any that the data allow can overflow. That lane keeps its old sites.
            kept = improved.replaced(failed, sites)
            blanks = (FAILED, 0.0, 1.0, -FAILED / 10, 0.0, 1.0)
            return Step(kept, *(np.where(failed, *pair) for pair in zip(blanks, step[1:], strict=True)))
        return step
