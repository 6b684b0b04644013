"""A paragraph for a paper."""

from dataclasses import fields
from typing import Any

import smoothbands
from smoothbands.data.wording import counted, listed
from smoothbands.model.families.counts import CountFamily
from smoothbands.model.parts import Outliers, Overdispersion
from smoothbands.model.priors import HalfCauchy, Priors
from smoothbands.model.specification import Model
from smoothbands.posterior.interface import Posterior
from smoothbands.posterior.lattice.posterior import LatticePosterior

_PAPER = (
    "Faraway, J. (2016). Confidence bands for smoothness in nonparametric regression. Stat 5(1), 4-10, "
    "doi:10.1002/sta4.100."
)
_ERRORS = {
    "scaled": ", with the stated errors multiplied by an estimated factor",
    "known": ", with the stated errors taken as known",
    "jitter": ", with an estimated variance added to the squares of the stated errors",
}
_NAMES = {
    "length_scale": "length-scale",
    "signal_sd": "signal sd",
    "noise_sd": "noise sd",
    "noise_factor": "noise factor",
}


def priors_in_words(model: Model) -> dict[str, str]:
    """For each hyperparameter that the model has."""
    usual = {
        "length_scale": f"range(x) / {1 / model.kernel.prior_length:g}",
        "signal_sd": "1" if model.family.linked else "sd(y)",
        "noise_sd": "sd(abs(diff(y)))",
        "noise_factor": "1",
    }
    present = ["length_scale", *["signal_sd"] * model.kernel.stationary, *model.noise_units]
    return {
        f.name: _prior(getattr(model.stated.priors, f.name), usual[f.name]) for f in fields(Priors) if f.name in present
    }


def methods(posterior: Posterior) -> str:
    model, rows = posterior.model, posterior.model.all_rows
    family = model.family
    noise = {"gaussian": "Gaussian", "student_t": f"Student-t with {family.df:g} degrees of freedom"}.get(family.name)
    sentences = [
        f"We smoothed {rows.y_label} against {rows.axis.label} ({counted(rows.n, 'row')}) with smoothbands "
        f"{smoothbands.__version__}, which implements the smoothness bands of Faraway (2016).",
        f"The curve was a Gaussian process with the {model.kernel.title}"
        f"{', periodic over the range of x,' * rows.axis.cyclic} and {_mean_in_words(model)}.",
        f"The response was {family.name.capitalize()}, with a {family.link_name} link."
        if isinstance(family, CountFamily)
        else f"The noise was {noise}{_ERRORS.get(model.noise, '')}.",
    ]
    if rows.sides is not None:
        sentences.append(f"The {counted(int((rows.sides != 0).sum()), 'limit')} entered through a censored likelihood.")
    if rows.covariates is not None:
        sentences.append(
            f"It was adjusted for {listed(list(rows.covariates.names))}, as linear terms with flat priors."
        )
    if model.part_names:
        how = "Stepwise comparison of marginal likelihoods chose" if model.stated.automatic else "We included"
        sentences.append(f"{how} terms for {listed(_parts_in_words(model))}.")
    elif model.stated.automatic:
        sentences.append("Comparison of marginal likelihoods called for no further terms.")
    priors = listed([f"{text} for the {_NAMES[name]}" for name, text in priors_in_words(model).items()])
    rule = "quadrature" if isinstance(posterior, LatticePosterior) else "importance sampling on a fixed sequence"
    measure = "length-scale" if model.kernel.bands_by == "length_scale" else "effective degrees of freedom"
    sentences += [
        f"The priors were {priors}.",
        f"The hyperparameters were integrated out by {rule}, without MCMC.",
        f"The rough and smooth curves are conditional means at the ends of the credible interval for the {measure}.",
    ]
    return f"{' '.join(sentences)} Reference: {_PAPER}"


def _parts_in_words(model: Model) -> list[str]:
    phrases = {part.name: part.phrase for part in (*model.parts, Outliers, Overdispersion)}  # type: ignore[attr-defined]
    return [phrases[name] for name in model.part_names]


def _mean_in_words(model: Model) -> str:
    if not model.kernel.stationary and model.mean.name in ("median", "given", "constant"):
        line = "constant" if model.series.axis.cyclic else "straight line"
        return f"{'a given mean plus ' * (model.mean.name == 'given')}a {line} that had a flat prior"
    fixed = {"median": "a constant mean taken from the data", "given": "a given mean"}
    return fixed.get(model.mean.name, f"a {model.mean.name} mean, whose coefficients had a flat prior")


def _prior(prior: Any, usual: str) -> str:
    prior = HalfCauchy() if prior is None else prior
    if isinstance(prior, HalfCauchy):
        return f"half-Cauchy{' on the square' * prior.squared} with scale {prior.scale or usual}"
    if not hasattr(prior, "logpdf"):
        return f"a fixed value of {f'{prior:g}' if type(prior) in (int, float) else prior}"
    arguments = [*map(str, getattr(prior, "args", ())), *(f"{k}={v}" for k, v in getattr(prior, "kwds", {}).items())]
    return f"{getattr(getattr(prior, 'dist', prior), 'name', 'a given distribution')}({', '.join(arguments)})"
