"""What was stated and what was chosen, to and from what a file holds."""

import numbers
from dataclasses import fields, replace
from typing import Any

import numpy as np

from smoothbands.base import InputError
from smoothbands.data.axis import Axis
from smoothbands.data.groups import Ruler
from smoothbands.model.families import FAMILIES
from smoothbands.model.families.binomial import Spells
from smoothbands.model.families.censored import Censored
from smoothbands.model.families.counts import CountFamily
from smoothbands.model.kernels import KERNELS
from smoothbands.model.parts import PARTS, Outliers, Part
from smoothbands.model.parts.breaks import Break
from smoothbands.model.parts.eclipses import Eclipse
from smoothbands.model.parts.tones import Tone
from smoothbands.model.priors import HalfCauchy, Priors
from smoothbands.model.specification import Model, specify
from smoothbands.model.stated import Stated
from smoothbands.storage.archive import require
from smoothbands.storage.rows import restored_rows, stored_rows

_MOST_WAVES = 1000


def stored_model(model: Model) -> dict[str, Any]:
    stated, outliers, family = model.stated, model.outliers, model.family
    if not isinstance(stated.mean, str | numbers.Real):
        raise _holds_code(
            "the function that was given as its mean", "Subtract it from y, or give its values as covariates"
        )
    priors = {f.name: _stored_prior(getattr(stated.priors, f.name), model.series.axis) for f in fields(Priors)}
    return {
        "rows": stored_rows(model.all_rows),
        "stated": vars(stated) | {"kernel": stated.kernel and stated.kernel.name, "priors": priors},
        "family": {
            "name": family.name,
            "df": None if np.isinf(family.df) else family.df,
            "dispersion": family.dispersion,
            "spells": isinstance(family, Spells),
        },
        "kernel": model.kernel.name,
        "least_log_length": model.length_prior.low,
        "outliers": outliers and {"aside": outliers.aside, "log_density": outliers.log_density},
        "parts": {part.name: _stored_part(part) for part in model.parts},
    }


def restored_model(stored: dict[str, Any]) -> Model:
    series, stated, kind = restored_rows(stored["rows"]), stored["stated"], stored["family"]
    family = Censored() if series.sides is not None else Spells() if kind.get("spells") else FAMILIES[kind["name"]]
    family = family if kind["df"] is None else family.with_df(kind["df"])
    family = family.with_dispersion(kind["dispersion"]) if isinstance(family, CountFamily) else family
    stated |= {name: tuple(stated[name]) for name in ("parts", "never")}
    stated["priors"] = Priors(**{name: _restored_prior(prior) for name, prior in stated["priors"].items()})
    model = specify(series, family, Stated(**stated | {"kernel": stated["kernel"] and KERNELS[stated["kernel"]]}))
    model = replace(model, kernel=KERNELS[stored["kernel"]])
    if stored["outliers"]:
        model = model.setting_aside(Outliers(model.series, **stored["outliers"]))
    if model.length_prior.low != stored["least_log_length"]:
        model = model.no_finer_than_the_data()
    return model.with_parts(_restored_part(name, part) for name, part in stored["parts"].items())


def _stored_part(part: Any) -> dict[str, Any]:
    values = {field.name: getattr(part, field.name) for field in fields(part) if field.compare}
    return {name: vars(value) if isinstance(value, Ruler) else value for name, value in values.items()}


def _restored_part(name: str, stored: dict[str, Any]) -> Part:
    require(0 < stored.get("waves", stored.get("harmonics", 1)) < _MOST_WAVES, "waves")
    stored.pop("faint", None)  # Format 1 has it, though only the search used it.
    if "ruler" in stored:
        stored.setdefault("tail_weight", 1e-9)  # Before format 6, a spread's prior was normal.
    if "heights" in stored:
        stored["heights"] = tuple(stored["heights"])
    if isinstance(stored.get("breaks"), np.ndarray):  # Before format 7, each was just a gap.
        stored["breaks"] = [Break.anywhere(*gap) for gap in stored["breaks"]]
    for key, kind in (("eclipses", Eclipse), ("tones", Tone), ("breaks", Break)):
        if key in stored:
            stored[key] = tuple(kind(*values) for values in stored[key])
    return PARTS[name](**{key: Ruler(**value) if key == "ruler" else value for key, value in stored.items()})


def _stored_prior(prior: Any, axis: Axis) -> Any:
    if isinstance(prior, HalfCauchy):
        return {"half_cauchy": _stored_prior(prior.scale, axis), "squared": prior.squared}
    if not hasattr(prior, "logpdf"):
        return None if prior is None else float(axis.plain_length(prior, "A prior"))
    kind = getattr(prior, "dist", prior)
    if type(_scipy_distribution(getattr(kind, "name", ""))) is not type(kind):
        raise _holds_code("the distribution that was given as a prior", "Use one of those that scipy.stats names")
    return {"scipy": kind.name, "arguments": getattr(prior, "args", ()), "keywords": getattr(prior, "kwds", {})}


def _restored_prior(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    if "scipy" in stored:
        keywords = {name: float(value) for name, value in stored["keywords"].items()}
        return _scipy_distribution(stored["scipy"])(*map(float, stored["arguments"]), **keywords)
    return HalfCauchy(stored["half_cauchy"], stored["squared"])


def _scipy_distribution(name: str) -> Any:
    from scipy import stats

    return kind if isinstance(kind := getattr(stats, name, None), stats.rv_continuous) else None


def _holds_code(what: str, remedy: str) -> InputError:
    return InputError(f"This fit cannot be saved, since a saved fit holds no code, and so not {what}. {remedy}.")
