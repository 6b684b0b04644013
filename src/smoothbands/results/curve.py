"""What can be asked of any uncertain curve: a fit's, a density's, or the difference of two."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from smoothbands.base import Floats
from smoothbands.plots import scenes
from smoothbands.plots.scene import Scene
from smoothbands.posterior.random_curve import RandomCurve
from smoothbands.questions import amplitude, measurements, shape
from smoothbands.questions.distribution import Distribution
from smoothbands.results.once import once_in_a_command

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class CurveAnswers(ABC):
    """What can be asked of any fitted curve.

    Answers that rest on posterior draws take `rng`, a seed or a NumPy Generator. Its default is a fixed seed, so the
    same question always gets the same answer. Derivatives are per unit of x, or per day if x holds times.
    With a season, `part="trend"` asks about the curve without it, and `part="season"` about the season alone.
    A window `between` is (start, end), where None is an end of the data. `level` is that of any interval.
    """

    _curves: RandomCurve

    @once_in_a_command
    def amplitude_band(
        self,
        *,
        level: float = 0.95,
        at: Any = None,
        simultaneous: bool = False,
        derivative: int = 0,
        part: str | None = None,
        rng: Any = None,
    ) -> amplitude.Band:
        """A credible band for the curve, its slope or its second derivative, allowing for uncertain smoothness.

        A `simultaneous` band holds the curve at all the points `at` together with probability `level`.
        """
        return amplitude.amplitude_band(self._curves.of(part), level, at, simultaneous, derivative, rng)

    def sample(
        self, size: int, *, at: Any = None, derivative: int = 0, part: str | None = None, rng: Any = None
    ) -> Floats:
        """Joint posterior draws of the curve or a derivative, with shape (size, len(at)).

        With the same `size`, `at` and seed, row i is the same function for every `derivative`.
        The default points are those of `amplitude_band`.
        """
        return amplitude.sample(self._curves.of(part), size, at, derivative, rng)

    def dip(
        self, *, prominence: float, between: Any = None, level: float = 0.95, part: str | None = None, rng: Any = None
    ) -> shape.Feature:
        """Whether the curve falls by `prominence` or more and rises as far again, within the window `between`.

        `prominence` is the size of change that matters, in y's units. No default is safe: any flat stretch has
        small dips.
        """
        return shape.feature(self._curves.of(part), "dip", between, prominence, level, rng)

    def peak(
        self, *, prominence: float, between: Any = None, level: float = 0.95, part: str | None = None, rng: Any = None
    ) -> shape.Feature:
        """The mirror image of `dip`."""
        return shape.feature(self._curves.of(part), "peak", between, prominence, level, rng)

    def monotone(
        self, *, prominence: float, between: Any = None, part: str | None = None, rng: Any = None
    ) -> shape.Monotone:
        """Whether the curve only rises, only falls, does neither or does both, counting changes of `prominence`."""
        return shape.monotone(self._curves.of(part), prominence, between, rng)

    def optima_count(
        self, *, prominence: float, between: Any = None, level: float = 0.95, part: str | None = None, rng: Any = None
    ) -> shape.Counts:
        """The posterior of the number of interior maxima and minima that have at least this `prominence`."""
        return shape.optima_count(self._curves.of(part), prominence, between, level, rng)

    @once_in_a_command
    def slope_intervals(self, *, level: float = 0.95, part: str | None = None, rng: Any = None) -> shape.SlopeIntervals:
        """The stretches where the simultaneous band for the slope excludes zero; for counts, on the link's scale."""
        return shape.slope_intervals(self._curves.of(part), level, rng)

    def highest(
        self, between: Any = None, *, level: float = 0.95, part: str | None = None, rng: Any = None
    ) -> measurements.Extreme:
        """The `location` and the `height` of the curve's highest point within the window, as distributions."""
        return measurements.extreme(self._curves.of(part), "highest", between, level, rng)

    def lowest(
        self, between: Any = None, *, level: float = 0.95, part: str | None = None, rng: Any = None
    ) -> measurements.Extreme:
        """The mirror image of `highest`. In magnitudes, this is the peak of brightness."""
        return measurements.extreme(self._curves.of(part), "lowest", between, level, rng)

    def crossing(
        self, value: float, between: Any = None, *, level: float = 0.95, part: str | None = None, rng: Any = None
    ) -> measurements.Crossing:
        """Whether the curve crosses `value` within the window, in either direction, and where it first does."""
        return measurements.crossing(self._curves.of(part), value, between, level, rng)

    def measure(
        self, function: Callable[[Any, Floats], Any], between: Any = None, *, part: str | None = None, rng: Any = None
    ) -> Distribution:
        """The posterior of ``function(x, curve)``, from 1,024 draws of the curve on a fine, even grid over the window.

        The function gives a number, a date or a duration, or NaN for a curve that has no such measure.
        """
        return measurements.measure(self._curves.of(part), function, between, rng)

    def plot_slope(self, ax: "Axes | None" = None, *, level: float = 0.95, part: str | None = None) -> "Axes":
        """Draw the slope with its simultaneous band, and return the Axes."""
        band = self.amplitude_band(level=level, simultaneous=True, derivative=1, part=part)
        return drawn(scenes.slope(self._curves, band, self.slope_intervals(level=level, part=part)), ax)

    @abstractmethod
    def plot(self, ax: "Axes | None" = None) -> "Axes": ...

    @abstractmethod
    def summary(self) -> str: ...

    def __str__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from smoothbands.plots.notebook import summary_with_picture

        return summary_with_picture(self.summary(), self.plot)


def drawn(scene: Scene, ax: "Axes | None") -> "Axes":
    from smoothbands.plots.figures import draw  # Matplotlib is slow to import.

    return draw(scene, ax)
