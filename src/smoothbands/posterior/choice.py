"""Choose the parts that the data demand, one at a time by their evidence, and integrate the model."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.groups import Groups
from smoothbands.evidence.composite import Composite, LeftOut, Pooled
from smoothbands.model.families import FAMILIES
from smoothbands.model.families.base import ApproximatedFamily
from smoothbands.model.kernels import KERNELS
from smoothbands.model.parts import PARTS, Outliers, Part
from smoothbands.model.parts.base import Clues, Nodes
from smoothbands.model.parts.outliers import find_outliers
from smoothbands.model.specification import Model
from smoothbands.posterior.cubature.density import JointDensity
from smoothbands.posterior.cubature.modes import Located, locate
from smoothbands.posterior.cubature.posterior import CubaturePosterior, required
from smoothbands.posterior.interface import Posterior, picked
from smoothbands.posterior.lattice.likelihoods import infer
from smoothbands.posterior.marginals import value_at

_FOR_PARTS = KERNELS["matern52"]  # Its filter takes every part at once, and it has two derivatives.
_CLEARLY = 3.0  # the log Bayes factor that is asked of that kernel alone
_LEAST_NOISE = 1e-6
_FEWEST_GROUPS, _GROUPS_PER_EDF, _MOST_GROUPS = 2048, 8, 100_000
_MOST_MOVES = 12
_OUTLIER_ROUNDS = 5


def posterior_of(model: Model) -> Posterior:
    """`model` is the plain one."""
    stated, heavy_tailed = model.stated, math.isfinite(model.family.df)
    on_lattice = not (heavy_tailed and model.noise == "jitter")
    if on_lattice and not stated.automatic and not stated.parts:
        return infer(model)
    plain = infer(model if on_lattice else replace(model, family=FAMILIES["gaussian"]))
    if plain.floored and on_lattice and not stated.parts:
        return plain
    located = _baseline(model, plain)
    best = search(located)
    if set(stated.parts) - {Outliers.name} or not on_lattice:
        return CubaturePosterior(_under_stated_kernel(best))

    if best.model.outliers is not None:
        plain = infer(model.setting_aside(best.model.outliers))
    if not stated.automatic:
        return plain
    best = _under_stated_kernel(best) if best.model.parts else best
    margin = _merit(best, outliers=False) - _evidence_alongside(plain, best)
    if best.model.parts and margin > 0:
        return CubaturePosterior(best)
    if margin > _CLEARLY and stated.kernel is None:
        plain = infer(replace(plain.model, kernel=_FOR_PARTS))
    series = plain.model.series
    if (
        2 * len(series.distinct_x) <= series.n
        and value_at(plain.marginal("length_scale"), 0.025) < series.median_gap / 2
    ):
        return infer(plain.model.no_finer_than_the_data())
    return plain


def _baseline(model: Model, plain: Posterior) -> Located:
    """The model with no parts, under the kernel and the pooling that the parts will have."""
    model = replace(model, kernel=_FOR_PARTS if model.kernel.order is None else model.kernel).no_finer_than_the_data()
    most, factors = _FEWEST_GROUPS, None
    if len(model.series.distinct_x) > most:
        detail = _GROUPS_PER_EDF * value_at(plain.marginal("edf"), 0.5)
        detail = max(detail, 32 / (model.stated.period or math.inf))
        most = int(np.clip(detail, most, max(_MOST_GROUPS, model.series.n / 8)))
    if isinstance(family := model.family, ApproximatedFamily):
        rows = family.working_rows(model)
        curve, noise = family.start(rows, model.series)
        factors = family.weights((rows.y - curve) ** 2 / (rows.sizes * noise**2))
    composite = Composite(model, Pooled.of(model, most, factors), max(plain.floor, _LEAST_NOISE))
    start: Nodes = picked(plain.peak, np.zeros(4, int))
    start["length_scale"] = start["length_scale"] * np.array([1.0, 1.5, 2.5, 4.0])
    start["signal_sd"] = start["signal_sd"] * np.array([1.0, 1.0, 1.5, 2.0])
    return required(locate(composite, [start], afresh=factors is not None)).reweighed()


def _under_stated_kernel(best: Located) -> Located:
    """Parts are slow under the squared exponential, so they are chosen under its nearest Matern."""
    kernel = best.model.stated.kernel
    if kernel is None or kernel == best.model.kernel:
        return best
    return required(best.moved_to(replace(best.model, kernel=kernel), afresh=True)).reweighed()


def search(best: Located, never: str | None = None) -> Located:
    """Add the demanded parts, and then add or drop one other at a time for as long as that helps."""
    stated = best.model.stated
    for name in (name for name in reversed(PARTS) if name in stated.parts and not best.model.has(name)):
        clues = _clues(best, best.left_out())
        trials = [_with_part(best, part, -math.inf) for part in PARTS[name].candidates(clues, True)]
        best = required(max(filter(None, trials), key=_merit, default=None)).reweighed()
    for _ in range(_MOST_MOVES):
        better = max(filter(None, _neighbours(best, never)), key=_merit, default=best)
        if _merit(better) <= _merit(best):
            break
        best = better.reweighed()
    return best


def _neighbours(best: Located, never: str | None) -> Iterator[Located | None]:
    """The models that differ from this one in one part."""
    model, stated, left_out = best.model, best.model.stated, best.left_out()
    if (stated.automatic or Outliers.name in stated.parts) and left_out.weights is None:
        yield _with_outliers(best, left_out)
    if not stated.automatic:
        return
    clues = _clues(best, left_out)
    for name, kind in PARTS.items():
        for part in () if model.has(name) or name == never else kind.candidates(clues, False):
            yield _with_part(best, part, best.log_evidence + part.asked(0.0))
    for part in model.parts if len(model.part_names) > 1 else ():
        if part.name not in stated.parts:
            fewer = model.with_parts(other for other in model.parts if other is not part)
            yield best.moved_to(fewer, needed=best.log_evidence - part.asked(best.edf))


def _with_part(located: Located, part: Part, needed: float) -> Located | None:
    model = located.model.with_parts([*located.model.parts, part])
    return located.moved_to(model, part, part.rivals_process, needed)


def _with_outliers(located: Located, left_out: LeftOut) -> Located | None:
    """Alternate between the rows that are set aside and the fit to the rest. None if those rows stay as they are."""
    start = located
    for _ in range(_OUTLIER_ROUNDS):
        before = located.model.outliers
        found = find_outliers(located.model.all_rows, left_out.scores, left_out.sds, before)
        if _rows_of(found) == _rows_of(before):
            break
        moved = located.moved_to(located.model.setting_aside(found).no_finer_than_the_data(), afresh=before is None)
        if moved is None:
            break
        located, left_out = moved, moved.left_out()
    return None if _rows_of(located.model.outliers) == _rows_of(start.model.outliers) else located


def _rows_of(outliers: Outliers | None) -> set[int]:
    return set() if outliers is None else set(outliers.aside.tolist())


def _merit(located: Located, outliers: bool = True) -> float:
    """The log evidence, less what is asked of the parts that were not demanded."""
    model = located.model
    chosen = (part for part in model.parts if part.name not in model.stated.parts)
    aside = outliers and model.outliers is not None and Outliers.name not in model.stated.parts
    return located.log_evidence - sum(part.asked(located.edf) for part in chosen) - aside * Outliers.threshold


def _clues(located: Located, left_out: LeftOut) -> Clues:
    model, composite, peak = located.model, located.composite, located.peaks[0]
    scores, groups = model.family.normal_scores(left_out.scores), composite.groups
    scores = scores if model.outliers is None else scores[model.outliers.kept]
    curve = composite.condition(peak, groups.x, None).mean(0)[:, 0]
    sums, squares = groups.total(scores), groups.total(scores**2)
    return Clues(model, groups, curve, sums, squares, _skew(groups, scores), located.edf)


def _skew(groups: Groups, scores: Floats) -> float:
    sizes, counts = (np.append(0, np.cumsum(values)) for values in (groups.total(np.abs(scores)), groups.counts))
    reach, index = max(len(groups.x) // 10, 2), np.arange(len(groups.x))
    first, last = np.maximum(index - reach, 0), np.minimum(index + reach + 1, len(index))
    local = (sizes[last] - sizes[first]) / (counts[last] - counts[first]) + 1e-100
    even = np.clip(scores / groups.to_rows(local), -6, 6)
    even -= even.mean()
    return float(np.mean(even * even * even) / (np.mean(even * even) + 1e-100) ** 1.5)


def _evidence_alongside(plain: Posterior, best: Located) -> float:
    """The plain model's log evidence, with any approximation that was made for `best` made for it too."""
    pooled = best.composite.pooled
    if pooled.factors is None and not pooled.groups.binned:
        return plain.log_evidence
    if pooled.factors is not None:
        pooled = Pooled.of(plain.model, pooled.most, plain.row_weights())
    density = JointDensity(Composite(plain.model, pooled, best.composite.floor))
    nodes = plain.random(200, np.random.default_rng(0))
    volume = np.linalg.slogdet(2 * math.pi * np.atleast_2d(np.cov(density.points(nodes))))[1] / 2 if density.size else 0
    point = density.points(plain.peak)
    return float(density.composite.log_likelihood(plain.peak)[0] + density.log_prior(point)[0] + volume)
