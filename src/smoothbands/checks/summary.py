"""A fit in a few plain lines."""

import math
from dataclasses import replace

import numpy as np

from smoothbands.base import Integers, option
from smoothbands.checks.diagnostics import Diagnostics
from smoothbands.checks.residuals import Check
from smoothbands.data.axis import number_text
from smoothbands.data.series import Series
from smoothbands.data.wording import counted, listed
from smoothbands.model.families.censored import limit_sides
from smoothbands.model.families.counts import CountFamily
from smoothbands.model.parts import Overdispersion
from smoothbands.model.parts.base import Found
from smoothbands.model.parts.outliers import named_rows
from smoothbands.model.priors import tabulate
from smoothbands.model.specification import typical_error
from smoothbands.posterior.curves import Curves
from smoothbands.posterior.interface import Posterior
from smoothbands.posterior.lattice.posterior import LatticePosterior
from smoothbands.posterior.rivals import is_a_walk
from smoothbands.questions.comparisons import CLEAR, BayesFactor, bayes_factor
from smoothbands.questions.distribution import Distribution, LengthDistribution
from smoothbands.questions.smoothness import SmoothnessBands, supported_optima

# Without evidence of a curve, these only repeat that the data say little about its length.
_ABOUT_THE_LENGTH = ("short_record", "sparse_record", "prior_sensitivity")
_MOST_DESCRIBED = 2000  # points at which the parts are looked over
_JITTER_THAT_MATTERS = 0.25  # of the typical error
_ERRORS_CRITICAL = 2.58


def summarise(
    whole: Curves, evidence: BayesFactor, lengths: dict[str, Distribution], noise: Distribution | None,
    bands: SmoothnessBands, diagnostics: Diagnostics, downweighted: Integers, slopes: dict[str, Distribution],
) -> str:  # fmt: skip
    posterior, curves = whole.posterior, whole.of("trend")
    of_trend = (
        evidence
        if curves.part is None
        else bayes_factor(curves, "constant" if curves.model.kernel.stationary else "linear")
    )
    lines = [evidence.brief, *_about_smoothness(curves, lengths["length_scale"], bands, of_trend)]
    lines += _about_the_parts(posterior, {name: length.describe(bands.level) for name, length in lengths.items()})
    if curves.model.stated.period is not None and bayes_factor(whole.of("season"), "constant").log < CLEAR:
        lines.append("  That period was stated, and the data show no clear sign of it.")
    lines += [_about_a_random_walk(r.posterior, bands.level) for r in whole.rivals if is_a_walk(r.posterior)]
    if slopes:
        scale = f", on the {family.link_name} scale" if isinstance(family := curves.model.family, CountFamily) else ""
        lines.append(f"The curve is shown at the means of the covariates, whose coefficients are{scale}:")
        lines += [f"  {name}: {slope.describe(bands.level)}" for name, slope in slopes.items()]
    if posterior.floored:
        lines.append(
            f"The data have almost no noise, so a noise floor of {number_text(posterior.floor * curves.model.unit)} "
            f"({100 * posterior.floor:.2g}% of y's spread) was assumed. That floor sets the interval."
        )
    if posterior.capped:
        lines.append(
            "The noise is so slight that arithmetic limits the length-scale, which may be longer. The curves hold."
        )
    lines += _about_the_errors(curves, noise, bands.level, diagnostics)
    if not math.isinf(curves.model.family.df):
        lines.append(_about_the_outliers(curves.model.series.rows[downweighted]))
    if curves.model.errors is not None and (series := curves.model.series).informative is not series:
        rows = np.setdiff1d(series.rows, series.informative.rows)
        lines.append(
            f"Huge stated errors leave no information in {counted(len(rows), 'row')}, such as row {rows[0] + 1}."
        )
    if curves.model.stated.family_was_chosen:
        lines.append(
            f"y has only two values, so the curve is the {curves.model.curve_label}, "
            f"as with {option('family', 'binomial')}."
        )
    lines.append(_about_the_rows(curves.model.all_rows))
    lines += [f"Check: {check.message}" for check in checks_that_matter(diagnostics, evidence)]
    return "\n".join(lines)


def checks_that_matter(diagnostics: Diagnostics, evidence: BayesFactor) -> list[Check]:
    return [check for check in diagnostics.fired if evidence.log >= CLEAR or check.name not in _ABOUT_THE_LENGTH]


def _about_smoothness(curves: Curves, length: Distribution, bands: SmoothnessBands, evidence: BayesFactor) -> list[str]:
    curved = evidence.log >= CLEAR
    name, name_of_part = curves.model.kernel.length_name, curves.part or "curve"
    fixed = ", as fixed" if curves.model.length_prior.is_fixed else ""
    rough, smooth = len(bands.rough_optima), len(bands.smooth_optima)
    aside = "" if curves.part is None else " of the trend, season aside"
    optima = (
        f"Optima (peaks and troughs){aside}: {rough:,} on the roughest credible curve, {smooth:,} on the smoothest."
    )
    if not curved:
        optima += f" Treat them as noise: the {name_of_part} may be {evidence.against}." if rough or smooth else ""
    elif smooth:
        least = min(supported_optima(curves, bands), rough)
        optima += f" The data support at least {least:,}." if least else " None stands clear of the noise."
    subject = f"the {name_of_part}{' typically' * curves.model.has('changing_smoothness')}"
    lines = [f"{name}, the distance over which {subject} changes: {length.describe(bands.level)}{fixed}.", optima]
    if curved and len(length.modes) > 1:
        lines.append(
            f"The data allow {len(length.modes)} distinct length-scales (modes), near {length.describe_modes()}."
        )
    return lines


def _about_the_parts(posterior: Posterior, lengths: dict[str, str]) -> list[str]:
    model, x = posterior.model, posterior.model.series.distinct_x
    x = x[np.linspace(0, len(x) - 1, min(len(x), _MOST_DESCRIBED)).astype(np.int64)]
    found = Found(model, posterior.peak, x, posterior.terms(posterior.peak, x, 1), lengths)
    lines = [part.sentence(found) for part in model.parts] + ([model.outliers.sentence()] if model.outliers else [])
    if isinstance(model.family, CountFamily) and model.family.dispersion:
        lines.append(Overdispersion.sentence(model.family, model.series))
    elif (
        model.stated.kernel is None
        and isinstance(posterior, LatticePosterior)
        and model.kernel.order is not None
        and not model.parts
    ):
        lines.append(f"The data clearly favour a rougher curve than the default, so it has the {model.kernel.title}.")
    allowed = listed([name.replace("_", " ") for name in model.part_names] or [""])
    return [f"The fit allows for {allowed}.", *(f"  {line}" for line in lines)] if allowed else lines


def _about_a_random_walk(walk: Posterior, level: float) -> str:
    scale = LengthDistribution(walk.marginal("length_scale"), walk.model.series.axis).describe(level)
    return (
        f"A damped random walk, with a time-scale of {scale}, explains the data as well as a smooth curve does, so "
        "its rises and falls may have no cause of their own. Predictions allow for that, and "
        f"{option('kernel', 'matern12')} fits it."
    )


def _about_the_rows(series: Series) -> str:
    dropped = [
        f"{counted(count, 'row')} {reason}"
        for count, reason in (
            (series.missing, "with a missing value"),
            (series.repeats, "that repeated another exactly"),
        )
        if count
    ]
    sides = [
        f"{counted(count, 'limit')} that the value is {word}"
        for side, word in ((-1, "below"), (1, "above"))
        if (count := int(np.count_nonzero(limit_sides(series) == side)))
    ]
    limits = f", among them {listed(sides)}" if sides else ""
    return f"Used {counted(series.n, 'row')}{limits}{f', and dropped {listed(dropped)}' if dropped else ''}."


def _about_the_outliers(rows: Integers) -> str:
    if not len(rows):
        return "Student-t noise down-weighted no rows."
    return f"Student-t noise down-weighted {named_rows(rows)}."


def _about_the_errors(curves: Curves, noise: Distribution | None, level: float, diagnostics: Diagnostics) -> list[str]:
    model = curves.model
    if model.errors is None or (model.noise != "known" and model.noise_prior.is_fixed):
        return []
    typical = typical_error(model.errors)
    remedy = "" if model.noise == "scaled" else f" {option('noise', 'scaled')} allows for that."
    if model.noise == "jitter" and noise is not None:
        if noise.interval(level)[0] > _JITTER_THAT_MATTERS * typical * model.unit:
            return [f"The stated errors are too small: there is extra scatter of {noise.describe(level)}."]
        ratio = math.sqrt(np.mean(diagnostics.residuals**2))
        if ratio > math.exp(-_ERRORS_CRITICAL / math.sqrt(2 * model.series.n)):
            return []
        return [f"The stated errors are too large: the scatter is {number_text(ratio)} times as large.{remedy}"]
    if noise is None:  # Known errors turn any excess scatter into a rough curve, so the residuals cannot tell.
        prior = tabulate("noise_factor", None, 1.0, 1 / typical)
        scaled = curves.posterior.refitted(
            replace(model, stated=replace(model.stated, noise="scaled"), noise_prior=prior)
        )
        if scaled.floored:
            return []
        noise = Distribution(scaled.marginal("noise_sd"), 1 / typical)
    low, high = noise.interval(level)
    least = 1 / (1 + 0.85 / model.family.df)  # The scale that Student's t finds in normal noise of unit sd.
    if low <= 1 and high >= least:
        return [f"The stated errors agree with the scatter, which is {noise.describe(level)} times as large."]
    verdict = "small" if low > 1 else "large"
    return [f"The stated errors are too {verdict}: the scatter is {noise.describe(level)} times as large.{remedy}"]
