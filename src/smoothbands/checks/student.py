"""Critical values that allow for an estimated sd."""

from typing import Any

import numpy as np


def student_quantile(score: Any, freedom: Any) -> Any:
    """The size of Student's t that is as rare as a normal `score`, which in a table is one for each row."""
    from scipy.special import ndtr, stdtrit

    # SciPy takes a microsecond for each value, so many are interpolated in 1 / freedom, in which they are smooth.
    score, freedom = np.broadcast_arrays(score, freedom)
    if score.ndim < 2:
        return -stdtrit(freedom, ndtr(-np.abs(score)))
    knots = np.linspace(1e-9, 1 / freedom.min(), 48)
    logs = np.log(-stdtrit(1 / knots, ndtr(-np.abs(score[:, :1]))))
    return np.exp([np.interp(1 / row, knots, table) for row, table in zip(freedom, logs, strict=True)])
