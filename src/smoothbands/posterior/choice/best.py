"""Integrate a model, with the parts that the caller and the data demand."""

import math
from dataclasses import replace
from operator import attrgetter

import numpy as np

from smoothbands.data.groups import WIDE_BINS
from smoothbands.evidence.composite import Composite
from smoothbands.evidence.pooling import Pooled
from smoothbands.model.families import FAMILIES
from smoothbands.model.parts import Autocorrelation, Cycle, Outliers, Season
from smoothbands.model.parts.outliers import find_closures
from smoothbands.model.specification import Model
from smoothbands.posterior.choice.baseline import FOR_PARTS, stand_in_near
from smoothbands.posterior.choice.clues import SIMPLE_EDF, suggested_parts
from smoothbands.posterior.choice.further_periods import with_richer_season
from smoothbands.posterior.choice.long_records import edf_beside_correlated_noise, searched, unpooled_if_short
from smoothbands.posterior.choice.moves import merit, unearned_benefit, with_demanded
from smoothbands.posterior.choice.seasonal_spread import with_seasonal_spread
from smoothbands.posterior.choice.second_thoughts import on_second_thoughts
from smoothbands.posterior.choice.spells import in_spells
from smoothbands.posterior.cubature.density import JointDensity
from smoothbands.posterior.cubature.modes import Located, locate
from smoothbands.posterior.cubature.posterior import CubaturePosterior, required
from smoothbands.posterior.interface import Posterior
from smoothbands.posterior.lattice.likelihoods import infer
from smoothbands.posterior.marginals import value_at

_CLEARLY = 5.0  # the log Bayes factor that is asked of the parts' kernel without them
_LEAST_NOISE_FOR_BUMPS = 2e-4  # that solver's sums cancel sooner than the filter's


def posterior_of(model: Model) -> Posterior:
    """`model` is the plain one."""
    stated, on_lattice = model.stated, model.series.sides is None
    may_be_closed = model.family.linked and (stated.automatic or Outliers.name in stated.parts)
    if may_be_closed and (closed := find_closures(model.series)):
        model = model.setting_aside(closed)
    if (spells := in_spells(model)) is not None:
        return _integrated(_under_stated_kernel(with_demanded(spells, Cycle.name)))
    on_lattice &= not (math.isfinite(model.family.df) and model.noise == "jitter")
    if on_lattice and not stated.automatic and not stated.parts:
        return infer(model)
    # Under correlated noise the plain fit of a long record is slow, and says nothing of the curve's detail.
    plain, suggested, edf = None, None, edf_beside_correlated_noise(model)
    if edf is None:
        plain = infer(model if on_lattice else replace(model, family=FAMILIES["gaussian"]))
        if plain.floored and on_lattice and not stated.parts:
            return plain
        if on_lattice and (suggested := suggested_parts(plain)) == [] and plain.typical_edf <= SIMPLE_EDF:
            return _without_spikes(plain)
        edf = plain.typical_edf if len(model.series.distinct_x) > WIDE_BINS else 0.0
    best = searched(model, plain, edf, suggested)
    if suggested is None or best.model.part_names:  # Otherwise these same residuals have been folded.
        best = on_second_thoughts(_with_seasonal_detail(best))
    best = unpooled_if_short(best)
    settled = not on_lattice or set(stated.parts) - {Outliers.name} or best.model.family.dispersion
    if settled or (plain is None and best.model.parts):
        return _integrated(_under_stated_kernel(with_demanded(best, Cycle.name)))
    if plain is None or best.model.outliers is not model.outliers:
        plain = infer(model.setting_aside(best.model.outliers))
    return _better_of(plain, best) if stated.automatic else plain


def _with_seasonal_detail(best: Located) -> Located:
    """A sharper shape that needs rows set aside may only be tracing the loud phases of the noise."""
    richer = with_seasonal_spread(with_richer_season(best))
    doubtful = richer.model.outliers is not None and richer.model.part(Season) is not best.model.part(Season)
    if doubtful and richer.composite.pooled.binning == best.composite.pooled.binning:
        return max(richer, with_seasonal_spread(best), key=merit)
    return richer


def _better_of(plain: Posterior, best: Located) -> Posterior:
    """The parts beat their own kernel without them, and must beat the plain model's too."""
    best = _under_stated_kernel(best) if best.model.parts else best
    if best.model.parts or (best.model.stated.kernel is None and not best.model.family.linked):
        margin = merit(best, outliers=False) - _evidence_alongside(plain, best)
        margin -= max(unearned_benefit(best, plain.typical_edf), 0)
        if best.model.parts and margin > 0:
            return _integrated(best)
        if margin > _CLEARLY and not best.model.parts:
            plain = infer(replace(plain.model, kernel=FOR_PARTS))
    return _without_spikes(plain)


def _integrated(best: Located) -> Posterior:
    """At a longer length, the integration may find a heavier mode, in which the correlated noise is the curve."""
    posterior, model = CubaturePosterior(best), best.model
    heaviest = max(posterior.centres, key=attrgetter("log_mass"))
    if Autocorrelation.name in model.stated.parts or best.is_balanced(heaviest):
        return posterior
    independent = best.moved_to(model.without(Autocorrelation.name))
    return posterior if independent is None else CubaturePosterior(independent.reweighed())


def _without_spikes(plain: Posterior) -> Posterior:
    """Between a few doses, each with many rows, a length shorter than their gaps would only draw spikes."""
    series = plain.model.series
    replicated = 2 * len(series.distinct_x) <= series.n and not plain.model.family.linked
    if replicated and value_at(plain.marginal("length_scale"), 0.025) < series.median_gap / 2:
        return infer(plain.model.no_finer_than_the_data())
    return plain


def _under_stated_kernel(best: Located) -> Located:
    """Parts are slow under the squared exponential, so they are chosen under its nearest Matern."""
    kernel = best.model.stated.kernel
    if kernel is None or kernel == best.model.kernel:
        return best
    composite = best.composite
    floor = composite.floor and max(composite.floor, _LEAST_NOISE_FOR_BUMPS)
    stated = Composite(replace(best.model, kernel=kernel), composite.pooled, floor)
    return required(locate(stated, best.peaks, afresh=True)).reweighed()


def _evidence_alongside(plain: Posterior, best: Located) -> float:
    """The plain model's log evidence, with any approximation that was made for `best` made for it too."""
    pooled = best.composite.pooled
    if pooled.stand_in is None and not pooled.groups.binned and not pooled.least.any():
        return plain.log_evidence
    if pooled.stand_in is not None:
        pooled = Pooled.of(plain.model, pooled.binning, stand_in_near(plain))
    density = JointDensity(Composite(plain.model, pooled, best.composite.floor))
    nodes = plain.random(200, np.random.default_rng(0))
    volume = np.linalg.slogdet(2 * math.pi * np.atleast_2d(np.cov(density.points(nodes))))[1] / 2 if density.size else 0
    assumed = np.average(pooled.least**2, weights=pooled.groups.counts) * ("noise_sd" in density.free)
    peak = plain.peak | {"noise_sd": np.sqrt(plain.peak["noise_sd"] ** 2 + assumed)}
    return float(density.composite.log_likelihood(peak)[0] + density.log_prior(density.points(peak))[0] + volume)
