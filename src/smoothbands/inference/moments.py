"""One step of expectation propagation, for each row on its own.

Each row's likelihood is stood in for by a Gaussian site exp(shift f - precision f^2 / 2). Dividing it out of the
posterior of f leaves the cavity; the cavity times the true likelihood is the tilted distribution; and the new site is
the one that reproduces the tilted mean and variance. Arrays are (rows, 16), and every entry is independent.
"""

import math
from typing import Any

import numpy as np

from smoothbands.base import Floats
from smoothbands.solvers.compiled import compiled, inlined
from smoothbands.solvers.lanes import any_above, clip, exp, larger, log, sqrt
from smoothbands.solvers.memory import load, store

STUDENT_T, POISSON, BINOMIAL = range(3)

# The trapezoid rule is accurate to about 1e-4 with these, even for a cavity 30 times wider than the likelihood.
_MIXTURE_NODES = 12
_COUNT_NODES = 16
_COUNT_REACH = 6.0
_HIGHEST_START = 4.0

# Seven Gauss-Hermite nodes do as well up to these sds, on the log and on the logit scale.
_NARROW = (0.7, 1.8)
_HERMITE_NODES, _HERMITE_WIDTHS = np.polynomial.hermite_e.hermegauss(7)
_HERMITE_WIDTHS *= np.exp(_HERMITE_NODES**2 / 2)

# A far point's site would have a negative precision. It keeps its true pull, and a share of its present weight:
# this much, or all of it where caution is called for, which makes the step one of the EM algorithm.
LEAST_SHARE = 0.02
_MOST_GAIN = 1.0


@inlined
def _student_t(
    y: Any, variance: Any, df: float, centre: Any, spread: Any, log_usual: Any, share: Any
) -> tuple[Any, ...]:
    """Return Z as a factor and an exponent, the site's precision and shift, and d log Z / d log(noise).

    Student's t is a normal whose precision has a gamma factor, and at each value of that factor all is closed-form.
    Only factors around the one that the present fit implies, exp(log_usual), are summed. Otherwise two rows that
    contradict each other would each take the blame, and then each give it back, for ever.
    """
    reach = math.sqrt(36 / (df + 1)) + 12 / (df + 1)
    square = (y - centre) * (y - centre)
    low, step = log_usual - reach, (reach + math.log(1 + reach)) / (_MIXTURE_NODES - 1)
    factor, growth = exp(low), math.exp(step)
    anchor = df / 2 * (log_usual - 1.0) - 0.5 * square / (variance / (factor * math.exp(reach - 2)) + spread)
    total = inverse_sum = square_sum = noise_sum = noise_square_sum = low * 0.0
    for k in range(_MIXTURE_NODES):
        noise_share = variance / (variance + spread * factor)
        inverse = noise_share * factor / variance
        weight = exp(clip(df / 2 * (low + k * step - factor) - 0.5 * square * inverse - anchor, -300.0, 300.0)) * sqrt(
            inverse
        )
        total += weight
        inverse_sum += weight * inverse
        square_sum += weight * inverse * inverse
        noise_sum += weight * noise_share
        noise_square_sum += weight * noise_share * inverse
        factor *= growth
    inverse, noise_share = inverse_sum / total, noise_sum / total
    scatter = square * (square_sum / total - inverse * inverse)
    least = larger(share * exp(log_usual) / variance, 1e-8 / (spread + variance))
    precision = larger((inverse - scatter) / (noise_share + spread * scatter), least)
    pull = (y - centre) * inverse
    slope = square * noise_square_sum / total - noise_share
    return total * step, anchor, precision, pull + precision * (centre + spread * pull), slope


@inlined
def _cumulant(family: int, f: Any) -> tuple[Any, Any, Any]:
    """exp(f) or log(1 + exp(f)), with its first two derivatives."""
    if family == POISSON:
        rate = exp(clip(f, -200.0, 200.0))
        return rate, rate, rate
    size = larger(f, 0.0 - f)
    odds = exp(0.0 - size)
    both = 1.0 / ((1.0 + odds) * (2.0 + odds))
    commoner, t = both * (2.0 + odds), odds * both * (1.0 + odds)
    # log(1 + odds) = 2 atanh(t), and t <= 1/3, so eight terms leave 1e-9.
    square = t * t
    fourth = square * square
    series = 2.0 + fourth * (2 / 5 + fourth * (2 / 9 + fourth * (2 / 13)))
    series += square * (2 / 3 + fourth * (2 / 7 + fourth * (2 / 11 + fourth * (2 / 15))))
    rarer, is_positive = odds * commoner, clip(f * 1e100, 0.0, 1.0)
    return larger(f, 0.0) + series * t, rarer + is_positive * (commoner - rarer), rarer * commoner


@inlined
def _count(
    family: int, y: Any, size: Any, knee: Any, centre: Any, spread: Any, mean: Any, variance: Any
) -> tuple[Any, ...]:
    """Return Z as a factor and an exponent, and the site's precision and shift.

    A narrow distribution takes Gauss-Hermite nodes. Otherwise they are evenly spaced in asinh, which resolves both a
    wide cavity and the likelihood's edge at `knee`.
    """
    inverse = 1.0 / spread
    if family == POISSON:  # From far above, Newton's method comes down by only 1 a step.
        mean = clip(mean, -1e300, knee + _HIGHEST_START)
    for newton in range(8):
        base, usual, information = _cumulant(family, mean)
        mode_variance = 1.0 / (inverse + size * information)
        move = clip((y - size * usual - (mean - centre) * inverse) * mode_variance, -1.5, 1.5)
        if newton == 7 or not any_above(move * move - 0.25 * mode_variance, 0.0):
            break
        mean += move
    sd = sqrt(larger(mode_variance, clip(variance, 0.0, 25.0 * mode_variance)))
    narrow = not any_above(sd, _NARROW[family - POISSON])
    origin, scale = move, sqrt(mode_variance)
    growing = shrinking = growth = shrink = step = sd * 0.0 + 1.0
    if not narrow:
        slack = 2.0 * larger(sd - 1.0, 0.0)
        origin, scale = clip(knee - mean, 0.0 - slack, slack), clip(sd, 0.0, 1.0)
        low, high = (origin + _COUNT_REACH * sd) / (2.0 * scale), (_COUNT_REACH * sd - origin) / (2.0 * scale)
        shrinking = low + sqrt(low * low + 1.0)
        step = log((high + sqrt(high * high + 1.0)) * shrinking) * (1 / (_COUNT_NODES - 1))
        growth = exp(step)
        shrink, growing = 1.0 / growth, 1.0 / shrinking
    total = first = second = expected_sum = cross = step * 0.0
    for k in range(len(_HERMITE_NODES) if narrow else _COUNT_NODES):
        if narrow:
            offset, width = origin + scale * _HERMITE_NODES[k], growing * _HERMITE_WIDTHS[k]
        else:
            offset, width = origin + scale * (growing - shrinking), growing + shrinking
        value, expected, _ = _cumulant(family, mean + offset)
        rise = y * offset - size * (value - base) - offset * (mean - centre + 0.5 * offset) * inverse
        # The least weight must still cancel the largest rate, exp(200).
        weight = exp(clip(rise, -300.0, 200.0)) * width
        total += weight
        first += weight * offset
        second += weight * offset * offset
        expected_sum += weight * (expected - usual)
        cross += weight * offset * (expected - usual)
        growing *= growth
        shrinking *= shrink
    first, expected = first / total, expected_sum / total
    # By Stein's identity the site's precision is the slope of the score on f. Unlike 1 / variance - 1 / spread, that
    # form does not cancel when the row adds little.
    precision = size * (cross / total - first * expected) / larger(second / total - first * first, 1e-4 * sd * sd)
    score = y - size * (usual + expected)
    precision = larger(precision, larger(1e-8 * score * score, 1e-12))
    peak = y * mean - size * base - 0.5 * (mean - centre) * (mean - centre) * inverse
    return scale * step * total * sqrt(inverse * (0.5 / math.pi)), peak, precision, score + precision * (mean + first)


@compiled
def propagate(
    family: int, df: float, y: Floats, sizes: Floats, knees: Floats, offsets: Floats, noises: Floats, shares: Floats,
    means: Floats, variances: Floats, precisions: Floats, shifts: Floats,
) -> Floats:  # fmt: skip
    """Return, for each entry: the new precision and shift; log Z over the old site's Z; d log Z / d log(noise);
    about how far the new site would move the posterior, as a Kullback-Leibler divergence; the leverage; and the
    old site's weighted squared residual.

    `sizes`, `knees` and `offsets` are as in `Rows`.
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
            log_usual = log((df + 1) / (df + misfit))
            factor, exponent, new_precision, new_shift, slope = _student_t(
                load(y, i), noise_variance, df, centre, spread, log_usual, load(shares, 0)
            )
            # Jensen's inequality gives a floor under the correction. Far above it, the row has not settled.
            ceiling = (df + 1) / 2 * log_usual + bound_constant - (load(knees, i) + log_noise) + _MOST_GAIN
            ceiling += 0.5 * (misfit_to_site + precision * variance)
            exponent += constant
            store(slopes, i, slope)
        else:
            factor, exponent, new_precision, new_shift = _count(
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
        store(
            corrections,
            i,
            clip(exponent + 0.5 * gap * gap * kept / precision + log(factor / sqrt(kept)), -1e300, ceiling),
        )
    return result
