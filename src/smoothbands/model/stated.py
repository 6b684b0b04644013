"""What the caller said about the model, checked as far as it can be without the data."""

import math
import numbers
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from smoothbands.base import InputError, check_choice, option
from smoothbands.data.options import check_cycle
from smoothbands.data.series import Series
from smoothbands.model.families.base import Family
from smoothbands.model.kernels import KERNELS, Kernel
from smoothbands.model.parts import NAMES, ChangingSpread, Cycle, Overdispersion, Season, Trend
from smoothbands.model.parts.season import CALENDAR
from smoothbands.model.priors import HalfCauchy, Priors

NOISE_MODELS = ("scaled", "known", "jitter")
NOISE_PARAMETER = {"estimated": "noise_sd", "jitter": "noise_sd", "scaled": "noise_factor"}
_ONE_PHASE = 0.95  # the length of the mean of the rows' unit phasors
_PAPER = Priors(signal_sd=HalfCauchy(squared=True), noise_sd=HalfCauchy(squared=True))


@dataclass(frozen=True)
class Stated:
    kernel: Kernel | None  # None if it is left to the fit
    mean: Any
    priors: Priors
    noise: str  # one of NOISE_MODELS; "estimated" without stated errors; "none" for counts
    automatic: bool  # whether further parts may be added
    parts: tuple[str, ...]  # those that must be there
    period: Any = None  # in spans, once it is `on` an axis
    never: tuple[str, ...] = ()  # parts that may not be added
    family_was_chosen: bool = False

    def on(self, series: Series) -> Stated:
        period, axis = self.period, series.axis
        if isinstance(period, str):
            if axis.clock is None:
                raise InputError(f"{option('period', period)} needs dates or times as x. Give it in the units of x.")
            period = CALENDAR[period]
        if period is None:
            return self
        try:
            spans = float(axis.plain_length(period, "period")) / axis.span
        except (TypeError, ValueError) as error:
            raise error if isinstance(error, InputError) else _bad_period(period) from None
        if not 1e-9 < spans < math.inf:
            raise _bad_period(period)
        if axis.clock and isinstance(self.period, int | float) and spans < (series.regular_step or 0):
            raise InputError(
                f"A period of {axis.length_text(spans)} is shorter than the step between rows. "
                f"With dates, {option('period')} is in days, or is one of: {', '.join(CALENDAR)}."
            )
        if abs(np.mean(np.exp(2j * np.pi / spans * series.distinct_x))) > _ONE_PHASE:
            raise InputError(
                f"With a period of {axis.length_text(spans)}, the rows all lie at nearly one phase, so they cannot "
                f"show a season. Check the units of {option('period')}{', which are days' * (axis.clock is not None)}."
            )
        return replace(self, period=spans)


def read_stated(
    family: Family, has_sizes: bool, *, kernel: str | None, mean: Any, priors: Any, noise: str | None,
    model: Any = "plain", period: Any = None, cyclic: Any = None,
) -> Stated:  # fmt: skip
    chosen = None if kernel is None else KERNELS[check_choice("kernel", kernel, KERNELS)]
    noise = _noise_model(has_sizes, family, noise)
    if model is None:
        model = "auto" if priors is None else "plain"
    automatic, parts = _read_model(model)
    if isinstance(period, str):
        check_choice("period", period, CALENDAR)
    elif (
        isinstance(period, numbers.Real) and not isinstance(period, np.timedelta64) and not 0 < float(period) < math.inf
    ):
        raise _bad_period(period)
    parts += (Season.name,) * (period is not None and Season.name not in parts)
    if cyclic is not None:
        check_cycle(cyclic)
        if Trend.name in parts or (isinstance(mean, str) and mean in ("linear", "quadratic")):
            raise InputError("A curve that wraps round cannot have a trend. Leave out cyclic, or the trend or mean.")
        parts += (Cycle.name,)
    never = (ChangingSpread.name,) if family.linked else (Overdispersion.name,)
    if unsuited := [name for name in parts if name in never]:
        names = ("gaussian", "student_t") if family.linked else ("poisson", "binomial")
        families = " or ".join(option("family", name) for name in names)
        raise InputError(f"The part {unsuited[0]} needs {families}. Leave it out, or change the family.")
    return Stated(chosen, mean, _read_priors(priors, chosen, noise), noise, automatic, parts, period, never)


def _read_model(model: Any) -> tuple[bool, tuple[str, ...]]:
    if isinstance(model, str):
        named = check_choice("model", model, ("auto", "plain", *NAMES))
        return named == "auto", (named,) * (named in NAMES)
    if not isinstance(model, Collection):
        raise InputError(f'model cannot be {model!r}. Give "auto", "plain", or a list from: {", ".join(NAMES)}.')
    return False, tuple(dict.fromkeys(check_choice("A part of the model", name, NAMES) for name in model))


def _bad_period(period: Any) -> InputError:
    return InputError(f"period is {period!r}. Give a positive number, a duration, or one of: {', '.join(CALENDAR)}.")


def _noise_model(has_sizes: bool, family: Family, noise: str | None) -> str:
    if noise is not None:
        check_choice("noise", noise, NOISE_MODELS)
    if not has_sizes or family.linked:
        if noise is not None:
            remedy = "Leave it out." if family.linked else f"Give {option('yerr')} too."
            raise InputError(f"{option('noise', noise)} says how to treat stated errors, but there are none. {remedy}")
        return "none" if family.linked else "estimated"
    return noise or "scaled"


def _read_priors(priors: Any, kernel: Kernel | None, noise: str) -> Priors:
    if not isinstance(priors, Priors):
        named = check_choice("priors", "default" if priors is None else priors, ("default", "paper"))
        if named == "paper" and noise == "none":
            raise InputError(
                f"{option('priors', 'paper')} is for Gaussian noise. For counts, use the default or give Priors."
            )
        return _PAPER if named == "paper" else Priors()
    has_signal = kernel is None or kernel.stationary
    present = ["length_scale", *["signal_sd"] * has_signal, *filter(None, [NOISE_PARAMETER.get(noise)])]
    for field in fields(Priors):
        if field.name not in present and getattr(priors, field.name) is not None:
            raise InputError(f"This model has no {field.name}, so leave out that prior. It has: {', '.join(present)}.")
    return priors
