"""One step of expectation propagation, for each row on its own.

Each row's likelihood is stood in for by a Gaussian site exp(shift f - precision f^2 / 2). Dividing it out of the
posterior of f leaves the cavity; the cavity times the true likelihood is the tilted distribution; and the new site is
the one that reproduces the tilted mean and variance. Arrays are (rows, 16), and every entry is independent.
"""

import math

import numpy as np

from smoothbands.base import Floats
from smoothbands.compiled.elementary import log, quick_log, sqrt
from smoothbands.compiled.jit import compiled
from smoothbands.compiled.lanes import clip
from smoothbands.compiled.memory import load, store
from smoothbands.model.families.base import STUDENT_T
from smoothbands.model.families.counts import tilted_moments as count_moments
from smoothbands.model.families.student_t import tilted_moments as student_moments

# A far point's site would have a negative precision. It keeps its true pull, and a share of its present weight:
# this much, or all of it where caution is called for, which makes the step one of the EM algorithm.
LEAST_SHARE = 0.02
_MOST_GAIN = 1.0


@compiled
def propagate(
    family: int, df: float, y: Floats, sizes: Floats, knees: Floats, offsets: Floats, noises: Floats, shares: Floats,
    means: Floats, variances: Floats, precisions: Floats, shifts: Floats,
) -> Floats:  # fmt: skip
    """Return, for each entry: the new precision and shift; log Z over the old site's Z; d log Z / d log(noise);
    about how far the new site would move the posterior, as a Kullback-Leibler divergence; the leverage; and the
    old site's weighted squared residual.

    `sizes`, `knees` and `offsets` are as in `WorkingRows`.
    """
    result = np.empty((7, *y.shape))
    new_precisions, new_shifts, corrections, slopes = result[0], result[1], result[2], result[3]
    mismatches, leverages, misfits = result[4], result[5], result[6]
    noise = load(noises, 0)
    constant = df / 2 * math.log(df / 2) - math.lgamma(df / 2) - math.log(2 * math.pi) / 2
    bound_constant = constant + math.lgamma((df + 1) / 2) - (df + 1) / 2 * math.log((df + 1) / 2)
    log_noise = log(noise)
    for i in range(len(y)):
        offset, precision = load(offsets, i), load(precisions, i)
        mean, shift = load(means, i) + offset, load(shifts, i) + precision * offset
        misfit_to_site = (shift - precision * mean) * (shift - precision * mean) / precision
        variance = clip(load(variances, i), 1e-60, (1 - 1e-10) / precision)
        kept = 1.0 - precision * variance
        centre, spread = (mean - shift * variance) / kept, variance / kept
        if family == STUDENT_T:
            noise_variance = load(sizes, i) * noise * noise
            misfit = ((load(y, i) - mean) * (load(y, i) - mean) + variance) / noise_variance
            log_usual = quick_log((df + 1) / (df + misfit))
            factor, exponent, new_precision, new_shift, slope = student_moments(
                load(y, i), noise_variance, df, centre, spread, log_usual, load(shares, 0)
            )
            # Jensen's inequality gives a floor under the correction. Far above it, the row has not settled.
            ceiling = (df + 1) / 2 * log_usual + bound_constant - (load(knees, i) + log_noise) + _MOST_GAIN
            ceiling += 0.5 * (misfit_to_site + precision * variance)
            exponent += constant
            store(slopes, i, slope)
        else:
            factor, exponent, new_precision, new_shift = count_moments(
                family, load(y, i), load(sizes, i), load(knees, i), centre, spread, mean, variance
            )
            ceiling = mean * 0.0 + 1e300
            store(slopes, i, 0.0)
        store(new_precisions, i, new_precision)
        store(new_shifts, i, new_shift - new_precision * offset)
        store(leverages, i, precision * variance)
        store(misfits, i, misfit_to_site)
        change = new_precision - precision
        pull, stiffening = new_shift - shift - change * mean, change * variance
        divisor = 2.0 * (1.0 + stiffening) * clip(1.0 + stiffening, 1e-10, 1.0)
        store(mismatches, i, (pull * pull * variance + 0.5 * stiffening * stiffening) / divisor)
        # The site is scaled to peak at 1, as the solver's evidence takes it to be.
        gap = shift - precision * centre
        correction = exponent + 0.5 * gap * gap * kept / precision + quick_log(factor / sqrt(kept))
        store(corrections, i, clip(correction, -1e300, ceiling))
    return result
