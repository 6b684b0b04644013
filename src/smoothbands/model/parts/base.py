"""What every part supplies: its parameters, what it does to the rows, a cheap test, and its sentence.

y = trend(x) + season(x) + f(warp(x)) + spread(x) * (correlated(x) + independent)

A part's parameters are scores, each with a standard normal prior. Arrays have a last axis of lanes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.groups import Groups
from smoothbands.model.kernels import Kernel
from smoothbands.model.parts.breaks import Break

if TYPE_CHECKING:
    from smoothbands.model.specification import Model

type Nodes = dict[str, Floats]
"""Values of the hyperparameters: length_scale, signal_sd and noise_sd in working units, and each part's scores."""


def picked(nodes: Nodes, lanes: slice | np.ndarray) -> Nodes:
    return {name: values[..., lanes] for name, values in nodes.items()}


@dataclass
class Terms:
    """The model at some points. Each part in turn changes what concerns it."""

    nodes: Nodes
    kernel: Kernel
    derivative: int  # the one that the columns hold
    positions: list[Floats]  # where the process sees each point, and the derivatives of that
    blurs: Floats  # the variance of x among the rows that each point stands for
    extent: Floats | float = 1.0  # of the positions, over the range of x
    log_spread: Floats | float = 0.0
    correlated: Floats | float = 0.0  # the variance of the correlated noise over that of the independent
    memory: Floats | float = 1.0  # the length over which it is correlated
    # By part, and made only when wanted, as (points, columns, 1 or lanes). Their coefficients are standard normal.
    columns: dict[str, Callable[[], Floats]] = field(default_factory=dict)

    @classmethod
    def plain(cls, nodes: Nodes, kernel: Kernel, at: Floats, derivative: int, blurs: Floats | None = None) -> Terms:
        x = at[:, None]
        positions = [x, np.ones_like(x), np.zeros_like(x)] if derivative else [x]
        return cls(nodes, kernel, derivative, positions, np.zeros(len(at)) if blurs is None else blurs)

    def chained(self, of_position: Callable[[int], Floats]) -> Floats:
        """The derivative in x of columns whose derivatives in position are given."""
        if not self.derivative:
            return of_position(0)
        slopes, bends = (values[:, None] for values in (self.positions[1], self.positions[-1]))
        return of_position(1) * slopes if self.derivative == 1 else of_position(2) * slopes**2 + of_position(1) * bends


class Clues(NamedTuple):
    """What the best fit so far leaves, at each group of rows."""

    model: Model
    groups: Groups
    curve: Floats  # less any season
    sums: Floats  # of the rows' standardised leave-one-out residuals
    squares: Floats  # likewise of their squares
    skew: float  # of those residuals, each over the size of its neighbours'
    edf: float
    season: Floats | None = None


class Found(NamedTuple):
    """What a part's sentence can draw on."""

    model: Model
    nodes: Nodes  # the most probable
    x: Floats
    terms: Terms  # at those x and nodes
    lengths: dict[str, str]  # the posteriors of the parts' `lengths`, in words


class Part:
    name: ClassVar[str]
    phrase: str = ""  # for the methods of a paper
    threshold: ClassVar[float]  # the log Bayes factor that is asked of it
    of_curve: ClassVar[bool]  # or else of the noise
    shapes: ClassVar[bool] = False  # whether its scores are many, and trace a function of x
    erratic: ClassVar[bool] = False  # whether a few nodes can make most of the variance at a sharp feature
    rivals_process: bool = False  # whether a rough process can stand in for it
    fine: bool = False  # whether wide bins would hide it
    obvious: bool = False  # whether this candidate's clue is so strong that it should be tried first
    faint: bool = False  # whether this candidate is so slow and unlikely that it can wait until nothing else helps
    breaks: tuple[Break, ...] = ()
    size: int = 0  # of its scores
    columns: int = 0
    log_odds: float = 0.0  # what the search for this very candidate costs

    @classmethod
    def candidates(cls, clues: Clues, demanded: bool) -> Iterator[Self]:
        """Those that are worth fitting; at least one if the part is `demanded`."""
        raise NotImplementedError

    def asked(self, edf: float, peak: Nodes | None, kernel: Kernel) -> float:
        """The threshold, given the edf and the `peak` with this part. It is least for 0 and None."""
        return self.threshold

    def log_prior(self, nodes: Nodes) -> Floats | float:
        """Beyond that of its scores."""
        return self.log_odds

    def design(self, x: Floats, derivative: int) -> Any:
        """Whatever `apply` needs that depends on x alone."""

    def apply(self, terms: Terms, design: Any, scores: Floats) -> None:
        raise NotImplementedError

    def starts(self) -> Floats:
        """Scores from which to search, one set in each column."""
        return np.zeros((self.size, 1))

    def lengths(self, nodes: Nodes) -> dict[str, Floats]:
        """Any lengths that it has, by their public names."""
        return {}

    def detail(self, nodes: Nodes, window: tuple[float, float], per_span: float, most: int) -> Floats:
        """Further points that a grid needs, if `per_span` would do for the plain model."""
        return np.empty(0)

    def sentence(self, found: Found) -> str:
        raise NotImplementedError


def heavy_tailed(scores: Floats, weight: float) -> Floats:
    """Scores whose tails are stretched, by more for a greater `weight`."""
    return np.sinh((weight * scores).clip(-6, 6)) / weight
