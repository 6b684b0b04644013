"""Fit a curve to data."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from smoothbands.base import InputError, option
from smoothbands.data.axis import Axis
from smoothbands.data.intake import read_series
from smoothbands.data.two_values import as_yes_or_no
from smoothbands.model.families import COLUMN_OPTIONS, read_family
from smoothbands.model.families.censored import Censored
from smoothbands.model.means import read_mean
from smoothbands.model.specification import specify
from smoothbands.model.stated import read_stated
from smoothbands.posterior.choice.best import posterior_of
from smoothbands.posterior.linked_curves import curves_of
from smoothbands.questions.comparisons import KernelComparison, comparable_kernels, rank_kernels
from smoothbands.results.fit import Fit
from smoothbands.tables.columns import with_limits


def fit(
    x: Any,
    y: Any,
    *,
    data: Any = None,
    model: str | Sequence[str] | None = None,
    covariates: Any = None,
    period: Any = None,
    cyclic: Any = None,
    kernel: str | None = None,
    mean: Any = "median",
    priors: Any = None,
    yerr: Any = None,
    limit: Any = None,
    noise: str | None = None,
    family: str | None = None,
    df: float | None = None,
    exposure: Any = None,
    trials: Any = None,
) -> Fit:
    """Smooth y against x with a Gaussian process, integrating over how smooth it is.

    The plain model is y = f(x) + noise, where f has covariance ``signal_sd**2 * k((x - x') / length_scale)``.
    By default, parts are added to it where the data demand them. The hyperparameters are integrated out without
    random numbers, so the result is deterministic.

    Parameters
    ----------
    x, y : array-like, or names of columns in `data`
        In any order, and x may have ties. x may hold dates, times or durations.
        Rows with a missing or masked value are dropped.
    data : data frame or mapping, optional
        pandas, Polars, Arrow, astropy, a structured array, or the result of `read_table`.
    model : "auto", "plain" or list of str, optional
        "auto" chooses among the parts "autocorrelation", "changing_spread", "outliers", "changing_smoothness",
        "trend", "season" and, for counts, "overdispersion". A list gives exactly those parts, and "plain" none.
        The default is "auto", or "plain" if `priors` are given.
    covariates : list of column names, mapping of columns, or array, optional
        Terms whose effects are linear; text gives categories. The curve is shown at their means.
    period : number, duration, "year", "week" or "day", optional
        The known period of a season.
    cyclic : (start, end), optional
        Two values of x that are the same place, as for an hour, a phase or an angle.
    kernel : {"squared_exponential", "matern12", "matern32", "matern52", "spline"}, optional
        The shape of the correlation, k. By default the first, or "matern52" with parts or on clear evidence.
    mean : "median", number, callable, "constant", "linear", "quadratic" or list of callables
        What f returns to far from the data. The coefficients of a polynomial, or of a list of basis functions,
        are integrated out under a flat prior.
    priors : "default", "paper" or Priors, optional
        Only the default gives the same answer in any units.
    yerr : array-like, column name or number, optional
        Each row's stated standard error.
    limit : array-like or column name, optional
        For each row: 0 if y was measured, -1 if the value is only known to be below y, and 1 if above. In a table from
        `read_table`, cells such as ``<12.8`` are limits already.
    noise : {"scaled", "known", "jitter"}, optional
        With `yerr`: multiply the errors by an estimated factor (the default), take them as given, or add an estimated
        variance to their squares.
    family : {"gaussian", "student_t", "poisson", "binomial"}, optional
        The distribution of y about the curve. For counts the curve is a rate or a probability, while `mean` and
        `signal_sd` are on the log or logit scale. The default is "gaussian", or "binomial" if y holds only 0 and 1,
        booleans, or two words.
    df : float, optional
        The degrees of freedom of "student_t". The default is 4; fewer give heavier tails.
    exposure, trials : array-like, column name or number, optional
        What each "poisson" count is per, and what each "binomial" count is out of. Both default to 1.

    Returns
    -------
    Fit

    Raises
    ------
    InputError
        If the data or options cannot be used.

    References
    ----------
    J. Faraway (2016). Confidence bands for smoothness in nonparametric regression. Stat 5(1), 4-10.

    Examples
    --------
    >>> import numpy as np, smoothbands as sb
    >>> x = np.linspace(0, 10, 200)
    >>> y = np.sin(x) + np.random.default_rng(1).normal(0, 0.2, 200)
    >>> len(sb.fit(x, y).smoothness_bands().smooth_optima)
    3
    """
    y, limit = (y, limit) if limit is not None else with_limits(y, data)
    for_gaussian = (limit, yerr, noise, df, getattr(priors, "noise_sd", None), priors if priors == "paper" else None)
    open_to_binomial = family is None and all(given is None for given in for_gaussian) and not _names_noise(model)
    answers = as_yes_or_no(y, data) if open_to_binomial or family == "binomial" else None
    y = y if answers is None else answers
    name = family or ("gaussian" if answers is None else "binomial")
    chosen, extra = read_family(name, df, {"yerr": yerr, "exposure": exposure, "trials": trials})
    stated = read_stated(
        chosen, extra is not None, kernel=kernel, mean=mean, priors=priors, noise=noise,
        model=model, period=period, cyclic=cyclic,
    )  # fmt: skip
    series = read_series(x, y, data, extra, cyclic, limit, covariates, not chosen.linked)
    if series.sides is not None:
        if name != "gaussian":
            raise InputError(f"Limits need {option('family', 'gaussian')}. Leave out the family, or the limits.")
        chosen = Censored()
    stated = replace(stated.on(series), family_was_chosen=family is None and answers is not None)
    return Fit(curves_of(posterior_of(specify(series, chosen, stated))))


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote. It gives the same answers without fitting again. The file holds no code."""
    from smoothbands.storage import posteriors

    return Fit(curves_of(posteriors.load(Path(path))))


def _names_noise(model: Any) -> bool:
    return bool({"changing_spread", "outliers"} & set(map(str, np.atleast_1d(model))))


def check_options(options: dict[str, Any]) -> None:
    """Raise whatever `fit` would for these options, whatever the data."""
    defaults = dict(fit.__kwdefaults__ or {})
    if unknown := [name for name in options if name not in defaults or name == "data"]:
        raise InputError(f"There is no option {unknown[0]}. A fit takes: {', '.join(list(defaults)[1:])}.")
    given = defaults | options
    family, extra = read_family(
        given["family"] or "gaussian", given["df"], {name: given[name] for name in COLUMN_OPTIONS}
    )
    names = ("kernel", "mean", "priors", "noise", "model", "period", "cyclic")
    read_stated(family, extra is not None, **{name: given[name] for name in names})
    read_mean(given["mean"], Axis("x", 0.0, 1.0), lambda: 0.0)


def compare_kernels(x: Any, y: Any, *, kernels: Sequence[str] | None = None, **options: Any) -> KernelComparison:
    """Fit several kernels to the same data, and rank them by their evidence.

    Parameters
    ----------
    x, y, **options
        As for `fit`. Parts are chosen once, and every kernel is fitted with them.
    kernels : sequence of str, optional
        By default, all that are comparable. The spline's free line has a flat prior, so it is comparable only when
        the others have one too: with ``mean="linear"`` or ``"quadratic"``.

    Returns
    -------
    KernelComparison
    """
    names = comparable_kernels(kernels, options)
    if options.get("model") == "auto" or (options.get("model") is None and options.get("priors") is None):
        options["model"] = fit(x, y, **options).model
    fits = {name: fit(x, y, kernel=name, **options) for name in names}
    return rank_kernels(fits, [result.log_evidence for result in fits.values()])
