"""What real data need beyond the paper's model: one file for each part."""

from smoothbands.model.parts.autocorrelation import Autocorrelation
from smoothbands.model.parts.base import Part
from smoothbands.model.parts.changing_smoothness import ChangingSmoothness
from smoothbands.model.parts.changing_spread import ChangingSpread
from smoothbands.model.parts.cycle import Cycle
from smoothbands.model.parts.outliers import Outliers
from smoothbands.model.parts.overdispersion import Overdispersion
from smoothbands.model.parts.season import Season
from smoothbands.model.parts.trend import Trend

# In the order in which they act.
PARTS: dict[str, type[Part]] = {
    kind.name: kind for kind in (Autocorrelation, ChangingSpread, ChangingSmoothness, Trend, Season, Cycle)
}
NAMES = (
    Autocorrelation.name,
    ChangingSpread.name,
    Outliers.name,
    ChangingSmoothness.name,
    Trend.name,
    Season.name,
    Overdispersion.name,
)
