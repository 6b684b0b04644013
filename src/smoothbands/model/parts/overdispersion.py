"""Counts that vary more than their family allows. The family becomes negative binomial, or beta-binomial."""

import numpy as np

from smoothbands.base import Floats
from smoothbands.data.axis import number_text
from smoothbands.data.series import Series
from smoothbands.model.families.base import sizes
from smoothbands.model.families.binomial import Spells
from smoothbands.model.families.counts import CountFamily


class Overdispersion:
    name, threshold = "overdispersion", 2.0  # That includes the cost of the dispersion, which is held at its best.
    phrase = "overdispersion"

    @staticmethod
    def is_possible(family: CountFamily, series: Series) -> bool:
        """Single trials cannot vary more."""
        return bool(np.isinf(family.ceiling) or sizes(series).max() > 1)

    @staticmethod
    def sentence(family: CountFamily, series: Series) -> str:
        usual: Floats = family.inverse(np.array(family.level(series)))[0]
        times = number_text(float(np.median(family.inflation(usual, sizes(series)))), 2)
        if isinstance(family, Spells):
            return f"The rows come in spells, so {times} of them say about as much as one independent row."
        return f"A typical count has {times} times the variance of a {family.name} one."
