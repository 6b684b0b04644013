"""A fit in a few plain lines."""

import math

import numpy as np

from smoothbands.answers.curves import Curves
from smoothbands.answers.diagnostics import Diagnostics
from smoothbands.answers.distribution import Distribution, counted, listed, tails
from smoothbands.answers.evidence import CLEAR, BayesFactor
from smoothbands.answers.smoothness import SmoothnessBands
from smoothbands.base import Integers
from smoothbands.model.axis import number_text
from smoothbands.model.series import Series
from smoothbands.model.specification import typical_error

# Without evidence of a curve, these only repeat that the data say little about its length.
_ABOUT_THE_LENGTH = ("short_record", "sparse_record", "prior_sensitivity")
_MOST_NAMED = 5
_JITTER_THAT_MATTERS = 0.25  # of the typical error
_ERRORS_CRITICAL = 2.58


def summarise(
    curves: Curves, evidence: BayesFactor, length: Distribution, noise: Distribution | None,
    bands: SmoothnessBands, diagnostics: Diagnostics, downweighted: Integers,
) -> str:  # fmt: skip
    posterior, curved = curves.posterior, evidence.log >= CLEAR
    lines = [evidence.brief, *smoothness_lines(curves, length, bands, curved, f"{evidence.against} would do")]
    if posterior.floor:
        lines.append(
            f"The data have almost no noise, so a noise floor of {number_text(posterior.floor * curves.model.unit)} "
            f"({posterior.floor:.1%} of y's spread) was assumed. That floor sets the interval."
        )
    lines += _about_the_errors(curves, noise, bands.level, diagnostics)
    if not math.isinf(curves.model.family.df):
        rows = [str(row + 1) for row in curves.model.series.rows[downweighted[:_MOST_NAMED]]]
        which = (
            f", {'above all' if len(downweighted) > _MOST_NAMED else 'namely'} row{'s' * (len(rows) > 1)} {listed(rows)}"
            if rows
            else ""
        )
        lines.append(
            f"Student-t noise down-weighted {counted(len(downweighted), 'outlying row') if rows else 'no rows'}{which}."
        )
    lines.append(rows_line(curves.model.series))
    lines += [f"Check: {check.message}" for check in diagnostics.fired if curved or check.name not in _ABOUT_THE_LENGTH]
    return "\n".join(lines)


def smoothness_lines(
    curves: Curves, length: Distribution, bands: SmoothnessBands, curved: bool, doubt: str
) -> list[str]:
    name = "Length-scale" if curves.model.kernel.stationary else "Bandwidth"
    fixed = ", as fixed" if curves.model.length_prior.is_fixed else ""
    rough, smooth = len(bands.rough_optima), len(bands.smooth_optima)
    optima = f"Optima (peaks and troughs): {rough:,} on the roughest credible curve, {smooth:,} on the smoothest."
    if not curved:
        optima += f" Treat them as noise: {doubt}." if rough or smooth else ""
    elif min(rough, smooth):
        optima += f" The data support at least {min(rough, smooth):,}."
    lines = [f"{name}, the distance over which the curve changes: {length.describe(bands.level)}{fixed}.", optima]
    if curved and len(length.modes) > 1:
        lines.append(
            f"The data allow {len(length.modes)} distinct length-scales (modes), near {length.describe_modes()}."
        )
    return lines


def rows_line(series: Series, used: int | None = None) -> str:
    dropped = [
        f"{counted(count, 'row')} {reason}"
        for count, reason in (
            (series.missing, "with a missing value"),
            (series.repeats, "that repeated another exactly"),
        )
        if count
    ]
    return f"Used {counted(used or series.n, 'row')}{f', and dropped {listed(dropped)}' if dropped else ''}."


def _about_the_errors(curves: Curves, noise: Distribution | None, level: float, diagnostics: Diagnostics) -> list[str]:
    model = curves.model
    if model.errors is None:
        return []
    low, high = (0.0, math.inf) if noise is None or model.noise_prior.is_fixed else noise.quantile(tails(level))
    if noise is not None and model.noise == "scaled" and not model.noise_prior.is_fixed:
        least = 1 / (1 + 0.85 / model.family.df)  # The scale that Student's t finds in normal noise of unit sd.
        verdict = "are too small" if low > 1 else "are too large" if high < least else "agree with the scatter"
        return [f"The stated errors {verdict}: the scatter is {noise.describe(level)} times as large."]
    if noise is not None and low > _JITTER_THAT_MATTERS * typical_error(model.errors) * model.unit:
        return [f"The stated errors are too small: there is extra scatter of {noise.describe(level)}."]
    ratio = math.sqrt(np.mean(diagnostics.residuals**2))
    if abs(math.log(max(ratio, 1e-100))) * math.sqrt(2 * model.series.n) < _ERRORS_CRITICAL:
        return []
    return [
        f"The stated errors are too {'small' if ratio > 1 else 'large'}: the scatter is {number_text(ratio)} times as "
        'large. noise="scaled" allows for that.'
    ]
