"""Compare models of the same data by their evidence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from smoothbands.base import Floats, InputError, check_choice, option
from smoothbands.data.wording import Answer, odds_text, probability_text
from smoothbands.model.kernels import KERNELS
from smoothbands.model.means import POLYNOMIALS, GivenCurve, Mean, read_mean
from smoothbands.model.parts import Season, Trend
from smoothbands.posterior.curves import Curves
from smoothbands.posterior.interface import Posterior

CLEAR = math.log(3)
_STRONG = math.log(20)
_CAVEAT = " Such odds stay weak even when that shape is right, as a faint curve can never be ruled out."
_SHAPES = ("a constant", "a straight line", "a parabola")


@dataclass(frozen=True, eq=False, repr=False)
class BayesFactor(Answer):
    """`log` is the natural logarithm of the Bayes factor. Above 0, it favours a curve over the shape `against`."""

    log: float
    against: str

    @property
    def brief(self) -> str:
        """The sentence, without its caveat."""
        return self.sentence.removesuffix(_CAVEAT)


@dataclass(frozen=True, eq=False, repr=False)
class KernelComparison(Answer):
    """Each `kernel`, best first, with its `log_evidence` and its `probability` if all were equally likely before.

    `fits` maps each kernel to its fit.
    """

    kernel: list[str]
    log_evidence: Floats
    probability: Floats
    fits: dict[str, Any]

    @property
    def best(self) -> str:
        """The kernel with the most evidence."""
        return self.kernel[0]

    def to_dict(self) -> dict[str, Any]:
        """The columns `kernel`, `log_evidence` and `probability`."""
        return {"kernel": self.kernel, "log_evidence": self.log_evidence, "probability": self.probability}


def comparable_kernels(kernels: Sequence[str] | None, options: dict[str, Any]) -> list[str]:
    has_line = isinstance(mean := options.get("mean"), str) and mean in POLYNOMIALS[1:]
    if kernels is None:
        kernels = [name for name, kernel in KERNELS.items() if kernel.stationary or has_line]
    names = list(dict.fromkeys(check_choice("kernel", name, KERNELS) for name in np.atleast_1d(kernels).tolist()))
    if len(names) < 2 or "kernel" in options:
        raise InputError("Give two or more different kernels to compare, as kernels=[...].")
    if not has_line and not all(KERNELS[name].stationary for name in names):
        raise InputError(
            "The spline has a flat prior on a straight line, so its evidence is comparable only if the other kernels "
            f"have that too. Use {option('mean', 'linear')}."
        )
    return names


def rank_kernels(fits: dict[str, Any], log_evidences: list[float]) -> KernelComparison:
    order = np.argsort(log_evidences)[::-1]
    names, logs = [list(fits)[k] for k in order], np.array(log_evidences)[order]
    shares = np.exp(logs - np.logaddexp.reduce(logs))
    verdict = f"favour the {KERNELS[names[0]].title}" if logs[0] - logs[1] >= CLEAR else "do not single out one kernel"
    ranking = ", ".join(f"{name} {probability_text(share)}" for name, share in zip(names, shares, strict=True))
    return KernelComparison(
        names, logs, shares, fits, sentence=f"The data {verdict}. The probabilities are: {ranking}."
    )


def bayes_factor(curves: Curves, against: Any) -> BayesFactor:
    """Both models have the noise's parts. For the trend, both have the season too."""
    posterior, model, keep = curves.posterior, curves.model, curves.part and Season.name
    if curves.part == Season.name:
        if against != "constant":
            raise InputError('A season can be compared only with "constant", which is no season.')
        return _described(posterior.log_bayes_factor(model, model.without(Season.name)), Mean("constant", 0.0))
    if callable(against):
        against = [against]
    if not (against in POLYNOMIALS if isinstance(against, str) else isinstance(against, list | tuple)):
        raise InputError(
            f"Cannot compare with {against!r}. Give a list of functions, or one of: {', '.join(POLYNOMIALS)}."
        )
    mean = read_mean(against, model.series.axis, lambda: 0.0)
    if not model.kernel.stationary and mean.powers < 2:
        raise InputError(
            'The spline always holds a free straight line, so it can be compared only with "linear" or "quadratic". '
            "For other shapes, use another kernel."
        )
    if (mean.powers, mean.functions) != (model.mean.powers, model.mean.functions) or isinstance(
        model.mean.given, GivenCurve
    ):
        model = model.with_mean(against).without(Trend.name)  # The shape takes the trend's place.
    return _described(posterior.log_bayes_factor(model, model.without_curve(signal=False, keep=keep)), mean)


def evidence_of_a_curve(posterior: Posterior) -> BayesFactor:
    """Against the same model at infinite length, where the process only shifts the fit's mean up or down."""
    model = posterior.model
    return _described(posterior.log_bayes_factor(model, model.without_curve(signal=True)), model.mean)


def _described(log: float, mean: Mean) -> BayesFactor:
    shape = (
        "the given shape" if mean.functions or isinstance(mean.given, GivenCurve) else _SHAPES[max(mean.powers - 1, 0)]
    )
    beyond = "of a curve" if shape == _SHAPES[0] else f"of a curve beyond {shape}"
    if log >= CLEAR:
        strength = "strong" if log >= _STRONG else "some"
        sentence = f"There is {strength} evidence {beyond}: the data favour it over {shape} by {odds_text(log)}."
    elif log > 0:
        sentence = f"There is little evidence {beyond}: the data favour it over {shape} by only {odds_text(log)}."
    else:
        sentence = f"There is no evidence {beyond}: the data favour {shape} by {odds_text(-log)}.{_CAVEAT}"
    return BayesFactor(log, shape, sentence=sentence)
