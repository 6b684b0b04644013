"""The likelihood of one row under each non-Gaussian family, in working units."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from smoothbands.base import Floats
from smoothbands.inference import moments
from smoothbands.model.families import Binomial, Poisson, sizes
from smoothbands.model.specification import Model

_WINDOW = 7  # rows in the running median from which a robust fit starts


class Rows(ABC):
    """`f` is always the process at each row. `count` is half the information about log(noise)."""

    code: int
    log_concave: bool
    count: float
    df: float
    y: Floats
    sizes: Floats  # relative variances, exposures or trials
    knees: Floats  # the log of the relative sd, or for a count the f at which its likelihood turns
    offset: Floats | float  # added to f before the likelihood sees it

    @abstractmethod
    def start(self) -> tuple[Floats, float]:
        """A rough f and noise that follow the data closely."""

    @abstractmethod
    def expand(self, f: Floats, noise: float) -> tuple[Floats, Floats]:
        """Each row's score and information about f."""

    @abstractmethod
    def residuals(self, f: Floats, noise: float) -> Floats:
        """With a mean of 0 and a variance of about 1."""

    @abstractmethod
    def log_likelihood(self, f: Floats, noise: float) -> float:
        """Less `constant`."""

    @property
    @abstractmethod
    def constant(self) -> float: ...

    def better_noise(self, f: Floats, noise: float, edf: float) -> float:
        return noise


class StudentRows(Rows):
    code, log_concave, offset = moments.STUDENT_T, False, 0.0

    def __init__(self, model: Model) -> None:
        self._model, self.df, self.y = model, model.family.df, model.response
        self.sizes = np.ones(len(self.y)) if model.weights is None else 1 / model.weights
        self.knees = np.log(self.sizes) / 2
        self.count = (len(self.y) - model.mean.size) * self.df / (self.df + 3)

    @property
    def constant(self) -> float:
        return -(len(self.y) - self._model.mean.size) * math.log(self._model.unit)

    def start(self) -> tuple[Floats, float]:
        series, half = self._model.series, min(_WINDOW, len(self.y)) // 2
        # Tied rows are in order of y, so a running median over them would follow the noise.
        middles = self.y
        if series.starts is not None:
            ends = np.append(series.starts[1:], series.n) - 1
            middles = (self.y[(series.starts + ends) // 2] + self.y[(series.starts + ends + 1) // 2]) / 2
        from scipy.ndimage import median_filter

        f = series.repeat_ties(median_filter(middles, 2 * half + 1, mode="mirror"))
        sample = (np.abs(self.y - f) / np.sqrt(self.sizes))[:: 1 + series.n // 20_000]
        return f, max(float(np.quantile(sample, 0.7)), 1e-4)

    def weights(self, f: Floats, noise: float) -> Floats:
        """Each row's weight, relative to what Gaussian noise would give it."""
        return (self.df + 1) / (self.df + self._squares(f, noise))

    def expand(self, f: Floats, noise: float) -> tuple[Floats, Floats]:
        """The information is averaged over the rows: a far row's own is negative."""
        weights, precisions = self.weights(f, noise), 1 / (self.sizes * noise**2)
        information = 2 * self.df / (self.df + 1) * np.dot(weights, weights) / len(f) - weights.mean()
        return weights * (self.y - f) * precisions, max(information, 0.3) * precisions

    def residuals(self, f: Floats, noise: float) -> Floats:
        return np.copysign(np.sqrt((self.df - 0.5) * np.log1p(self._squares(f, noise) / self.df)), self.y - f)

    def log_likelihood(self, f: Floats, noise: float) -> float:
        df = self.df
        each = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - math.log(math.pi * df * noise**2) / 2
        return len(f) * each - (2 * self.knees.sum() + (df + 1) * np.log1p(self._squares(f, noise) / df).sum()) / 2

    def better_noise(self, f: Floats, noise: float, edf: float) -> float:
        """Solve sum(weight * residual^2) = (n - edf) noise^2, by Newton's method in log(noise)."""
        squares = self._squares(f, 1.0)
        for _ in range(20):
            shares = squares / (squares + self.df * noise**2)
            total = shares.sum()
            excess = total - (len(f) - edf) / (self.df + 1)
            step = min(max(excess / max(2 * (total - np.dot(shares, shares)), 1e-9), -1.0), 1.0)
            noise = max(noise * math.exp(step), 1e-7)
            if abs(step) < 0.01:
                break
        return noise

    def _squares(self, f: Floats, noise: float) -> Floats:
        return (self.y - f) ** 2 / (self.sizes * noise**2)


class CountRows(Rows):
    df, log_concave = 1.0, True

    def __init__(self, model: Model, family: Poisson) -> None:
        series = model.series
        self._model, self._family, self.y, self.sizes = model, family, series.y, sizes(series)
        self._binomial = isinstance(family, Binomial)
        self.code = moments.BINOMIAL if self._binomial else moments.POISSON
        self.count, self.offset = float(series.n), model.mean.offset(series.x)
        self.knees = family.link(self.y + 0.5, self.sizes + self._binomial)

    @cached_property
    def constant(self) -> float:
        def log_factorials(counts: Floats) -> float:
            return sum(
                times * math.lgamma(count + 1)
                for count, times in zip(*np.unique(counts, return_counts=True), strict=True)
            )

        if self._binomial:
            return log_factorials(self.sizes) - log_factorials(self.y) - log_factorials(self.sizes - self.y)
        return float(np.dot(self.y, np.log(self.sizes))) - log_factorials(self.y)

    def start(self) -> tuple[Floats, float]:
        """Each row's own rate, shrunk towards the overall one by the weight of a few events."""
        share = self.y.sum() / self.sizes.sum()
        prior = 3 / min(share, 1 - share if self._binomial else share)
        f = self._family.link(self.y + prior * share, self.sizes + prior) - self.offset
        return f, math.exp(self._model.noise_prior.low)

    def expand(self, f: Floats, noise: float) -> tuple[Floats, Floats]:
        expected, slope, _ = self._family.inverse(f + self.offset)
        score = self.y - self.sizes * expected
        return score, np.maximum(self.sizes * slope, np.maximum(1e-8 * score**2, 1e-12))

    def residuals(self, f: Floats, noise: float) -> Floats:
        score, information = self.expand(f, noise)
        return score / np.sqrt(information)

    def log_likelihood(self, f: Floats, noise: float) -> float:
        f = f + self.offset
        cumulant = np.logaddexp(0, f) if self._binomial else self._family.inverse(f)[0]
        return float(np.dot(self.y, f) - np.dot(self.sizes, cumulant))


def rows_of(model: Model) -> Rows:
    return CountRows(model, model.family) if isinstance(model.family, Poisson) else StudentRows(model)
