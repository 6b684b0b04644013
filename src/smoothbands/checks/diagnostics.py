"""All the diagnostics of a fit, with those on whether the data pin its answer down."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from smoothbands.base import Floats, Integers
from smoothbands.checks.residuals import (
    Check,
    autocorrelation,
    changing_effect,
    changing_smoothness,
    changing_spread,
    dispersion,
    outliers,
)
from smoothbands.data.axis import number_text
from smoothbands.data.wording import listed
from smoothbands.posterior.cubature.posterior import CubaturePosterior
from smoothbands.posterior.interface import Posterior
from smoothbands.posterior.marginals import Marginal, value_at

_PRIOR_FACTOR = 3.0
_MOST_SENSITIVITY = 1.5
_MOST_DRIFT = 1.0
_LEAST_WORTH = 40  # in independent draws; the ends of a 95% interval are then known to about 0.4 sd


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """All the `checks`. Index it by a check's name, or iterate over it.

    `residuals` are standardised leave-one-out residuals at `x`, and `outliers` holds the indices, in the caller's
    data, of the rows that are far out, worst first.
    """

    checks: tuple[Check, ...]
    x: Any
    residuals: Floats
    outliers: Integers

    @property
    def fired(self) -> list[Check]:
        """The checks that found something."""
        return [check for check in self.checks if check.fired]

    def against_normal(self) -> tuple[Floats, Floats]:
        """Normal quantiles, and those of the residuals. Very many are thinned, except in the tails."""
        n = len(self.residuals)
        tail = np.arange(min(n, 300))
        ranks = np.unique(np.concatenate([tail, np.linspace(0, n - 1, 1000).astype(int), n - 1 - tail]))
        return np.array([NormalDist().inv_cdf((rank + 0.5) / n) for rank in ranks]), np.sort(self.residuals)[ranks]

    def __iter__(self) -> Iterator[Check]:
        return iter(self.checks)

    def __getitem__(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]

    def to_dict(self) -> dict[str, Any]:
        """The columns `name`, `fired`, `statistic` and `message`, which is empty unless the check fired."""
        return {
            key: [getattr(check, key) for check in self.checks] for key in ("name", "fired", "statistic", "message")
        }

    def table(self) -> str:
        """Every check, with its statistic and its rule."""
        return "\n".join(f"{'FIRED' if c.fired else 'ok':<6}{c.name:<20}{c.statistic:<9.3g}{c.rule}" for c in self)

    def __repr__(self) -> str:
        return "\n".join(check.message for check in self.fired) or "No check found a problem."


def diagnose(posterior: Posterior) -> Diagnostics:
    series = posterior.model.series
    edf = posterior.typical_edf
    of_all_rows, aside = posterior.left_out_residuals(), posterior.model.outliers
    residuals = of_all_rows if aside is None else of_all_rows[aside.kept]
    checks, far = [autocorrelation(posterior, residuals, edf)], series.rows[:0]
    if posterior.model.family.linked:
        checks.append(dispersion(posterior, residuals))
    else:
        checks.append(changing_spread(posterior, residuals))
    if posterior.model.family.name == "gaussian":
        check, far = outliers(posterior, residuals)
        checks.append(check)
    checks.append(changing_smoothness(posterior, edf))
    if series.covariates is not None:
        checks.append(changing_effect(posterior, residuals))
    if posterior.floored or posterior.interpolates:  # The residuals then say nothing about noise.
        checks, far = [replace(check, fired=False) for check in checks], far[:0]
    checks += [_far_x(posterior), _short_record(posterior), _sparse_record(posterior), _prior_sensitivity(posterior)]
    if isinstance(posterior, CubaturePosterior):
        checks.append(_integration(posterior))
    plain = (Check(c.name, bool(c.fired), float(c.statistic), c.message if c.fired else "", c.rule) for c in checks)
    rows = series.rows[far] if aside is None else np.append(aside.series.rows[aside.aside], series.rows[far])
    return Diagnostics(tuple(plain), series.axis.positions(posterior.model.all_rows.x), of_all_rows, rows)


def _integration(posterior: CubaturePosterior) -> Check:
    return Check(
        "integration", posterior.worth < _LEAST_WORTH or posterior.located.drift > _MOST_DRIFT, posterior.worth,
        "The computation did not settle, so the intervals are rough. Compare them with those of a simpler model.",
        f"independent draws that the integration is worth; fires below {_LEAST_WORTH}",
    )  # fmt: skip


def _far_x(posterior: Posterior) -> Check:
    series = posterior.model.series
    x, gaps = series.distinct_x, np.diff(series.distinct_x)
    widest = int(np.argmax(gaps))
    log_spaced = posterior.model.has("changing_smoothness") and np.partition(gaps, -2)[-2] > 0.05 * gaps[widest]
    resolution = min(1e-3, max(1 - gaps[widest], 1e-9) / 100)
    ends = (series.axis.position_text(end, resolution) for end in x[widest : widest + 2])
    return Check(
        "gap", len(x) >= 8 and gaps[widest] > 0.5 and not log_spaced, gaps[widest],
        f"There is a gap with no data from {' to '.join(ends)}, which is most of the range of x. The length-scale's "
        "default prior follows that range: check for a stray x, or set that prior yourself.",
        "widest gap, in ranges of x; fires above 0.5",
    )  # fmt: skip


def _length_sets_bands(posterior: Posterior) -> bool:
    """With parts, a trend can take over from a long length, and correlated noise from a short one."""
    return "length_prior" in posterior.model.free and not posterior.model.parts


def _short_record(posterior: Posterior) -> Check:
    longest = value_at(posterior.marginal("length_scale"), 0.975)
    return Check(
        "short_record", _length_sets_bands(posterior) and longest > 2, longest,
        "The record is too short to put an upper limit on the length-scale, so the smooth end of its interval "
        "comes largely from the prior.",
        "upper end of the length-scale, in ranges of x; fires above 2, in a model without parts",
    )  # fmt: skip


def _sparse_record(posterior: Posterior) -> Check:
    shortest = value_at(posterior.marginal("length_scale"), 0.025)
    gaps = shortest / posterior.model.series.median_gap
    fewest = 2 if posterior.model.kernel.stationary else 0.5
    return Check(
        "sparse_record", _length_sets_bands(posterior) and gaps < fewest, gaps,
        "The length-scale may be as short as the spacing of the data, so the rough curve can follow single points, and "
        "cannot be told from correlated noise.",
        f"lower end of the length-scale, in median gaps; fires below {fewest}, in a model without parts",
    )  # fmt: skip


def _prior_sensitivity(posterior: Posterior) -> Check:
    """How far the interval that sets the bands moves when each prior's scale is multiplied or divided by three."""
    model = posterior.model
    by_edf = model.kernel.bands_by == "edf"

    def interval(smoothness: Marginal) -> Floats:
        logs = smoothness.quantiles(np.array([0.025, 0.975]))
        return np.logaddexp(logs, 0.0) if by_edf else logs  # Below one degree of freedom, all curves look the same.

    base, moves = interval(posterior.marginal(model.kernel.bands_by)), {}
    for name in model.free:
        shifted = [
            posterior.smoothness_under(name, model.scaled_prior(name, factor))
            for factor in (_PRIOR_FACTOR, 1 / _PRIOR_FACTOR)
        ]
        moves[name] = math.exp(min(max(np.abs(interval(other) - base).max() for other in shifted), 100))
    words = {"length_prior": "length-scale", "signal_prior": "signal", "noise_prior": "noise"}
    names = [words[name] for name, move in moves.items() if move > _MOST_SENSITIVITY]
    largest = max(moves.values(), default=1.0)
    return Check(
        "prior_sensitivity", bool(names), largest,
        f"The answer leans on the prior for the {listed(names or ['model'])}: a scale three times larger or smaller "
        f"moves an end of the smoothness interval by a factor of {number_text(largest, 2)}.",
        f"factor by which tripling a prior's scale moves the interval; fires above {_MOST_SENSITIVITY}",
    )  # fmt: skip
