"""Where the signal is faint, the likelihood's terms are power series in the ratio, and need no solver."""

import numpy as np

from smoothbands.base import Floats
from smoothbands.evidence.interface import LOG_DETERMINANT, LOG_RESIDUAL
from smoothbands.posterior.lattice.ratio_and_noise import NODES, SPACING
from smoothbands.posterior.marginals import lagrange_weights

_TERMS = 6
_TOLERANCE = 1e-4  # in the log-likelihood, for the series without its last term


def _weights(terms: int) -> Floats:
    """Those that take some consecutive nodes to the NODES below them, by a polynomial in the ratio."""
    ratios = np.exp(SPACING * np.arange(-NODES, terms))[None]
    return lagrange_weights(ratios[:, NODES:], ratios[:, :NODES])[0].T


_SERIES = _weights(_TERMS)
_LAST_TERM = _SERIES[0] - np.append(_weights(_TERMS - 1)[0], 0.0)


def extend_down(table: Floats, first: int, count: float) -> bool:
    """Fill the rows of `table` before `first` from those after it, if that is accurate. `count` is the likelihood's."""
    known = table[first : first + _TERMS]
    errors = np.abs(_LAST_TERM @ known).tolist()
    if not sum(errors[LOG_DETERMINANT::4]) + count * sum(errors[LOG_RESIDUAL::4]) < 2 * _TOLERANCE:
        return False
    table[:first] = _SERIES[NODES - first :] @ known
    return True
