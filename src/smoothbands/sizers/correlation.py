"""What correlated noise, and offsets that tied rows share, add to the variance of a local slope."""

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.jit import compiled
from smoothbands.data.options import generator
from smoothbands.data.series import Series
from smoothbands.model.families import FAMILIES
from smoothbands.model.parts import Autocorrelation
from smoothbands.model.parts.autocorrelation import may_be_correlated
from smoothbands.model.parts.base import picked
from smoothbands.model.specification import specify
from smoothbands.model.stated import read_stated
from smoothbands.posterior.choice.best import posterior_of
from smoothbands.posterior.interface import Posterior

_CAUTION = 0.8  # the posterior quantile of the variance that is used, since it is itself uncertain


def long_run_variances(series: Series, known: Posterior | None) -> Floats | None:
    """For each row, its noise's covariance with that of all rows, summed. None if the noise is independent."""
    if known is None or not (known.model.stated.automatic or known.model.parts):
        if not may_be_correlated(series, 1.0):
            return None
        gaussian = FAMILIES["gaussian"]
        stated = read_stated(
            gaussian, series.extra is not None, kernel=None, mean="median", priors=None, noise=None, model="auto"
        )
        known = posterior_of(specify(series, gaussian, stated))
    model, x = known.model, series.distinct_x
    if not model.has(Autocorrelation.name):
        return None
    nodes = known.random(200, generator(None))
    terms = known.terms(nodes, np.array([0.5]))
    sizes = np.ravel(model.noise_variances(terms, None)[1] / np.tanh(series.median_gap / (2 * terms.memory)))
    terms = known.terms(picked(nodes, np.argsort(sizes)[[int(_CAUTION * len(sizes))]]), x)
    independent, correlated = (np.broadcast_to(v, (len(x), 1))[:, 0] for v in model.noise_variances(terms, None))
    neighbours = _neighbours(np.exp(-np.diff(x) / np.ravel(terms.memory)[0]), series.sum_ties(np.ones(series.n)))
    return series.repeat_ties(independent + correlated * neighbours) * model.unit**2


@compiled
def _neighbours(shrinks: Floats, counts: Floats) -> Floats:
    """The sum over all rows of the correlation with each distinct x, given that between consecutive ones."""
    before, after = counts.copy(), counts.copy()
    for i in range(1, len(counts)):
        before[i] += shrinks[i - 1] * before[i - 1]
        after[-1 - i] += shrinks[-i] * after[-i]
    return before + after - counts
