"""Posterior draws in the form that ArviZ takes. This module does not itself need ArviZ."""

from typing import Any

from smoothbands.data.options import check_count
from smoothbands.results.smoothed import CurvePosterior


def posterior(
    fit: CurvePosterior, *, chains: int = 4, draws: int = 500, at: Any = None, rng: Any = None
) -> dict[str, Any]:
    """Independent draws, each of shape (chains, draws, ...), for ArviZ's `from_dict`.

    They are those of `Fit.joint_sample`, with lengths in days if x holds times.
    """
    size = check_count("chains", chains, 1, 1000) * check_count("draws", draws, 1, 1_000_000)
    columns = fit.joint_sample(size, at=at, rng=rng)
    for name in columns.keys() & {"length_scale", "correlation_length", "period"}:
        columns[name] = fit._curves.axis.plain_length(columns[name], name)
    return {name: values.reshape(chains, draws, *values.shape[1:]) for name, values in columns.items()}
