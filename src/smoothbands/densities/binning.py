"""A density as a Poisson regression of counts in bins, with bins fine enough not to matter."""

import math
from dataclasses import replace
from typing import Any

from smoothbands.data.series import Series
from smoothbands.densities.sample import Sample
from smoothbands.model.families import FAMILIES
from smoothbands.model.parts import ChangingSmoothness
from smoothbands.model.priors import Priors
from smoothbands.model.specification import Model, specify
from smoothbands.model.stated import Stated, read_stated
from smoothbands.posterior.choice.best import posterior_of
from smoothbands.posterior.interface import Posterior
from smoothbands.posterior.lattice.likelihoods import infer
from smoothbands.posterior.marginals import value_at

_FIRST_BINS = 128
MOST_BINS = 4096
_UNEVEN_BINS, _VALUES_PER_BIN = (384, 2048), 200
_BINS_WITH_ATOM = 256  # A point mass would ask for ever finer ones.
_BINS_PER_LENGTH = 3.0  # Binning adds width^2 / 12 to length^2, which is then under 1%.


def infer_density(sample: Sample, kernel: str | None, priors: Any, bins: int | None) -> Posterior:
    count = bins or _FIRST_BINS
    stated = read_stated(FAMILIES["poisson"], True, kernel=kernel, mean="constant", priors=priors, noise=None)
    if kernel is None and sample.is_uneven and stated.priors == Priors():
        warped = replace(stated, parts=(ChangingSmoothness.name,))
        count = bins or min(max(len(sample.values) // _VALUES_PER_BIN, _UNEVEN_BINS[0]), _UNEVEN_BINS[1])
        return posterior_of(_model(sample, sample.binned(count, by_rank=True), warped))
    while True:
        series = sample.binned(count)
        model = _model(sample, series, stated)
        posterior = infer(model, expand=False)
        shortest = value_at(posterior.marginal("length_scale"), 0.025)
        if model.kernel.order is not None:
            shortest = min(shortest, 1 / value_at(posterior.marginal("edf"), 0.975))
        finer = min(
            count * 2 ** math.ceil(math.log2(max(_BINS_PER_LENGTH / (shortest * count), 1))),
            MOST_BINS if sample.atom is None else _BINS_WITH_ATOM,
        )
        if bins or finer == count or len(sample.edges(finer)) < 1.3 * series.n:
            return posterior
        count = finer


def _model(sample: Sample, series: Series, stated: Stated) -> Model:
    """With a flat prior on the level, independent Poisson counts are equivalent to a multinomial sample."""
    model = specify(series, FAMILIES["poisson"], stated)
    if stated.priors.length_scale is not None:
        return model
    return replace(model, length_prior=model.scaled_prior("length_prior", sample.share_of_domain))
